"""The layers whose integer form differs from their float form."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from golden.curves import Curve
from golden.errors import require
from golden.exact import ExactProduct, FloatRequant
from golden.format import Format
from golden.layers import Addition, Convolution, Layer, Route
from golden.patches import in_blocks
from golden.requant import Requant


def look_up(table: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    """`values` through a 256-entry table that is indexed by their bytes; unchanged without one."""
    return values if table is None else table.take(values.view(np.uint8))


def _check_table(table: np.ndarray, output: Format) -> None:
    require(table.shape == (256,) and table.dtype == output.dtype, f"a table needs 256 {output.dtype} values")


@dataclass(frozen=True)
class Tabulated:
    """Where a table comes from: `curve` of sums that were requantized to steps of `scale`."""

    curve: Curve
    scale: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Requantizing(Layer):
    """An integer layer that makes new values: output = table[requant(sums)].

    `activation` records the curve in the table, if there is one. No result depends on it.
    """

    requant: Requant
    output: Format
    table: np.ndarray | None = None
    activation: Tabulated | None = None

    def format(self, *inputs: Format) -> Format:
        low, high = self.requant.bounds
        if self.table is None:
            require(self.output.levels is None, "levels need a table")
            require(
                self.output.low <= low and high <= self.output.high,
                f"outputs of {low}..{high} do not fit {self.output.dtype}",
            )
        else:
            _check_table(self.table, self.output)
            require(low >= -128 and high <= (127 if low < 0 else 255), f"{low}..{high} does not fit a byte")
            require(
                self.output.levels is None or np.isin(self.table, self.output.levels).all(),
                "the table holds values that are not levels",
            )
        return self.output

    @property
    def oddities(self) -> list[str]:
        """The ways in which this layer departs from exact sums and a clamp, for a compiler to refuse."""
        found = {
            "outputs that wrap": self.requant.wrap,
            f"sums that wrap at {self.requant.sum_bits} bits": self.requant.sum_bits is not None,
        }
        return [name for name, present in found.items() if present]

    @property
    def keeps_order(self) -> bool:
        """Whether the table never turns a greater value into a smaller one."""
        low, high = self.requant.bounds
        values = np.arange(low, high + 1).astype(self.output.dtype)
        return bool((np.diff(look_up(self.table, values).astype(int)) >= 0).all())

    @abstractmethod
    def sums(self, *inputs: Any, **options: Any) -> np.ndarray:
        """The int64 sums for 8-bit inputs."""

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """The output for integer sums [..., O]."""
        return look_up(self.table, self.requant.apply(sums).astype(self.output.dtype))

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return self.finish(self.sums(*inputs))


@dataclass(frozen=True, eq=False, kw_only=True)
class IntConv(Requantizing, Convolution):
    """output = table[requant(conv(x - input_zero_point, weights) + bias)], where padding adds nothing.

    `weights` is int8 and `bias` int32. `input_zero_point` must be that of the input's format.
    `weight_scale`, if known, holds the real value of one step of each filter's weights.
    `reads_signed` describes other people's hardware: the input's bytes are taken as int8 in any format.
    """

    input_zero_point: int = 0
    weight_scale: np.ndarray | None = None
    reads_signed: bool = False

    def format(self, *inputs: Format) -> Format:
        require(self.weights.dtype == np.int8, "the weights must be int8")
        require(self.bias.dtype == np.int32, "the bias must be int32")
        require(self.requant.shift.shape == self.bias.shape, "needs one multiplier per filter")
        require(
            self.weight_scale is None or self.weight_scale.shape == self.bias.shape,
            "needs one weight scale per filter",
        )
        require(
            self.input_zero_point == inputs[0].zero_point,
            f"expects the zero point {self.input_zero_point}, but its input has {inputs[0].zero_point}",
        )
        return super().format()

    @property
    def oddities(self) -> list[str]:
        return super().oddities + ["unsigned inputs read as signed"] * self.reads_signed

    @cached_property
    def _products(self) -> dict[np.dtype, ExactProduct]:
        return {}

    def _product(self, dtype: np.dtype) -> ExactProduct:
        if dtype not in self._products:
            low, high = (end - self.input_zero_point for end in (np.iinfo(dtype).min, np.iinfo(dtype).max))
            self._products[dtype] = ExactProduct(self.matrices, min(low, 0), max(high, 0))
        return self._products[dtype]

    def _read(self, x: np.ndarray) -> np.ndarray:
        require(x.dtype in (np.int8, np.uint8), f"a convolution's input must be int8 or uint8, not {x.dtype}")
        return x.view(np.int8) if self.reads_signed else x

    def sums(self, x: np.ndarray) -> np.ndarray:
        """The exact int64 sums, bias included, for the 8-bit input `x`."""
        x = self._read(x)
        sums = np.empty(self.shape(x.shape), np.int64)
        for rows, block in in_blocks(self.patches(x, self.input_zero_point)):
            sums[rows] = self._product(x.dtype)(block).reshape(sums[rows].shape)
        return sums + self.bias

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        """`finish` of `sums`, by a faster way wherever that is exact."""
        x = self._read(*inputs)
        product = self._product(x.dtype)
        if not FloatRequant.fits(self.requant, self.bias, product.reach):
            return self.finish(self.sums(x))
        height, width, filters = self.shape(x.shape)
        requant = FloatRequant(self.requant, self.bias, width)
        output = np.empty((height, width * filters), np.uint8)
        for rows, block in in_blocks(self.patches(x, self.input_zero_point)):
            requant(product(block).reshape(-1, width * filters), output[rows])
        return look_up(self.table, output.reshape(height, width, filters).view(self.output.dtype))


@dataclass(frozen=True, eq=False, kw_only=True)
class IntShortcut(Requantizing, Addition):
    """output = table[requant(wa * (a - za) + wb * (b - zb))], with one multiplier for all channels.

    `gains` holds wa and wb, which are int8. `zero_points` must be those of the inputs' formats.
    """

    gains: tuple[int, int]
    zero_points: tuple[int, int]

    def format(self, *inputs: Format) -> Format:
        require(all(-128 <= gain <= 127 for gain in self.gains), "the gains must fit int8")
        require(self.requant.shift.shape == (1,), "needs one multiplier")
        found = tuple(each.zero_point for each in inputs)
        require(self.zero_points == found, f"expects the zero points {self.zero_points}, but gets {found}")
        return super().format()

    def sums(self, *inputs: np.ndarray) -> np.ndarray:
        terms = zip(self.gains, inputs, self.zero_points, strict=True)
        a, b = (gain * (x.astype(np.int64) - zero) for gain, x, zero in terms)
        return a + b


@dataclass(frozen=True, eq=False, kw_only=True)
class IntRoute(Route):
    """A route that takes each input to the `output` format through a table, or None to keep its bytes."""

    tables: tuple[np.ndarray | None, ...]
    output: Format

    def format(self, *inputs: Format) -> Format:
        require(len(self.tables) == len(inputs), "needs one table, or None, per input")
        require(self.output.levels is None, "a route's format has no levels")
        for table in self.tables:
            if table is not None:
                _check_table(table, self.output)
        return self.output

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        parts = zip(self.tables, self.parts(*inputs), strict=True)
        return np.concatenate([look_up(table, x).view(self.output.dtype) for table, x in parts], axis=-1)
