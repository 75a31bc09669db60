"""How a pass is cut to fit the buffers.

The loop nest is: batches of channel groups, regions of the map, chunks of the batch, bands of the
region. A region's input is loaded as a whole. One chunk on one band is one job of the array.
"""

from dataclasses import dataclass
from functools import cached_property

from fpga.compiler.kernels import Kernels
from fpga.compiler.maps import ceil_div
from fpga.compiler.passes import Pass
from hdl.array.winograd import TILE, WINDOW
from hdl.engines.drain import drain_cycles
from hdl.preset import Preset

_JOB_CYCLES = 1200
"""A job this long hides its descriptors' cost. A longer one delays the next layer's start."""
_ENOUGH_JOBS = 64

_JOBS_STAGED = 3
_CHUNKS_AHEAD = 6
_MAX_COUNT = 1000
_MAX_ROW_BEATS = 240
"""These two keep every count within its descriptor field."""


def cut(whole: range, size: int) -> list[range]:
    return [whole[first : first + size] for first in range(0, len(whole), size)]


@dataclass(frozen=True, eq=False)
class Tiling:
    """Regions of `rows` × `columns` computed pixels, for `batch` groups at a time."""

    work: Pass
    kernels: Kernels
    preset: Preset
    rows: int
    columns: int
    batch: int

    @cached_property
    def row_ranges(self) -> list[range]:
        return cut(range(self.work.grid[0]), self.rows)

    @cached_property
    def column_ranges(self) -> list[range]:
        return cut(range(self.work.grid[1]), self.columns)

    @property
    def regions(self) -> int:
        return len(self.row_ranges) * len(self.column_ranges)

    def takes_from(self, before: "Tiling") -> bool:
        """Whether the output of `before` can go straight into this pass's region, beside its own."""
        output, kernels = before.work.output, self.kernels
        sources = [source for source in self.work.input.sources if source.map.whole is output.whole]
        if self.regions > 1 or before.regions > 1 or len(sources) != 1:
            return False
        (source,), stride = sources, 1 + kernels.split
        # Each store's beats must be those of one load: all of them, in order, and only once.
        return (
            self.region_words + before.region_words <= self.preset.activation_words
            and source.map is output
            and (len(source.channels), source.doubled) == (output.shape[2], False)
            and kernels.rows.stride == kernels.columns.stride == stride
            and (before.band >= before.rows or (before.band >> before.work.pool) % stride == 0)
            and len(kernels.rows.needs(self.row_ranges[0])) == kernels.rows.length()
            and len(self.words(self.column_ranges[0])) == ceil_div(output.row_beats, stride)
        )

    def words(self, columns: range) -> range:
        """The words of each input row that these columns need. A doubled beat fills two."""
        pixels, unit = self.kernels.columns.needs(columns), 1 + self.work.input.doubled
        return range(
            pixels.start // (self.preset.beat * unit) * unit, ceil_div(pixels.stop, self.preset.beat)
        )

    @cached_property
    def row_stride(self) -> int:
        return max(len(self.words(columns)) for columns in self.column_ranges)

    @cached_property
    def plane_stride(self) -> int:
        height = max(len(self.kernels.rows.needs(rows)) for rows in self.row_ranges)
        return ceil_div(height, WINDOW) * self.row_stride

    @property
    def region_words(self) -> int:
        return self.kernels.planes * self.plane_stride

    @property
    def staging_row(self) -> int:
        return ceil_div(min(self.columns, self.work.grid[1]) >> self.work.pool, self.preset.beat)

    def staging_plane(self, rows: int) -> int:
        return (ceil_div(rows, TILE) * TILE >> self.work.pool) * self.staging_row

    @property
    def _tile_cycles(self) -> int:
        return max(self.kernels.steps, drain_cycles(self.preset, pool=self.work.pool))

    @property
    def array_cycles(self) -> int:
        """The least that the whole pass can take."""
        height, width = self.work.grid
        return (
            ceil_div(height, TILE)
            * ceil_div(width, self.preset.span)
            * self.kernels.groups
            * self._tile_cycles
        )

    @cached_property
    def band(self) -> int:
        """Rows of a job."""
        pair = least_groups(self.work, self.preset) * self.preset.blocks * self.staging_plane(TILE)
        most = min(max(self.preset.staging_words // _JOBS_STAGED // pair, 1), _MAX_COUNT) * TILE
        return ceil_div(self.rows, ceil_div(self.rows, most) * TILE) * TILE

    @cached_property
    def chunk(self) -> int:
        """Groups of a job."""
        preset, least = self.preset, least_groups(self.work, self.preset)
        cycles = self.band // TILE * ceil_div(self.columns, preset.span) * self._tile_cycles
        most = min(
            ceil_div(max(_JOB_CYCLES, self.array_cycles // _ENOUGH_JOBS), cycles),
            preset.staging_words // _JOBS_STAGED // (preset.blocks * self.staging_plane(self.band)),
            groups_held(self.kernels, preset) // _CHUNKS_AHEAD,
            _MAX_COUNT,
        )
        return max(most // least, 1) * least

    @property
    def fits(self) -> bool:
        preset = self.preset
        staged = self.chunk * preset.blocks * self.staging_plane(self.band)
        return (
            self.region_words <= preset.activation_words
            and max(self.row_stride * self.kernels.columns.stride, 2 * self.staging_row) <= _MAX_ROW_BEATS
            and self.rows <= TILE * _MAX_COUNT
            and staged < preset.staging_words
        )


def least_groups(work: Pass, preset: Preset) -> int:
    """The fewest groups whose channels fill whole planes of the output."""
    return 1 + (preset.outputs % work.output.channels_per_plane)


def groups_held(kernels: Kernels, preset: Preset) -> int:
    """How many groups' weights the buffers hold."""
    words = min(preset.kernel_words, preset.step_words) if kernels.own_steps else preset.kernel_words
    return min(words // kernels.steps, preset.constant_words // preset.blocks)
