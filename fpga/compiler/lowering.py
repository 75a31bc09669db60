"""From a model's layers to passes through the array.

Routes and upsampling are no passes: they change how the next pass loads its input.
"""

from dataclasses import replace
from functools import singledispatchmethod
from itertools import product
from typing import Any

import numpy as np

from fpga.compiler.axis import MAX_STRIDE, Axis
from fpga.compiler.depthwise import adding, copying, in_shares, spread
from fpga.compiler.macro import on_word_lines
from fpga.compiler.maps import BYTES, Map
from fpga.compiler.passes import Pass, Source, View
from golden.errors import InputError, require, within
from golden.format import Format
from golden.integer import IntConv, IntRoute, IntShortcut, Requantizing, look_up
from golden.layers import IMAGE, Head, Identity, Layer, MaxPool, Reorg, Shape, Upsample
from golden.macro.layer import MacroConv
from golden.model import Model
from hdl.preset import Preset


def _pools_tiles(layer: Layer, before: Shape, after: Shape) -> bool:
    """Whether each window of `layer` is one whole 2×2 tile."""
    aligned = isinstance(layer, MaxPool) and (layer.size, layer.stride, layer.pad_before) == (2, 2, 0)
    return aligned and 2 * after[0] <= before[0] and 2 * after[1] <= before[1]


class Lowering:
    """The `passes` of a model, its `input` map, and the `maps` of the layers whose output is stored.

    The maps that the core writes come first in the workspace, then the input; they take `size` bytes.
    """

    def __init__(self, model: Model, preset: Preset) -> None:
        self._model, self._graph, self._preset = model, model.graph, preset
        self.passes: list[Pass] = []
        self.maps: dict[int, Map] = {}
        self.size = 0
        self.input = Map(self._graph.input_shape, model.input_format, preset.beat)
        self._views = {IMAGE: View.of(self.input)}
        for index, layer in enumerate(self._graph.layers):
            with within(f"layer {index}"):
                if index not in self._views:
                    self._lower(layer, index)
        for index in self._graph.outputs:
            self._stored(index)
        self._place(self.input)

    def _place(self, map: Map) -> Map:
        map.offset = self.size
        # Maps begin with a whole burst, and never touch, so that an overrun lands in unused bytes.
        burst = self._preset.burst_beats * self._preset.beat
        self.size += map.size + burst - map.size % burst
        return map

    def _output(self, index: int, format: Format | None = None) -> Map:
        """A new map for the output of layer `index`."""
        map = Map(self._graph.shape(index), format or self._model.format(index), self._preset.beat)
        self.maps[index], self._views[index] = self._place(map), View.of(map)
        return map

    def _add_pass(self, layer: int, view: View, conv: IntConv, output: Map, **options: Any) -> None:
        require(conv.stride <= MAX_STRIDE, f"the core has strides of up to {MAX_STRIDE}, not {conv.stride}")
        # A load resamples in one way only, and picks single pixels from whole bytes only.
        packed = any(source.map.channels_per_plane > 1 for source in view.sources)
        if (conv.stride > 1 and view.doubled) or (conv.stride > 2 and packed):
            view = self._copy(layer, view)
        sides = zip(view.shape[:2], conv.weights.shape[2:], strict=True)
        options.setdefault("axes", tuple(Axis(size, taps, conv.stride, conv.padding) for size, taps in sides))
        self.passes += in_shares(Pass(layer, view, conv, output, **options), self._preset)

    def _copy(self, layer: int, view: View) -> View:
        """`view` as one map of plain bytes."""
        map = self._place(Map(view.shape, replace(view.format, levels=None), self._preset.beat))
        self._add_pass(layer, view, copying(view), map)
        return View.of(map)

    def _stored(self, index: int) -> View:
        """The output of layer `index` as one map, copied there if need be."""
        if index not in self.maps:
            view = self._views[index]
            self._add_pass(index, view, copying(view), self._output(index))
        return self._views[index]

    def _view(self, index: int, sources: list[Source]) -> None:
        self._views[index] = View(tuple(sources), self._graph.shape(index), self._model.format(index))

    @singledispatchmethod
    def _lower(self, layer: Layer, index: int) -> None:
        raise InputError(f"the core cannot run a {type(layer).__name__}")

    def _summing(self, layer: Requantizing, index: int, view: View, conv: IntConv, **options: Any) -> None:
        """The pass that computes `layer` as `conv`, with the pool after it if that comes for nothing."""
        require(not layer.oddities, f"the core cannot run {' or '.join(layer.oddities)}")
        graph, readers = self._graph, self._graph.consumers(index)
        pool = (
            len(readers) == 1
            and _pools_tiles(graph.layers[readers[0]], graph.shape(index), graph.shape(readers[0]))
            and layer.keeps_order
        )
        output = self._output(readers[0] if pool else index)
        self._add_pass(index, view, conv, output, pool=pool, **options)

    @_lower.register
    def _(self, layer: IntConv, index: int) -> None:
        view = self._views[layer.inputs[0]]
        self._summing(layer, index, view, spread(layer) if self._graph.shape(index)[:2] == (1, 1) else layer)

    @_lower.register
    def _(self, layer: MacroConv, index: int) -> None:
        self._summing(layer, index, *on_word_lines(self._views[layer.inputs[0]], layer, self._preset))

    @_lower.register
    def _(self, layer: IntShortcut, index: int) -> None:
        view, conv = adding(layer, *(self._views[each] for each in layer.inputs))
        self._summing(layer, index, view, conv, branches=2)

    @_lower.register
    def _(self, layer: Reorg, index: int) -> None:
        """With the rows of all planes end to end, each phase copies a part of every few rows."""
        view, stride = self._views[layer.inputs[0]], layer.stride
        require(stride <= MAX_STRIDE, f"the core has strides of up to {MAX_STRIDE}, not {stride}")
        whole = view.sources[0].map
        if whole is self.input or not view.is_plain(whole):
            whole = self._copy(index, view).sources[0].map
        output = self._output(index, replace(view.format, levels=None))
        height, width, channels = whole.shape
        source = View.of(whole.regrouped(stride**2, range(channels * height)))
        rows = source.shape[2] * stride
        for number, (y, x) in enumerate(product(range(stride), repeat=2)):
            part = output.regrouped(stride, range(number * rows, (number + 1) * rows))
            axes = Axis(stride**2, 1, 1, -stride * y), Axis(width, 1, stride, -x)
            self._add_pass(index, source, copying(source), part, axes=axes)

    @_lower.register
    def _(self, layer: Identity, index: int) -> None:
        (source,) = layer.inputs
        self._views[index] = self._views[source]
        if source in self.maps:
            self.maps[index] = self.maps[source]

    @_lower.register
    def _(self, layer: MaxPool, index: int) -> None:
        view = self._views[layer.inputs[0]]
        if _pools_tiles(layer, view.shape, self._graph.shape(index)):
            self._add_pass(index, view, copying(view), self._output(index), pool=True)
        else:
            conv = copying(view, layer.size, layer.stride, layer.pad_before)
            self._add_pass(index, view, conv, self._output(index), maximum=True)

    @_lower.register
    def _(self, layer: IntRoute, index: int) -> None:
        sources = []
        for view, table in zip((self._views[each] for each in layer.inputs), layer.tables, strict=True):
            size = view.shape[2] // layer.groups
            rescale = look_up(table, BYTES).view(np.uint8)
            part = view.part(range(layer.group * size, (layer.group + 1) * size))
            sources += [replace(source, table=rescale[source.table]) for source in part]
        self._view(index, sources)

    @_lower.register
    def _(self, layer: Upsample, index: int) -> None:
        doublings = layer.factor.bit_length() - 1
        require(layer.factor == 1 << doublings, f"the core upsamples by powers of two, not by {layer.factor}")
        view = self._views[layer.inputs[0]]
        for _ in range(doublings):
            if view.doubled:
                view = self._copy(index, view)
            height, width, channels = view.shape
            sources = tuple(replace(source, doubled=True) for source in view.sources)
            view = View(sources, (2 * height, 2 * width, channels), view.format)
        self._views[index] = view

    @_lower.register
    def _(self, layer: Head, index: int) -> None:
        (source,) = layer.inputs
        self._views[index] = self._stored(source)
        self.maps[index] = self.maps[source]
