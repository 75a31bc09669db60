"""What the benchmarks of speed share: trained models, and one checked frame on the RTL."""

from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fpga.accelerator import open_link
from fpga.bench.accuracy import Network
from fpga.compiler import compile_model
from fpga.compiler.timing import predict
from fpga.driver import Driver
from golden.diagnose.difference import compare_tensors
from golden.errors import require
from golden.model import Model
from golden.quantization import choose_images, observe, quantize
from hdl.preset import Preset


@cache
def trained(data: Path, network: Network) -> Model:
    graph, _ = network.load(data)
    return quantize(graph, observe(graph, choose_images(data / network.calibration)))


@dataclass(frozen=True)
class Timed:
    """The core's `counters` for a frame that equalled the golden model, and the `estimate` of its cycles."""

    counters: dict[str, int]
    estimate: int

    @property
    def cycles(self) -> int:
        return self.counters["cycles"]

    def __str__(self) -> str:
        return f"{self.cycles:,} (estimate {self.estimate / self.cycles - 1:+.1%})"


def timed(model: Model, preset: Preset, image: Path | None = None) -> Timed:
    """Simulate one frame, by default of noise. Cycles do not depend on the pixels."""
    x, _ = model.prepare(
        image or np.random.default_rng(0).integers(0, 256, model.graph.input_shape, np.uint8)
    )
    program = compile_model(model, preset)
    with closing(open_link(preset.name, preset, None)) as link:
        frame = Driver(link, program).run(x, program.maps)
    wrong = compare_tensors(model.run(x), frame.tensors).first
    require(not wrong, f"the {preset.name} core differs from the golden model in {wrong}")
    return Timed(frame.counters, predict(preset, program.descriptors)[0])
