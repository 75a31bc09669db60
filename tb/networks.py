"""Random integer networks that exercise everything the compiler accepts, and small cores to run them on."""

from dataclasses import replace

import numpy as np

from golden.format import Format
from golden.graph import Graph
from golden.integer import IntConv, IntRoute, IntShortcut
from golden.layers import IMAGE, Identity, MaxPool, Reorg, Upsample
from golden.model import Model
from golden.requant import Requant, Rounding
from hdl.preset import Preset
from tb.bench import extreme

_BUFFERS = {
    "activation_words": 96,
    "kernel_words": 112,
    "step_words": 128,
    "constant_words": 16,
    "staging_words": 32,
}
SMALL = {
    "packed": Preset(
        name="packed",
        dsp="dsp48e1",
        inputs=2,
        outputs=3,
        tiles=2,
        requant_channels=3,
        burst_beats=8,
        **_BUFFERS,
    ),
    "wide": Preset(
        name="wide",
        dsp="ecp5",
        inputs=3,
        outputs=2,
        bus_bits=128,
        address_bits=40,
        burst_beats=16,
        **_BUFFERS,
    ),
}
"""Their buffers are so small that small networks need every kind of tiling."""


class RandomNetwork:
    """Grows a network layer by layer, scaling each to the values that `x` gives it."""

    def __init__(self, seed, *, side=20, channels=10):
        self._rng = rng = np.random.default_rng(seed)
        self._side, self._channels = side, channels
        self.layers = []
        height, width = rng.integers(1, side + 1, 2).tolist()
        if rng.random() < 0.15:  # So wide that it is cut into strips.
            height, width = height // 4 + 1, 8 * width
        shape = height, width, int(rng.integers(1, 5))
        self._formats = {IMAGE: self._format()}
        self.x = self._bytes(self._formats[IMAGE], shape)
        self._tensors = {IMAGE: self.x}

    def model(self, count):
        kinds = [self._conv] * 5 + [self._pool] * 2 + [self._route] * 2 + [self._shortcut] * 2
        kinds += [self._upsample, self._reorg, self._reorg, self._identity]
        while len(self.layers) < count:
            earlier = list(self._tensors)
            source = earlier[-1] if self._rng.random() < 0.75 else self._choose(earlier)
            if layer := self._choose(kinds)(source):
                self._add(layer)
            last = len(self.layers) - 1
            may_fuse = isinstance(layer, IntConv) and min(self._tensors[last].shape[:2]) > 1
            if may_fuse and len(self.layers) < count and self._rng.random() < 0.2:
                self._add(MaxPool((last,)))
        return Model(Graph(tuple(self.layers), self.x.shape), self._formats[IMAGE])

    def _add(self, layer):
        index = len(self.layers)
        self.layers.append(layer)
        self._formats[index] = layer.format(*(self._formats[each] for each in layer.inputs))
        self._tensors[index] = layer.forward(*(self._tensors[each] for each in layer.inputs))

    def _choose(self, options):
        return options[self._rng.integers(len(options))]

    def _bytes(self, format, shape):
        return extreme(self._rng, format.low, format.high, shape).astype(format.dtype)

    def _format(self):
        format = Format(1.0, 0, signed=self._choose([False, True]))
        return replace(format, zero_point=self._choose([0, int(self._bytes(format, ()))]))

    def _output_stage(self, sums):
        """A requantization that spreads `sums` over its range, and perhaps a table after it."""
        rng, format, filters = self._rng, self._format(), sums.shape[-1]
        spread = np.abs(sums).reshape(-1, filters).max(axis=0) + 1
        scale = rng.uniform(100, 400, filters) / spread
        shift = (self._choose([4, 10, 17]) - 1 - np.ceil(np.log2(scale))).astype(int).clip(0)
        multiplier = np.maximum(scale * 2.0**shift, 1).astype(int)
        rounding = self._choose([Rounding.HALF_UP] * 2 + [Rounding.MAGNITUDE, Rounding.FLOOR])
        offset = int(rng.integers(1 << min(shift.min(), 31))) * (rounding is Rounding.MAGNITUDE)
        negative = (multiplier * self._choose([0, 0.1, 1, 1])).astype(int)
        low, high = format.low + self._choose([0, 0, 0, 3]), format.high - self._choose([0, 0, 0, 9])
        requant = Requant(multiplier, negative, shift, rounding, offset, format.zero_point, low, high)

        table = self._choose([None] * 4 + [self._bytes(format, 256)])
        if rng.random() < 0.45:
            levels = np.sort(rng.choice(format.byte_values, 1 << int(rng.integers(1, 8)), replace=False))
            format = replace(format, levels=tuple(levels.tolist()))
            table = levels[np.searchsorted(levels, format.byte_values).clip(max=len(levels) - 1)]
        return {"requant": requant, "output": format, "table": table}

    def _conv(self, source):
        rng, x = self._rng, self._tensors[source]
        stride = self._choose([1] * 6 + [2] * 3 + [3])
        # With a stride of 2, a kernel of one row loads the even and the odd columns apart.
        sizes = [(1, 1)] * 3 + [(3, 3)] * 4 + [(2, 2), (5, 5), (7, 7), (4, 2)] + [(1, 3)] * stride**2
        size = self._choose(sizes)
        padding = self._choose([max(size) // 2] * 3 + [0, 1])
        groups = self._choose([1] * 4 + [n for n in range(2, x.shape[2] + 1) if x.shape[2] % n == 0][-2:])
        depth = x.shape[2] // groups
        too_small = any(side + 2 * padding < taps for side, taps in zip(x.shape, size, strict=False))
        if too_small or depth * size[0] * size[1] > 12 * self._channels:
            return None
        filters = groups * int(rng.integers(1, max(self._channels // groups, 1) + 1))
        ones = np.ones(filters, int)
        conv = IntConv(
            inputs=(source,),
            weights=extreme(rng, -128, 127, (filters, depth, *size)).astype(np.int8),
            bias=rng.integers(-20_000, 20_000, filters).astype(np.int32),
            stride=stride,
            padding=padding,
            groups=groups,
            input_zero_point=self._formats[source].zero_point,
            requant=Requant(ones, ones, ones),
            output=self._formats[source],
        )
        return replace(conv, **self._output_stage(conv.sums(x)))

    def _pool(self, source):
        size, stride = self._choose([(2, 2)] * 4 + [(2, 1), (3, 2), (3, 1), (5, 1), (3, 3), (4, 4), (1, 2)])
        before, after = self._choose([(0, 0), ((size - 1) // 2, size // 2)])
        if min(self._tensors[source].shape[:2]) + before + after < size:
            return None
        return MaxPool((source,), size, stride, before, after)

    def _route(self, source):
        shape = self._tensors[source].shape[:2]
        alike = [index for index, tensor in self._tensors.items() if tensor.shape[:2] == shape]
        inputs = (source, *(self._choose(alike) for _ in range(self._rng.integers(3))))
        widths = [self._tensors[each].shape[2] for each in inputs]
        if sum(widths) > 2 * self._channels:
            return None
        groups = self._choose([n for n in (1, 2, 3) if all(width % n == 0 for width in widths)])
        format = self._format()
        tables = tuple(self._choose([None, self._bytes(format, 256)]) for _ in inputs)
        return IntRoute(inputs, groups, int(self._rng.integers(groups)), tables=tables, output=format)

    def _shortcut(self, source):
        shape = self._tensors[source].shape
        inputs = source, self._choose([index for index, x in self._tensors.items() if x.shape == shape])
        ones = np.ones(1, int)
        shortcut = IntShortcut(
            inputs,
            gains=tuple(extreme(self._rng, -128, 127, 2).tolist()),
            zero_points=tuple(self._formats[each].zero_point for each in inputs),
            requant=Requant(ones, ones, ones),
            output=self._formats[source],
        )
        sums = shortcut.sums(*(self._tensors[each] for each in inputs))
        return replace(shortcut, **self._output_stage(sums.reshape(-1, 1)))

    def _reorg(self, source):
        height, width, channels = self._tensors[source].shape
        strides = [n for n in (2, 3) if height % n == width % n == channels % n**2 == 0]
        return Reorg((source,), strides[0]) if strides and channels <= self._channels else None

    def _identity(self, source):
        return Identity((source,))

    def _upsample(self, source):
        factor = self._choose([2, 2, 2, 4, 1])
        fits = factor * max(self._tensors[source].shape[:2]) <= 2 * self._side
        return Upsample((source,), factor) if fits else None


def random_network(seed, layers=6, **sizes):
    """A model and an input for it."""
    network = RandomNetwork(seed, **sizes)
    return network.model(layers), network.x
