"""The two measuring tools, on one small bench."""

from cocotb.triggers import FallingEdge

from hdl.lib.memory import Fifo
from tb.bench import bench, generator, receive, simulate, start
from tb.strength.coverage import measure
from tb.strength.mutants import sites_of
from tb.strength.mutation import first_failure

SUBJECT = [f"{__file__}::test_a_queue_that_never_fills"]


def queue():
    return Fifo("measured", 8, depth=4)


@bench
async def gives_what_it_got(dut):
    await start(dut)
    for entry in (7, 8, 9):
        dut.push.value, dut.entry.value = 1, entry
        await FallingEdge(dut.clk)
    dut.push.value = 0
    assert await receive(dut, "o", 3, generator(), rate=1) == [7, 8, 9]


def test_a_queue_that_never_fills():
    simulate(queue(), gives_what_it_got)


def test_a_mutant_is_live_only_in_its_own_run():
    sites = [site for site in sites_of([queue()]) if site.swap == "| to &"]
    assert not first_failure(sites, 0, SUBJECT)
    assert first_failure(sites, 1, SUBJECT).endswith("test_a_queue_that_never_fills")


def test_coverage_tells_reached_lines_from_others(tmp_path):
    reached = measure(SUBJECT, tmp_path)
    assert {label.partition("-")[0] for label, *_ in reached} == {"fifo_measured"}
    assert set(reached.values()) == {False, True}
