"""Running a saved folder in unmodified transformers."""

import os
import tempfile
from contextlib import contextmanager
from unittest import mock

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModelForCausalLM, AutoTokenizer

import crasp

from support.effort import sized

DTYPES = ["float32", "bfloat16"]
_SMALL = 200_000  # multiplications in a matrix product


def math_attention():
    """PyTorch's own fallback, which rounds the queries, the keys and the weights."""
    return sdpa_kernel(SDPBackend.MATH)


@contextmanager
def widened():
    """Large 16-bit matrix products are taken in float32, and then rounded.

    PyTorch's kernels sum in float32 too, but take ten times as long on most processors. Small
    products and fused attention still go through them, as everything does in a longer search.
    """

    def wide(product, columns):
        def multiply(x, y, *bias):
            if x.dtype.itemsize != 2 or x.numel() * y.shape[columns] <= _SMALL:
                return product(x, y, *bias)
            return product(*(z if z is None else z.float() for z in (x, y, *bias))).to(x.dtype)

        return sized(multiply, product)

    with (
        mock.patch.object(functional, "linear", wide(functional.linear, 0)),
        mock.patch.object(torch, "matmul", wide(torch.matmul, -1)),
    ):
        yield


def tf32(wanted=lambda weight: True):
    """Linear layers keep 11 bits of each factor, as a GPU's tensor cores do."""
    linear = functional.linear

    def short(x):
        fraction, exponent = torch.frexp(x)
        return torch.ldexp((fraction * 2**11).round() / 2**11, exponent)

    def rounding(x, weight, bias=None):
        return linear(short(x), short(weight)) if wanted(weight) else linear(x, weight)

    return mock.patch.object(functional, "linear", rounding)


def prescaled_queries():
    """Attention that multiplies the queries by log₂ e first, as Apple's kernels do."""
    attention, factor = functional.scaled_dot_product_attention, 1.4426950408889634

    def prescaled(query, *arguments, scale, **options):
        return attention(query * (scale * factor), *arguments, scale=1 / factor, **options)

    return mock.patch.object(functional, "scaled_dot_product_attention", prescaled)


def inexact_norms(direction):
    """Every inverse square root is one unit off."""
    rsqrt = torch.rsqrt
    return mock.patch.object(torch, "rsqrt", lambda x: rsqrt(x).nextafter(x * direction * 2**40))


def _network(folder, dtype, **options):
    # For tensors this small, starting the loader's threads takes longer than the reading.
    with mock.patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"):
        return AutoModelForCausalLM.from_pretrained(folder, dtype=getattr(torch, dtype), **options)


class Stock:
    def __init__(self, model, dtype="float32", **options):
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            self.tokenizer = AutoTokenizer.from_pretrained(folder)
            self.network = _network(folder, dtype, **options)

    @classmethod
    def in_each_dtype(cls, model):
        """By the type's name. The model is saved once, and they share a tokenizer."""
        stocks = {dtype: cls.__new__(cls) for dtype in DTYPES}
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            tokenizer = AutoTokenizer.from_pretrained(folder)
            for dtype, stock in stocks.items():
                stock.tokenizer, stock.network = tokenizer, _network(folder, dtype)
        return stocks

    @torch.no_grad()
    @widened()
    def tokens(self, words, side="right"):
        """The top token at BOS and at each symbol of each word, from one padded batch."""
        batch = self.tokenizer(words, return_tensors="pt", padding=True, padding_side=side)
        logits = self.network(**batch).logits
        assert logits.isfinite().all()
        return [
            self.tokenizer.convert_ids_to_tokens(row[mask.bool()].tolist())
            for row, mask in zip(logits.argmax(-1), batch["attention_mask"], strict=True)
        ]

    @torch.no_grad()
    def top(self, tokens):
        """The top token at each of these tokens, with no tokenizer and no mask."""
        ids = torch.tensor([self.tokenizer.convert_tokens_to_ids(list(tokens))])
        return self.tokenizer.convert_ids_to_tokens(self.network(ids).logits[0].argmax(-1).tolist())

    def verdicts(self, words, side="right"):
        meaning = {"<accept>": True, "<reject>": False}
        return [[meaning[token] for token in row] for row in self.tokens(words, side)]


def prefix_verdicts(judge, word):
    """The same from a program or a crasp model."""
    return [judge.accepts(""), *judge.run(word).tolist()]


def assert_exact(text, words, dtypes=DTYPES):
    """The model is right in these types, and refuses to answer in the others."""
    program = crasp.parse(text)
    model = crasp.compile(program)
    expected = [prefix_verdicts(program, word) for word in words]
    assert {verdict for row in expected for verdict in row} == {False, True}
    assert [prefix_verdicts(model, word) for word in words] == expected
    for dtype, stock in Stock.in_each_dtype(model).items():
        assert (getattr(model.exact_lengths, dtype) is not None) == (dtype in dtypes)
        if dtype in dtypes:
            assert [stock.verdicts([word])[0] for word in words] == expected
        else:
            assert {token for row in stock.tokens(words) for token in row} == {"<error>"}
    return model


def accepted(logits, model):
    return (logits.argmax(-1) == model.vocabulary.ids["<accept>"]).tolist()
