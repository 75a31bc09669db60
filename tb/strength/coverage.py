"""``python -m tb.strength.coverage``: Verilator's line coverage of the Verilog, over the regressions.

It is also the pytest plugin that makes each simulator leave its counts in `FOLDER`.
"""

import hashlib
import os
import re
import shutil
import sys
from collections import defaultdict

from fpga.toolchain import cache_folder
from hdl.lib.block import PREFIX
from tb.strength.mutants import wrap_generate
from tb.strength.suites import EVERY_TEST, ROOT, run_pytest

FOLDER = "RAMPNPU_COVERAGE"
_UNIQUE = "std::to_string(std::chrono::steady_clock::now().time_since_epoch().count())"
_PATH = f'std::string(std::getenv(\\"{FOLDER}\\")) + \\"/\\" + {_UNIQUE} + \\".dat\\"'
_SAVE = f"""  // verilator coverage_off
  final $c("Verilated::threadContextp()->coveragep()->write({_PATH});");
endmodule
"""
_POINT = re.compile(r"^C '\x01f\x02([\w-]+\.block)\x01l\x02(\d+)(.*?)\x01h\x02.*' (\d+)$", re.M)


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


def measure(tests, folder, *options):
    """Whether `tests` reach each block and branch, by file label, line and kind."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    done = run_pytest("tb.strength.coverage", "coverage", tests, *options, settings={FOLDER: str(folder)})
    assert not done.returncode, done.stdout + done.stderr
    reached = defaultdict(bool)
    for path in folder.glob("*.dat"):
        for label, line, kind, count in _POINT.findall(path.read_text()):
            reached[label, int(line), kind] |= count != "0"
        path.unlink()
    return reached


def main():
    reached = measure(EVERY_TEST, folder := ROOT / "build/coverage", "-n", "auto", "--dist", "worksteal")
    sources, missed = cache_folder() / "strength/coverage/sources", []
    for label, line, kind in sorted(point for point, hit in reached.items() if not hit):
        branch, text = (
            re.search("\x01o\x02(\\w+)", kind)[1],
            (sources / label).read_text().splitlines()[line - 1],
        )
        missed.append(f"{sources / label}:{line}: {branch}: {text.strip()[:100]}\n")
    (folder / "missed.txt").write_text("".join(missed))
    hits, modules = len(reached) - len(missed), len({label for label, *_ in reached})
    print(
        f"line coverage: {hits:,} of {len(reached):,} points ({hits / len(reached):.1%}) in {modules} modules"
    )
    print(f"the others are listed in {folder / 'missed.txt'}")


if __name__ == "__main__":
    sys.exit(main())
