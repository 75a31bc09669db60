"""A pytest plugin that builds many mutants into each simulator, and switches on one for each run.

A mutant is one operator in the Amaranth source, swapped for another in every instance. `SITES` in the
environment lists them, and `MUTANT` holds the position of the live one, counted from 1.
"""

import itertools
import json
import operator
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from amaranth import Instance, Mux, Signal, Value

import hdl.verilog
from hdl.lib.block import Block
from tb import ROOT

SITES, MUTANT = "RAMPNPU_SITES", "RAMPNPU_MUTANT"
_SOURCES = tuple(str(ROOT / folder) for folder in ("hdl", "fpga/gateware"))
_SWAPS = {
    "add": ("+ to -", operator.sub),
    "sub": ("- to +", operator.add),
    "and": ("& to |", operator.or_),
    "or": ("| to &", operator.and_),
    "xor": ("^ to |", operator.or_),
    "eq": ("== to !=", operator.ne),
    "ne": ("!= to ==", operator.eq),
    "lt": ("< to <=", operator.le),
    "le": ("<= to <", operator.lt),
    "gt": ("> to >=", operator.ge),
    "ge": (">= to >", operator.gt),
    "invert": ("~ dropped", lambda value: value),
}
_SELECTOR = f"""module rampnpu_mutant(output reg [15:0] live);
  initial live = 16'($c32("std::atoi(std::getenv(\\"{MUTANT}\\"))"));
endmodule
"""


class Site(NamedTuple):
    """An operator, by the place at which its right operand ends."""

    file: str
    line: int
    column: int
    swap: str

    def __str__(self):
        text = (ROOT / self.file).read_text(encoding="utf-8").splitlines()[self.line - 1]
        return f"{self.file}:{self.line}: {self.swap}, ending with `{text[: self.column].strip()[-50:]}`"


@contextmanager
def _intercepted(replace):
    """Within the RTL's source, ``replace(site, right, wrong)`` gives the result of each operator."""

    def hooked(original, swap, other):
        def apply(*operands):
            right, frame = original(*operands), sys._getframe(1)
            if right is NotImplemented or not frame.f_code.co_filename.startswith(_SOURCES):
                return right
            _, line, _, column = next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
            site = Site(Path(frame.f_code.co_filename).relative_to(ROOT).as_posix(), line, column, swap)
            return replace(site, right, lambda: other(*operands))

        return apply

    hooks = {f"__{name}__": hooked(getattr(Value, f"__{name}__"), *swap) for name, swap in _SWAPS.items()}
    with mock.patch.multiple(Value, **hooks):
        yield


def sites_of(designs):
    """Every operator of the source that has a part in one of `designs`."""
    found = set()
    with _intercepted(lambda site, right, _: found.add(site) or right):
        for design in designs:
            hdl.verilog.blocks_of(design)
    return sorted(found)


def with_mutants(generate, sites):
    """Like `generate`, with a switch between the right and the wrong operator at each of `sites`."""
    numbers, live, body = {site: n for n, site in enumerate(sites, 1)}, Signal(16, name="mutant"), Block.body

    def switched(site, right, wrong):
        if site not in numbers:
            return right
        bits = Mux(live == numbers[site], wrong(), right)[: len(right)]
        return bits.as_signed() if right.shape().signed else bits

    def body_with_selector(block):
        m = body(block)
        m.submodules.selector = Instance("rampnpu_mutant", o_live=live)
        return m

    def mutated(top):
        with _intercepted(switched), mock.patch.object(Block, "body", body_with_selector):
            return generate(top) | {"rampnpu_mutant.v": _SELECTOR}

    return mutated


def wrap_generate(wrapper):
    """Pass every later import of `generate` through `wrapper`."""
    early = sys.modules.keys() & {"tb.bench", "fpga.links.verilator"}
    assert not early, f"{early} would go on building the plain Verilog"
    hdl.verilog.generate = wrapper(hdl.verilog.generate)


def pytest_load_initial_conftests():
    sites = [Site(*each) for each in json.loads(os.environ[SITES])]
    os.environ["VERILATOR_TEST_FLAGS"] = "-Wno-lint"  # A mutant may compare with a constant result.
    wrap_generate(lambda generate: with_mutants(generate, sites))
