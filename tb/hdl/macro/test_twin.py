"""Whole models on the imc preset, against the noiseless macro model."""

from dataclasses import replace

import numpy as np
import pytest

from fpga.compiler import compile_model
from fpga.compiler.timing import predict
from golden.darknet import load_darknet
from golden.errors import InputError
from golden.macro.build import quantize_for_macros
from golden.macro.geometry import InputMode, Macro
from golden.quantization import Job, Ranges, observe
from golden.quantization.arithmetic import DEFAULT
from golden.starter import CFG, showcase
from hdl.preset import MacroTwin, load_preset
from tb.frames import exact_on_rtl
from tb.golden.networks import MIXED, noise, write_mixed

IMC = load_preset("imc")


def on_macros(graph, images, macro):
    return quantize_for_macros(Job(graph, [], observe(graph, images), DEFAULT, Ranges(), None, {}), macro)


def check(model, image, preset=IMC):
    frame = exact_on_rtl(model, model.prepare(image)[0], preset)
    assert all(len(np.unique(tensor)) > 2 for tensor in frame.tensors.values())
    assert predict(preset, compile_model(model, preset).descriptors)[0] == pytest.approx(
        frame.counters["cycles"], rel=0.01
    )


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """With odd sides, and with no ReLU, so that inputs take both signs."""
    cfg = write_mixed(tmp_path_factory.mktemp("mixed"), cfg=MIXED.replace("=relu", "=linear"))
    return replace(load_darknet(cfg), input_shape=(31, 47, 3))


@pytest.mark.parametrize(
    "macro",
    [Macro(), Macro(weight_bits=3, adc_bits=2), Macro(weight_bits=2, input_bits=7, adc_bits=3)],
    ids=str,
)
def test_the_starter_on_a_small_input(macro):
    graph, image = replace(load_darknet(CFG), input_shape=(16, 32, 3)), np.asarray(showcase().image)
    model = on_macros(graph, [image], macro)
    assert len(model.on_macros) == 8 and len(model.on_macros[9].parts) > 1
    check(model, image)


@pytest.mark.parametrize(
    "macro",
    [
        Macro(input_bits=7, adc_bits=7, mode=InputMode.PULSE),
        Macro(input_bits=1, adc_bits=1, rows=8),
        Macro(weight_bits=3, input_bits=3, adc_bits=4, rows=20, mode=InputMode.PULSE),
    ],
    ids=str,
)
def test_strides_signed_inputs_and_ordinary_layers_in_between(mixed, macro):
    model = on_macros(mixed, [noise(1)], macro)
    assert 0 in model.on_macros and 1 not in model.on_macros
    assert any(layer.input_table.min() < 0 for layer in model.on_macros.values())
    check(model, noise(2))


def test_presets_that_cannot_run_a_model(mixed):
    model = on_macros(mixed, [noise(1)], Macro())
    with pytest.raises(InputError, match=r"layer 0: .*nexys-a7 preset lacks; take --preset imc"):
        compile_model(model, load_preset("nexys-a7"))
    with pytest.raises(InputError, match="quantize with --macro 64x128"):
        compile_model(model, small := replace(IMC, macro=MacroTwin(rows=64)))
    assert len({small.fingerprint, IMC.fingerprint, replace(IMC, macro=None).fingerprint}) == 3
    with pytest.raises(InputError, match="a macro needs tiles = 1"):
        replace(IMC, tiles=2)
