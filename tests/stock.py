"""Running a saved folder in unmodified transformers."""

import tempfile

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

DTYPES = ["float32", "bfloat16"]


class Stock:
    def __init__(self, model, dtype="float32", **options):
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            self.tokenizer = AutoTokenizer.from_pretrained(folder)
            self.network = AutoModelForCausalLM.from_pretrained(
                folder, dtype=getattr(torch, dtype), **options
            )

    @torch.no_grad()
    def tokens(self, words, side="right"):
        """The top token at BOS and at each symbol of each word, from one padded batch."""
        batch = self.tokenizer(words, return_tensors="pt", padding=True, padding_side=side)
        logits = self.network(**batch).logits
        assert logits.isfinite().all()
        return [
            self.tokenizer.convert_ids_to_tokens(row[mask.bool()].tolist())
            for row, mask in zip(logits.argmax(-1), batch["attention_mask"], strict=True)
        ]

    def verdicts(self, words, side="right"):
        meaning = {"<accept>": True, "<reject>": False}
        return [[meaning[token] for token in row] for row in self.tokens(words, side)]


def prefix_verdicts(judge, word):
    """The same from a program or a crasp model."""
    return [judge.accepts(""), *judge.run(word).tolist()]
