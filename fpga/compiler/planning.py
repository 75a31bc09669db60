"""Choosing each pass's tiling, and the order of the passes, by what they would cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from fpga.compiler.kernels import Kernels
from fpga.compiler.macro import MacroKernels
from fpga.compiler.maps import ceil_div
from fpga.compiler.passes import Pass
from fpga.compiler.tiling import Tiling, groups_held, least_groups
from fpga.compiler.timing import JOB_GAP, transfer_cycles
from golden.errors import InputError, require
from golden.macro.layer import MacroConv
from hdl.array.winograd import TILE
from hdl.descriptors import DESCRIPTOR_BYTES, WeightTarget, word_beats
from hdl.preset import Preset

_WIDTHS_TRIED = 3
_LAST_PIECE = 1 / 4
_SPARE_BUS_WORTH = 1 / 3
"""Spare time on the bus is not wasted: it fetches later layers' weights."""
_SPARE_ROOM_WORTH = 1 / 4


@dataclass(frozen=True, eq=False)
class Plan:
    """A tiling, with its cycles of `computing` and `waiting` in the array, and of `moving` on the bus."""

    tiling: Tiling
    computing: float
    moving: float
    waiting: float

    @property
    def cost(self) -> float:
        return max(self.computing + self.waiting, self.moving) + self.moving * _SPARE_BUS_WORTH


def _plan(tiling: Tiling, before: Plan | None) -> Plan:
    work, kernels, preset = tiling.work, tiling.kernels, tiling.preset
    strips, batches = len(tiling.column_ranges), ceil_div(kernels.groups, tiling.batch)
    regions = tiling.regions
    bands = sum(ceil_div(len(rows), tiling.band) for rows in tiling.row_ranges) * strips
    jobs = bands * ceil_div(kernels.groups, tiling.chunk)
    computing = tiling.array_cycles + jobs * JOB_GAP

    def bus(beats: float, runs: float, *, write: bool = False) -> float:
        return max(transfer_cycles(preset, beats, runs, write=write))

    planes = len(kernels.phases) * work.channels
    rows = sum(len(kernels.rows.needs(each)) for each in tiling.row_ranges)
    words = sum(len(tiling.words(each)) for each in tiling.column_ranges)
    writes, shared = planes * rows * words * kernels.columns.stride, 1 + kernels.split
    if strips > 1 or kernels.rows.stride > shared:
        runs = planes * rows * strips // shared
    else:
        runs = planes * regions // shared**2 if regions > 1 else 1
    loads = regions * batches if regions > 1 else 1
    fetching = bus(writes / shared, runs) * loads / regions
    loading = max(fetching, writes * loads / regions)
    if before and tiling.takes_from(before.tiling):
        elsewhere = 1 - before.tiling.work.output.shape[2] / work.input.shape[2]
        fetching, loading = fetching * elsewhere, loading * elsewhere

    sizes = word_beats(preset)
    group = kernels.steps * sizes[kernels.target] + preset.blocks * sizes[WeightTarget.CONSTANTS]
    resident = tiling.batch + tiling.chunk <= groups_held(kernels, preset)
    weights = bus(kernels.groups * group * (1 if resident else regions), 0)
    reading = fetching + weights + bus(3 * jobs * DESCRIPTOR_BYTES / preset.beat, 0)

    height, _, channels = work.output.shape
    runs = jobs if bands == 1 else channels * (bands if strips == 1 else height * strips)
    storing = bus(work.output.size / preset.beat, runs, write=True)
    moving = max(reading, storing, loading) if preset.memory.duplex else max(reading + storing, loading)

    # The array waits for a region unless the buffer has room for it beside the one in use. Even so,
    # the first one's last piece has to be stored by the pass before.
    room = preset.activation_words - tiling.region_words
    first = _LAST_PIECE if before and before.tiling.region_words <= room else 1
    waiting = loading / loads * (first + (loads - 1) * (tiling.region_words > room))
    if resident and regions > 1:
        # All weights are needed within the first region; assume that half of them came ahead.
        # Until the last region, they take the room of later layers' weights.
        held = min(tiling.batch * kernels.steps, preset.kernel_words) * sizes[WeightTarget.KERNELS]
        waiting += max(weights / 2 - computing / regions, 0) + bus(held, 0) * _SPARE_ROOM_WORTH
    return Plan(tiling, computing, moving, waiting)


def _sizes(total: int, unit: int) -> list[int]:
    """Each multiple of `unit` that is the smallest to cut `total` into some number of parts."""
    units = ceil_div(total, unit)
    return sorted({unit * ceil_div(units, parts) for parts in range(1, units + 1)})


def _tilings(work: Pass, kernels: Kernels, preset: Preset) -> Iterator[Tiling]:
    least, held = least_groups(work, preset), groups_held(kernels, preset)
    batches = sorted({kernels.groups, min(max(2 * held // 3 // least, 1) * least, kernels.groups)})
    widths = 0
    for columns in reversed(_sizes(work.grid[1], preset.beat << work.pool)):
        for number, rows in enumerate(_sizes(work.grid[0], TILE)):
            tilings = [Tiling(work, kernels, preset, rows, columns, batch) for batch in batches]
            if not tilings[0].fits:
                break
            widths += number == 0
            yield from tilings
        # Narrower strips only mean shorter bursts.
        if widths == _WIDTHS_TRIED:
            return


def best_plan(work: Pass, preset: Preset, before: Plan | None) -> Plan:
    """The cheapest plan for `work`, which follows `before`."""
    kernels = MacroKernels(work, preset) if isinstance(work.conv, MacroConv) else Kernels.best(work, preset)
    require(
        groups_held(kernels, preset) >= least_groups(work, preset) and kernels.steps <= preset.step_words,
        f"its filters take {kernels.steps:,} steps, more than the {preset.name} preset's kernel_words "
        "or step_words hold",
    )
    plans = (_plan(tiling, before) for tiling in _tilings(work, kernels, preset))
    best = min(plans, key=lambda plan: plan.cost, default=None)
    if best is None:
        raise InputError(
            f"even one tile of its {work.input.shape[2]:,} input channels does not fit the {preset.name} "
            "preset's activation_words or staging_words"
        )
    return best


def in_order(plans: list[Plan], preset: Preset) -> Iterator[Plan]:
    """The plans in an order that has each after its inputs.

    Where there is a choice, a pass that is short of bus time follows those that fetch its weights ahead.
    """
    most, _ = transfer_cycles(preset, preset.kernel_words * word_beats(preset)[WeightTarget.KERNELS], 0)
    ahead, left = 0.0, list(plans)
    while left:
        unwritten = {plan.tiling.work.output.whole for plan in left}
        ready = [
            plan
            for plan in left
            if not any(source.map.whole in unwritten for source in plan.tiling.work.input.sources)
        ]
        plan = min(
            ready, key=lambda plan: max(plan.moving - plan.computing - ahead, 0) if ahead < most else 0
        )
        ahead = min(max(ahead + plan.computing - plan.moving, 0), most)
        left.remove(plan)
        yield plan
