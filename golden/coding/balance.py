"""Scaling a convolution's channels so that one table suits them all. Its readers undo the scaling."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from golden.graph import Graph
from golden.layers import Conv, Identity, MaxPool, Route, Upsample
from golden.levels import fit

_GAINS = 2 ** np.linspace(-1.25, 1.25, 61)
"""A wider range would leave the readers' 8-bit weights too coarse for the weak channels."""

_QUANTILES = 1024
_ROUNDS = 2


def _as_read(graph: Graph, index: int, gains: np.ndarray) -> dict[int, np.ndarray] | None:
    """The `gains` of layer `index` on each reading convolution's input. None if another layer needs them."""
    carried, readers = {index: gains}, {}
    for position, layer in enumerate(graph.layers):
        if carried.keys().isdisjoint(layer.inputs):
            continue
        inputs = [carried.get(i, np.ones(graph.shape(i)[2], np.float32)) for i in layer.inputs]
        if isinstance(layer, Conv):
            readers[position] = inputs[0]
        elif isinstance(layer, Identity | MaxPool | Route | Upsample) and position not in graph.outputs:
            carried[position] = layer.forward(*inputs) if isinstance(layer, Route) else inputs[0]
        else:
            return None
    return readers


def can_balance(graph: Graph, index: int) -> bool:
    """Whether scaling the channels of layer `index` can leave the network's function as it is."""
    layer = graph.layers[index]
    scales = isinstance(layer, Conv) and layer.curve is None
    return scales and bool(_as_read(graph, index, np.ones(graph.shape(index)[2])))


def balanced(graph: Graph, index: int, gains: np.ndarray) -> Graph:
    """`graph` with each channel of convolution `index` times its positive gain, and the same outputs."""
    layers, convolutions = list(graph.layers), graph.of_type(Conv)
    own = convolutions[index]
    layers[index] = replace(own, weights=own.weights * gains[:, None, None, None], bias=own.bias * gains)
    for position, seen in (_as_read(graph, index, gains) or {}).items():
        reader = convolutions[position]
        by_filter = seen.reshape(reader.groups, -1).repeat(len(reader.weights) // reader.groups, axis=0)
        layers[position] = replace(reader, weights=reader.weights / by_filter[:, :, None, None])
    return replace(graph, layers=tuple(layers))


def with_gains(graph: Graph, provenance: Mapping[str, Any]) -> Graph:
    """`graph` with the gains that a model's `provenance` records, so that its tensors are the model's."""
    for layer, gains in provenance.get("coding", {}).get("gains", {}).items():
        graph = balanced(graph, int(layer), np.array(gains, np.float32))
    return graph


def best_gains(tensors: Sequence[np.ndarray], bits: int) -> np.ndarray:
    """For each channel of `tensors`, the gain that gives it the least error under shared levels.

    This evens out the channels' sizes, and moves a value that fills much of a channel onto a level.
    """
    values = np.concatenate([tensor.reshape(-1, tensor.shape[2]) for tensor in tensors])
    values.sort(axis=0)
    values = values[((np.arange(_QUANTILES) + 0.5) * len(values) / _QUANTILES).astype(int)]
    sizes = np.sqrt((values**2).sum(axis=0) / np.count_nonzero(values, axis=0).clip(1))
    if not (alive := sizes > 0).any():
        return np.ones_like(sizes)
    gains = np.divide(np.median(sizes[alive]), sizes, out=np.ones_like(sizes), where=alive)
    for _ in range(_ROUNDS):
        levels = fit(values * gains.clip(_GAINS[0], _GAINS[-1]), bits, "kmeans")
        errors = [((levels.quantize(values * gain) / gain - values) ** 2).sum(axis=0) for gain in _GAINS]
        gains = np.where(alive, _GAINS[np.argmin(errors, axis=0)], 1)
    return gains.astype(np.float32)
