"""A compiled model, and the plan of its workspace."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fpga.compiler.lowering import Lowering
from fpga.compiler.macro import MacroKernels, MacroSchedule
from fpga.compiler.maps import Map, ceil_div
from fpga.compiler.planning import Plan, best_plan, in_order
from fpga.compiler.queues import Fields, Queues, tile_cycles
from fpga.compiler.schedule import PassSchedule
from golden.errors import require, within
from golden.model import Model
from hdl.descriptors import DESCRIPTOR_BYTES, Queue, encode
from hdl.preset import Preset
from hdl.registers import TRACE_MARKS

MAX_WORKSPACE_BYTES = 1 << 31
MAX_SIDE = 4096


@dataclass(frozen=True, eq=False)
class Program:
    """What a core needs to run a model. All addresses are offsets in the workspace.

    The workspace holds the `maps` that the core writes, then the `input`, then from `origin` to `size`
    the `image`: weights, tables and descriptors. Every map keeps its own place, so the frame that is
    timed is also the one that is dumped. `stages` holds the plans that end at each mark of the trace.
    """

    preset: Preset
    input: Map
    maps: dict[int, Map]
    outputs: tuple[int, ...]
    stages: list[list[Plan]]
    descriptors: dict[Queue, list[Fields]]
    starts: dict[Queue, int]
    origin: int
    size: int
    _data: list[Callable[[], bytes]]

    @cached_property
    def image(self) -> bytes:
        descriptors = (encode(queue, fields) for queue, each in self.descriptors.items() for fields in each)
        return b"".join([*(make() for make in self._data), *descriptors])

    @property
    def steps(self) -> int:
        """The cycles in which the array works."""
        jobs = self.descriptors[Queue.COMPUTE]
        return sum(tile_cycles(job) * job["tiles_x"] * job["tiles_y"] * job["groups"] for job in jobs)

    @property
    def settings(self) -> dict[str, int]:
        """The values of the core's registers, but for the workspace's address."""
        settings = {"size": self.size, "writable": self.input.offset}
        for queue, descriptors in self.descriptors.items():
            name = queue.name.lower()
            settings |= {f"{name}_start": self.starts[queue], f"{name}_count": len(descriptors)}
        return settings


def compile_model(model: Model, preset: Preset) -> Program:
    """The program for `model`. What the core cannot run exactly is refused, naming the layer."""
    lowered = Lowering(model, preset)
    plans: list[Plan] = []
    too_large = f"the model needs more than the largest workspace, of {MAX_WORKSPACE_BYTES:,} bytes"
    require(lowered.size <= MAX_WORKSPACE_BYTES, too_large)
    for work in lowered.passes:
        with within(f"layer {work.layer}"):
            require(max(*work.input.shape[:2], *work.grid) <= MAX_SIDE, f"a side exceeds {MAX_SIDE:,} pixels")
            plans.append(best_plan(work, preset, plans[-1] if plans else None))

    plans, each = list(in_order(plans, preset)), ceil_div(len(plans), TRACE_MARKS)
    stages = [plans[first : first + each] for first in range(0, len(plans), each)]
    queues, region, later = Queues(preset, lowered.size), None, (plan.tiling for plan in plans[1:])
    for stage in stages:
        for plan in stage:
            with within(f"layer {plan.tiling.work.layer}"):
                on_macro = isinstance(plan.tiling.kernels, MacroKernels)
                schedule = (MacroSchedule if on_macro else PassSchedule)(plan.tiling, queues)
                region = schedule.emit(region, next(later, None))
        queues.descriptors[Queue.COMPUTE][-1]["mark"] = 1

    starts, size = {}, queues.end
    for queue, descriptors in queues.descriptors.items():
        starts[queue] = size
        size += len(descriptors) * DESCRIPTOR_BYTES
    require(size <= MAX_WORKSPACE_BYTES, too_large)
    maps = lowered.input, lowered.maps, model.graph.outputs
    return Program(preset, *maps, stages, queues.descriptors, starts, lowered.size, size, queues.data)
