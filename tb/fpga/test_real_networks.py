"""Trained networks on the nexys-a7 core's Verilog."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from fpga.compiler import compile_model
from fpga.compiler.timing import predict
from golden.darknet import load_darknet
from golden.format import Format
from golden.graph import Graph
from golden.integer import IntConv
from golden.model import Model
from golden.network import load_network
from golden.quantization import choose_images, observe, quantize
from golden.quantization.arithmetic import REFERENCE
from golden.quantization.multipliers import read_multipliers
from golden.requant import Requant, Rounding
from hdl.preset import load_preset
from tb.frames import exact_on_rtl
from tb.golden.networks import contest_files

NEXYS = load_preset("nexys-a7")
SHIFTS = {0: 7, 2: 7, 4: 8, 6: 7, 8: 9, 10: 9, 12: 10, 13: 9, 14: 8, 17: 10, 20: 11}


def calibrated(data, cfg, names, images):
    graph = load_network(data / cfg, names=data / names)
    return graph, observe(graph, choose_images(data / images)[:8])


@cache
def aix256(data):
    return calibrated(data, "aix256/aix256.cfg", "aix256/aix256.names", "aix256/images")


def test_aix256_is_exact_and_as_fast_as_predicted(data):
    model = quantize(*aix256(data))
    x, _ = model.prepare(data / "aix256/originals/CAPP_testset_long_10025.jpg")
    frame = exact_on_rtl(model, x, NEXYS)
    assert all({index, index + 1} & frame.tensors.keys() for index in model.convolutions)
    cycles, _ = predict(NEXYS, compile_model(model, NEXYS).descriptors)
    assert cycles == pytest.approx(frame.counters["cycles"], rel=0.05)
    assert frame.counters["cycles"] <= 870_000


def test_the_reference_designs_constants_run(data):
    table = read_multipliers(data / "aix256/reference-multipliers.txt")
    model = quantize(*aix256(data), REFERENCE, multipliers=table)
    first = model.convolutions[0].requant
    assert (first.multiplier[0], first.shift[0], first.offset) == (1_006_507, 28, 0)
    exact_on_rtl(model, model.prepare(data / "aix256/originals/CAPP_testset_long_10025.jpg")[0], NEXYS)


@pytest.mark.parametrize(
    ("cfg", "names"),
    [
        ("yolov3-tiny/yolov3-tiny.cfg", "darknet/coco.names"),
        ("yolo-lite/yolo-lite-voc.cfg", "darknet/voc.names"),
    ],
)
def test_the_rtl_finds_the_dog(data, cfg, names):
    model = quantize(*calibrated(data, cfg, names, "coco/calib"))
    x, placement = model.prepare(data / "darknet/dog.jpg")
    found = model.detect(exact_on_rtl(model, x, NEXYS).tensors, placement)
    dogs = [
        box
        for box, index in zip(found.boxes, found.classes, strict=True)
        if model.graph.names[index] == "dog"
    ]
    assert any(x0 < 220 < x1 and y0 < 380 < y1 for x0, y0, x1, y1 in dogs)


def test_each_convolution_of_the_contests_dump(data):
    files, graph, wrapped = contest_files(data), load_darknet(data / "aix256/aix256.cfg"), {}

    def read(index, what, dtype=np.int8):
        return np.frombuffer(bytes.fromhex(files[f"CONV{index:02d}_{what}.hex"]), dtype)

    def tensor(index, what, shape, dtype):
        return read(index, what, dtype).reshape(shape[2], *shape[:2]).transpose(1, 2, 0)

    for index, shift in SHIFTS.items():
        layer = graph.layers[index]
        output, ones = Format(1.0, 0, signed=bool(layer.slope)), np.ones(len(layer.bias), int)
        requant = Requant(
            ones, ones * output.signed, ones * shift, Rounding.MAGNITUDE, 0, 0, output.low, output.high
        )
        conv = IntConv(
            inputs=(-1,),
            weights=read(index, "param_weight").reshape(layer.weights.shape),
            bias=read(index, "param_biases", ">i2").astype(np.int32),
            padding=layer.padding,
            requant=requant,
            output=output,
        )
        x = tensor(index, "input", graph.shape(layer.inputs[0]), np.int8)
        ours = exact_on_rtl(Model(Graph((conv,), x.shape), Format(1.0, 0, signed=True)), x, NEXYS).tensors[0]
        fits = replace(requant, low=-256, high=255).apply(conv.sums(x)) == ours
        np.testing.assert_array_equal(ours[fits], tensor(index, "output", ours.shape, output.dtype)[fits])
        wrapped[index] = (~fits).sum()
    assert wrapped == dict.fromkeys(SHIFTS, 0) | {14: 1869}
