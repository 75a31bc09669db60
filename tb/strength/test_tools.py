"""The two measuring tools, on one small bench."""

from cocotb.triggers import FallingEdge

from hdl.lib.memory import Fifo
from tb.bench import bench, simulate, start, watch
from tb.strength.coverage import measure
from tb.strength.mutants import sites_of
from tb.strength.mutation import first_failure

SUBJECT = [f"{__file__}::test_a_queue_that_never_waits"]


def queue():
    return Fifo("measured", 8, depth=4)


@bench
async def gives_what_it_got(dut):
    await start(dut)
    dut.o_ready.value = 1
    given = watch(dut, lambda: dut.o_valid.value, lambda: int(dut.o_payload.value))
    for entry in range(8):
        dut.push.value, dut.entry.value = entry < 3, entry
        await FallingEdge(dut.clk)
    assert given == [0, 1, 2]


def test_a_queue_that_never_waits():
    simulate(queue(), gives_what_it_got)


def test_a_mutant_is_live_only_in_its_own_run():
    sites = [site for site in sites_of([queue()]) if site.swap == "| to &"]
    assert not first_failure(sites, 0, SUBJECT)
    assert first_failure(sites, 1, SUBJECT).endswith("test_a_queue_that_never_waits")


def test_coverage_tells_reached_lines_from_others(tmp_path):
    reached = measure(SUBJECT, tmp_path)
    assert {label.partition("-")[0] for label, *_ in reached} == {"fifo_measured"}
    assert set(reached.values()) == {False, True}
