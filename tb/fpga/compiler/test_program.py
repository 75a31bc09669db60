from dataclasses import replace

import numpy as np
import pytest

from fpga.compiler import compile_model
from fpga.compiler.timing import predict
from golden.errors import InputError
from golden.format import Format
from golden.graph import Graph
from golden.integer import IntConv
from golden.layers import MaxPool, Upsample
from golden.model import Model
from golden.requant import Requant, Rounding
from hdl.preset import load_preset
from tb.frames import exact_on_rtl
from tb.networks import SMALL, random_network

SIGNED = Format(1.0, 0, signed=True)
NEXYS = load_preset("nexys-a7")


def conv(channels, size=3, *, weight=1, bias=0, multiplier=1, shift=8, source=-1, filters=2, **requant):
    ones = np.ones(filters, int)
    return IntConv(
        inputs=(source,),
        weights=np.full((filters, channels, size, size), weight, np.int8),
        bias=np.full(filters, bias, np.int32),
        padding=size // 2,
        requant=Requant(multiplier * ones, multiplier * ones, shift * ones, low=-128, high=127, **requant),
        output=SIGNED,
    )


def model_of(*layers, shape):
    return Model(Graph(layers, shape), SIGNED)


def test_larger_random_networks_are_exact_and_predicted():
    real = predicted = 0
    for seed in range(6):
        model, x = random_network(seed, side=60, channels=48)
        real += exact_on_rtl(model, x, NEXYS).counters["cycles"]
        predicted += predict(NEXYS, compile_model(model, NEXYS).descriptors)[0]
    assert predicted == pytest.approx(real, rel=0.1)


def test_a_small_map_stays_on_the_chip():
    def beats_loaded(side):
        layers = conv(4, filters=8), conv(8, source=0)
        frame = exact_on_rtl(model_of(*layers, shape=(side, 16, 4)), np.ones((side, 16, 4), np.int8), preset)
        return frame.counters["load_beats"] / (side * 16 // preset.beat)

    preset = SMALL["packed"]
    assert beats_loaded(8) == 4
    assert beats_loaded(64) >= 4 + 8


def test_an_input_of_1024_pixels_a_side():
    layers = replace(conv(1, filters=1, shift=3), stride=2), MaxPool((0,)), conv(1, source=1, shift=3)
    x = np.random.default_rng(0).integers(-128, 128, (1024, 1000, 1), np.int8)
    frame = exact_on_rtl(model_of(*layers, shape=x.shape), x, NEXYS)
    assert len(np.unique(frame.tensors[2])) > 50


def test_sums_beyond_the_multipliers_port_still_clamp():
    model = model_of(conv(160, weight=-128, shift=17), shape=(4, 4, 160))
    x = np.repeat([-128, 127], 8 * 160).astype(np.int8).reshape(4, 4, 160)
    x[2], x[1] = 127, 127
    assert model.sums(0, x).min() < -(1 << 24)
    exact_on_rtl(model, x, NEXYS)


def test_a_pool_fuses_unless_the_table_before_it_decreases():
    def stored(table):
        layers = replace(conv(1), table=table), MaxPool((0,))
        return set(compile_model(model_of(*layers, shape=(4, 4, 1)), NEXYS).maps)

    assert stored(SIGNED.byte_values // 2) == {1}
    assert stored(~SIGNED.byte_values) == {0, 1}


@pytest.mark.parametrize(
    ("layer", "channels", "message"),
    [
        (conv(160, weight=-128, shift=18, source=0), 160, "scale of channel 0 is too small"),
        (conv(1, bias=(1 << 31) - 1, shift=25, source=0), 1, "scale of channel 0 is too small"),
        (conv(1, multiplier=1 << 22, source=0), 1, "has 23 bits, and the nexys-a7 preset has 22"),
        (conv(1, rounding=Rounding.HALF_EVEN, source=0), 1, "cannot round half_even"),
        (conv(1, rounding=Rounding.MAGNITUDE, offset=256, source=0), 1, r"offset must be less than 2\^8"),
        (conv(1, wrap=True, source=0), 1, "cannot run outputs that wrap"),
        (conv(1, zero_point=200, source=0), 1, "zero point 200 lies outside"),
        (conv(4200, source=0), 4200, "1,050 steps"),
        (Upsample((0,), 3), 1, "powers of two, not by 3"),
        (MaxPool((0,), 17, 1, 8, 8), 1, "no windows larger than 16"),
        (MaxPool((0,), 1, 17), 1, "strides of up to 16"),
    ],
)
def test_refusals_name_the_layer(layer, channels, message):
    with pytest.raises(InputError, match=f"^layer 1: .*({message})"):
        compile_model(model_of(Upsample((-1,), 1), layer, shape=(4, 4, channels)), NEXYS)


def test_sums_that_could_overflow_are_refused():
    roomy = replace(NEXYS, kernel_words=8192, step_words=8192, activation_words=8192)
    with pytest.raises(InputError, match=r"layer 0: .*overflow the 32-bit accumulators"):
        compile_model(model_of(conv(15_000, weight=-128), shape=(2, 2, 15_000)), roomy)
