"""A Llama model as the file that llama.cpp loads."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from crasp.base.errors import ModelError
from crasp.base.extras import require
from crasp.network.vocabulary import Vocabulary
from crasp.targets.llama.gguf_tokenizer import add_tokenizer
from crasp.targets.llama.weights import Weights
from crasp.targets.weights import THETA

_SPARE = 5  # llama-completion keeps 4 tokens of its context free, and one more shows the guard


def to_gguf(network: Weights, vocabulary: Vocabulary, max_tokens: int) -> bytes:
    if not network.causal:
        raise ModelError(
            "this model's attention looks both ways, and llama.cpp only generates from left to "
            "right, so it has no GGUF file"
        )
    gguf = require("gguf", "gguf")
    writer = gguf.GGUFWriter(None, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(max_tokens + _SPARE)
    _add_network(
        writer, network, gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, len(network.layers))
    )
    add_tokenizer(writer, vocabulary)
    _add_sampling(writer, vocabulary.output.generates)
    with tempfile.TemporaryDirectory() as folder:  # The writer only writes to a path.
        path = Path(folder, "model.gguf")
        try:
            writer.write_header_to_file(path)
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()
        return path.read_bytes()


def _add_network(writer: Any, network: Weights, names: Any) -> None:
    shape = network.shape
    writer.add_vocab_size(shape.vocabulary)
    writer.add_embedding_length(shape.width)
    writer.add_block_count(shape.layers)
    writer.add_feed_forward_length(shape.neurons)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.heads)
    writer.add_key_length(shape.head)
    writer.add_value_length(shape.head)
    writer.add_layer_norm_rms_eps(network.epsilon)
    writer.add_rope_dimension_count(shape.head)
    writer.add_rope_freq_base(1.0 if network.wavelengths else THETA)
    if network.wavelengths:  # Each pair's angle is divided by its entry here.
        writer.add_tensor("rope_freqs.weight", np.array(network.wavelengths, np.float32))
    for name, tensor in network.tensors().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # Its rotary pairs are neighbours.
            tensor = tensor.reshape(shape.heads, 2, -1, shape.width).swapaxes(1, 2)
            tensor = tensor.reshape(shape.inner, shape.width)
        writer.add_tensor(names.get_name(name, (".weight",)), np.ascontiguousarray(tensor))


def _add_sampling(writer: Any, generates: bool) -> None:
    """The default top-k and top-p would drop some of a generator's equally likely symbols."""
    writer.add_sampling_top_k(0 if generates else 1)
    writer.add_sampling_top_p(1.0)
    writer.add_sampling_temp(1.0)
