"""Layers that the compiler builds from depthwise passes, on the RTL."""

from dataclasses import replace

import numpy as np
import pytest

from fpga.compiler import compile_model
from fpga.compiler.lowering import Lowering
from golden.coding import quantize_coded
from golden.curves import Curve
from golden.errors import InputError
from golden.graph import Graph
from golden.layers import AveragePool, Conv, Identity, MaxPool, Reorg, Route, Shortcut, Upsample
from golden.quantization import Job, Ranges, observe
from golden.quantization.arithmetic import DEFAULT
from tb.frames import exact_on_rtl
from tb.golden.networks import noise
from tb.networks import SMALL

PRESET = SMALL["packed"]


def conv(source, inputs, outputs, activation=0.1, size=1):
    rng = np.random.default_rng([source + 1, outputs])
    weights = rng.normal(0, 2 / inputs**0.5 / size, (outputs, inputs, size, size)).astype(np.float32)
    bias = rng.normal(0, 0.3, outputs).astype(np.float32)
    return Conv((source,), weights, bias, padding=size // 2).with_activation(activation)


def quantized(shape, layers, bits=None):
    graph, images = Graph(layers, (*shape, 3)), [noise(0, *shape)]
    job = Job(graph, images, observe(graph, images), DEFAULT, Ranges(), None, {})
    return quantize_coded(job, bits, "kmeans") if bits else job.quantize()


def assert_exact(model):
    x, _ = model.prepare(noise(1, *model.graph.input_shape[:2]))
    assert np.ptp(exact_on_rtl(model, x, PRESET).tensors[model.graph.outputs[0]].astype(int))


SILU = Curve("silu")
NETWORKS = {
    "reorg": ((6, 26), [conv(-1, 3, 8), Reorg((0,))]),
    "reorg by 3": ((6, 21), [conv(-1, 3, 9), Reorg((0,), 3)]),
    "reorg twice": ((12, 20), [conv(-1, 3, 4, 0), Reorg((0,)), Reorg((1,)), Identity((2,))]),
    "reorg of a route": ((4, 6), [conv(-1, 3, 5), Route((0, -1)), Reorg((1,)), conv(2, 32, 4)]),
    "shortcut": ((9, 19), [conv(-1, 3, 7, 0), conv(0, 7, 7, 1, 3), Shortcut((1, 0), 0), MaxPool((2,))]),
    "shortcut to the image": ((5, 9), [conv(-1, 3, 3, SILU), Shortcut((-1, 0), curve=SILU, gains=(2, -1))]),
    "shortcut of an upsample": (
        (8, 20),
        [conv(-1, 3, 5), MaxPool((0,)), Upsample((1,)), Shortcut((2, 0), gains=(1, 0.5))],
    ),
    "wide shortcut": ((3, 5), [conv(-1, 3, 120), conv(-1, 3, 120, 0), Shortcut((0, 1))]),
    "a curve that falls, pooled": ((8, 8), [conv(-1, 3, 6, Curve("mish")), MaxPool((0,))]),
    "classifier": ((7, 7), [conv(-1, 3, 130, 0), AveragePool((0,), size=(7, 7)), conv(1, 130, 10, 1)]),
    "large average": ((5, 19), [conv(-1, 3, 6), AveragePool((0,), size=(5, 19))]),
    "padded average": ((9, 11), [conv(-1, 3, 4), AveragePool((0,), size=(3, 3), stride=2, padding=1)]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_core_equals_the_golden_model(name):
    assert_exact(quantized(*NETWORKS[name]))


@pytest.mark.parametrize("bits", [3, 6])
def test_coded_maps_are_added_regrouped_and_averaged(bits):
    layers = [conv(-1, 3, 8), conv(0, 8, 8, SILU), Shortcut((1, 0), 0), Reorg((2,))]
    layers += [AveragePool((3,), size=(3, 5)), conv(4, 32, 4, 1)]
    model = quantized((6, 10), layers, bits)
    assert all(len(model.format(index).levels) <= 1 << bits for index in range(4))
    assert_exact(model)


def test_a_depthwise_pass_is_cut_only_when_it_must_be():
    model = quantized(*NETWORKS["wide shortcut"])
    assert len(Lowering(model, PRESET).passes) > 3
    assert len(Lowering(model, replace(PRESET, activation_words=1024)).passes) == 3


def test_a_window_beyond_the_buffers_is_refused_by_layer():
    with pytest.raises(InputError, match="layer 0: its filters take"):
        compile_model(quantized((64, 64), [AveragePool((-1,), size=(64, 64))]), PRESET)
