"""On-chip memories and FIFOs."""

from typing import Any

from amaranth import Module, Mux, Shape, Signal
from amaranth.lib import memory, stream
from amaranth.lib.wiring import In, Out

from hdl.lib.block import Block
from hdl.lib.pipeline import reg, wire

RAM_STYLES = ("auto", "block", "distributed", "ultra")


def _memory(shape: Any, depth: int, style: str) -> memory.Memory:
    # No user of these memories looks at a word in the cycle in which it is written.
    attrs = {"no_rw_check": 1} | ({} if style == "auto" else {"ram_style": style})
    return memory.Memory(shape=shape, depth=depth, init=[], attrs=attrs)


class Ram(Block):
    """A memory with one write port and one read port. A read takes `LATENCY` cycles, and never stalls.

    The word has `lanes` equal parts, each with its own bit of `write`.
    """

    LATENCY = 2

    def __init__(self, role: str, *, width: int, depth: int, lanes: int = 1, style: str = "auto") -> None:
        self._depth, self._style = depth, style
        members = {
            "write": In(lanes),
            "write_address": In(range(depth)),
            "write_data": In(width),
            "read_address": In(range(depth)),
            "read_data": Out(width),
        }
        super().__init__(members, variant=role)

    def build(self, m: Module) -> None:
        width, lanes = len(self.write_data), len(self.write)
        m.submodules.words = words = _memory(width, self._depth, self._style)
        write = words.write_port(granularity=width // lanes)
        read = words.read_port()
        m.d.comb += [
            write.en.eq(self.write),
            write.addr.eq(self.write_address),
            write.data.eq(self.write_data),
            read.addr.eq(self.read_address),
            self.read_data.eq(reg(m, "fetched", read.data)),
        ]


class Fifo(Block):
    """A queue whose writer never waits, because it counts its own credits.

    At most `depth` entries may be inside, a power of two. An entry reaches `o` two cycles after
    `push`, and `o` can give one every cycle.
    """

    SLACK = 16

    def __init__(self, role: str, shape: Any, *, depth: int, style: str = "auto") -> None:
        self._depth, self._style = depth, style
        super().__init__({"push": In(1), "entry": In(shape), "o": Out(stream.Signature(shape))}, variant=role)

    def build(self, m: Module) -> None:
        m.submodules.entries = entries = _memory(Shape.cast(self.entry.shape()), self._depth, self._style)
        write = entries.write_port()
        read = entries.read_port()
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        waiting = Signal(range(self._depth + 1))
        any_waiting = Signal()
        advance = wire(m, "advance", ~self.o.valid | self.o.ready)
        take = wire(m, "take", advance & any_waiting)
        m.d.comb += [
            write.en.eq(self.push),
            write.addr.eq(tail),
            write.data.eq(self.entry),
            read.en.eq(advance),
            read.addr.eq(head),
            self.o.payload.eq(read.data),
        ]
        with m.If(self.push):
            m.d.sync += tail.eq(tail + 1)
        with m.If(take):
            m.d.sync += head.eq(head + 1)
        # `waiting` counts a taken entry for one more cycle, which keeps `o.ready` out of its adder.
        took = reg(m, "took", take, reset=True)
        only_one = Mux(took, waiting == 2, waiting == 1)
        m.d.sync += [
            waiting.eq(waiting + self.push - took),
            any_waiting.eq(self.push | (any_waiting & ~(advance & only_one))),
        ]
        with m.If(advance):
            m.d.sync += self.o.valid.eq(any_waiting)

    def room(self, m: Module) -> Signal:
        """For a writer with no credits: while this is high, it may push `SLACK` more entries."""
        held = Signal(range(self._depth + 1))
        m.d.sync += held.eq(held + self.push - reg(m, "left", self.o.valid & self.o.ready, reset=True))
        return reg(m, "has_room", held < self._depth - self.SLACK, reset=True)
