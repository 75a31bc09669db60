"""The ULX3S project. Place and route takes too long for the tests; `make bench B=ulx3s` runs it."""

import re
from dataclasses import replace

import pytest

from fpga.ulx3s.build import judge
from fpga.ulx3s.pll import Pll
from fpga.ulx3s.top import pll_for
from golden.errors import InputError
from tb.fpga.boards import TINY, TINY_FILE


def test_each_bit_of_the_top_has_a_ball_of_its_own(fpga_cli, tmp_path):
    result = fpga_cli(
        "build", "--board", "ulx3s", "--preset", TINY_FILE, "--project-only", "-o", tmp_path / "out"
    )
    assert result["bitstream"] is None
    ports = re.findall(
        r"^  (?:input|output|inout) (?:\[(\d+):0\] )?(\w+);",
        (tmp_path / "out/rampnpu_ulx3s.v").read_text(),
        re.M,
    )
    bits = {f"{name}[{bit}]" if top else name for top, name in ports for bit in range(int(top or 0) + 1)}
    balls = dict(re.findall(r'LOCATE COMP "(\S+)" SITE "(\w+)"', (tmp_path / "out/pins.lpf").read_text()))
    assert bits == set(balls) and len(set(balls.values())) == len(balls)
    assert [balls[name] for name in ("clk", "uart_rx", "uart_tx", "sdram_a[10]")] == ["G2", "M1", "L4", "N19"]


@pytest.mark.parametrize("mhz", range(25, 101, 5))
def test_the_pll_makes_each_promised_clock_within_its_limits(mhz):
    pll = Pll.for_clock(mhz)
    assert pll.vco_mhz == mhz * pll.output and 400 <= pll.vco_mhz <= 800 and 25 / pll.input >= 10


@pytest.mark.parametrize("mhz", [20, 81, 125])
def test_other_clocks_are_refused(mhz):
    with pytest.raises(InputError, match="multiple of 5"):
        pll_for(replace(TINY, clock_mhz=mhz))


@pytest.mark.parametrize(
    ("fmax", "dsps", "failure"),
    [(80.01, TINY.dsps, ""), (80.0, TINY.dsps, "timing"), (90, TINY.dsps - 1, "the netlist")],
)
def test_a_slow_clock_or_a_lost_multiplier_fails_the_build(fmax, dsps, failure):
    used = {cell: {"used": dsps} for cell in ("MULT18X18D", "TRELLIS_COMB", "TRELLIS_FF", "DP16KD")}
    result = judge({"fmax": {"clock": {"achieved": fmax}}, "utilization": used}, TINY)
    assert result.failure.startswith(failure) and bool(result.failure) == bool(failure)
