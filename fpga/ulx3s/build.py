"""From a preset to a ULX3S bitstream, with Yosys, nextpnr and ecppack."""

import json
from pathlib import Path
from typing import Any

from amaranth_boards.ulx3s import ULX3S_85F_Platform

from fpga.boards import BITSTREAM, Implementation
from fpga.pins import find_pins
from fpga.toolchain import ECPPACK, NEXTPNR, YOSYS, say
from fpga.ulx3s.pll import OSCILLATOR_MHZ
from fpga.ulx3s.top import Ulx3s
from hdl.preset import Preset
from hdl.verilog import generate

HOW_TO_RUN = "build again without --project-only"
OWNED = (
    "synth.*",
    "pins.lpf",
    "netlist.json",
    "route.log",
    "routed.*",
    "report.json",
    "yosys.log",
    "nextpnr-ecp5.log",
    "ecppack.log",
)
_DEVICE = ("--85k", "--package", "CABGA381", "--speed", "6")
# With nearly every block RAM in use, the default placer's wires come out over a third longer.
_EFFORT = ("--placer", "static", "--timing-allow-fail")
_CELLS = {"dsp": "MULT18X18D", "lut": "TRELLIS_COMB", "ff": "TRELLIS_FF", "bram": "DP16KD"}

PORTS = {
    "clk": ["clk25:0"],
    "rst": ["button_fire:0"],
    "uart_rx": ["uart:0:rx"],
    "uart_tx": ["uart:0:tx"],
    "led": ["led:0", "led:1"],
    "esp32_gpio0": ["esp32:0:gpio0"],
    "sdram_cke": ["sdram:0:clk_en"],
    **{f"sdram_{name}": [f"sdram:0:{name}"] for name in ("clk", "ba", "a", "dq", "dqm")},
    **{f"sdram_{name}_n": [f"sdram:0:{name}"] for name in ("cs", "ras", "cas", "we")},
}


def constraints() -> str:
    """The LPF file. nextpnr derives the PLL's clocks from the oscillator's."""
    lines = [f'FREQUENCY PORT "clk" {OSCILLATOR_MHZ} MHZ;']
    for pin in find_pins(ULX3S_85F_Platform, PORTS):
        settings = " ".join(f"{key}={value}" for key, value in pin.settings.items())
        lines += [f'LOCATE COMP "{pin.port}" SITE "{pin.ball}";', f'IOBUF PORT "{pin.port}" {settings};']
    return "\n".join(lines) + "\n"


def project_files(preset: Preset) -> dict[str, str]:
    """The text of the Verilog, the pins and the synthesis script, by file name."""
    top = Ulx3s(preset)
    sources = generate(top)
    # Each module is mapped once, which is faster and leaves every multiplier its own registers.
    script = [
        f"read_verilog {' '.join(sources)}",
        f"synth_ecp5 -noflatten -top {top.module_name}",
        "flatten -noscopeinfo",
        "opt_clean -purge",
        "write_json netlist.json",
    ]
    return {"synth.ys": "\n".join(script) + "\n", "pins.lpf": constraints()} | sources


def judge(report: dict[str, Any], preset: Preset) -> Implementation:
    """What nextpnr's `report` says of the design."""
    resources = {name: report["utilization"][cell]["used"] for name, cell in _CELLS.items()}
    fmax, failure = min(clock["achieved"] for clock in report["fmax"].values()), ""
    if resources["dsp"] != preset.dsps:
        failure = f"the netlist has {resources['dsp']} multipliers, and the design {preset.dsps}"
    elif fmax <= preset.clock_mhz:
        failure = "timing is not met; try another --seed, or a lower clock_mhz in a copy of the preset"
    return Implementation(fmax, resources, failure)


def implement(folder: Path, preset: Preset, seed: int) -> Implementation:
    """Synthesize, place and route the project in `folder`, and pack its bitstream unless that failed."""
    say("Synthesizing with Yosys")
    YOSYS.run(["-q", "-l", "synth.log", "synth.ys"], folder=folder)
    say(f"Placing and routing with nextpnr; its log is {folder / 'route.log'}")
    files = [
        "--json",
        "netlist.json",
        "--lpf",
        "pins.lpf",
        "--textcfg",
        "routed.config",
        "--report",
        "report.json",
    ]
    NEXTPNR.run([*_DEVICE, *_EFFORT, *files, "--seed", seed, "-q", "-l", "route.log"], folder=folder)
    result = judge(json.loads((folder / "report.json").read_text()), preset)
    if not result.failure:
        ECPPACK.run(["--compress", "routed.config", "routed.bit"], folder=folder)
        (folder / "routed.bit").replace(folder / BITSTREAM)
    return result
