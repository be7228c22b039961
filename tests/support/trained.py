"""Trained folders in stock transformers."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

QUICK = {"length": (1, 8), "count": 1500, "test_count": 100}


class Stock:
    def __init__(self, folder):
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.network = AutoModelForCausalLM.from_pretrained(folder)

    def logits(self, words):
        with torch.no_grad():
            return self.network(**self.tokenizer(words, return_tensors="pt", padding=True)).logits

    def top(self, word):
        return self.tokenizer.convert_ids_to_tokens(self.logits([word])[0].argmax(-1))
