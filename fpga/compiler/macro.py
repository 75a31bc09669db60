"""Passes on the macro's twin. Each step brings one row: one tap of one channel."""

from dataclasses import replace

import numpy as np

from fpga.compiler.axis import Axis
from fpga.compiler.kernels import MAX_WINDOW, Kernels
from fpga.compiler.passes import Pass, View
from fpga.compiler.queues import SlowJob
from fpga.compiler.region import Region
from fpga.compiler.schedule import PassSchedule
from fpga.compiler.tiling import Tiling
from golden.errors import require
from golden.format import Format
from golden.macro.geometry import InputMode
from golden.macro.layer import MacroConv
from hdl.array.requant import SATURATED_BITS
from hdl.descriptors import CORNERS, Queue, WeightTarget, pack, word_beats
from hdl.macro.array import SIZE_BITS
from hdl.macro.twin import tile_cycles, word_layout
from hdl.macro.vectors import as_number
from hdl.preset import Preset


def on_word_lines(view: View, conv: MacroConv, preset: Preset) -> tuple[View, MacroConv]:
    """`view` as the word lines take it, which loads can do with their tables, and `conv` to match."""
    require(preset.macro, f"it runs on a macro, which the {preset.name} preset lacks; take --preset imc")
    assert preset.macro
    require(
        conv.macro.rows <= preset.macro.rows,
        f"it was made for macros of {conv.macro.rows} rows, and the {preset.name} preset's has "
        f"{preset.macro.rows}; quantize with --macro {preset.macro.rows}x{conv.macro.columns}",
    )
    reach = len(conv.parts) * max(map(abs, conv.ramp.levels)) + np.abs(conv.bias, dtype=np.int64).max()
    require(reach < 1 << (SATURATED_BITS - 1), f"its sums could exceed {SATURATED_BITS} bits")
    table = conv.input_table.view(np.uint8)
    sources = tuple(replace(source, table=table[source.table]) for source in view.sources)
    return View(sources, view.shape, Format(conv.input_step, 0, signed=True)), replace(
        conv, input_zero_point=0
    )


def _taps(axis: Axis) -> list[tuple[int, int]]:
    """Each tap's phase, and its distance from the origin."""
    places = {taps[0]: (phase, offset) for phase in axis.phases for taps, offset in axis.pieces(phase, 1)}
    return [places[tap] for tap in range(axis.taps)]


def _as_kernels(words: list[int], preset: Preset) -> bytes:
    """Words of `word_layout`, in the corner taps of the first input."""
    size = CORNERS * preset.outputs
    content = np.frombuffer(b"".join(word.to_bytes(size, "little") for word in words), np.uint8)
    spread = np.zeros((len(words), word_beats(preset)[WeightTarget.CORNERS] * preset.beat), np.uint8)
    spread[:, : size * preset.inputs : preset.inputs] = content.reshape(-1, size)
    return spread.tobytes()


class MacroKernels(Kernels):
    """The steps of a `MacroConv`, in the order of its rows."""

    def __init__(self, work: Pass, preset: Preset) -> None:
        super().__init__(work, preset, corners=False)
        assert isinstance(work.conv, MacroConv)
        self.conv, self.steps, self.target = work.conv, work.conv.weights[0].size, WeightTarget.CORNERS
        farthest = max(offset for axis in work.axes for _, offset in _taps(axis))
        require(farthest < MAX_WINDOW, f"the core has no windows larger than {MAX_WINDOW} pixels")

    def step_words(self, groups: range, plane_stride: int, row_stride: int) -> bytes:
        return b"".join(
            self._step_word(
                self.phases.index((0, y, x)), channel // self._preset.inputs, dy, dx, plane_stride, row_stride
            )
            for y, dy in _taps(self.rows)
            for x, dx in _taps(self.columns)
            for channel in range(self._depth)
        )

    def kernel_words(self, groups: range) -> bytes:
        preset, layout, words = self._preset, word_layout(self._preset.outputs), []
        ends = {part.stop - 1 for part in self.conv.parts}
        marks = [
            pack(layout, {"convert": row in ends, "lane": row % self._depth % preset.inputs})
            for row in range(self.steps)
        ]
        for group in groups:
            weights = self.conv.matrices[0, :, group * preset.outputs :][:, : preset.outputs].astype(int)
            rows = (as_number(row, SIZE_BITS + 1) for row in np.abs(weights) | (weights < 0) << SIZE_BITS)
            words += [mark | row << layout["body"].offset for mark, row in zip(marks, rows, strict=True)]
        return _as_kernels(words, preset)

    def setup_words(self) -> bytes:
        macro, ramp = self.conv.macro, self.conv.ramp
        settings = {"input_bits": macro.input_bits, "adc_bits": macro.adc_bits, "gain": ramp.gain}
        settings["sliced"] = macro.mode == InputMode.SLICED
        entries = (
            settings | {"index": index, "cells": cells, "level": level}
            for index, (cells, level) in enumerate(zip(ramp.table, ramp.levels, strict=True))
        )
        layout = word_layout(self._preset.outputs)
        return _as_kernels(
            [pack(layout, {"setup": 1, "body": {"entry": each}}) for each in entries], self._preset
        )


class MacroSchedule(PassSchedule):
    """A pass's descriptors, marked for the twin, after a job that loads its ramp."""

    _kernels: MacroKernels

    def emit(self, region: Region | None, following: Tiling | None) -> Region | None:
        conv, jobs = self._kernels.conv, self._queues.descriptors[Queue.COMPUTE]
        self._set_up(len(conv.ramp.levels))
        first = len(jobs)
        kept = super().emit(region, following)
        cycles = tile_cycles(
            conv.macro, [part.stop - part.start for part in conv.parts], self._preset.outputs
        )
        jobs[first:] = [SlowJob(job | {"macro": 1}, cycles) for job in jobs[first:]]
        return kept

    def _set_up(self, entries: int) -> None:
        """The job reads no input. Like any other it stages one tile, which nothing stores."""
        queues, target = self._queues, self._kernels.target
        require(entries <= self._preset.kernel_words, f"its ramp needs kernel_words of {entries} or more")
        words = queues.words(target, (self._work, "setup"), entries, self._kernels.setup_words)
        staged = queues.staging.take((self._work, "setup"), 1)
        fields = dict.fromkeys(("tiles_x", "tiles_y", "groups", "pool", "macro"), 1)
        fields |= {"steps": entries, "kernel_base": words.words.start, "staging_base": staged.words.start}
        count = queues.add(Queue.COMPUTE, {Queue.WEIGHTS: words.filled, Queue.STORE: staged.free}, fields)
        queues.weights[target].read(words, count)
