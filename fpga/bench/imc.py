"""The in-memory macro: the starter detector on it and on its twin, and the system model."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from fpga.bench._frames import timed
from golden.darknet import load_darknet
from golden.evaluation import evaluate, load_dataset
from golden.macro.build import quantize_for_macros
from golden.macro.chip import Chip
from golden.macro.costs import estimate
from golden.macro.geometry import InputMode, Macro
from golden.macro.resnets import resnet18_subject, resnet20_subject
from golden.macro.technology import load_technology
from golden.quantization import Job, Ranges, choose_images, observe
from golden.quantization.arithmetic import DEFAULT
from golden.starter import write_starter
from hdl.preset import load_preset

TIMED_IMAGES = 128
Rows = Iterator[dict[str, str]]


def starter(folder: Path) -> Rows:
    files = write_starter(folder / "starter", test=100)
    graph = load_darknet(files.cfg)
    job = Job(graph, [], observe(graph, choose_images(files.calib)), DEFAULT, Ranges(), None, {})
    samples = load_dataset(files.test, graph.names).samples
    macros = [Macro(), Macro(adc_bits=4), Macro(adc_bits=3)]
    models = [quantize_for_macros(job, macro) for macro in macros]
    for metric in ("voc", "coco"):
        full = evaluate(graph, samples, metric).map
        for macro, model in zip(macros, models, strict=True):
            score = evaluate(model, samples, metric).map
            yield {
                "figure": f"starter's mAP ({metric}), 4-bit weights, {macro.adc_bits} ADC bits",
                "measured": f"{score:.2f}, {score / full:.1%} of float's {full:.2f}",
                "target": "90% of float" * (metric == "voc" and macro == macros[0]),
            }

    yield {
        "figure": "starter on the imc preset, equal to the macro model, simulated cycles",
        "measured": str(timed(models[0], load_preset("imc"), files.scene)),
    }


def resnet18() -> Rows:
    subject = resnet18_subject()
    for mode in InputMode:
        macro = Macro(input_bits=6, weight_bits=2, adc_bits=3, mode=mode)
        costs = estimate(subject.fit(macro, "bskmq"), macro, load_technology())
        yield {
            "figure": f"ResNet-18 at 6/2/3 bits, {mode} inputs, estimated",
            "measured": f"{costs.tops:.1f} TOPS, {costs.tops_per_watt:.0f} TOPS/W, ADC {costs.adc_share:.1%}",
            "peer": "2.0 TOPS, 31.5 TOPS/W, 3.3% (Dong et al., simulated)",
        }


def noisy_speed(data: Path) -> Rows:
    folder = data / "cifar10"
    subject = resnet20_subject(folder / "resnet20.safetensors", folder / "test-first-3000.npz", TIMED_IMAGES)
    subject.fit(Macro(), "bskmq")
    with threadpool_limits(1):
        start = time.process_time()
        subject.score(Chip())
        rate = TIMED_IMAGES / (time.process_time() - start)
    yield {
        "figure": "ResNet-20 on a noisy chip at 6/4/5 bits, images a second",
        "measured": f"{rate:.1f} on one core",
        "target": "20 on two cores",
    }


def measure(data: Path) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        return [*starter(Path(scratch)), *resnet18(), *noisy_speed(data)]
