"""Tiny Llamas with random weights to graft onto, and masking by the interpreter."""

import numpy as np
import tokenizers
import torch
import transformers

SPECIAL = ["<unk>", "<s>", "</s>", "<pad>"]
BOS, EOS, PAD = 1, 2, 3
TEXTS = [
    *"abc()x. \n", "ab", "ba", "cc", "xy", "axb", "abca", "bbb", "))", ")(", "((", "()", "x)",
    "(())", ".\n", "\n\n", " a", "é",
]  # fmt: skip
CHARACTERS = {"NEWLINE": "\n", "SPACE": " "}


def save_host(folder, texts=TEXTS, dtype=torch.float32, **settings):
    vocabulary = {text: k for k, text in enumerate([*SPECIAL, *texts])}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    inner.decoder = tokenizers.decoders.Fuse()
    roles = dict(zip(("unk_token", "bos_token", "eos_token", "pad_token"), SPECIAL, strict=True))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, **roles)
    tokenizer.chat_template = "{{ bos_token }}{{ messages[0]['content'] }}"
    tokenizer.save_pretrained(folder)
    usual = {
        "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2,
        "num_attention_heads": 4, "num_key_value_heads": 2,
        "vocab_size": len(vocabulary) + 2, "initializer_range": 0.2,
        "bos_token_id": BOS, "eos_token_id": EOS, "pad_token_id": PAD,
    }  # fmt: skip
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**usual | settings))
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            torch.nn.init.normal_(weight, "norm" in name, 0.2)
    model.to(dtype).save_pretrained(folder)
    return folder


def opened(folder, dtype=torch.float32, attention="sdpa"):
    options = {"dtype": dtype, "attn_implementation": attention}
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options).requires_grad_(
        False
    )


def masks(program, texts, ids, ends=(EOS,)):
    """After each of the tokens, which of all the tokens, given by their texts, may follow."""
    symbols = {CHARACTERS.get(x, x): x for x in program.alphabet}
    spelled = [tuple(symbols[x] for x in text if x in symbols) for text in texts]
    distinct = {x: k for k, x in enumerate(dict.fromkeys(spelled))}
    columns, stream, rows = [distinct[x] for x in spelled], program.stream(), []

    def follows(spelling):
        ahead = stream.copy()
        return all(x in ahead.allowed and ahead.feed([x]) is ahead for x in spelling)

    for token in ids:
        stream.feed(spelled[token])
        rows.append(np.array([follows(x) for x in distinct])[columns])
        rows[-1][list(ends)] = None in stream.allowed
    return torch.from_numpy(np.array(rows))
