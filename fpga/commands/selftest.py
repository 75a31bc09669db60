"""``python -m fpga selftest``."""

import argparse
from contextlib import closing

from fpga.accelerator import open_link
from fpga.boards import add_link_options, chosen_preset
from fpga.selftest import self_test
from golden.cli import Outcome, positive

_SIMULATED_BYTES = 1 << 14


def configure(parser: argparse.ArgumentParser) -> None:
    add_link_options(parser)
    parser.add_argument(
        "--memory",
        type=positive,
        metavar="BYTES",
        help=f"test this much (default: all, or {_SIMULATED_BYTES} with --sim)",
    )


def run(args: argparse.Namespace) -> Outcome:
    preset, checks = chosen_preset(args), []
    with closing(open_link(args.board, preset, args.port)) as link:
        for name, (passed, found) in self_test(link, preset, args.memory or args.sim * _SIMULATED_BYTES):
            checks.append({"name": name, "passed": passed, "found": found})
            if not passed:
                break
    lines = [f"{each['name']:8}{'ok' if each['passed'] else 'FAILED':8}{each['found']}" for each in checks]
    return Outcome("\n".join(lines), {"passed": passed, "checks": checks}, mismatch=not passed)
