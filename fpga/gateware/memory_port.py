"""The host's way to memory: bytes as AXI beats, and a switch that shares the bus with the core."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hdl.dma import axi
from hdl.dma.master import OUTSTANDING
from hdl.lib.block import Block
from hdl.lib.pipeline import byte_lanes, pick, reg, wire

ADDRESS_BITS = 32


def withdraw_when_taken(m: Module, bus: wiring.PureInterface) -> None:
    """Lower each request of an AXI master once it is taken, unless a later statement raises it."""
    for channel in ("ar", "aw", "w"):
        with m.If(getattr(bus, f"{channel}ready")):
            m.d.sync += getattr(bus, f"{channel}valid").eq(0)


class MemoryPort(Block):
    """On `start`, moves `count` bytes from address `first` on: from `i` if `write`, else to `o`.

    It is `busy` from the next cycle until memory has them all, and `failed` tells of any error
    response. `address` is that of the byte in turn. Every burst is one beat, and either stream may stall.
    """

    def __init__(self, bus_bits: int) -> None:
        members = {
            "start": In(1),
            "write": In(1),
            "first": In(ADDRESS_BITS),
            "count": In(ADDRESS_BITS),
            "i": In(stream.Signature(8)),
            "o": Out(stream.Signature(8)),
            "address": Out(ADDRESS_BITS),
            "busy": Out(1),
            "failed": Out(1),
            "bus": Out(axi.signature(ADDRESS_BITS, bus_bits)),
        }
        super().__init__(members)

    def build(self, m: Module) -> None:
        bus, shift = self.bus, exact_log2(len(self.bus.wstrb))
        lane, left = self.address[:shift], Signal.like(self.count)
        beat, beat_address = Signal.like(bus.rdata, reset_less=True), Signal.like(self.address)
        request = {
            "addr": beat_address,
            "size": shift,
            "burst": axi.INCREMENTING,
            "cache": axi.BUFFERABLE_MODIFIABLE,
        }
        for prefix in ("ar", "aw"):
            for name, value in request.items():
                m.d.comb += getattr(bus, prefix + name).eq(value)
        m.d.comb += [bus.wdata.eq(beat), bus.wlast.eq(1), bus.rready.eq(1), bus.bready.eq(1)]
        withdraw_when_taken(m, bus)

        # Between beats it decides whether there is another.
        between, more = Signal(), reg(m, "more", left.any())
        deciding = reg(m, "deciding", between, reset=True)
        m.d.sync += between.eq(self.start | bus.bvalid)
        with m.If(self.start):
            m.d.sync += [self.busy.eq(1), self.failed.eq(0), self.address.eq(self.first), left.eq(self.count)]
        with m.If(deciding):
            m.d.sync += [
                self.busy.eq(more),
                self.i.ready.eq(more & self.write),
                bus.arvalid.eq(more & ~self.write),
                bus.wstrb.eq(0),
                beat_address.eq(self.address[shift:] << shift),
            ]
        with m.If(bus.rvalid):
            m.d.sync += beat.eq(bus.rdata)
        with m.If(reg(m, "arrived", bus.rvalid, reset=True)):
            m.d.sync += [self.o.payload.eq(pick(lane, byte_lanes(beat))), self.o.valid.eq(1)]
        with m.Elif(self.o.valid & self.o.ready):
            m.d.sync += self.o.payload.eq(pick(lane, byte_lanes(beat)[1:]))
        with m.If((bus.rvalid & bus.rresp[axi.ERROR_BIT]) | (bus.bvalid & bus.bresp[axi.ERROR_BIT])):
            m.d.sync += self.failed.eq(1)

        taken = wire(m, "taken", self.i.valid & self.i.ready)
        for n, byte in enumerate(byte_lanes(beat)):
            with m.If(taken & (lane == n)):
                m.d.sync += [byte.eq(self.i.payload), bus.wstrb[n].eq(1)]
        with m.If(taken | (self.o.valid & self.o.ready)):
            m.d.sync += [self.address.eq(self.address + 1), left.eq(left - 1)]
            with m.If(lane.all() | (left == 1)):
                m.d.sync += [self.i.ready.eq(0), self.o.valid.eq(0), between.eq(~self.write)]
                m.d.sync += [bus.awvalid.eq(self.write), bus.wvalid.eq(self.write)]


class BusSwitch(Block):
    """Gives the bus `o` to one of two masters, and to the other once the first has nothing under way.

    It adds no latency. A master has at most `OUTSTANDING` bursts open in each direction, and
    raises `wvalid` no earlier than the burst's `awvalid`.
    """

    def __init__(self, bus_bits: int) -> None:
        bus = axi.signature(ADDRESS_BITS, bus_bits)
        super().__init__({"i": In(bus).array(2), "o": Out(bus)})

    def build(self, m: Module) -> None:
        o, owner = self.o, Signal()
        for name, member in o.signature.members.items():
            outer, inner = getattr(o, name), [getattr(master, name) for master in self.i]
            if member.flow == wiring.Out:
                m.d.comb += outer.eq(pick(owner, inner))
            else:
                handshake = name.endswith(("valid", "ready"))
                for n, each in enumerate(inner):
                    m.d.comb += each.eq(Mux(owner == n, outer, 0) if handshake else outer)

        events = {
            "read_begun": o.arvalid & o.arready,
            "write_begun": o.awvalid & o.awready,
            "read_ended": o.rvalid & o.rready & o.rlast,
            "write_ended": o.bvalid & o.bready,
        }
        seen = [reg(m, name, event, reset=True) for name, event in events.items()]
        open_bursts = Signal(range(2 * OUTSTANDING + 1))
        m.d.sync += open_bursts.eq(open_bursts + seen[0] + seen[1] - seen[2] - seen[3])
        asks = [master.arvalid | master.awvalid for master in self.i]
        idle = (open_bursts == 0) & ~seen[0] & ~seen[1]
        with m.If(idle & ~pick(owner, asks) & pick(~owner, asks)):
            m.d.sync += owner.eq(~owner)
