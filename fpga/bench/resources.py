"""What Yosys makes of each preset's core."""

import tempfile
from pathlib import Path

from fpga.synthesis import synthesize
from hdl.core import Core
from hdl.preset import load_preset

TARGETS = {
    "nexys-a7": ("240 dsp, 54,000 lut, 135 bram", "the reference design: 205 dsp, 45,414 lut, 114.5 bram"),
    "kv260": ("1,248 dsp, 100,000 lut, 144 bram, 64 uram", "DPU B4096: about 642 dsp at twice the clock"),
    "ulx3s": ("156 dsp, 83,640 lut, 208 bram", ""),
    "lanes144": ("240 dsp, 54,000 lut, 135 bram", ""),
    "zynq-7020": ("220 dsp, 53,200 lut, 140 bram", ""),
    "imc": ("240 dsp, 63,400 lut, 135 bram", ""),
}


def measure(data: Path) -> list[dict[str, str]]:
    rows = []
    for name, (target, peer) in TARGETS.items():
        preset = load_preset(name)
        with tempfile.TemporaryDirectory() as folder:
            report = synthesize(Core(preset, preset.family), preset.family, Path(folder))
        used = ", ".join(f"{count:,} {kind}" for kind, count in report.resources.items() if count)
        measured = f"{used}, {report.logic_levels} logic levels"
        rows.append({"figure": name, "measured": measured, "target": f"within {target}", "peer": peer})
    return rows
