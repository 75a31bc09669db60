"""The regressions whose strength is measured, and how they are run on altered Verilog."""

import os
import subprocess
import sys

from fpga.toolchain import VERILATOR, cache_folder
from tb import ROOT

_CORE = [
    "tb/fpga/compiler/test_random.py",
    "tb/fpga/test_driver.py",
    *(f"tb/hdl/test_{name}.py" for name in ("control", "registers", "scheduler")),
    *(f"tb/hdl/{folder}" for folder in ("dma", "lib", "engines", "array")),
    "tb/hdl/test_core.py",
]
SUITES = {
    "hdl/macro/": ["tb/hdl/macro/test_twin.py", "tb/hdl/macro/test_nladc.py"],
    "fpga/gateware/": ["tb/fpga/gateware", "tb/fpga/links/test_serial.py"],
    "hdl/": _CORE,
}
"""By the start of a source file's path, quickest first."""
EVERY_TEST = [path for suite in SUITES.values() for path in suite]


def suite_of(file):
    return next(suite for start, suite in SUITES.items() if file.startswith(start))


def run_pytest(plugin, cache, tests, *options, settings):
    """The finished process. `cache` names a cache of its own, since the Verilog is not the users'."""
    environment = os.environ | settings | {"RAMPNPU_CACHE": str(cache_folder() / "strength" / cache)}
    environment["PATH"] = VERILATOR.search_path()
    command = [sys.executable, "-m", "pytest", "-q", "-p", plugin, "-p", "no:cacheprovider", *options, *tests]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
