"""Activations of 1 to 7 bits: choose each hidden convolution's levels, then `build` them into tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from golden.coding.auto import search_levels
from golden.coding.balance import with_gains
from golden.coding.tables import build, optimal
from golden.coding.tensors import hidden, sample
from golden.errors import require, within
from golden.levels import Levels, Method, find_method, fit, level_count
from golden.model import Model
from golden.quantization import Job, observe
from golden.quantization.arithmetic import DEFAULT

__all__ = ["AUTO", "OPTIMAL", "hidden", "quantize_coded", "with_levels"]

AUTO, OPTIMAL = "auto", "optimal"


def quantize_coded(job: Job, bits: int | Mapping[int, int], method: str | Method = AUTO) -> Model:
    """The integer model of `job` with coded activations.

    `bits` is the width for every hidden convolution, or for those that it lists; the others keep 8 bits.
    `method` is `AUTO`, `OPTIMAL` or anything that `golden.levels.fit` takes.
    """
    widths = (
        dict(sorted(bits.items())) if isinstance(bits, Mapping) else dict.fromkeys(hidden(job.graph), bits)
    )
    _check(job, list(widths))
    for width in widths.values():
        level_count(width)
    function = None if method in (AUTO, OPTIMAL) else find_method(method)
    require(job.images, "fitting levels needs calibration images: give --calib")
    name = method if isinstance(method, str) else getattr(method, "__name__", "function")
    record = {"method": name, "bits": {str(index): width for index, width in widths.items()}}
    if method == AUTO:
        return _searched(job, widths, record)
    plan, samples, levels = job.plan(), sample(job.graph, widths, job.images), {}
    for index, width in widths.items():
        with within(f"layer {index}"):
            levels[index] = fit(samples[index], width, function or optimal(job, plan, index))
    return build(job, plan, levels, {**job.record, "coding": record})


def _searched(job: Job, widths: Mapping[int, int], record: dict[str, Any]) -> Model:
    # Given scales were made for the given weights.
    graph, levels, gains = search_levels(job.graph, job.images, widths, adapt=not job.plan().fixed)
    record = record | {"gains": {str(index): each.tolist() for index, each in gains.items()}}
    provenance = {**job.record, "coding": record}
    statistics = observe(with_gains(job.graph, provenance), job.images) if gains else job.statistics
    job = replace(job, graph=graph, statistics=statistics)
    return build(job, job.plan(), levels, provenance)


def with_levels(job: Job, levels: Mapping[int, Levels]) -> Model:
    """The integer model of `job` in which the listed convolutions take these levels, in real units."""
    _check(job, list(levels))
    record = {"method": "given", "bits": {str(index): each.bits for index, each in levels.items()}}
    return build(job, job.plan(), levels, {**job.record, "coding": record})


def _check(job: Job, layers: list[int]) -> None:
    allowed = hidden(job.graph)
    require(layers, "no hidden convolution is left to code")
    for index in layers:
        require(
            index in allowed,
            f"layer {index} cannot be coded; the hidden convolutions are {', '.join(map(str, allowed))}",
        )
    for name in ("overflow", "routes", "head_scale"):
        needed = getattr(DEFAULT, name)
        require(
            getattr(job.arithmetic, name) is needed, f'coded activations need {name} = "{needed}" in --arith'
        )
