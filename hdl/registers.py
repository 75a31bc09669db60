"""The register map, defined once, and the AXI4-Lite slave that implements it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from hdl.descriptors import COUNT_BITS, Queue
from hdl.dma import axi
from hdl.lib.block import Block
from hdl.lib.pipeline import pick, reg, wire

IDENTITY = int.from_bytes(b"RAMP", "big")
VERSION = 2
"""Of the register map and the descriptor layouts."""

ADDRESS_BITS = 8


class Fault(IntEnum):
    """Why a frame ended early."""

    NONE = 0
    READ_ERROR = 1
    WRITE_ERROR = 2
    CORRUPT_DESCRIPTOR = 3
    STRAY_ADDRESS = 4
    NO_PROGRESS = 5
    ABORTED = 6


class Command(data.Struct):
    """Writing a 1 does it."""

    start: 1  # Ignored while busy.
    abort: 1
    acknowledge: 1  # Clears `done`, and with it the interrupt.


class Status(data.Struct):
    """`done` is set when a frame ends, with or without a fault."""

    busy: 1
    done: 1
    fault: Fault


class Configuration(data.Struct):
    """The preset's keys of these names."""

    inputs: 4
    outputs: 8
    tiles: 4
    requant_channels: 8
    bus_bits: 8


@dataclass(frozen=True)
class Register:
    """A setting reads back what was written, and ignores writes while the core is busy."""

    name: str
    access: Literal["read", "command", "setting"]
    summary: str
    shape: Any = 32


COUNTERS = {
    "cycles": "Cycles from start to done",
    "steps": "Cycles in which the array worked",
    "weight_stalls": "Cycles in which the array waited for weights",
    "load_stalls": "Cycles in which it waited for a map, and not for weights",
    "store_stalls": "Cycles in which it waited only for room to stage its results",
    "weight_beats": "Beats of steps, constants and kernels read",
    "load_beats": "Beats of maps and tables read",
    "store_beats": "Beats written",
}
TRACE_MARKS = 128
TRACE_WORDS = TRACE_MARKS * len(COUNTERS)

REGISTERS = (
    Register("identity", "read", "The ASCII letters RAMP"),
    Register("version", "read", "The version of the registers and descriptors"),
    Register("configuration", "read", "The array's size and the bus width", Configuration),
    Register("fingerprint", "read", "A hash of all that a program depends on"),
    Register("command", "command", "Start, abort, acknowledge", Command),
    Register("status", "read", "Busy, done, fault", Status),
    Register("interrupt_enable", "setting", "Drive `irq` while done is set", 1),
    Register("base_low", "setting", "The workspace's address; its low 12 bits count as zero"),
    Register("base_high", "setting", "The high half of that address"),
    Register("size", "setting", "The workspace's bytes; nothing beyond them is read"),
    Register("writable", "setting", "The bytes at its start that may be written"),
    *(
        register
        for name in (queue.name.lower() for queue in Queue)
        for register in (
            Register(f"{name}_start", "setting", f"The offset of the {name} queue"),
            Register(f"{name}_count", "setting", "Its number of descriptors", COUNT_BITS),
        )
    ),
    *(Register(name, "read", summary) for name, summary in COUNTERS.items()),
    Register("trace_index", "setting", "A mark's number times eight, plus a counter's", range(TRACE_WORDS)),
    Register("trace_value", "read", "What that counter held at that mark"),
)
OFFSETS = {register.name: 4 * index for index, register in enumerate(REGISTERS)}


class RegisterFile(Block):
    """An AXI4-Lite slave with one member for each register. A command lasts one cycle.

    It serves one read and one write at a time, and holds its responses until they are taken.
    Unused offsets read as zero.
    """

    def __init__(self) -> None:
        members = {each.name: (In if each.access == "read" else Out)(each.shape) for each in REGISTERS}
        super().__init__({"bus": In(axi.lite_signature(ADDRESS_BITS))} | members)

    def build(self, m: Module) -> None:
        bus = self.bus
        values = [Value.cast(getattr(self, register.name)) for register in REGISTERS]
        writes = Signal()
        m.d.comb += [bus.awready.eq(writes), bus.wready.eq(writes)]
        m.d.sync += [
            writes.eq(bus.awvalid & bus.wvalid & ~writes & ~bus.bvalid),
            bus.bvalid.eq(writes | (bus.bvalid & ~bus.bready)),
        ]
        target = reg(m, "target", bus.awaddr[2:])
        written = reg(m, "written", bus.wdata)
        strobes = reg(m, "strobes", bus.wstrb)
        for index, (register, value) in enumerate(zip(REGISTERS, values, strict=True)):
            chosen = writes & (target == index)
            if register.access == "command":
                m.d.sync += value.eq(Mux(chosen & strobes[0], written, 0))
            elif register.access == "setting":
                for lane, start in enumerate(range(0, len(value), 8)):
                    with m.If(chosen & strobes[lane] & ~self.status.busy):
                        m.d.sync += value[start : start + 8].eq(written[start : start + 8])

        source = reg(m, "source", bus.araddr[2:])
        reads = wire(m, "reads", bus.arready)
        m.d.sync += [
            bus.arready.eq(bus.arvalid & ~reads & ~bus.rvalid),
            bus.rvalid.eq(reads | (bus.rvalid & ~bus.rready)),
        ]
        with m.If(reads):
            m.d.sync += bus.rdata.eq(Mux(source < len(values), pick(source, values), 0))
