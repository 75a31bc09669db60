"""The descriptors of one pass, each waiting for just what it needs."""

from collections.abc import Callable
from functools import partial
from itertools import product

from fpga.compiler.arithmetic import Arithmetic
from fpga.compiler.buffers import Lease
from fpga.compiler.maps import ceil_div
from fpga.compiler.queues import Fields, Queues
from fpga.compiler.region import Region
from fpga.compiler.tiling import Tiling, cut
from hdl.array.winograd import TILE, WINDOW
from hdl.descriptors import BUFFER_BITS, LoadTarget, Queue, WeightTarget


class PassSchedule:
    """Adds the descriptors of one tiled pass to `queues`."""

    def __init__(self, tiling: Tiling, queues: Queues) -> None:
        self.tiling, self._queues = tiling, queues
        self._work, self._kernels, self._preset = tiling.work, tiling.kernels, tiling.preset
        self._arithmetic = Arithmetic(tiling.work, tiling.preset)
        # Ahead of the loads, which wait for the layer before.
        self._store_lookup = queues.lookup(LoadTarget.STORE_TABLE, self._arithmetic.table)

    def emit(self, region: Region | None, following: Tiling | None) -> Region | None:
        """Add the pass, whose input may be in `region` already. Returns that of `following`, if it is."""
        tiling, queues, kept = self.tiling, self._queues, None
        batches = cut(range(self._kernels.groups), tiling.batch)
        for batch, rows, columns in product(batches, tiling.row_ranges, tiling.column_ranges):
            if region is None or tiling.regions > 1:
                lease = queues.activations.take(self._work, tiling.region_words)
                region = Region(tiling, queues, lease, rows, columns)
            for groups, band in product(cut(batch, tiling.chunk), cut(rows, tiling.band)):
                staged = self._compute(region, groups, band, columns)
                if following and groups.start == band.start == 0:
                    kept = self._keep(region, following)
                self._store(staged, groups, band, columns, kept)
        return kept

    def _keep(self, own: Region, following: Tiling) -> Region | None:
        """The region of `following`, if this pass can fill it."""
        if not following.takes_from(self.tiling):
            return None
        lease = self._queues.activations.take_beside(own.lease, following.work, following.region_words)
        if lease is None:
            return None
        whole = following.row_ranges[0], following.column_ranges[0]
        return Region(following, self._queues, lease, *whole, kept=self._work.output)

    def _weights(self, groups: range) -> dict[WeightTarget, Lease]:
        kernels, tiling = self._kernels, self.tiling
        steps = partial(kernels.step_words, plane_stride=tiling.plane_stride, row_stride=tiling.row_stride)
        contents: dict[WeightTarget, tuple[range, int, Callable[[range], bytes]]] = {
            WeightTarget.STEPS: (groups if kernels.own_steps else range(1), kernels.steps, steps),
            WeightTarget.CONSTANTS: (groups, self._preset.blocks, self._arithmetic.constant_words),
            kernels.target: (groups, kernels.steps, kernels.kernel_words),
        }
        return {
            target: self._queues.words(target, (self._work, which), len(which) * each, partial(make, which))
            for target, (which, each, make) in contents.items()
        }

    def _compute(self, region: Region, groups: range, rows: range, columns: range) -> Lease:
        """Add one job, and return where it stages its results."""
        work, kernels, tiling, queues = self._work, self._kernels, self.tiling, self._queues
        weights = self._weights(groups)
        plane = tiling.staging_plane(len(rows))
        staged = queues.staging.take(work, len(groups) * self._preset.blocks * plane)
        y = rows.start + kernels.rows.origin - region.rows.start
        fields: Fields = {
            "steps": kernels.steps,
            "tiles_x": ceil_div(len(columns), self._preset.span),
            "tiles_y": ceil_div(len(rows), TILE),
            "groups": len(groups),
            # Rows above the region are padding, so their address may wrap.
            "base": (region.lease.words.start + y // WINDOW * tiling.row_stride) % (1 << BUFFER_BITS),
            "row_stride": tiling.row_stride,
            "plane_stride": tiling.plane_stride,
            "y": y,
            "x": columns.start + kernels.columns.origin - region.columns.start,
            "height": len(region.rows),
            "width": len(region.columns),
            "padding": self._arithmetic.padding,
            "step_base": weights[WeightTarget.STEPS].words.start,
            "kernel_base": weights[kernels.target].words.start,
            "constant_base": weights[WeightTarget.CONSTANTS].words.start,
            "staging_base": staged.words.start,
            "staging_row": len(self._output_beats(columns)),
            "staging_plane": plane,
            "staging_group": self._preset.blocks * plane,
            "corners": kernels.corners,
            "own_steps": kernels.own_steps,
            "maximum": work.maximum,
            "pool": work.pool,
        }
        channels = kernels.channels(groups)
        after = {
            Queue.WEIGHTS: max(lease.filled for lease in weights.values()),
            Queue.LOAD: int(region.loaded[channels.start : channels.stop].max()),
            Queue.STORE: staged.free,
        }
        staged.filled = queues.add(Queue.COMPUTE, after, fields)
        queues.activations.read(region.lease, staged.filled)
        for target, lease in weights.items():
            queues.weights[target].read(lease, staged.filled)
        return staged

    def _output_beats(self, columns: range) -> range:
        beat = self._preset.beat << self._work.pool
        return range(columns.start // beat, ceil_div(columns.stop, beat))

    def _store(self, staged: Lease, groups: range, band: range, columns: range, kept: Region | None) -> None:
        output, pool, queues = self._work.output, self._work.pool, self._queues
        channels = range(output.shape[2])[
            groups.start * self._preset.outputs : groups.stop * self._preset.outputs
        ]
        planes = range(
            channels.start // output.channels_per_plane, ceil_div(channels.stop, output.channels_per_plane)
        )
        rows, beats = range(band.start >> pool, band.stop >> pool), self._output_beats(columns)
        lookup, slot = self._store_lookup
        fields = {
            "destination": output.pattern(planes, rows, beats),
            "beats": len(rows) * len(beats),
            "planes": len(planes),
            "base": staged.words.start,
            "plane_stride": self.tiling.staging_plane(len(band)),
            "pairs": output.channels_per_plane == 2,
            "lookup": lookup,
            "forward": kept is not None,
        }
        count = queues.add(
            Queue.STORE, {Queue.COMPUTE: staged.filled, Queue.LOAD: slot.filled if slot else 0}, fields
        )
        queues.staging.read(staged, count)
        if slot:
            queues.tables[LoadTarget.STORE_TABLE].read(slot, count)
        output.stored[channels.start : channels.stop, rows.start : rows.stop] = count
        if kept:
            kept.forward(channels, rows, staged.filled)
