"""The whole design on a ULX3S, down to its pins."""

from amaranth import (
    C,
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Instance,
    IOPort,
    Module,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from fpga.gateware import sdram
from fpga.gateware.bridge import SerialSystem
from fpga.gateware.uart import RATE_BITS, rate_for
from fpga.protocol import BAUD
from fpga.ulx3s.pll import OSCILLATOR_MHZ, Pll
from golden.errors import InputError, require
from hdl.core import Core
from hdl.lib.block import Block
from hdl.preset import Preset

SDRAM_LEAD_NS = 3.9
"""The SDRAM's clock is this much early. At 90 MHz it centres read data on the pads' registers if the
way out and back takes 5 ns. The chip's inputs are held for as long."""

_RESET_CYCLES = 4


def pll_for(preset: Preset) -> Pll:
    """The PLL's setting for `preset`, which is refused if the board cannot run it."""
    require(preset.dsp == "ecp5", f'the ulx3s needs a preset with dsp = "ecp5", not "{preset.dsp}"')
    pll = Pll.for_clock(preset.clock_mhz)
    if pll is None or not OSCILLATOR_MHZ <= preset.clock_mhz <= sdram.MAX_MHZ:
        raise InputError(
            f"the ulx3s cannot run at clock_mhz = {preset.clock_mhz}; "
            f"take a multiple of 5 from {OSCILLATOR_MHZ} to {sdram.MAX_MHZ}"
        )
    return pll


class Ulx3s(Block):
    """The core, the serial bridge and the SDRAM controller. `clk` is the oscillator and `rst` a button.

    The LEDs show that the SDRAM is ready, and that a frame is done.

    The `portable` form is for simulation and has no vendor primitive. `clk` stands in for the PLL's
    output, the pads' registers are ordinary ones, the data lines are split by direction, and the
    UART's `rate` is an input.
    """

    def __init__(self, preset: Preset, *, portable: bool = False) -> None:
        self._preset, self._portable, self._pll = preset, portable, pll_for(preset)
        members = {"uart_rx": In(1), "uart_tx": Out(1), "led": Out(2), "esp32_gpio0": Out(1)}
        widths = dict.fromkeys(["cke", "cs_n", "ras_n", "cas_n", "we_n"], 1)
        widths |= {name: sdram.PINS.members[name].shape for name in ("ba", "a", "dqm")}
        members |= {f"sdram_{name}": Out(width) for name, width in widths.items()}
        if portable:
            members |= {f"sdram_{name}": sdram.PINS.members[name] for name in ("dq_o", "dq_oe", "dq_i")}
        super().__init__(members | ({"rate": In(RATE_BITS)} if portable else {"sdram_clk": Out(1)}))

    def build(self, m: Module) -> None:
        preset = self._preset
        m.domains.system = domain = ClockDomain(local=True)
        m.domains.waking = waking = ClockDomain(local=True, reset_less=True)
        clock, locked = (ClockSignal(), C(1)) if self._portable else self._clocks(m)
        asleep = Signal(_RESET_CYCLES, init=(1 << _RESET_CYCLES) - 1)
        m.d.waking += asleep.eq(Cat(~locked | ResetSignal(), asleep))
        m.d.comb += [domain.clk.eq(clock), waking.clk.eq(clock), domain.rst.eq(asleep[-1])]

        core = Core(preset, preset.family.portable() if self._portable else preset.family)
        system = SerialSystem(core, preset, memory_bits=sdram.MEMORY_BITS)
        memory = sdram.SdramController(
            bus_bits=preset.bus_bits, clock_mhz=preset.clock_mhz, timing=sdram.Timing()
        )
        m.submodules.system, m.submodules.memory = map(DomainRenamer("system"), (system, memory))
        wiring.connect(m, system.m_axi, memory.bus)
        m.d.comb += [
            system.rx.eq(self.uart_rx),
            system.rate.eq(self.rate if self._portable else rate_for(preset.clock_mhz * 1e6 / BAUD)),
            system.memory_ready.eq(memory.ready),
            self.uart_tx.eq(system.tx),
            # Else the ESP32 may take the board over and reload the FPGA.
            self.esp32_gpio0.eq(1),
            self.sdram_cke.eq(1),
            self.sdram_cs_n.eq(0),
        ]
        # A register of their own keeps the LEDs from pulling their sources across the chip.
        m.d.system += self.led.eq(Cat(memory.ready, system.irq))
        self._pads(m, memory.pins, clock)

    def _clocks(self, m: Module) -> tuple[Signal, Signal]:
        clock, early, locked = (Signal(name=name) for name in ("system_clock", "sdram_clock", "locked"))
        m.submodules.pll = self._pll.instance(ClockSignal(), clock, early, locked, lead_ns=SDRAM_LEAD_NS)
        m.submodules.forward = Instance(
            "ODDRX1F", i_SCLK=early, i_RST=C(0), i_D0=C(1), i_D1=C(0), o_Q=self.sdram_clk
        )
        return clock, locked

    def _pads(self, m: Module, pins: wiring.PureInterface, clock: Value) -> None:
        def padded(name: str, value: Value, cell: str = "OFS1P3DX") -> Signal:
            """`value` a cycle later, from registers in the pads. A cell ending in BX starts at 1."""
            presets = cell.endswith("BX")
            held = Signal(len(value), name=f"{name}_pad", init=-presets & (1 << len(value)) - 1)
            if self._portable:
                m.d.waking += held.eq(value)
                return held
            for n, (d, q) in enumerate(zip(value, held, strict=True)):
                idle = ("i", "PD" if presets else "CD", C(0))
                m.submodules[f"{name}_{n}"] = Instance(cell, idle, i_SCLK=clock, i_SP=C(1), i_D=d, o_Q=q)
            return held

        m.d.comb += [
            Cat(self.sdram_we_n, self.sdram_cas_n, self.sdram_ras_n).eq(
                padded("command", pins.command, "OFS1P3BX")
            ),
            self.sdram_ba.eq(padded("ba", pins.ba)),
            self.sdram_a.eq(padded("a", pins.a)),
            self.sdram_dqm.eq(padded("dqm", pins.dqm, "OFS1P3BX")),
        ]
        written, lines = padded("dq_o", pins.dq_o), Signal(sdram.WORD_BITS)
        floating = padded("dq_t", (~pins.dq_oe).replicate(sdram.WORD_BITS), "OFS1P3BX")
        m.d.comb += pins.dq_i.eq(padded("dq_i", lines, "IFS1P3DX"))
        if self._portable:
            m.d.comb += [
                self.sdram_dq_o.eq(written),
                self.sdram_dq_oe.eq(~floating.all()),
                lines.eq(self.sdram_dq_i),
            ]
            return
        port = IOPort(sdram.WORD_BITS, name="sdram_dq")
        for n in range(sdram.WORD_BITS):
            m.submodules[f"dq_{n}"] = Instance(
                "BB", i_T=floating[n], i_I=written[n], o_O=lines[n], io_B=port[n]
            )
