"""Experiments on compiled Llamas in stock transformers, for tests and benchmarks alike."""

import itertools
from contextlib import ExitStack, nullcontext
from random import Random

import numpy as np
import torch

import crasp
from crasp.rasp import SOp

from support.generated import random_definitions, written
from support.rasp_reference import built, random_program
from support.stock import Stock, math_attention, widened

TYPES = ("float32", "bfloat16", "float16")
NO_VALUE = "no value"
# The guard changes its method past 20, 256 and 512, and comparisons theirs past 256 and 512.
LENGTHS = {
    "C-RASP": [1, 2, 5, 16, 20, 21, 40, 64, 100, 257, 513],
    "RASP": [1, 2, 5, 8, 9, 12, 21, 33],
}


def generated(language, seed):
    """A program, and the options to compile it with."""
    random = Random(seed)
    options = {"max_length": random.choice(LENGTHS[language]), "target": "llama", "seed": seed}
    options |= {"dense": seed % 2 == 1, "keep": seed % 3 == 2}
    if language == "RASP":
        program = random_program(random, random.randint(1, 3), wild=seed % 5 > 2)
        return built(program, named=True), {**options, "alphabet": "abc"}
    definitions = random_definitions(
        random, random.randint(0, 3), scale=random.choice([1, 1, 1, 7])
    )
    text, last = written(definitions, seed % 7 > 0, random).text, list(definitions)[-1]
    if seed % 5 == 4:
        text += (
            f"\nNext_a := {last}; Next_b := D_0 or not {last}; Next_c := true; Next_EOS := not D_0"
        )
    return crasp.parse(text), options


def compiled_unless_refused(program, **options):
    try:
        return crasp.compile(program, **options)
    except crasp.CompileError as error:
        if "bug in crasp" in str(error):
            raise
        return None


def some_words(model, count, length, seed=0):
    """Of one length: random ones, ones from two symbols, and ones that are sorted into runs."""
    random, alphabet = Random(seed), list(model.alphabet) or ["x"]
    words = []
    for number in range(count):
        symbols = random.sample(alphabet, min(2, len(alphabet))) if number % 3 == 1 else alphabet
        word = random.choices(symbols, k=length)
        words.append(sorted(word, key=alphabet.index) if number % 4 == 2 else word)
    return words


def telling_words(program, model, length, seed=0, count=64):
    """For C-RASP, half of them start with a word that it accepts."""
    words, random = some_words(model, count, length, seed), Random(seed)
    if isinstance(program, SOp):
        return words
    sample = crasp.sample(program, count, (0, max(length, 6)), seed=seed)
    for word, start in zip(words[::2], (record["word"] for record in sample), strict=False):
        word[: len(start)] = start[:length]
    random.shuffle(words)
    return words


def expected(program, word, patch=None):
    """The program's answer at each symbol: a verdict, the allowed tokens or a value."""
    if isinstance(program, SOp):
        try:
            return list(program.trace(word, patch=patch).values())[-1].toseq()
        except crasp.RaspError:
            return NO_VALUE
    trace = program.trace(word, patch=patch)
    if not program.is_generator:
        return trace[program.names[-1]].tolist()
    return list(zip(*(trace[name].tolist() for name in program.listing.next_names), strict=True))


def agree(found, wanted, tolerance=0):
    if NO_VALUE in (found, wanted):
        return found == wanted
    return all(matches(x, y, tolerance) for x, y in zip(found, wanted, strict=True))


def matches(x, y, tolerance=0):
    return (
        x == y
        or (x != x and y != y)
        or (bool(tolerance) and None not in (x, y) and abs(x - y) <= tolerance)
    )


class Lab:
    """A model in transformers, with hooks on its parts."""

    def __init__(self, model, dtype="float32"):
        self.model, self.network = model, Stock(model, dtype).network

    def ids(self, words):
        return torch.tensor(np.array([self.model.token_ids(word) for word in words], np.int64))

    @torch.no_grad()
    @widened()
    def logits(self, words):
        return self.network(self.ids(words)).logits.float()

    def answers(self, words):
        return [self.read(logits) for logits in self.logits(words)]

    def read(self, logits):
        model, vocabulary = self.model, self.model.vocabulary
        if model.language == "RASP":
            try:
                return model.decode(logits).toseq()
            except crasp.RaspError:
                return NO_VALUE
        if model.is_generator:
            allowed = logits[1:, vocabulary.answers] > logits[1:].amax(-1, keepdim=True) - 8
            return list(map(tuple, allowed.tolist()))
        meaning = dict(zip(vocabulary.answers, (True, False), strict=True))
        return [meaning.get(token) for token in logits[1:].argmax(-1).tolist()]

    def refuses(self, ids):
        with torch.no_grad(), widened():
            top = self.network(torch.tensor([ids])).logits[0, -1].argmax()
        return top == self.model.vocabulary.ids["<error>"]

    def each_attention(self):
        for name in ("sdpa", "math", "eager"):
            self.network.set_attn_implementation("eager" if name == "eager" else "sdpa")
            with math_attention() if name == "math" else nullcontext():
                yield name
        self.network.set_attn_implementation("sdpa")

    def _writer(self, step):
        if not step:
            return self.network.model.embed_tokens
        layer = self.network.model.layers[(step - 1) // 2]
        return layer.self_attn.o_proj if step % 2 else layer.mlp

    def swapped(self, name, words, sources):
        """The answers when a variable's subspace is as it was on the source words."""
        place, seen = self.model.locations[name], []
        projection = torch.tensor(place.basis @ place.basis.T)

        def hook(module, inputs, output):
            seen.append(output)
            return output + (seen[0] - output) @ projection

        with self._writer(place.written).register_forward_hook(hook):
            self.logits(sources)
            return self.answers(words)

    def parts(self):
        shape = self.model.network.shape
        heads = itertools.product(range(shape.layers), range(shape.heads))
        return [*(f"a{k}.h{h}" for k, h in heads), *(f"m{k}" for k in range(shape.layers))]

    def replaced(self, parts, words, sources=None):
        """The answers when these parts give what they gave on the source words, or else 0."""
        with ExitStack() as hooks:
            for part in parts:
                hooks.enter_context(self._replace(part, sources is not None))
            if sources is not None:
                self.logits(sources)
            return self.answers(words)

    def _replace(self, part, resample):
        layer, _, head = part[1:].partition(".h")
        size, seen = self.model.network.shape.head, []
        channels = slice(int(head) * size, (int(head) + 1) * size) if head else slice(None)
        layer = self.network.model.layers[int(layer)]

        def hook(module, inputs):
            seen.append(inputs[0])
            changed = inputs[0].clone()
            changed[..., channels] = seen[0][..., channels] if resample else 0
            return (changed,)

        return (layer.self_attn.o_proj if head else layer.mlp.down_proj).register_forward_pre_hook(
            hook
        )

    def share_right(self, program, words):
        """Of the positions of those words that have a value."""
        right = total = 0
        for word, logits in zip(words, self.logits(words), strict=True):
            if (wanted := expected(program, word)) != NO_VALUE:
                found, total = self.read(logits), total + len(wanted)
                if found != NO_VALUE and len(found) == len(wanted):
                    right += sum(
                        map(matches, found, wanted, itertools.repeat(self.model.tolerance))
                    )
        return right / total

    @torch.no_grad()
    def add_noise(self, size, seed=0):
        generator = torch.Generator().manual_seed(seed)
        for weight in self.network.parameters():
            weight += size * torch.randn(weight.shape, generator=generator)

    def train(self, program, batches, rate):
        """With AdamW, on the program's answers as tokens."""
        optimiser = torch.optim.AdamW(self.network.parameters(), rate)
        for words in batches:
            logits = self.network(self.ids(words)).logits[:, 1 : len(words[0]) + 1]
            targets = torch.stack([self._targets(expected(program, x), len(x)) for x in words])
            loss = -(targets * logits.log_softmax(-1)).sum(-1).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    def _targets(self, answers, length):
        model, vocabulary = self.model, self.model.vocabulary
        targets = torch.zeros(length, len(vocabulary.tokens))
        if answers == NO_VALUE:
            return targets
        if model.language == "RASP":
            rows = [[matches(value, x) for value in model.outputs] for x in answers]
        else:
            rows = answers if model.is_generator else [(x, not x) for x in answers]
        targets[:, vocabulary.answers] = torch.tensor(rows, dtype=torch.float32)
        targets[targets.sum(-1) == 0, vocabulary.ids["<error>"]] = 1
        return targets / targets.sum(-1, keepdim=True)


def first_fault(program, model, count=6):
    """Where the model is wrong in a type that it claims, at length 1, its maximum and past it."""
    limit, vocabulary = model.exact_lengths.float32, model.vocabulary
    batches = [some_words(model, count, length) for length in sorted({1, limit})]
    wanted = [[expected(program, word) for word in words] for words in batches]
    too_long = [
        vocabulary.bos,
        *[vocabulary.first] * (limit + 1),
        *[vocabulary.eos] * vocabulary.closing,
    ]
    for dtype in TYPES:
        if getattr(model.exact_lengths, dtype) is None:
            continue
        lab = Lab(model, dtype)
        for attention in lab.each_attention():
            for words, answers in zip(batches, wanted, strict=True):
                for word, found, right in zip(words, lab.answers(words), answers, strict=True):
                    if not agree(found, right, model.tolerance):
                        return dtype, attention, word
            if not lab.refuses(too_long):
                return dtype, attention, "too long"
    return None


def unfaithful_swaps(program, model, words, sources):
    """The variables whose swap does not give the patched trace's output, and the swaps tried."""
    lab, faults, tried = Lab(model), set(), 0
    pairs = [
        (x, y) for x, y in zip(words, sources, strict=True) if expected(program, y) != NO_VALUE
    ]
    pairs = [(x, y) for x, y in pairs if expected(program, x) != NO_VALUE]
    for name in model.locations if pairs else ():
        found = lab.swapped(name, *zip(*pairs, strict=True))
        for (word, source), answers in zip(pairs, found, strict=True):
            wanted, tried = expected(program, word, {name: program.trace(source)[name]}), tried + 1
            if not agree(answers, wanted, model.tolerance):
                faults.add(name)
    return faults, tried


def circuit_faults(program, model, lengths):
    """The parts outside the circuit that matter, and the parts inside it that seem not to."""
    lab, idle, leaking = Lab(model), model.circuit.nodes[1:-1], set()
    outside = [part for part in lab.parts() if part not in idle]
    for length in sorted(lengths, reverse=True):
        if length < max(lengths) and not idle:
            break
        words = [
            x for x in telling_words(program, model, length) if expected(program, x) != NO_VALUE
        ]
        plain = lab.answers(words) if words else []

        def unchanged(*change, plain=plain):
            return all(
                map(agree, lab.replaced(*change), plain, itertools.repeat(2 * model.tolerance))
            )

        if words and length == max(lengths):  # Together, and each alone on a few words
            groups = [(outside, 64), *(([part], 4) for part in outside)]
            for parts, count in groups:
                if not unchanged(parts, words[:count], words[::-1][:count]):
                    leaking.update(parts)
        if words:
            idle = [part for part in idle if unchanged([part], words)]
    return sorted(leaking), idle


def trained(model, program, steps, rate):
    """The share of positions that are right before and after, on another sample of words."""
    lab, length = Lab(model), model.exact_lengths.float32
    unseen, pool = (
        telling_words(program, model, length),
        telling_words(program, model, length, 1, 1024),
    )
    before, random = lab.share_right(program, unseen), Random(0)
    lab.train(program, (random.sample(pool, 16) for _ in range(steps)), rate)
    return before, lab.share_right(program, unseen)
