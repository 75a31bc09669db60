"""``python -m fpga build``."""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fpga.boards import BITSTREAM, Implementation, add_board_options, build_folder, chosen_preset
from fpga.ulx3s import build as open_flow
from fpga.vivado import project as vivado_flow
from golden.cli import Outcome, positive
from golden.files import new_folder
from hdl.verilog import write_files

_PREVIOUS = "previous"


def configure(parser: argparse.ArgumentParser) -> None:
    add_board_options(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="DIR", help="default: build/BOARD")
    add("--project-only", action="store_true", help="write the sources and scripts, and run no tool")
    add("--seed", type=positive, default=1, help="nextpnr's seed, for the ulx3s (default: %(default)s)")


def run(args: argparse.Namespace) -> Outcome:
    preset, output = chosen_preset(args), args.output or build_folder(args)
    if args.board == "ulx3s":
        files, advice = open_flow.project_files(preset), open_flow.HOW_TO_RUN
        implement: Callable[[], Implementation | None] = partial(
            open_flow.implement, output, preset, args.seed
        )
    else:
        files, advice = vivado_flow.project_files(args.board, preset), vivado_flow.HOW_TO_RUN
        implement = partial(vivado_flow.implement, output)
    owned = "rampnpu*", f"{_PREVIOUS}.*", *open_flow.OWNED, *vivado_flow.OWNED
    with new_folder(output, owned=owned) as folder:
        write_files(folder, files)
        # A bitstream takes long to make, so a build that fails must not cost the last good one.
        for stem in (_PREVIOUS, Path(BITSTREAM).stem):
            for path in filter(Path.exists, (output / f"{stem}.bit", output / f"{stem}.hwh")):
                shutil.copyfile(path, folder / f"{_PREVIOUS}{path.suffix}")

    data: dict[str, object] = {
        "project": str(output),
        "bitstream": None,
        "fmax_mhz": None,
        "clock_mhz": preset.clock_mhz,
    }
    result = None if args.project_only else implement()
    if result is None:
        return Outcome(f"wrote the project to {output}, but no bitstream; {advice}", data)
    bitstream = None if result.failure else str(output / BITSTREAM)
    lines = [f"{name:5}{count:>9,}" for name, count in result.resources.items()]
    lines.append(f"the core's clock of {preset.clock_mhz} MHz could be {result.fmax_mhz:.1f} MHz at most")
    lines.append(
        f"FAILED: {result.failure}; the reports are in {output}" if result.failure else f"wrote {bitstream}"
    )
    data |= {"bitstream": bitstream, "fmax_mhz": result.fmax_mhz, **result.resources}
    return Outcome("\n".join(lines), data, mismatch=bool(result.failure))
