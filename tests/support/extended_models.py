"""Compiling a program of extended.py, and comparing its model with the reference."""

import crasp

from support.extended import extended, some_words
from support.stock import Stock

TOKENS = {True: "<accept>", False: "<reject>", None: "<none>", "EOS": "<eos>"}


def first_fault(seed, target):
    """False if the program is refused, and None if its model is right."""
    made, length = extended(seed), [5, 12, 20, 40][seed // 4 % 4]
    program, options = crasp.parse(made.text), {"target": target, "keep": seed % 3 == 0}
    if target == "llama" or program.listing.matches:
        options["max_length"] = length
    if target == "llama" and seed % 7 == 0:
        options["dense"] = True
    try:
        model = crasp.compile(program, **options)
    except crasp.CompileError as error:
        if "bug in crasp" in str(error):
            raise
        return False
    words = some_words(seed, length)
    expected = list(map(made.answers, words))
    if model.answers(words) != [row[-1] for row in expected]:
        return "the runtime"
    if model.trace(words[0]) != program.trace(words[0]):
        return "the trace"
    tokens = [[TOKENS.get(x, x) for x in row] for row in expected]
    dtypes = [x for x in ("float32", "bfloat16", "float16") if getattr(model.exact_lengths, x)]
    stock = Stock(
        model, dtypes[seed // 2 % len(dtypes)], attn_implementation=["sdpa", "eager"][seed % 5 < 2]
    )
    if stock.tokens(list(map("".join, words)), side=["left", "right"][seed % 7 % 2]) != tokens:
        return "transformers"
    if "max_length" in options and stock.tokens(["a" * (length + 1)])[0][-1] != "<error>":
        return "the guard"
    return None
