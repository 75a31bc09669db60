"""The AXI4 master: a reader that serves several clients, and a writer."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hdl.dma import axi
from hdl.dma.bursts import Burst, read_port
from hdl.lib.block import Block
from hdl.lib.loops import Job, Loops, buffered
from hdl.lib.memory import Fifo
from hdl.lib.pipeline import pick, reg, wire
from hdl.preset import Preset

OUTSTANDING = 16


def guard_signature(address_bits: int) -> wiring.Signature:
    """What keeps one direction of the bus in bounds, from the controller's side.

    Bursts lie within `size` bytes from `base`. One that does not is dropped, and
    reported in `stray`. While `halt` is high no burst begins; `idle` tells when all have ended.
    """
    settings = {"base": Out(address_bits), "size": Out(32), "halt": Out(1)}
    return wiring.Signature(settings | {"stray": In(1), "error": In(1), "idle": In(1)})


class AddressChannel(Block):
    """Checks bursts and puts them on AR or AW, one every fifth cycle at most.

    `issued` pulses in the cycle before `burst` becomes valid, and `response` ends the oldest.
    """

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        members = {
            "i": In(stream.Signature(Burst)),
            "guard": In(guard_signature(preset.address_bits)),
            "issued": Out(1),
            "burst": Out(Burst),
            "response": In(1),
            "failed": In(1),
        }
        super().__init__(members | axi.address_channel("a", preset.address_bits))

    def build(self, m: Module) -> None:
        shift, guard = exact_log2(self._preset.beat), self.guard
        burst = Signal(Burst, reset_less=True)
        start = burst.address[shift:]
        end = reg(m, "end", start + burst.beats)
        inside = reg(m, "inside", end <= guard.size[shift:])
        open_bursts = Signal(range(OUTSTANDING + 1))
        m.d.sync += [
            open_bursts.eq(open_bursts + self.issued - self.response),
            guard.error.eq(self.failed),
            self.aaddr.eq(guard.base + (start << shift)),
            self.alen.eq(burst.beats - 1),
        ]
        m.d.comb += [
            guard.idle.eq(open_bursts == 0),
            self.burst.eq(burst),
            self.asize.eq(shift),
            self.aburst.eq(axi.INCREMENTING),
            self.acache.eq(axi.BUFFERABLE_MODIFIABLE),
        ]
        busy = Signal()
        accepted, sent = wire(m, "accepted", self.i.valid & self.i.ready), self.avalid & self.aready
        checked = reg(m, "checked", accepted, cycles=3, reset=True)
        m.d.comb += [
            self.i.ready.eq(~busy & (open_bursts != OUTSTANDING)),
            self.issued.eq(checked & inside & ~guard.halt),
        ]
        m.d.sync += [
            busy.eq(accepted | (busy & ~sent)),
            guard.stray.eq(checked & ~inside),
            self.avalid.eq(self.issued | (self.avalid & ~self.aready)),
        ]
        with m.If(~busy):
            m.d.sync += burst.eq(self.i.payload)


def _add_address_channel(m: Module, owner: Block, preset: Preset, prefix: str) -> AddressChannel:
    m.submodules.address = channel = AddressChannel(preset)
    wiring.connect(m, wiring.flipped(owner.guard), channel.guard)
    for name, member in axi.address_channel("", preset.address_bits).items():
        inner, outer = getattr(channel, "a" + name), getattr(owner.bus, prefix + name)
        m.d.comb += outer.eq(inner) if member.flow == Out else inner.eq(outer)
    return channel


class Reader(Block):
    """Serves its `clients`, the lowest first. A beat reaches its client two cycles after the bus.

    It never holds the read data channel. While `give_way` is high, the last client is passed over.
    """

    def __init__(self, preset: Preset, *, clients: int) -> None:
        self._preset = preset
        members = {
            "clients": In(read_port(preset.bus_bits)).array(clients),
            "guard": In(guard_signature(preset.address_bits)),
            "give_way": In(1),
            "bus": Out(axi.read_signature(preset.address_bits, preset.bus_bits)),
        }
        super().__init__(members)

    def build(self, m: Module) -> None:
        bus, requests = self.bus, [port.bursts for port in self.clients]
        address = _add_address_channel(m, self, self._preset, "ar")
        m.submodules.owners = owners = Fifo("owners", range(len(requests)), depth=OUTSTANDING)

        chosen = Signal(range(len(requests)), reset_less=True)
        wanted = [request.valid for request in requests]
        wanted[-1] &= ~self.give_way
        m.d.sync += chosen.eq(0)
        for index in reversed(range(len(requests))):
            with m.If(wanted[index]):
                m.d.sync += chosen.eq(index)
            m.d.comb += requests[index].ready.eq(address.i.ready & (chosen == index))
        m.d.comb += [
            address.i.valid.eq(pick(chosen, [request.valid for request in requests])),
            address.i.payload.eq(pick(chosen, [request.payload.as_value() for request in requests])),
            owners.push.eq(address.i.valid & address.i.ready),
            owners.entry.eq(chosen),
        ]

        arrived = reg(m, "arrived", bus.rvalid, reset=True)
        beat = reg(m, "beat", bus.rdata, cycles=2)
        m.d.comb += [
            bus.rready.eq(1),
            address.response.eq(reg(m, "ended", bus.rvalid & bus.rlast, reset=True)),
            address.failed.eq(arrived & reg(m, "bad", bus.rresp[axi.ERROR_BIT])),
            owners.o.ready.eq(address.response),
        ]
        for index, port in enumerate(self.clients):
            m.d.sync += port.valid.eq(arrived & ~address.failed & (owners.o.payload == index))
            m.d.comb += port.beat.eq(beat)


class Writer(Block):
    """Writes the beats pushed into it to the bursts from `i`, and pulses `done` when memory has a last one.

    A burst begins only when all its beats are here, so it never stalls the bus and can always be
    finished. While `room` is high, `Fifo.SLACK` more beats may be pushed. `pending` is high while a
    burst is ready and memory has not taken its address.
    """

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        members = {
            "i": In(stream.Signature(Burst)),
            "push": In(1),
            "beat": In(preset.bus_bits),
            "room": Out(1),
            "done": Out(1),
            "pending": Out(1),
            "guard": In(guard_signature(preset.address_bits)),
            "bus": Out(axi.write_signature(preset.address_bits, preset.bus_bits)),
        }
        super().__init__(members)

    def build(self, m: Module) -> None:
        bus, depth = self.bus, 4 * max(self._preset.burst_beats, Fifo.SLACK)
        address = _add_address_channel(m, self, self._preset, "aw")
        m.submodules.beats = beats = Fifo("written", self._preset.bus_bits, depth=depth)
        m.submodules.lengths = lengths = Fifo("lengths", self.i.payload.beats.shape(), depth=OUTSTANDING)
        m.submodules.ends = ends = Fifo("ends", 1, depth=OUTSTANDING)

        sent = wire(m, "sent", bus.wvalid & bus.wready)
        unclaimed = Signal(range(depth + 1))
        accepted = wire(m, "accepted", self.i.valid & self.i.ready)
        claimed = reg(m, "claimed", Mux(accepted, self.i.payload.beats, 0), reset=True)
        m.d.sync += unclaimed.eq(unclaimed + self.push - claimed)
        m.d.comb += self.room.eq(beats.room(m))
        # The address channel is busy for longer than `enough` takes to follow a claim.
        enough = reg(m, "enough", self.i.valid & ~accepted & (unclaimed >= self.i.payload.beats), reset=True)
        m.d.comb += [
            beats.push.eq(self.push),
            beats.entry.eq(self.beat),
            address.i.payload.eq(self.i.payload),
            address.i.valid.eq(enough),
            self.i.ready.eq(enough & address.i.ready),
            Cat(lengths.push, ends.push).eq(address.issued.replicate(2)),
            lengths.entry.eq(address.burst.beats),
            ends.entry.eq(address.burst.last),
        ]

        # The queue's block RAM may lie far from the bus, so `wready` must not reach it.
        burst, data = Job(m, lengths.o), buffered(m, "data", beats.o)
        loops = Loops(m, {"beat": burst.fields}, running=burst.running, step=sent)
        m.d.comb += [
            bus.wvalid.eq(burst.running & data.valid),
            bus.wdata.eq(data.payload),
            bus.wstrb.eq(-1),
            bus.wlast.eq(loops.last),
            data.ready.eq(burst.running & bus.wready),
            burst.finish.eq(sent & loops.last),
            bus.bready.eq(1),
            address.response.eq(reg(m, "answered", bus.bvalid, reset=True)),
            address.failed.eq(address.response & reg(m, "bad", bus.bresp[axi.ERROR_BIT])),
            ends.o.ready.eq(address.response),
        ]
        m.d.sync += [
            self.done.eq(address.response & ends.o.payload),
            self.pending.eq(enough | ~address.i.ready),
        ]
