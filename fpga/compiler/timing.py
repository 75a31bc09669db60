"""Predicting a program's cycles from its descriptors.

The four engines run their queues as the hardware does, but each descriptor is one steady flow, and
flows share the bus. The latencies below are counted from the circuit's pipelines.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from fpga.compiler.queues import tile_cycles
from hdl.descriptors import DESCRIPTOR_BYTES, LoadTarget, Queue, Resample
from hdl.engines.drain import drain_cycles
from hdl.engines.load import load_window
from hdl.engines.weights import weight_window
from hdl.preset import Preset

JOB_GAP = 3
_REQUEST_CYCLES = 16
"""From the count that a descriptor waits for to its first address on the bus."""
_BURST_CYCLES = 5
_ARRAY_CYCLES = 45


def transfer_cycles(preset: Preset, beats: float, runs: float, *, write: bool = False) -> tuple[float, float]:
    """The cycles for which `beats` in `runs` occupy the bus, and those that their latencies alone take."""
    memory = preset.memory
    bursts = runs + beats / preset.burst_beats
    # Between two reads, a write turns the bus twice; about half of them come next to another write.
    gap = memory.burst_gap + write * memory.turnaround
    each = _BURST_CYCLES if write else max(_BURST_CYCLES, memory.latency / memory.outstanding)
    return beats * memory.cycles_per_beat + bursts * gap, bursts * each


@dataclass(slots=True)
class _Flow:
    """One descriptor. Alone it takes `cycles`, for `share` of which it has the bus."""

    after: Sequence[int]
    cycles: float
    share: float = 0.0
    lead: float = 0.0
    tail: float = 0.0


def _transfer(
    preset: Preset, fields: Mapping[str, Any], pattern: Mapping[str, int], work: int, write: bool
) -> _Flow:
    """A transfer of `pattern` whose engine has `work` cycles to do."""
    memory = preset.memory
    runs = pattern.get("rows", 1) * pattern.get("planes", 1)
    beats = runs * pattern["beats"]
    busy, latent = transfer_cycles(preset, beats, runs, write=write)
    busy += transfer_cycles(preset, (1 + write) * DESCRIPTOR_BYTES / preset.beat, 0)[0]
    cycles = max(busy, latent, work + JOB_GAP)
    lead = _REQUEST_CYCLES + (min(pattern["beats"], preset.burst_beats) if write else memory.latency)
    return _Flow(fields["header"]["after"], cycles, busy / cycles, lead, write * memory.latency)


def _flow(preset: Preset, queue: Queue, fields: Mapping[str, Any]) -> _Flow:
    if queue is Queue.COMPUTE:
        tiles = fields["tiles_x"] * fields["tiles_y"] * fields["groups"]
        cycles = tiles * max(tile_cycles(fields), drain_cycles(preset, pool=fields["pool"])) + JOB_GAP
        return _Flow(fields["header"]["after"], cycles, tail=_ARRAY_CYCLES)
    if queue is Queue.WEIGHTS:
        return _transfer(preset, fields, fields, 0, False)
    beats = fields["beats"] * fields["planes"]
    if queue is Queue.STORE:
        return _transfer(preset, fields, fields["destination"], beats << fields["pairs"], True)
    resample = fields.get("resample")
    bytewise = fields.get("target", LoadTarget.MAP) != LoadTarget.MAP or resample == Resample.PICK
    each = (
        preset.beat
        if bytewise
        else (1 + (resample in (Resample.DOUBLE, Resample.SPLIT))) << (fields["nibbles"] == 0b11)
    )
    work = beats * fields["rows"] * each
    if fields.get("forwarded"):
        return _transfer(preset, fields, {"beats": 0, "rows": 0}, work, False)
    return _transfer(preset, fields, fields["source"], work, False)


class _Engine:
    """A queue's flows, and when each of those that are over counts as finished."""

    def __init__(self, flows: list[_Flow]) -> None:
        self.flows = [*flows, None]
        self.finished = [0.0]
        self.flow, self.left, self.start = self.flows[0], 0.0, inf

    def release(self, engines: list["_Engine"]) -> None:
        """Set `start` for the next flow, once all that it waits for is known."""
        if self.flow is None:
            return
        ready = 0.0
        for engine, count in zip(engines, self.flow.after, strict=True):
            if count >= len(engine.finished):
                return
            ready = max(ready, engine.finished[count])
        self.start, self.left = ready + self.flow.lead, self.flow.cycles


def _speeds(preset: Preset, active: list[_Flow | None]) -> list[float]:
    """How fast each engine's flow proceeds. Loads and stores go first, and weights take the rest."""
    weights, load, _, store = active
    shared = not preset.memory.duplex
    used = (load.share if load else 0.0) + (store.share if store and shared else 0.0)
    speed = 1 / max(used, 1)
    spare = min(max(1 - used, 0) / weights.share, 1) if weights else 0.0
    store_speed = speed if shared else 1.0
    if weights and load and preset.memory.outstanding * preset.burst_beats > load_window(preset):
        # Memory accepts more than the loads ask for, so both get the bus by their beats under way.
        due = weight_window(preset) / (weight_window(preset) + load_window(preset))
        spare = max(spare, min(due / weights.share, 1))
        speed = min(speed, (1 - spare * weights.share) / used)
    return [spare, speed, 1.0, store_speed]


def predict(
    preset: Preset, descriptors: Mapping[Queue, Sequence[Mapping[str, Any]]]
) -> tuple[int, list[int]]:
    """The cycles of a frame, and the cycle of each mark in it."""
    engines = [_Engine([_flow(preset, queue, fields) for fields in descriptors[queue]]) for queue in Queue]
    now = float(_REQUEST_CYCLES + preset.memory.latency)
    # A transfer that begins while weights stream waits for their bursts that are under way.
    queued, _ = transfer_cycles(preset, weight_window(preset) - preset.burst_beats, 0)
    behind_weights = [engines[Queue.LOAD]] + [engines[Queue.STORE]] * (not preset.memory.duplex)
    while any(engine.flow for engine in engines):
        for engine in engines:
            if engine.start == inf:
                engine.release(engines)
                if engine in behind_weights and engines[Queue.WEIGHTS].start <= now and engine.start > now:
                    engine.start += queued
        speeds = _speeds(preset, [engine.flow if engine.start <= now else None for engine in engines])
        ends = [
            engine.start if engine.start > now else now + engine.left / speed if speed else inf
            for engine, speed in zip(engines, speeds, strict=True)
        ]
        then = min(ends)
        for engine, speed, end in zip(engines, speeds, ends, strict=True):
            if engine.flow and engine.start <= now:
                engine.left -= (then - now) * speed
                if end == then:
                    engine.finished.append(then + engine.flow.tail)
                    engine.flow, engine.start = engine.flows[len(engine.finished) - 1], inf
        now = then
    jobs = zip(descriptors[Queue.COMPUTE], engines[Queue.COMPUTE].finished[1:], strict=True)
    return round(max(engine.finished[-1] for engine in engines)), [
        round(end) for job, end in jobs if job.get("mark")
    ]
