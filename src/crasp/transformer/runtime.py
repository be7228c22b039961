"""OLMo 2's forward pass in NumPy, from the weights alone, in linear time and flat memory.

Attention whose scores are all 0 is a running mean. The sums are kept in float64, and the rest is
float32, as in transformers. Activations have the shape (dimensions, positions).
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from crasp.errors import ModelError
from crasp.transformer.olmo import Layer, Matrix, Network

Tokens = NDArray[np.integer]

_CHUNK_VALUES = 1 << 17  # activations of this size stay in the processor's cache
_MIN_CHUNK = 512


class _Output:
    """A sublayer's output projection and norm, without the rows that are all zero."""

    def __init__(self, projection: Matrix, norm: Matrix, epsilon: float) -> None:
        used = projection.any(axis=1)
        self.rows = np.flatnonzero(used & (norm != 0))
        self.projection = projection[
            np.concatenate([self.rows, np.flatnonzero(used & (norm == 0))])
        ]
        self.norm = norm[self.rows, None]
        self.width, self.epsilon = len(norm), epsilon

    def add(self, stream: Matrix, inner: Matrix) -> None:
        output = self.projection @ inner
        written = output[: len(self.rows)]
        written *= _inverse_rms(output, self.width, self.epsilon)
        written *= self.norm
        stream[self.rows] += written


def _inverse_rms(values: Matrix, width: int, epsilon: float) -> Matrix:
    squares: Matrix = np.einsum("dn,dn->n", values, values)
    squares /= width
    squares += epsilon
    np.sqrt(squares, out=squares)
    np.reciprocal(squares, out=squares)
    return squares


class _Layer:
    def __init__(self, layer: Layer, epsilon: float) -> None:
        if (
            layer.query.any()
            and layer.key.any()
            and layer.query_norm.any()
            and layer.key_norm.any()
        ):
            raise ModelError("the model's attention is not uniform; run it with transformers")
        channels = np.flatnonzero(layer.value.any(axis=1))
        self.value = layer.value[channels]
        self.attention = _Output(layer.output[:, channels], layer.attention_norm, epsilon)
        neurons = np.flatnonzero(layer.gate.any(axis=1))
        self.gate, self.up = layer.gate[neurons], layer.up[neurons]
        self.mlp = _Output(layer.down[:, neurons], layer.mlp_norm, epsilon)


class _RunningMean:
    """Means over each word so far, for a chunk in which words start at `starts`."""

    def __init__(self, starts: NDArray[np.intp], size: int, continued: int) -> None:
        self.starts = starts
        self.lengths = np.diff(starts, prepend=0, append=size)
        origins = np.repeat(np.concatenate([[-continued], starts]), self.lengths)
        self.counts = np.arange(1.0, size + 1) - origins

    def __call__(self, values: Matrix, carried: NDArray[np.float64]) -> Matrix:
        """`carried` holds the sums of the word that the last chunk ended in, and is updated."""
        sums = values.astype(np.float64)
        sums[:, 0] += carried
        if self.starts.size:
            firsts = values[:, self.starts]
            np.cumsum(sums, axis=1, out=sums)
            earlier = sums[:, self.starts] - firsts
            sums[:, self.starts[0] :] -= np.repeat(earlier, self.lengths[1:], axis=1)
        else:
            np.cumsum(sums, axis=1, out=sums)
        carried[:] = sums[:, -1]
        sums /= self.counts
        return sums.astype(np.float32)


class Runtime:
    def __init__(self, network: Network, bos: int) -> None:
        self.network, self.bos = network, bos
        self.embedding = np.ascontiguousarray(network.embedding.T)
        self.layers = [_Layer(layer, network.epsilon) for layer in network.layers]
        self.chunk = max(_CHUNK_VALUES // network.shape.width, _MIN_CHUNK)

    def streams(self, tokens: Tokens) -> Iterator[Matrix]:
        """The last layer's residual stream, chunk by chunk. Each BOS starts a new word."""
        carried = [np.zeros(len(layer.value)) for layer in self.layers]
        continued = 0
        for start in range(0, len(tokens), self.chunk):
            chunk = tokens[start : start + self.chunk]
            mean = _RunningMean(np.flatnonzero(chunk == self.bos), len(chunk), continued)
            continued = int(mean.counts[-1])
            stream = self.embedding.take(chunk, axis=1)
            for layer, sums in zip(self.layers, carried, strict=True):
                if layer.attention.rows.size:
                    layer.attention.add(stream, mean(layer.value @ stream, sums))
                if layer.mlp.rows.size:
                    neurons = layer.gate @ stream
                    np.maximum(neurons, 0, out=neurons)
                    neurons *= layer.up @ stream
                    layer.mlp.add(stream, neurons)
            yield stream

    def logits(self, stream: Matrix, tokens: NDArray[np.intp]) -> Matrix:
        """The logits of these tokens, of shape (tokens, positions)."""
        network = self.network
        normed = stream * _inverse_rms(stream, network.shape.width, network.epsilon)
        normed *= network.final_norm[:, None]
        return network.unembedding[tokens] @ normed
