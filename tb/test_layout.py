"""Imports run one way, and the core needs no optional package."""

import ast
import subprocess
import sys

import pytest

from tb import ROOT

FORBIDDEN = {"golden": {"amaranth", "hdl", "fpga", "tb"}, "hdl": {"fpga", "tb"}, "fpga": {"tb"}}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_one_way(package):
    found = {path: FORBIDDEN[package].intersection(imported(path)) for path in (ROOT / package).rglob("*.py")}
    assert found
    assert {path: names for path, names in found.items() if names} == {}


def test_the_everyday_commands_import_no_torch():
    modules = "hdl.gen, fpga.commands.run, golden.commands.quantize, golden.commands.compare"
    code = f"import sys, {modules}; print(sorted({{'torch', 'cv2', 'cocotb'}} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n"
