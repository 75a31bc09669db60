"""``python -m fpga run``."""

import argparse
from contextlib import closing
from pathlib import Path

from fpga.accelerator import open_link
from fpga.boards import add_link_options, chosen_preset
from fpga.compiler import compile_model
from fpga.driver import Driver
from fpga.profile import PLOT_SUFFIXES, plot_roofline, speed, stage_rows, table
from golden.cli import Outcome, positive
from golden.commands import run as golden_run
from golden.diagnose.difference import compare_tensors
from golden.errors import require
from golden.layers import IMAGE
from golden.model import Model


def add_frame_options(parser: argparse.ArgumentParser) -> None:
    add_link_options(parser)
    parser.add_argument("--timeout", type=positive, metavar="CYCLES", help="give a frame up after this long")


def configure(parser: argparse.ArgumentParser) -> None:
    golden_run.configure(parser)
    add_frame_options(parser)
    parser.add_argument(
        "--profile",
        nargs="?",
        type=Path,
        const=Path("build", "roofline.png"),
        metavar="FILE",
        help="show each layer's counters, and draw a roofline (default: %(const)s)",
    )


def run(args: argparse.Namespace) -> Outcome:
    model, preset = Model.load(args.model), chosen_preset(args)
    require(
        not args.profile or args.profile.suffix.lower() in PLOT_SUFFIXES,
        f"--profile draws {', '.join(PLOT_SUFFIXES)} files",
    )
    x, placement = model.prepare(args.image)
    program = compile_model(model, preset)
    with closing(open_link(args.board, preset, args.port)) as link:
        driver = Driver(link, program, timeout=args.timeout)
        frame = driver.run(x, program.maps)
        stages = stage_rows(model, program, [*driver.trace()[:-1], frame.counters]) if args.profile else []
    shown = golden_run.present(args, model, {IMAGE: x, **frame.tensors}, placement)
    comparison = compare_tensors(model.run(x), frame.tensors)

    cycles, macs = frame.counters["cycles"], model.graph.macs
    verdict = f"all {comparison.compared:,} values in {len(frame.tensors)} tensors equal the golden model"
    lines = [shown.text, f"{'simulated' if args.sim else 'on the board'}: {speed(cycles, macs, preset)}"]
    lines.append(f"MISMATCH in {comparison.first}" if comparison.first else verdict)
    data: dict[str, object] = {
        "cycles": cycles,
        "macs": macs,
        "mismatches": sum(comparison.layers[index].mismatches for index in program.outputs),
        "first_mismatch": comparison.first.layer if comparison.first else None,
        "counters": frame.counters,
    }
    if args.profile:
        plot_roofline(stages, preset, args.profile)
        lines += ["", table(stages), f"the roofline is drawn in {args.profile}"]
        data["profile"] = stages
    return Outcome("\n".join(lines), shown.data | data, mismatch=comparison.first is not None)
