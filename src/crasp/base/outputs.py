"""What a program gives at each position: a verdict, the tokens that may follow, a label or a value.

Every program and model has an `Output`. Streams, tokenizers, cards and commands ask it which tokens
it needs, what its logits mean and how it prints.
"""

import json
import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import chain, compress, repeat
from typing import Any

from crasp.base.alphabet import symbol_fault
from crasp.base.errors import CraspError, GenerationError
from crasp.base.text import is_printable, visible

Value = Any
ACCEPT, REJECT, ERROR = "<accept>", "<reject>", "<error>"
EOS, NO_LABEL = "EOS", "<none>"  # the label that ends a chain of thought, and the token for none
NUMERIC = ("<top>", "<bottom>", "<one>")
_REMEMBERED = 2_000_000  # tokens in the sets that a generator has allowed
_PRINTED_BITS = 100  # A larger number is printed to six digits.
_LOGITS = 'logits = model(**tokenizer({word}, return_tensors="pt")).logits'


class Output:
    noun: str  # for a program that has this output
    tokens: tuple[str, ...]  # that a model can give, apart from symbols and special tokens
    meaning: str  # of the logits, for the model card
    usage: str  # for the card too: code that reads them, given a {word}
    tolerance: float = 0  # how far a model's values may be from the program's
    generates = False  # whether a model is sampled from, as a language model is
    continues = False  # whether a model's top token can follow the input, as `generate()` has it
    labels: tuple[str, ...] = ()  # of a program that has OUTPUT lines, in their order
    causal = True  # whether it depends only on the prefix, so that a word needs no EOS

    def allowed(self, symbols: Sequence[str], flags: Sequence[int]) -> tuple[str | None, ...]:
        """What may come next, given a position's outputs. None stands for the end of the word."""
        raise GenerationError(
            "this is not a generator: it needs a Next_a for each symbol a, and Next_EOS"
        )

    def require_verdict(self) -> None:
        if self.labels:
            raise CraspError(
                "a program with OUTPUT lines gives labels, and accepts or rejects nothing; "
                "use labels, answer or complete"
            )

    def require_labels(self) -> None:
        if not self.labels:
            raise CraspError("this program has no OUTPUT(x) lines, so it gives no labels")

    def label(self, flags: Sequence[int]) -> str | None:
        """The label, given a position's outputs."""
        self.require_labels()
        return next(compress(self.labels, flags[1:]), None)

    @abstractmethod
    def format_lines(self, words: Sequence[str], answers: Sequence[Any]) -> str:
        """A line for each word: its answer, a tab and the word."""

    @abstractmethod
    def format_json(self, words: Sequence[str], answers: Sequence[Any]) -> list[str]:
        """A JSON object for each word."""


class VerdictOutput(Output):
    """Whether the prefix is in the language. A position has this one output."""

    noun = "recogniser"
    tokens: tuple[str, ...] = (ACCEPT, REJECT, ERROR)
    meaning = (
        "The top logit at each position, BOS included, is the verdict on that prefix:\n"
        "`<accept>` or `<reject>`. Past a symbol outside a declared alphabet it is `<reject>`.\n"
        "A pad has no verdict, so in a padded batch read each word's at its own last symbol."
    )
    usage = _LOGITS + "\nprint(tokenizer.decode(logits[0].argmax(-1)))"

    def format_lines(self, words: Sequence[str], answers: Sequence[bool]) -> str:
        pieces = ["\n"] * (3 * len(words))
        pieces[0::3] = ["accept\t" if accepted else "reject\t" for accepted in answers]
        pieces[1::3] = _printable(words)
        return "".join(pieces)

    def format_json(self, words: Sequence[str], answers: Sequence[bool]) -> list[str]:
        encode = json.JSONEncoder().encode
        return [
            f'{{"word": {encode(word)}, "accepted": {"true" if accepted else "false"}}}'
            for word, accepted in zip(words, answers, strict=True)
        ]


class NextTokenOutput(VerdictOutput):
    """The verdict, and then whether each symbol and the end of the word may follow."""

    noun, tokens, generates, continues = "generator", (ERROR,), True, True
    meaning = (
        "The next token is uniform over those that the program allows, and the rest have\n"
        "probability 0. After a prefix that allows nothing, the model produces `<error>` and stops."
    )
    usage = (
        'tokens = model.generate(**tokenizer("", return_tensors="pt"), max_new_tokens=100)\n'
        "print(tokenizer.decode(tokens[0]))  # a whole word if it ends with the EOS token"
    )

    def allowed(self, symbols: Sequence[str], flags: Sequence[int]) -> tuple[str | None, ...]:
        return tuple(compress((*symbols, None), flags[1:]))


class SharedNextTokens(NextTokenOutput):
    """Tokens of one kind share an output, that of the first such token. There is no verdict."""

    def __init__(self, kinds: Iterable[Hashable]) -> None:
        numbers, firsts = dict[Hashable, int](), dict[int, int]()
        self._places = [numbers.setdefault(kind, len(numbers)) for kind in kinds]
        for token, place in enumerate(self._places):
            firsts.setdefault(place, token)
        self.firsts, self._known = list(firsts.values()), dict[bytes, tuple[str | None, ...]]()

    def allowed(self, symbols: Sequence[str], flags: Sequence[int]) -> tuple[str | None, ...]:
        if (allowed := self._known.get(key := bytes(flags))) is None:
            if len(self._known) * len(symbols) > _REMEMBERED:
                self._known.clear()
            chosen = compress((*symbols, None), map(key.__getitem__, self._places))
            allowed = self._known[key] = tuple(chosen)
        return allowed


class LabelOutput(Output):
    """Whether there is a label, and then a claim for each. The first claim gives the label."""

    noun, continues = "labeller", True
    meaning = (
        "The top logit at each position, BOS included, is the label there: EOS's token for `EOS`, "
        "and\n`<none>` if no `OUTPUT` line holds. So `generate()` appends label after label. Past "
        "a symbol\noutside a declared alphabet the top logit is `<error>`."
    )
    usage = VerdictOutput.usage

    def __init__(self, labels: tuple[str, ...]) -> None:
        self.labels = labels
        self.tokens = (*(label for label in labels if label != EOS), NO_LABEL, ERROR)

    def allowed(self, symbols: Sequence[str], flags: Sequence[int]) -> tuple[str | None, ...]:
        label = self.label(flags)
        return () if label is None else (None if label == EOS else label,)

    def format_lines(self, words: Sequence[str], answers: Sequence[str | None]) -> str:
        texts = {label: label_text(label) for label in (*self.labels, None)}
        return "".join(map("{}\t{}\n".format, map(texts.get, answers), _printable(words)))

    def format_json(self, words: Sequence[str], answers: Sequence[str | None]) -> list[str]:
        return [json.dumps({"word": w, "label": x}) for w, x in zip(words, answers, strict=True)]


def label_text(label: str | None) -> str:
    return NO_LABEL if label is None else visible(label)


def _printable(words: Sequence[str]) -> Sequence[str]:
    if is_printable("".join(words)):
        return words
    return [x if x.isprintable() else visible(" ".join(x.split())) for x in words]


class ValueOutput(Output):
    """A value of a RASP sequence. A model has a token for each of its `values`.

    With None for those, it gives a number as the ratio of two logits, to within `tolerance`.
    """

    noun, causal = "program", False

    def __init__(
        self,
        alphabet: tuple[Value, ...] = (),
        values: tuple[Value, ...] | None = None,
        tolerance: float = 0,
    ) -> None:
        self.alphabet, self.values, self.tolerance = alphabet, values, tolerance
        if values is None:
            self.tokens, place = NUMERIC, "the logit of `<top>` over that of `<bottom>`"
            code = (
                'top, bottom = tokenizer.convert_tokens_to_ids(["<top>", "<bottom>"])\n'
                "print(logits[:, top] / logits[:, bottom])"
            )
        else:
            self.tokens, place = tuple(_tokens(values, alphabet)), "the token with the top logit"
            code = "print(tokenizer.convert_ids_to_tokens(logits.argmax(-1)))"
        self.usage = f"{_LOGITS}[0, 1:-1]\n{code}"
        self.meaning = (
            "Attention looks both ways, and the tokenizer puts the word between BOS and EOS. The "
            f"value at\neach position of the word is {place}.\nIf the word is too long, has a "
            "foreign symbol or has no value in RASP, the top logit is\n`<error>` at every position."
        )

    def format_lines(self, words: Sequence[str], answers: Sequence[Sequence[Value]]) -> str:
        texts = _joined(answers, " ", lambda value: visible(value_text(value)))
        shown = words if is_printable("".join(words)) else map(visible, words)
        return "".join(map("{}\t{}\n".format, texts, shown))

    def format_json(self, words: Sequence[str], answers: Sequence[Sequence[Value]]) -> list[str]:
        encode = json.JSONEncoder().encode
        texts = _joined(answers, ", ", lambda value: encode(*json_values([value])))
        return list(map('{{"word": {}, "output": [{}]}}'.format, map(encode, words), texts))


def _joined(
    rows: Sequence[Sequence[Value]], separator: str, text: Callable[[Value], str]
) -> Iterator[str]:
    """Each row's texts as one. A value's is made once, unless equal values may differ in it."""
    values = list(chain.from_iterable(rows))
    kinds = set(map(type, values)) - {str, type(None)}
    if kinds <= {bool} or kinds <= {int, Fraction}:
        texts = {value: text(value) for value in set(values)}
        if all(value == shown for value, shown in texts.items()):
            return map(separator.join, rows)
        text = texts.__getitem__
    return map(separator.join, map(map, repeat(text), rows))


def _tokens(values: Sequence[Value], alphabet: Sequence[Value]) -> Iterator[str]:
    """A value's token is its text. One that would be taken for another has marks around it."""
    owners: dict[str, Value] = {ERROR: object(), **{str(x): x for x in alphabet}}
    for value in values:
        if (text := str(value)) not in owners and symbol_fault(text):
            text = "".join(c if not symbol_fault(c) else f"<U+{ord(c):04X}>" for c in text)
        while not text or not _same(owners.setdefault(text, value), value):
            text = f"‹{text}›"
        yield text


def _same(first: Value, second: Value) -> bool:
    return first is second or (type(first) is type(second) and first == second)


def value_text(value: Value) -> str:
    """A value as a table or a line of output shows it."""
    if isinstance(value, str):
        return str(value) if value.split() == [value] else f'"{value}"'
    if isinstance(value, bool):
        return "FT"[value]
    if isinstance(value, int | Fraction) and bits(value) > _PRINTED_BITS:
        return f"≈{Decimal(value.numerator) / value.denominator:.6g}"
    return str(value)


def bits(number: int | Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def json_values(values: Sequence[Value]) -> list[Value]:
    """A fraction becomes a float, and what JSON cannot hold becomes its text."""

    def converted(value: Value) -> Value:
        if isinstance(value, int | Fraction) and -(2**1000) < value < 2**1000:
            return float(value) if isinstance(value, Fraction) else value
        fits = (
            value is None
            or isinstance(value, str)
            or (type(value) is float and math.isfinite(value))
        )
        return value if fits else value_text(value)

    return list(map(converted, values))
