"""Choosing each layer's levels by their effect on the network's output. No labels are needed."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from golden.coding.balance import best_gains, can_balance
from golden.coding.refit import can_refit, refitted
from golden.coding.tensors import stored
from golden.coding.trial import Trial
from golden.graph import Graph
from golden.images import ImageSource
from golden.layers import Conv
from golden.levels import Levels, Samples, fit, level_count
from golden.levels.methods import kmeans_centres
from golden.progress import progress

MAX_IMAGES = 64
"""The search holds its images' tensors in memory, so it uses no more than this many."""

_EMPHASES = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5)
_GAINS = (0.94, 0.96, 0.98, 1.0, 1.02, 1.04, 1.06)
_MAX_BALANCED_BITS = 5  # finer codes are assumed to gain less than the 8-bit weights lose
_PINNED = 1e4  # a point this much heavier than all others together keeps a level to itself


class Choice(NamedTuple):
    """The network that `levels` are for. `gains` holds the channel gains of the layers that have any."""

    graph: Graph
    levels: dict[int, Levels]
    gains: dict[int, np.ndarray]


def search_levels(
    graph: Graph, images: Sequence[ImageSource], widths: Mapping[int, int], *, adapt: bool
) -> Choice:
    """Levels for the convolutions in `widths`, first to last.

    Each layer's candidates are tried in the float network, with the layers before it already coded,
    so a layer can make up for what those have lost. The one that moves the outputs least wins. With
    `adapt`, channels are balanced and later convolutions are fitted to what they read, where that helps.
    """
    makers, levels, gains = {stored(graph, index): index for index in widths}, {}, {}
    affected = graph.downstream(set(makers)) if adapt else set()
    with threadpool_limits(1):
        exact = trial = Trial.start(graph, images[:: -(-len(images) // MAX_IMAGES)])
        for position, layer in enumerate(progress(graph.layers, "choosing levels", unit="layer")):
            if isinstance(layer, Conv) and layer.inputs[0] in affected:
                trial = _refit(trial, exact)
            trial, exact = trial.advanced(), exact.advanced()
            if (index := makers.get(position)) is None:
                continue
            if adapt and (found := _gains(trial, exact, index, widths[index])) is not None:
                gains[index], trial, exact = found, trial.scaled(index, found), exact.scaled(index, found)
            levels[index] = _choose(trial, Samples.of(exact.tensors(position)), widths[index])
            trial = trial.coded(levels[index])
    return Choice(trial.graph, levels, gains)


def _gains(trial: Trial, exact: Trial, index: int, bits: int) -> np.ndarray | None:
    """Gains for the channels of the present tensor, if they do better than none under K-means."""
    if bits > _MAX_BALANCED_BITS or not can_balance(trial.graph, index):
        return None
    tensors = exact.tensors(exact.position)
    gains = best_gains(tensors, bits)
    plain, scaled = (_emphasized(Samples.of(x * each for x in tensors), bits, 0) for each in (1, gains))
    return gains if trial.scaled(index, gains).coded(scaled).distance < trial.coded(plain).distance else None


def _refit(trial: Trial, exact: Trial) -> Trial:
    """`trial` with its next layer refitted, if a fit to half of the images does better on the others."""
    layer = trial.graph.of_type(Conv)[trial.position + 1]
    coded, wanted = (each.tensors(layer.inputs[0]) for each in (trial, exact))
    if len(coded) < 2 or not can_refit(layer, coded):
        return trial
    unseen = trial.of_images(slice(1, None, 2))
    if unseen.with_next(refitted(layer, coded[::2], wanted[::2])).distance >= unseen.distance:
        return trial
    return trial.with_next(refitted(layer, coded, wanted))


def _choose(trial: Trial, samples: Samples, bits: int) -> Levels:
    distance = cache(lambda levels: trial.coded(levels).distance)
    shape = _descend(_EMPHASES, partial(_emphasized, samples, bits), distance)
    shape = min(shape, fit(samples, bits, "bskmq"), key=distance)
    return _descend(_GAINS, partial(_amplified, shape), distance)


def _descend(
    settings: Sequence[float], make: Callable[[float], Levels], distance: Callable[[Levels], float]
) -> Levels:
    """Start at the middle setting, and walk up or else down for as long as the distance falls."""
    middle = len(settings) // 2
    best = start = make(settings[middle])
    for path in (settings[middle + 1 :], settings[middle - 1 :: -1]):
        for levels in map(make, path):
            if distance(levels) >= distance(best):
                break
            best = levels
        if best is not start:
            break
    return best


def _emphasized(samples: Samples, bits: int, emphasis: float) -> Levels:
    """K-means with a level at zero, and each sample weighted by its size to the power `emphasis`."""
    values = np.union1d(samples.values, 0)
    weights = np.zeros(values.size)
    weights[np.searchsorted(values, samples.values)] = samples.counts
    if (nonzero := values != 0).any():
        # Half the typical size is added, or a negative power would spend every level next to zero.
        typical = np.sqrt(np.average(values[nonzero] ** 2, weights=weights[nonzero]))
        weights *= (np.abs(values) / typical + 0.5) ** emphasis
    weights[~nonzero] = _PINNED * weights.sum()
    centres = kmeans_centres(values, weights, level_count(bits))
    centres[np.abs(centres).argmin()] = 0
    return Levels(centres)


def _amplified(levels: Levels, gain: float) -> Levels:
    """The same codes, standing for larger or smaller values."""
    return levels if gain == 1 else Levels(levels.values * gain, levels.references)
