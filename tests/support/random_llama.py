"""Llama models with random weights, and the same in stock transformers."""

import numpy as np
import pytest

from crasp.base.alphabet import Alphabet
from crasp.base.outputs import ValueOutput, VerdictOutput
from crasp.network.vocabulary import Vocabulary
from crasp.targets.interface import Shape
from crasp.targets.llama import Llama

FREQUENCIES = (0.7, 0.0, 0.013, 0.0)
ALPHABET = Alphabet(tuple("abc"), True)
CAUSAL = Vocabulary(ALPHABET, VerdictOutput())
BOTH_WAYS = Vocabulary(ALPHABET, ValueOutput(tuple("abc"), (1, 2)))
either = pytest.mark.parametrize("vocabulary", [CAUSAL, BOTH_WAYS], ids=["causal", "both ways"])


def words(vocabulary, lengths):
    rng = np.random.default_rng(0)
    return [vocabulary.encode([rng.integers(3, size=n).tolist()]) for n in lengths]


def logits(network, vocabulary, ids, memory=None):
    runtime = network.runtime(vocabulary)
    return np.hstack([runtime.logits(x) for x in runtime.streams(ids, None, memory)])


def random_llama(vocabulary, frequencies=FREQUENCIES, seed=0):
    """Its first layer has a uniform head, an idle one, and one with a single still channel."""
    shape = Shape(len(vocabulary.tokens), 16, 2, 4, 8, 12)
    network = Llama.zeros(shape, 1e-5, frequencies, vocabulary.output.causal)
    rng = np.random.default_rng(seed)
    for tensor in network.tensors().values():
        tensor[:] = rng.normal(tensor.ndim == 1, 0.3, tensor.shape)
    first = network.layers[0]
    first.query[:8] = first.output[:, 8:16] = first.down[:, :3] = first.attention_norm[0] = 0
    first.key[[16, *range(18, 24)]] = 0
    return network


def stock(network, attention="eager"):
    import torch
    import transformers

    config = transformers.LlamaConfig(**network.config(64), attn_implementation=attention)
    model = transformers.LlamaForCausalLM(config).eval().requires_grad_(False)
    model.load_state_dict({name: torch.tensor(x) for name, x in network.tensors().items()})
    return model


def stock_logits(model, ids):
    import torch

    return model(torch.tensor(np.array(ids, np.int64))[None]).logits[0].float().numpy().T
