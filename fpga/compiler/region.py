"""Loading one region of a pass's input into the activation buffer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from fpga.compiler.buffers import Lease
from fpga.compiler.maps import NIBBLE_VALUES, Map, ceil_div
from fpga.compiler.passes import Source
from fpga.compiler.queues import Fields, Queues
from fpga.compiler.tiling import Tiling, cut
from hdl.array.winograd import WINDOW
from hdl.descriptors import CORNERS, LoadTarget, Queue, Resample

_PIECE_BEATS = 256
_MAX_PIECES = 8
_WHOLE_BEATS = {(1, 0): Resample.COPY, (2, 0): Resample.EVEN, (2, 1): Resample.ODD}
"""By stride and phase."""


def _planes(map: Map, channels: range) -> Iterator[tuple[range, range, int]]:
    """These channels as runs of planes, each with the channels in it and the nibbles to take."""
    if map.channels_per_plane == 1:
        yield channels, channels, 0
        return
    start, stop = channels.start + channels.start % 2, channels.stop - channels.stop % 2
    parts = (
        (range(channels.start, start), 0b10),
        (range(start, stop), 0b11),
        (range(max(start, stop), channels.stop), 0b01),
    )
    for part, nibbles in parts:
        if part:
            yield range(part.start // 2, ceil_div(part.stop, 2)), part, nibbles


@dataclass(frozen=True, eq=False)
class _Load:
    """A descriptor but for its `table`, the `channels` that it brings and the count of stores it needs."""

    fields: Fields
    table: np.ndarray
    channels: slice
    stored: int


def _ready(piece: list[_Load]) -> int:
    return max((load.stored for load in piece), default=0)


class Region:
    """Adds the loads that bring what these rows and columns of the output need into `lease`.

    The region holds `rows` and `columns` of each phase. `loaded` counts the loads up to each channel's.
    A `kept` map is left out, and comes by `forward` as it is stored.
    """

    def __init__(
        self,
        tiling: Tiling,
        queues: Queues,
        lease: Lease,
        rows: range,
        columns: range,
        kept: Map | None = None,
    ) -> None:
        self._tiling, self._queues, self._words, self._kept = tiling, queues, tiling.words(columns), kept
        work, kernels, self.lease = tiling.work, tiling.kernels, lease
        # Loads go before weights on the bus, so they wait for those that earlier jobs need.
        after = {Queue.COMPUTE: self.lease.free, Queue.WEIGHTS: len(queues.descriptors[Queue.WEIGHTS])}
        self.rows = kernels.rows.needs(rows)
        self.columns = range(self._words.start * tiling.preset.beat, kernels.columns.needs(columns).stop)
        self.loaded = np.zeros(work.channels, int)

        # The first region comes in pieces, so that most of it can load before the last is stored.
        count = 1
        if rows.start == columns.start == 0:
            count = min(
                ceil_div(work.channels * len(self.rows) * len(self._words), _PIECE_BEATS), _MAX_PIECES
            )
        channels = range(work.channels)
        by_channels = [(part, self.rows) for part in cut(channels, 2 * ceil_div(len(channels), 2 * count))]
        by_rows = [
            (channels, part) for part in cut(self.rows, WINDOW * ceil_div(len(self.rows), WINDOW * count))
        ]
        ways = [[list(self._loads(*piece)) for piece in way] for way in (by_channels, by_rows)[:count]]
        pieces = min(ways, key=lambda way: np.mean([_ready(piece) for piece in way]))
        for load in chain(*sorted(pieces, key=_ready)):
            self._add(load, after | {Queue.STORE: load.stored})

    def forward(self, channels: range, rows: range, computed: int) -> None:
        """Add the loads that take a store of the kept map, once `computed` jobs are finished."""
        work, kernels, place = self._tiling.work, self._tiling.kernels, channels.start
        for source in work.input.sources:
            if source.map is self._kept:
                break
            place += len(source.channels)
        (branch, first), stride = divmod(place, work.channels), kernels.rows.stride
        number, wanted = (
            kernels.phases.index((branch, 0, 0)),
            range(rows.start // stride, ceil_div(rows.stop, stride)),
        )
        for load in self._source_loads(replace(source, channels=channels), first, number, wanted):
            self._add(load, {Queue.COMPUTE: computed}, forwarded=1)

    def _add(self, load: _Load, after: dict[Queue, int], **fields: int) -> None:
        lookup, _ = self._queues.lookup(LoadTarget.LOAD_TABLE, load.table)
        self.loaded[load.channels] = self._queues.add(
            Queue.LOAD, after, load.fields | fields | {"lookup": lookup}
        )

    def _loads(self, channels: range, rows: range) -> Iterator[_Load]:
        """The loads of these channels of each branch, and of these rows of each phase."""
        work, kernels = self._tiling.work, self._tiling.kernels
        for number, (branch, y, x) in enumerate(kernels.phases):
            if kernels.split and (y or x):
                continue
            first, skipped = channels.start, branch * work.channels
            for source in work.input.part(range(skipped + channels.start, skipped + channels.stop)):
                if source.map is not self._kept:
                    yield from self._source_loads(source, first, number, rows)
                first += len(source.channels)

    def _resampling(self, source: Source, number: int, rows: range) -> tuple[Fields, list[range], range]:
        """How to load phase `number`, from which rows of the map for each descriptor, and which beats."""
        words, kernels = self._words, self._tiling.kernels
        if source.doubled:
            sets = [range(y // 2, y // 2 + len(range(y, rows.stop, 2))) for y in (rows.start, rows.start + 1)]
            return {"resample": Resample.DOUBLE}, sets, range(words.start // 2, ceil_div(words.stop, 2))
        (_, y, x), stride = kernels.phases[number], kernels.columns.stride
        beats = range(source.map.row_beats)[stride * words.start : stride * words.stop]
        if kernels.split:
            phase = {
                "phase_stride": kernels.phase_planes * self._tiling.plane_stride,
                "phase_skew": kernels.phase_planes % CORNERS,
            }
            return (
                {"resample": Resample.SPLIT} | phase,
                [range(source.map.shape[0])[2 * rows.start : 2 * rows.stop]],
                beats,
            )
        sets = [range(y, source.map.shape[0], kernels.rows.stride)[rows.start : rows.stop]]
        resample = _WHOLE_BEATS.get((stride, x), Resample.PICK)
        return {"resample": resample, "skip": x, "period": stride}, sets, beats

    def _source_loads(self, source: Source, first: int, number: int, wanted: range) -> Iterator[_Load]:
        """The loads of phase `number` of `source`, whose first channel is the branch's `first`."""
        map, tiling = source.map, self._tiling
        centred = source.table if tiling.work.input.format.signed else source.table ^ 0x80
        table = centred[:NIBBLE_VALUES] if map.channels_per_plane == 2 else centred
        resampling, row_sets, beats = self._resampling(source, number, wanted)
        for (planes, channels, nibbles), (row, rows) in product(
            _planes(map, source.channels), enumerate(row_sets, wanted.start - self.rows.start)
        ):
            if not rows:
                continue
            channel = first + channels.start - source.channels.start
            plane, lane = divmod(channel, tiling.preset.inputs)
            plane += number * tiling.kernels.phase_planes
            fields = {
                "source": map.pattern(planes, rows, beats),
                "beats": len(beats),
                "rows": len(rows),
                "planes": len(planes),
                "base": self.lease.words.start
                + plane * tiling.plane_stride
                + row // WINDOW * tiling.row_stride,
                "row_stride": tiling.row_stride,
                "plane_stride": tiling.plane_stride,
                "row": row % WINDOW,
                "lane": lane,
                "skew": plane % CORNERS,
                "nibbles": nibbles,
            }
            stored = int(map.stored[channels.start : channels.stop, rows.start : rows.stop].max())
            yield _Load(fields | resampling, table, slice(channel, channel + len(channels)), stored)
