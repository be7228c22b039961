"""A vocabulary as a tokenizer of llama.cpp.

Its usual tokenizers drop a foreign symbol, split it into bytes or fail. The Unigram one first
rewrites the text with an automaton, by longest match, and ours does all the work there: it turns
each symbol into its token's text, anything else into that of `<unk>`, and white space into nothing.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crasp.base.alphabet import SPACES, quote
from crasp.base.errors import ModelError
from crasp.base.outputs import ERROR
from crasp.network.vocabulary import Vocabulary

_SPACE = "▁"  # stands for a space in a token's text
_RESERVED = ("<PRE>", "<SUF>", "<MID>")  # which llama.cpp takes for its own markers
_NORMAL, _UNUSED = 1, 5  # types of token. Neither is cut out of a prompt, and the second is silent.
_MAX_STATES = 2**14 - 1  # A transition has 22 bits for its target, and a state has 256 of them.


def add_tokenizer(writer: Any, vocabulary: Vocabulary) -> None:
    alphabet = vocabulary.alphabet
    for symbol in alphabet.symbols:
        if _SPACE in symbol or symbol in _RESERVED:
            raise ModelError(
                f"llama.cpp gives the symbol {quote(symbol)} a meaning of its own, so this model "
                "has no GGUF file; rename the symbol"
            )
    bare = alphabet.other if alphabet.by_character else 0  # these print with no space in front
    texts = [*vocabulary.tokens[:bare], *(_SPACE + token for token in vocabulary.tokens[bare:])]
    spellings = dict.fromkeys(SPACES, "")
    for symbol, text in zip(alphabet.symbols, texts, strict=False):
        spellings[symbol] = text
        if alphabet.normal_form:
            spellings[unicodedata.normalize("NFD", symbol)] = text
    rewriter = _Rewriter(spellings, texts[vocabulary.unknown], alphabet.by_character)
    silent = (vocabulary.bos, vocabulary.eos, vocabulary.pad)

    writer.add_tokenizer_model("t5")
    writer.add_token_list(texts)
    writer.add_token_scores([-1.0] * len(texts))
    writer.add_token_types([_UNUSED if k in silent else _NORMAL for k in range(len(texts))])
    writer.add_precompiled_charsmap(rewriter.packed())
    writer.add_add_space_prefix(False)
    writer.add_remove_extra_whitespaces(False)
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(False)
    writer.add_bos_token_id(vocabulary.bos)
    writer.add_pad_token_id(vocabulary.pad)
    writer.add_unk_token_id(vocabulary.pad)  # It would merge a run of its unknown token into one.
    # It has three tokens at which to stop. A recogniser stops at its answer, and labels at none.
    stops = vocabulary.answers
    if vocabulary.output.continues:
        stops = [vocabulary.eos, *stops[-1:] * bool(vocabulary.output.labels)]
    roles = writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id
    for add, token in zip(roles, [*stops, vocabulary.ids[ERROR]], strict=False):
        add(token)


class _State(NamedTuple):
    text: bytes | None  # so far, while some spelling starts with it
    last: bytes | None  # the unfinished character, while it could be white space
    due: int  # the bytes that this character still lacks
    begun: int  # characters, counted up to 2


class _Rewriter:
    """An automaton on UTF-8 that matches a spelling, or else one foreign character or word."""

    def __init__(self, spellings: dict[str, str], foreign: str, by_character: bool) -> None:
        self.spellings = {spelling.encode(): text for spelling, text in spellings.items()}
        self.foreign, self.by_character = foreign, by_character
        self.spaces = {space.encode() for space in SPACES}
        self.known, self.blank = _prefixes(self.spellings), _prefixes(self.spaces)

    def step(self, state: _State, byte: int) -> _State | None:
        def longer(prefix: bytes | None, among: set[bytes]) -> bytes | None:
            return x if prefix is not None and (x := prefix + bytes([byte])) in among else None

        text, last, due, begun = state
        if text in self.spaces:
            return None
        if not due:
            last, due, begun = b"", 1 + sum(byte >= x for x in b"\xc0\xe0\xf0"), min(begun + 1, 2)
        text, last = longer(text, self.known), longer(last, self.blank)
        if text is None and (last in self.spaces or (self.by_character and begun > 1)):
            return None
        return _State(text, last, due - 1, begun)

    def result(self, state: _State) -> str | None:
        if state.text in self.spellings:
            return self.spellings[state.text]
        return None if state.due or (self.by_character and state.begun > 1) else self.foreign

    def packed(self) -> bytes:
        """SentencePiece's character map: the size of a double array, the array, and the results.

        Each state has a block of 256 units. The first says where its result is. The others hold
        their own byte, whether their target has a result, and its address XOR their own.
        """
        states = [_State(b"", None, 0, 0)]
        addresses, units, results = {states[0]: 256}, [256 << 10, *[0] * 255], bytearray()
        for state in states:
            units.append(1 << 31 | len(results))
            results += (self.result(state) or "").encode() + b"\0"
            for byte in range(1, 256):
                if (target := self.step(state, byte)) is None:
                    units.append(0)
                    continue
                if target not in addresses:
                    states.append(target)
                    addresses[target] = 256 * len(states)
                ends = self.result(target) is not None
                units.append((addresses[target] ^ len(units)) << 10 | ends << 8 | byte)
            if len(states) > _MAX_STATES:
                raise ModelError(
                    "the symbols are too many or too long for llama.cpp's tokenizer, so this "
                    "model has no GGUF file"
                )
        return np.array([4 * len(units), *units], "<u4").tobytes() + results


def _prefixes(texts: Iterable[bytes]) -> set[bytes]:
    return {text[: end + 1] for text in texts for end in range(len(text))}
