"""What the load and store engines share: forwarded beats, walking a buffer's channels, and tables."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdl.descriptors import TABLE_ENTRIES, TABLE_SLOTS, Lookup
from hdl.lib.block import Block
from hdl.lib.memory import Ram
from hdl.lib.pipeline import byte_lanes, reg, wire
from hdl.preset import Preset


def forwarding(preset: Preset) -> wiring.Signature:
    """From the store engine to the load engine. While `room` is high, `Fifo.SLACK` more beats may follow."""
    return wiring.Signature({"push": Out(1), "beat": Out(preset.bus_bits), "room": In(1)})


def channel_cursor(
    m: Module,
    *,
    lanes: int,
    start: tuple[Value | int, Value | int, Value],
    stride: Value,
    running: Value,
    step: Value,
    pair_end: Value,
    plane_end: Value,
) -> data.View:
    """The `lane`, `skew` and `address` of a channel in a buffer where `lanes` channels share a plane.

    It begins at `start`. Each `step` goes to the next channel, but for one at `pair_end` that is not
    at `plane_end`: that returns to the first channel of the plane in memory, which holds one or two.
    """
    layout = data.StructLayout({"lane": range(max(lanes, 2)), "skew": 2, "address": len(start[2])})
    first, channel = Signal(layout, reset_less=True), Signal(layout, reset_less=True)
    following = Signal(layout)
    wraps = wire(m, "wraps", channel.lane == lanes - 1)
    m.d.comb += [
        following.lane.eq(Mux(wraps, 0, channel.lane + 1)),
        following.skew.eq(channel.skew + wraps),
        following.address.eq(channel.address + Mux(wraps, stride, 0)),
    ]
    with m.If(~running):
        for cursor in (first, channel):
            m.d.sync += [cursor[name].eq(value) for name, value in zip(layout.members, start, strict=True)]
    with m.Elif(step & plane_end):
        m.d.sync += [first.eq(following), channel.eq(following)]
    with m.Elif(step):
        m.d.sync += channel.eq(Mux(pair_end, first, following))
    return channel


class TableWrite(data.Struct):
    """One entry for a `Table`."""

    enable: 1
    slot: range(TABLE_SLOTS)
    index: range(TABLE_ENTRIES)
    value: 8


class Table(Block):
    """Does what `lookup` says to every byte of one beat a cycle, with latency `LATENCY`. It never stalls."""

    LATENCY = Ram.LATENCY + 1

    def __init__(self, preset: Preset) -> None:
        self._style = preset.table_ram
        members = {"i": In(preset.bus_bits), "lookup": In(Lookup), "write": In(TableWrite)}
        super().__init__(members | {"o": Out(preset.bus_bits)})

    def build(self, m: Module) -> None:
        entries = []
        for n, byte in enumerate(byte_lanes(self.i)):
            m.submodules[f"copy_{n}"] = ram = Ram(
                "table", width=8, depth=TABLE_SLOTS * TABLE_ENTRIES, style=self._style
            )
            m.d.comb += [
                ram.write.eq(self.write.enable),
                ram.write_address.eq(Cat(self.write.index, self.write.slot)),
                ram.write_data.eq(self.write.value),
                ram.read_address.eq(Cat(byte, self.lookup.slot)),
            ]
            entries.append(ram.read_data)
        flips = (self.lookup.flip << 7).replicate(len(entries))
        plain = reg(m, "plain", self.i ^ flips, cycles=Ram.LATENCY)
        tabled = reg(m, "tabled", self.lookup.table, cycles=Ram.LATENCY)
        m.d.comb += self.o.eq(reg(m, "result", Mux(tabled, Cat(entries), plain)))
