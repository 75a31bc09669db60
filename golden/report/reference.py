"""The float network that a model is measured against."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from golden.coding.balance import with_gains
from golden.curves import Curve
from golden.errors import require
from golden.graph import Graph
from golden.integer import IntConv, IntRoute, IntShortcut, Requantizing
from golden.layers import Conv, Layer, Route, Shortcut
from golden.macro.layer import MacroConv
from golden.model import Model


def _per_sum(layer: Requantizing) -> np.ndarray:
    """The real value of one step of each channel's sums."""
    return layer.requant.multiplier / 2.0**layer.requant.shift * (layer.activation or layer.output).scale


def _activation(layer: Requantizing) -> float | Curve:
    if layer.activation:
        return layer.activation.curve
    return min(layer.requant.negative_multiplier.sum() / max(layer.requant.multiplier.sum(), 1), 1)


@singledispatch
def _float_layer(layer: Layer, model: Model) -> Layer:
    return layer


@_float_layer.register
def _(layer: IntRoute, model: Model) -> Layer:
    return Route(layer.inputs, layer.groups, layer.group)


@_float_layer.register
def _(layer: IntConv, model: Model) -> Layer:
    per_sum = _per_sum(layer)
    step = layer.input_step if isinstance(layer, MacroConv) else model.format(layer.inputs[0]).scale
    weights = layer.weights * per_sum[:, None, None, None] / step
    bias = (layer.bias * per_sum).astype(np.float32)
    conv = Conv(layer.inputs, weights.astype(np.float32), bias, layer.stride, layer.padding, layer.groups)
    return conv.with_activation(_activation(layer))


@_float_layer.register
def _(layer: IntShortcut, model: Model) -> Layer:
    a, b = _per_sum(layer) * np.array(layer.gains) / [model.format(source).scale for source in layer.inputs]
    return Shortcut(layer.inputs, gains=(a, b)).with_activation(_activation(layer))


def dequantized(model: Model) -> Graph:
    """The network with the model's rounded weights and float activations."""
    return replace(model.graph, layers=tuple(_float_layer(layer, model) for layer in model.graph.layers))


def aligned(network: Graph, model: Model) -> Graph:
    """`network` with the model's preprocessing, names and channel gains, if it has the model's tensors."""
    ours = model.graph
    shapes = [[graph.shape(index) for index in range(-1, len(graph.layers))] for graph in (network, ours)]
    require(shapes[0] == shapes[1], "its layers are not the model's; give the network that was quantized")
    network = with_gains(network, model.provenance)
    return replace(network, resize=ours.resize, names=ours.names, normalization=ours.normalization)
