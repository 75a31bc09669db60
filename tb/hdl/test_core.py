"""The whole core under the real driver, against cocotbext-axi with random stalls on every channel."""

import numpy as np
import pytest
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, First, RisingEdge
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiSlave

from fpga.compiler import compile_model
from fpga.driver import CoreError, Driver
from hdl.core import Core
from hdl.descriptors import pack
from hdl.registers import OFFSETS, Command
from tb.bench import SEED, bench, generator, given, pause_at_random, simulate, start, until, watch
from tb.frames import assert_golden, written
from tb.networks import SMALL, random_network

pytestmark = pytest.mark.sim
GUARD = 4096


class Memory:
    """A workspace between guard bytes. An access to `broken` gets an error response."""

    def __init__(self, base, content):
        self.base, self.bytes, self.broken = base, bytearray(content), None

    def _at(self, address, size):
        if address - self.base == self.broken:
            raise ValueError("a planted bus error")
        return slice(GUARD + address - self.base, GUARD + address - self.base + size)

    async def read(self, address, size):
        return self.bytes[self._at(address, size)]

    async def write(self, address, content):
        self.bytes[self._at(address, len(content))] = content


class BenchLink:
    """The driver's link, for a thread that `bridge` started."""

    def __init__(self, dut, preset):
        self._dut, self._rng = dut, generator()
        self.memory = Memory(5 << (preset.address_bits - 3), b"")
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
        slave = AxiSlave(AxiBus.from_prefix(dut, "m_axi"), dut.clk, dut.rst, target=self.memory)
        for model in (self.host, slave):
            pause_at_random(model, self._rng, rate=0.15)
        self.read_register, self.write_register = resume(self.host.read_dword), resume(self.host.write_dword)

    def allocate(self, size):
        self.memory.bytes = bytearray(self._rng.bytes(size + 2 * GUARD))
        return self.memory.base

    def read(self, offset, size):
        return bytes(self.memory.bytes[GUARD + offset :][:size])

    def write(self, offset, content):
        self.memory.bytes[GUARD + offset : GUARD + offset + len(content)] = content

    @resume
    async def wait(self, cycles):
        await First(RisingEdge(self._dut.irq), ClockCycles(self._dut.clk, min(cycles, 20_000)))


class Case:
    """One random network, loaded into the core."""

    async def load(self, link, seed):
        self.link, (self.model, self.x) = link, random_network(seed, layers=4, side=10, channels=6)
        self.program = compile_model(self.model, SMALL[given()["preset"]])
        self.driver = await bridge(Driver)(link, self.program)
        link.write(self.program.input.offset, self.program.input.to_bytes(self.x))
        self._before = np.array(link.memory.bytes)
        return self

    async def run(self):
        return await bridge(self.driver.run)(self.x, self.program.maps)

    async def check(self):
        """A frame gives the golden tensors, and nothing but the maps has ever been written."""
        assert_golden(self.model, self.x, frame := await self.run())
        changed = np.array(self.link.memory.bytes) != self._before
        changed[GUARD:-GUARD] &= ~written(self.program)
        assert not changed.any()
        return frame


async def set_up(dut):
    link = BenchLink(dut, SMALL[given()["preset"]])
    await start(dut)
    return link


@bench
async def random_networks(dut):
    link = await set_up(dut)
    for seed in range(4):
        case = await Case().load(link, (SEED, seed))
        beats = watch(dut, lambda: dut.m_axi_wvalid.value and dut.m_axi_wready.value, lambda: None)
        counters = (await case.check()).counters
        assert counters["store_beats"] == len(beats)
        assert counters["steps"] == case.program.steps
        assert not dut.irq.value


@bench
async def the_frame_after_a_fault_is_right(dut):
    link = await set_up(dut)
    case = await Case().load(link, (SEED, 0))
    for offset, cause in ((case.program.input.offset, "a read"), (0, "a write")):
        link.memory.broken = offset
        with pytest.raises(CoreError, match=f"memory answered {cause} with an error"):
            await case.run()
    link.memory.broken = None
    await case.check()

    for interruption in ("start", "abort", "reset"):
        await link.host.write_dword(OFFSETS["command"], pack(Command, {"start": 1}))
        await until(dut, lambda: dut.m_axi_wvalid.value)
        if interruption == "reset":
            dut.rst.value = 1
            await RisingEdge(dut.clk)
            dut.rst.value = 0
            await case.load(link, (SEED, 0))
        else:
            await link.host.write_dword(OFFSETS["command"], pack(Command, {interruption: 1}))
            await until(dut, lambda: dut.irq.value)
        await case.check()


def core(preset):
    return Core(SMALL[preset], SMALL[preset].family.portable())


@pytest.mark.parametrize("preset", SMALL)
def test_random_networks(preset):
    simulate(core(preset), random_networks, preset=preset)


def test_the_frame_after_a_fault_is_right():
    simulate(core("wide"), the_frame_after_a_fault_is_right, preset="wide")
