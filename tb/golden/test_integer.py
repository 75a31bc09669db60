from dataclasses import replace

import numpy as np
import pytest

from golden.exact import FloatRequant
from golden.format import Format
from golden.integer import IntConv, IntRoute
from golden.requant import Requant, Rounding


def plain_sums(layer, x):
    """The definition, in int64, one output pixel at a time."""
    filters, depth, rows, columns = layer.weights.shape
    padded = np.pad(x.astype(np.int64) - layer.input_zero_point, [(layer.padding,) * 2] * 2 + [(0, 0)])
    sums = np.zeros(layer.shape(x.shape), np.int64)
    for y, z, f in np.ndindex(sums.shape):
        first = f // (filters // layer.groups) * depth
        window = padded[y * layer.stride :, z * layer.stride :, first:][:rows, :columns, :depth]
        sums[y, z, f] = (window.transpose(2, 0, 1) * layer.weights[f]).sum() + layer.bias[f]
    return sums


def random_layer(rng, shape, output, slope=1.0, rounding=Rounding.HALF_UP, **options):
    multiplier, shift = rng.integers(1, 1 << 17, shape[0]), rng.integers(22, 28, shape[0])
    negative = np.rint(multiplier * slope).astype(int)
    requant = Requant(multiplier, negative, shift, rounding, 0, output.zero_point, output.low, output.high)
    weights, bias = rng.integers(-128, 128, shape, np.int8), rng.integers(-9999, 9999, shape[0], np.int32)
    return IntConv((-1,), weights, bias, requant=requant, output=output, **options)


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "groups"),
    [((3, 3), 1, 1, 1), ((1, 1), 2, 0, 1), ((7, 7), 2, 3, 2), ((2, 3), 3, 1, 1), ((3, 3), 1, 1, 6)],
)
def test_sums_follow_the_definition(kernel, stride, padding, groups, monkeypatch):
    monkeypatch.setattr("golden.patches._BLOCK_PIXELS", 20)
    rng = np.random.default_rng(0)
    options = {"stride": stride, "padding": padding, "groups": groups, "input_zero_point": -101}
    layer = random_layer(rng, (6, 6 // groups, *kernel), Format(1, 0, True), **options)
    x = rng.integers(-128, 128, (7, 9, 6), np.int8)
    assert np.array_equal(layer.sums(x), plain_sums(layer, x))
    assert np.array_equal(layer.forward(x), layer.finish(plain_sums(layer, x)))


@pytest.mark.parametrize(
    ("dtype", "zero", "values"), [(np.uint8, 0, (254, 255)), (np.int8, 127, (-128, -127))]
)
@pytest.mark.parametrize("weights", [(-128, -127), (126, 127)])
def test_sums_far_beyond_float32_are_exact(dtype, zero, values, weights):
    rng = np.random.default_rng(1)
    layer = random_layer(rng, (3, 1280, 3, 3), Format(1, 0, True), padding=1, input_zero_point=zero)
    layer = replace(layer, weights=rng.choice(weights, layer.weights.shape).astype(np.int8))
    x = rng.choice(values, (3, 3, 1280)).astype(dtype)
    assert abs(layer.sums(x)).max() > 1 << 28
    assert np.array_equal(layer.sums(x), plain_sums(layer, x))


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("slope", [0, 0.1, 1, 1.5])
@pytest.mark.parametrize("output", [Format(1, 0, False), Format(1, 200, False), Format(1, -100, True)])
def test_the_fast_way_equals_the_definition(rounding, slope, output):
    rng = np.random.default_rng(2)
    layer = random_layer(rng, (8, 4, 3, 3), output, slope, rounding, padding=1)
    x = rng.integers(0, 256, (12, 12, 4), np.uint8)
    assert np.array_equal(layer.forward(x), layer.finish(layer.sums(x)))


@pytest.mark.parametrize("rounding", [Rounding.HALF_UP, Rounding.FLOOR, Rounding.MAGNITUDE])
def test_the_fast_way_at_ties(rounding):
    requant = Requant(np.array([3]), np.array([1]), np.array([2]), rounding, 0, 7, -128, 127)
    sums, bias, out = np.arange(-700, 700), np.array([-3]), np.zeros((1, 1400), np.uint8)
    assert FloatRequant.fits(requant, bias, 700)
    FloatRequant(requant, bias, len(sums))(sums[None].astype(np.float32), out)
    assert np.array_equal(out.view(np.int8).T, requant.apply(sums[:, None] + bias))


def test_products_beyond_float64_take_the_slow_way():
    requant = Requant(np.array([1 << 30]), np.array([0]), np.array([40]))
    assert not FloatRequant.fits(requant, np.array([0]), 1 << 24)


def test_the_table_comes_last_and_is_indexed_by_the_byte():
    rng = np.random.default_rng(3)
    layer = random_layer(rng, (4, 2, 1, 1), Format(1, 0, True))
    table, x = rng.integers(-128, 128, 256, np.int8), rng.integers(0, 256, (5, 5, 2), np.uint8)
    assert layer.forward(x).min() < 0
    assert np.array_equal(replace(layer, table=table).forward(x), table[layer.forward(x).astype(int) % 256])


def test_a_route_rescales_across_signedness():
    source, target = Format(0.5, 0, False), Format(1.0, -100, True)
    table = target.quantize(source.dequantize(source.byte_values))
    route = IntRoute((0, 1), tables=(table, None), output=target)
    joined = route.forward(np.array([[[0, 254]]], np.uint8), np.array([[[-7]]], np.int8))
    assert joined.dtype == np.int8
    assert joined.ravel().tolist() == [-100, 27, -7]
