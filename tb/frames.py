"""One frame on the RTL, held to the golden model."""

from contextlib import closing

import numpy as np

from fpga.compiler import compile_model
from fpga.driver import Driver
from fpga.links.verilator import VerilatorLink
from golden.diagnose.difference import compare_tensors


def assert_golden(model, x, frame):
    """Every tensor of `frame` is the golden model's for the input `x`."""
    golden = model.run(x)
    assert frame.tensors
    assert all(tensor.dtype == golden[layer].dtype for layer, tensor in frame.tensors.items())
    assert (wrong := compare_tensors(golden, frame.tensors).first) is None, str(wrong)


def written(program):
    """Whether each byte of the workspace is in a map that the core makes. Guard bytes lie between maps."""
    mask = np.zeros(program.size, bool)
    for output in (plan.tiling.work.output for stage in program.stages for plan in stage):
        mask[output.offset :][: output.size] = True
    return mask


def run_exactly(model, x, program, *, stalls=0):
    """A frame of `program`, which gave golden tensors and wrote each beat of its maps once, and no other."""
    with closing(VerilatorLink(program.preset, stalls=stalls)) as link:
        frame = Driver(link, program).run(x, program.maps)
    stray = np.flatnonzero(link.writes != written(program)[:: program.preset.beat])
    assert not stray.size, f"beat {stray[0]} was written {link.writes[stray[0]]} times"
    assert_golden(model, x, frame)
    return frame


def exact_on_rtl(model, x, preset):
    return run_exactly(model, x, compile_model(model, preset))
