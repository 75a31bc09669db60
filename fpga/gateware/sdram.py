"""An AXI4 controller for a 16-bit single-data-rate SDRAM that runs on the controller's clock."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from fpga.gateware.memory_port import ADDRESS_BITS
from hdl.dma import axi
from hdl.lib.block import Block
from hdl.lib.pipeline import pick, reg, wire

WORD_BITS, COLUMN_BITS, BANK_BITS, ROW_BITS = 16, 9, 2, 13
MEMORY_BITS = exact_log2(WORD_BITS // 8) + COLUMN_BITS + BANK_BITS + ROW_BITS
CAS_LATENCY = 2
MAX_MHZ = 100
"""With that latency."""

_BANKS = 1 << BANK_BITS
_ALL_BANKS = 1 << 10
_MODE_CYCLES = 2
_FIRST_REFRESHES = 8


@dataclass(frozen=True)
class Timing:
    """A chip's limits in nanoseconds, under their datasheet names.

    The defaults suit an MT48LC16M16A2-75, an IS42S16160-7 and an AS4C16M16-6 alike.
    """

    power_up: float = 200_000
    trcd: float = 20
    trp: float = 20
    tras: float = 44
    tras_max: float = 100_000
    trc: float = 66
    trrd: float = 15
    twr: float = 20
    trfc: float = 70
    trefi: float = 64e6 / (1 << ROW_BITS)


class Command(IntEnum):
    """The levels of RAS#, CAS# and WE#, highest first."""

    LOAD_MODE = 0b000
    REFRESH = 0b001
    PRECHARGE = 0b010
    ACTIVATE = 0b011
    WRITE = 0b100
    READ = 0b101
    NOP = 0b111


PINS = wiring.Signature(
    {
        "command": Out(3, init=Command.NOP),
        "ba": Out(BANK_BITS),
        "a": Out(ROW_BITS),
        "dqm": Out(WORD_BITS // 8, init=0b11),
        "dq_o": Out(WORD_BITS),
        "dq_oe": Out(1),
        "dq_i": In(WORD_BITS),
    }
)
"""The chip is always selected and its clock enabled. Each pin passes one more register, in its pad."""


def _access_layout(bus_bits: int) -> data.StructLayout:
    """One beat. `same_row` tells that the access before it in its bank was to this row too."""
    place = {"column": COLUMN_BITS, "bank": BANK_BITS, "row": ROW_BITS}
    return data.StructLayout(
        place | {"same_row": 1, "write": 1, "last": 1, "data": bus_bits, "strobes": bus_bits // 8}
    )


class SdramAccesses(Block):
    """Turns incrementing bursts of whole beats into single accesses, one every second cycle at most.

    Reads and writes take turns by the burst. Consecutive rows' worth of addresses lie in different banks.
    """

    def __init__(self, bus_bits: int) -> None:
        bus = axi.signature(ADDRESS_BITS, bus_bits)
        super().__init__({"bus": In(bus), "o": Out(stream.Signature(_access_layout(bus_bits)))})

    def build(self, m: Module) -> None:
        bus, access = self.bus, self.o.payload
        shift = exact_log2(len(bus.wstrb))
        beat, left = Signal(MEMORY_BITS - shift, reset_less=True), Signal.like(bus.arlen, reset_less=True)
        active, write = Signal(), Signal()
        m.d.sync += [bus.arready.eq(0), bus.awready.eq(0)]
        with m.If(bus.arready | bus.awready):
            m.d.sync += [
                active.eq(1),
                write.eq(bus.awready),
                beat.eq(Mux(bus.awready, bus.awaddr, bus.araddr)[shift:]),
                left.eq(Mux(bus.awready, bus.awlen, bus.arlen)),
            ]
        with m.Elif(~active):
            writes = wire(m, "writes", bus.awvalid & ~(write & bus.arvalid))
            m.d.sync += [bus.awready.eq(writes), bus.arready.eq(bus.arvalid & ~writes)]

        following = Signal(access.shape())
        rows = [Signal(ROW_BITS, name=f"row_{bank}", reset_less=True) for bank in range(_BANKS)]
        # A beat is taken a cycle after it is offered, so the master's `wready` is a register.
        takes = Signal()
        may_take = wire(m, "may_take", active & ~takes & (~self.o.valid | self.o.ready))
        m.d.sync += [takes.eq(may_take & (~write | bus.wvalid)), bus.wready.eq(may_take & write & bus.wvalid)]
        m.d.comb += [
            Cat(following.column, following.bank, following.row).eq(beat << shift - 1),
            following.same_row.eq(pick(following.bank, [row == following.row for row in rows])),
            following.write.eq(write),
            following.last.eq(left == 0),
            following.data.eq(bus.wdata),
            following.strobes.eq(bus.wstrb),
        ]
        with m.If(self.o.valid):
            m.d.sync += self.o.valid.eq(~self.o.ready)
            for bank, row in enumerate(rows):
                with m.If(access.bank == bank):
                    m.d.sync += row.eq(access.row)
        with m.Else():
            m.d.sync += access.eq(following)
        with m.If(takes):
            m.d.sync += [self.o.valid.eq(1), active.eq(~following.last), beat.eq(beat + 1), left.eq(left - 1)]


def _spacing(m: Module, name: str, *rules: tuple[Value, int]) -> Value:
    """Whether, for each rule, at least that many cycles have passed since its event."""
    waits = Signal(max(*(cycles for _, cycles in rules), 2) - 1, name=f"{name}_waits")
    following = waits >> 1
    for event, cycles in rules:
        following |= Mux(event, (1 << cycles - 1) - 1, 0)
    m.d.sync += waits.eq(following)
    return ~waits[0]


class SdramController(Block):
    """Initializes and refreshes the chip, and serves `bus` in order at one word a cycle.

    Each bank keeps its row open. Another row costs about one cycle if its bank was not the last one
    used, because it is opened while the beat before it passes. The master must take read data and
    write responses at once. Addresses wrap at 2^`MEMORY_BITS`, and requests wait until `ready`.
    """

    def __init__(self, *, bus_bits: int, clock_mhz: int, timing: Timing) -> None:
        self._clock_mhz, self._timing, self._words = clock_mhz, timing, bus_bits // WORD_BITS
        super().__init__(
            {"bus": In(axi.signature(ADDRESS_BITS, bus_bits)), "pins": Out(PINS), "ready": Out(1)}
        )

    def _cycles(self, nanoseconds: float) -> int:
        return math.ceil(nanoseconds * self._clock_mhz / 1000)

    def build(self, m: Module) -> None:
        m.submodules.accesses = accesses = SdramAccesses(len(self.bus.wdata))
        for name, member in self.bus.signature.members.items():
            if name.startswith(("a", "w")):
                outer, inner = getattr(self.bus, name), getattr(accesses.bus, name)
                m.d.comb += outer.eq(inner) if member.flow == Out else inner.eq(outer)

        issue: dict[Command, Signal] = {
            each: Signal(name=each.name.lower()) for each in Command if each != Command.NOP
        }
        access, pending = Signal(accesses.o.payload.shape(), reset_less=True), Signal()
        m.d.comb += accesses.o.ready.eq(~pending)
        with m.If(~pending):
            m.d.sync += [access.eq(accesses.o.payload), pending.eq(accesses.o.valid)]
        with m.If(issue[Command.READ] | issue[Command.WRITE]):
            m.d.sync += pending.eq(0)
        with m.If(issue[Command.ACTIVATE]):
            m.d.sync += access.same_row.eq(1)

        due, warm = self._refresh_timer(m, issue[Command.REFRESH])
        self._decide(m, issue, access, pending, due, warm)
        with m.If(issue[Command.LOAD_MODE]):
            m.d.sync += self.ready.eq(1)

        # The pins lie far apart, so only registers lead to them. `access` outlasts its command by a cycle.
        issued = {each: reg(m, f"{bit.name}_issued", bit, reset=True) for each, bit in issue.items()}
        self._command(m, issued, access, reg(m, "was_due", due))
        self._data(m, issued[Command.READ], issued[Command.WRITE], access)

    def _command(self, m: Module, issued: dict[Command, Signal], access: Signal, all_banks: Value) -> None:
        pins, place = self.pins, Mux(issued[Command.ACTIVATE], access.row, access.column)
        m.d.sync += [
            pins.command.eq(~reduce(or_, (Mux(bit, each ^ Command.NOP, 0) for each, bit in issued.items()))),
            pins.ba.eq(access.bank),
            pins.a.eq(Mux(all_banks, _ALL_BANKS, place)),
        ]
        with m.If(issued[Command.LOAD_MODE]):
            m.d.sync += [pins.ba.eq(0), pins.a.eq(CAS_LATENCY << 4 | exact_log2(self._words))]

    def _refresh_timer(self, m: Module, refreshes: Value) -> tuple[Value, Value]:
        """Whether a refresh is due, and whether the last of the first ones has become so."""
        # One cycle early, so that the delay of a refresh never adds up to a row's being late.
        interval = int(self._timing.trefi * self._clock_mhz / 1000) - 1
        silent = math.ceil(self._cycles(self._timing.power_up) / interval)
        age, ticks = Signal(range(interval)), Signal(range(silent + _FIRST_REFRESHES + 1))
        tick, due = reg(m, "tick", age == interval - 2, reset=True), Signal()
        warm = wire(m, "warm", ticks == silent + _FIRST_REFRESHES)
        m.d.sync += [
            age.eq(Mux(tick, 0, age + 1)),
            ticks.eq(ticks + (tick & ~warm)),
            due.eq((due & ~refreshes) | (tick & (ticks >= silent))),
        ]
        return due, warm

    def _decide(
        self, m: Module, issue: dict[Command, Signal], access: Signal, pending: Value, due: Value, warm: Value
    ) -> None:
        """Choose this cycle's command."""
        timing, cycles, words = self._timing, self._cycles, self._words
        load_mode, refresh, precharge, activate, write, read = issue.values()
        may_activate = _spacing(
            m,
            "activate",
            (precharge, cycles(timing.trp)),
            (refresh, cycles(timing.trfc)),
            (activate, cycles(timing.trrd)),
            (load_mode, _MODE_CYCLES),
        )
        column_rules = (activate, cycles(timing.trcd)), (write, words)
        may_read = _spacing(m, "read", *column_rules, (read, words))
        # One idle cycle lets the chip leave the data lines.
        may_write = _spacing(m, "write", *column_rules, (read, CAS_LATENCY + words + 1))
        may_close = [
            _spacing(
                m,
                f"close_{bank}",
                (activate & here, max(cycles(timing.tras), cycles(timing.trc) - cycles(timing.trp))),
                (read & here, words),
                (write & here, words - 1 + cycles(timing.twr)),
            )
            for bank, here in enumerate(access.bank == bank for bank in range(_BANKS))
        ]
        # Nothing is known of the banks at first.
        opened = Signal(_BANKS, init=(1 << _BANKS) - 1)
        is_open = wire(m, "is_open", pick(access.bank, list(opened)))
        serves = wire(m, "serves", pending & self.ready & ~due)
        hit = wire(m, "hit", serves & is_open & access.same_row)
        closes_all = due & opened.any() & Cat(may_close).all()
        m.d.comb += [
            load_mode.eq(warm & ~self.ready & ~due & may_activate),
            refresh.eq(due & ~opened.any() & may_activate),
            precharge.eq(closes_all | (serves & is_open & ~access.same_row & pick(access.bank, may_close))),
            activate.eq(serves & ~is_open & may_activate),
            read.eq(hit & ~access.write & may_read),
            write.eq(hit & access.write & may_write),
        ]
        for bank, bit in enumerate(opened):
            here = access.bank == bank
            m.d.sync += bit.eq((bit & ~(precharge & (due | here))) | (activate & here))

    def _data(self, m: Module, read: Value, write: Value, access: Signal) -> None:
        bus, pins = self.bus, self.pins
        words, masks = Signal.like(access.data, reset_less=True), Signal.like(access.strobes)
        driving = Signal(self._words)
        m.d.sync += [
            words.eq(Mux(write, access.data, words >> WORD_BITS)),
            masks.eq(Mux(write, ~access.strobes, masks >> len(pins.dqm))),
            driving.eq(Mux(write, -1, driving >> 1)),
            bus.bvalid.eq(write & access.last),
        ]
        # To the pad's register, to the chip, back into the pad's register, and then word by word.
        latency = 2 + CAS_LATENCY + 1 + self._words
        gathered = Signal.like(bus.rdata, name="gathered", reset_less=True)
        m.d.sync += gathered.eq(Cat(gathered[WORD_BITS:], pins.dq_i))
        m.d.comb += [
            pins.dq_o.eq(words),
            pins.dq_oe.eq(driving[0]),
            pins.dqm.eq(Mux(reg(m, "awake", self.ready, reset=True), masks, -1)),
            bus.rdata.eq(gathered),
            bus.rvalid.eq(reg(m, "arrived", read, cycles=latency, reset=True)),
            bus.rlast.eq(reg(m, "last", access.last, cycles=latency)),
        ]
