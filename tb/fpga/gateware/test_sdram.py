"""The SDRAM controller against the model of the chip, and that model's own checks."""

from contextlib import closing
from dataclasses import replace

import pytest

from fpga.accelerator import Accelerator
from fpga.gateware.sdram import Timing
from fpga.ulx3s.simulation import SdramViolation, SimulatedBoard
from tb.bench import SEED
from tb.fpga.boards import TINY, link_to
from tb.frames import assert_golden
from tb.networks import random_network


@pytest.mark.parametrize("seed", range(SEED, SEED + 6))
def test_frames_are_exact_and_keep_the_rules(seed):
    model, x = random_network(seed)
    with Accelerator(model, "ulx3s", sim=True, preset=TINY) as npu:
        assert_golden(model, x, npu.run(x, npu.program.maps))


@pytest.mark.parametrize(
    ("limit", "rule"),
    [
        ({"power_up": 220_000}, "the pause after power-up"),
        ({"trcd": 26}, "tRCD"),
        ({"trp": 26}, "tRP"),
        ({"tras": 2000}, "tRAS"),
        ({"tras_max": 4000}, r"tRAS\(max\)"),
        ({"trc": 2000}, "tRC"),
        ({"trrd": 2000}, "tRRD"),
        ({"twr": 500}, "tWR"),
        ({"trfc": 76}, "tRFC"),
        ({"trefi": 7000}, "tREFI"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_slower_chip_objects(limit, rule):
    with pytest.raises(SdramViolation, match=f"{rule}$"):
        with closing(SimulatedBoard(TINY, timing=replace(Timing(), **limit))) as board:
            link_to(board).fill(0, 6000, 0)


def test_refresh_keeps_up_for_hundreds_of_intervals(board):
    # The model allows no more than one interval of lateness in all, so even a small drift adds up.
    link = link_to(board)
    link.fill(0, 60_000, 0)
    board.run(200_000)
    assert board.memory[:256].tolist() == list(range(256))
