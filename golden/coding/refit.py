"""Fitting a convolution to its coded input by least squares, so that its sums stay those of float."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from golden.layers import Conv
from golden.patches import in_blocks

MAX_INPUTS = 4096
"""Of one filter. The solver's matrix has the square of this many entries."""

_LEAST_RIDGE = 1e-3
_GAIN_LIMITS = 0.8, 1.25
_TINY = 1e-20


def can_refit(layer: Conv, inputs: Sequence[np.ndarray]) -> bool:
    """Whether `inputs` give at least two equations for each weight of a filter."""
    pixels = len(inputs) * math.prod(layer.shape(inputs[0].shape)[:2])
    return layer.weights[0].size <= min(pixels // 2, MAX_INPUTS)


def _moments(layer: Conv, coded: Sequence[np.ndarray], exact: Sequence[np.ndarray]) -> list[np.ndarray]:
    """By group, the means of x, y, xᵀx, xᵀy and y², for patches x of `coded` and sums y of `exact`."""
    totals: list[np.ndarray] = [np.zeros(())] * 5
    for x_map, exact_map in zip(coded, exact, strict=True):
        sums = layer.sums(exact_map)
        for rows, x in in_blocks(layer.patches(x_map)):
            y = sums[rows].reshape(x.shape[1], layer.groups, -1).transpose(1, 0, 2)
            x_sum, y_sum, y_squares = (each.sum(axis=1, keepdims=True, dtype=float) for each in (x, y, y * y))
            parts = x_sum, y_sum, x.mT @ x, x.mT @ y, y_squares
            totals = [np.add(*pair, dtype=float) for pair in zip(totals, parts, strict=True)]
    return [total / (len(coded) * math.prod(sums.shape[:2])) for total in totals]


def refitted(layer: Conv, coded: Sequence[np.ndarray], exact: Sequence[np.ndarray]) -> Conv:
    """The layer that makes of the `coded` inputs most nearly what `layer` makes of the `exact` ones.

    A ridge holds the weights near their own, the more so the fewer the samples. Least squares shrink
    what they cannot predict, which loses faint objects, so each filter is scaled back to its full response.
    """
    x, y, xx, xy, yy = _moments(layer, coded, exact)
    xx, xy, yy = xx - x.mT @ x, xy - x.mT @ y, yy - y * y
    size, pixels = xx.shape[-1], len(coded) * math.prod(layer.shape(coded[0].shape)[:2])
    ridge = np.trace(xx, axis1=1, axis2=2) / size * (_LEAST_RIDGE + size / pixels) + _TINY
    change = np.linalg.solve(xx + ridge[:, None, None] * np.eye(size), xy - xx @ layer.matrices)
    matrices = layer.matrices + change
    response = (matrices * xy).sum(axis=1, keepdims=True)
    matrices *= np.divide(yy, response, out=np.ones_like(yy), where=response > _TINY).clip(*_GAIN_LIMITS)
    filters, depth, *kernel = layer.weights.shape
    weights = matrices.mT.reshape(filters, *kernel, depth).transpose(0, 3, 1, 2)
    bias = (y - x @ matrices).ravel()
    return replace(layer, weights=np.ascontiguousarray(weights, np.float32), bias=bias.astype(np.float32))
