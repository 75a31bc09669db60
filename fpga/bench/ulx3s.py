"""The ULX3S system: aix256 on its SDRAM, the starter at its pins, and its bitstream."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from fpga.bench._frames import timed, trained
from fpga.bench.accuracy import NETWORKS
from fpga.links.serial import SerialLink, SerialPort
from fpga.selftest import check_core
from fpga.ulx3s.build import implement, project_files
from fpga.ulx3s.simulation import SimulatedBoard
from fpga.ulx3s.terminal import NoisyLine, terminal
from hdl.preset import Preset, load_preset
from hdl.verilog import write_files

_BAD_BYTES = 10_000


def frame_rows(data: Path, preset: Preset) -> Iterator[dict[str, str]]:
    frame = timed(trained(data, next(each for each in NETWORKS if each.name == "aix256")), preset)
    yield {
        "figure": "aix256 on the SDRAM model, simulated cycles",
        "measured": f"{frame}, {preset.clock_mhz * 1e6 / frame.cycles:.1f} frames a second",
        "target": "3,400,000 or fewer",
        "peer": "the reference design: 8,756,040 at 100 MHz, 11.4 frames a second",
    }
    beats = sum(count for name, count in frame.counters.items() if name.endswith("_beats"))
    busy = beats * preset.memory.cycles_per_beat / frame.cycles
    yield {"figure": "cycles in which the SDRAM moves its weights and maps", "measured": f"{busy:.0%}"}


def pin_row(preset: Preset) -> dict[str, str]:
    with closing(SimulatedBoard(preset)) as board:
        line = NoisyLine(board, 1 / _BAD_BYTES, seed=1)
        with terminal(line) as port, closing(SerialLink(SerialPort(port), timeout=60)) as link:
            _, found = check_core(link, preset)
    return {
        "figure": f"at the pins, over a pseudo-terminal that damages one byte in {_BAD_BYTES:,}",
        "measured": f"{found}; {line.dropped} bytes dropped, {line.corrupted} corrupted",
        "target": "equal",
    }


def bitstream_row(preset: Preset) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), project_files(preset))
        result = implement(Path(name), preset, seed=1)
    used = ", ".join(f"{count:,} {kind}" for kind, count in result.resources.items())
    return {
        "figure": "nextpnr, speed grade 6",
        "measured": f"{result.fmax_mhz:.1f} MHz; {used}; {result.failure or 'packed'}",
        "target": "80 MHz or more, aiming for 100",
    }


def measure(data: Path) -> list[dict[str, str]]:
    preset = load_preset("ulx3s")
    return [*frame_rows(data, preset), pin_row(preset), bitstream_row(preset)]
