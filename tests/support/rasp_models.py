"""Generated RASP programs, compiled and compared with the interpreter at every named step."""

from random import Random

import crasp

from support.rasp_reference import built, random_program

# Digits of an index change at 8, 10, 64, 80, 512 and 640, and sums are split from about 40.
LENGTHS = [1, 2, 5, 8, 9, 9, 11, 11, 16, 20, 20, 41, 65, 81, 130]
LONG_LENGTHS = [513, 650]


def outcome(run, *arguments):
    try:
        return run(*arguments).toseq()
    except crasp.RaspError:
        return "no value"


def agree(found, expected, tolerance):
    if tolerance and "no value" not in (found, expected):
        return all(abs(x - y) <= tolerance for x, y in zip(found, expected, strict=True))
    return found == expected


def some_words(random, alphabet, longest):
    lengths = [1, longest, longest, random.randint(1, longest)]
    return [*(random.choices(alphabet, k=k) for k in lengths), [alphabet[-1]] * longest]


def generated(seed, check=False):
    """A program, its model unless that is refused, and some words. One in 25 is long."""
    random = Random(seed)
    sequence = built(random_program(random, random.randint(1, 4), wild=seed % 2), named=True)
    longest = random.choice(LENGTHS if seed % 25 else LONG_LENGTHS)
    try:
        model = crasp.compile(sequence, alphabet="abc", max_length=longest, check=check)
    except crasp.CompileError as error:
        if "bug in crasp" in str(error):
            raise
        return sequence, None, []
    model.program = None  # so that its errors come from the weights
    return sequence, model, some_words(random, "abc", longest)[longest > 500 :: 1 + (longest > 500)]


def mismatch(sequence, model, words):
    """A word on which the output or some step differs, if there is one."""
    for word in words:
        expected = outcome(sequence, word)
        if not agree(outcome(model.run, word), expected, model.tolerance):
            return word
        if expected != "no value":
            found = model.trace(word)
            for name, row in sequence.trace(word).items():
                if not model.output.rows[name].inexact and found[name] != row:
                    return word
    return None
