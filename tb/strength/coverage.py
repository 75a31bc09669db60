"""``python -m tb.strength.coverage``: Verilator's line coverage of the Verilog, over the regressions.

It is also the pytest plugin that makes each simulator leave its counts in `FOLDER`.
"""

import hashlib
import os
import re
import shutil
import sys
from collections import defaultdict
from functools import cache

from fpga.toolchain import cache_folder
from hdl.lib.block import PREFIX
from tb import ROOT
from tb.strength.mutants import wrap_generate
from tb.strength.suites import EVERY_TEST, run_pytest

FOLDER = "RAMPNPU_COVERAGE"
_SOURCES = cache_folder() / "strength/coverage/sources"
_UNIQUE = "std::to_string(std::chrono::steady_clock::now().time_since_epoch().count())"
_PATH = f'std::string(std::getenv(\\"{FOLDER}\\")) + \\"/\\" + {_UNIQUE} + \\".dat\\"'
_SAVE = f"""  // verilator coverage_off
  final $c("Verilated::threadContextp()->coveragep()->write({_PATH});");
endmodule
"""
_POINT = re.compile(r"^C '\x01f\x02(\S+\.block)\x01l\x02(\d+)\x01n\x02(\d+).*\x01o\x02(\w+).*' (\d+)$", re.M)
_NO_CIRCUIT = "if (at_time_zero) begin end"
"""Yosys begins each combinational block with this, to wake simulators."""


def counted(generate):
    """Like `generate`. Each file goes by a digest of its text, so equal ones add up across simulators."""

    def instrumented(top):
        files = generate(top)
        for name, text in files.items():
            label = f"{name.removeprefix(PREFIX)[:-2]}-{hashlib.sha256(text.encode()).hexdigest()[:6]}.block"
            (sources := cache_folder() / "sources").mkdir(parents=True, exist_ok=True)
            (sources / label).write_text(text)
            files[name] = f'`line 1 "{label}" 0\n{text}'
        files[f"{top.module_name}.v"] = files[f"{top.module_name}.v"].replace("endmodule\n", _SAVE)
        return files

    return instrumented


def pytest_load_initial_conftests():
    # Counting keeps Verilator from splitting a struct whose fields feed each other.
    os.environ["VERILATOR_TEST_FLAGS"] = "--coverage-line -Wno-UNOPTFLAT"
    wrap_generate(counted)


@cache
def _lines(label):
    return (_SOURCES / label).read_text().splitlines()


def _text(label, line):
    return _lines(label)[line - 1].strip()


def measure(tests, folder, *options):
    """Whether `tests` reach each block and branch, by file label, line, column and kind."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    done = run_pytest("tb.strength.coverage", "coverage", tests, *options, settings={FOLDER: str(folder)})
    assert not done.returncode, done.stdout + done.stderr
    reached = defaultdict(bool)
    for path in folder.glob("*.dat"):
        for label, line, column, kind, count in _POINT.findall(path.read_text()):
            reached[label, int(line), int(column), kind] |= count != "0"
        path.unlink()
    return {point: hit for point, hit in reached.items() if _text(*point[:2]) != _NO_CIRCUIT}


def main():
    reached = measure(EVERY_TEST, folder := ROOT / "build/coverage", "-n", "auto", "--dist", "worksteal")
    missed = [
        f"{_SOURCES / label}:{line}: {kind}: {_text(label, line)[:100]}\n"
        for (label, line, _, kind), hit in sorted(reached.items())
        if not hit
    ]
    (folder / "missed.txt").write_text("".join(missed))
    hits, modules = len(reached) - len(missed), len({label for label, *_ in reached})
    print(
        f"line coverage: {hits:,} of {len(reached):,} points ({hits / len(reached):.1%}) in {modules} modules"
    )
    print(f"the others are listed in {folder / 'missed.txt'}")


if __name__ == "__main__":
    sys.exit(main())
