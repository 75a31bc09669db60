"""Streams, the AXI master and the ADC's controller, at reduced sizes. All inputs are free."""

from dataclasses import replace

from amaranth import Cat, Mux, Signal
from amaranth.lib import stream, wiring

from hdl.dma.axi import PAGE_BYTES
from hdl.dma.bursts import Bursts, Run
from hdl.dma.master import OUTSTANDING, AddressChannel, Reader, Writer
from hdl.lib.loops import Job, buffered, fork
from hdl.lib.memory import Fifo
from hdl.lib.pipeline import reg
from hdl.macro.nladc import Nladc
from tb.networks import SMALL
from tb.proofs.prover import Claim, prove

PRESET = replace(SMALL["packed"], burst_beats=4)


def counter(m, name, event, bits=4):
    count = Signal(bits, name=name)
    m.d.sync += count.eq(count + event)
    return count


def held(m, valid, ready, *payload):
    """What was offered and not taken is offered again, unchanged."""
    return ~reg(m, "waited", valid & ~ready) | (valid & (Cat(payload) == reg(m, "offered", Cat(payload))))


def test_a_fifo_neither_drops_nor_repeats(tmp_path):
    def describe(m, free):
        m.submodules.dut = dut = Fifo("proved", 3, depth=4)
        pushed = counter(m, "pushed", free.push, 3)
        taken = counter(m, "taken", dut.o.valid & free.ready, 3)
        m.d.comb += [dut.push.eq(free.push), dut.entry.eq(pushed), dut.o.ready.eq(free.ready)]
        inside = (pushed - taken)[:3]
        shows = reg(m, "was_inside", inside.any() & ~dut.o.valid) <= dut.o.valid
        in_order = ~dut.o.valid | (inside.any() & (dut.o.payload == taken))
        return (
            [inside + free.push <= 4],
            [in_order, shows, held(m, dut.o.valid, free.ready, dut.o.payload)],
            inside == 4,
        )

    prove(Claim(describe, push=1, ready=1), tmp_path)


def test_a_buffered_stream_neither_drops_nor_repeats(tmp_path):
    def describe(m, free):
        source = stream.Signature(3).create()
        o = buffered(m, "o", source)
        sent = counter(m, "sent", source.valid & source.ready, 3)
        taken = counter(m, "taken", o.valid & o.ready, 3)
        m.d.comb += [source.valid.eq(free.offer), source.payload.eq(sent), o.ready.eq(free.ready)]
        inside = (sent - taken)[:3]
        holds = [o.valid == inside.any(), source.ready == (inside < 2), ~o.valid | (o.payload == taken)]
        return [], holds, inside == 2

    prove(Claim(describe, offer=1, ready=1), tmp_path)


def test_a_fork_gives_each_job_every_item_once(tmp_path):
    def describe(m, free):
        source, *sinks = (stream.Signature(3).create() for _ in range(3))
        fork(m, source, *sinks)
        sent = counter(m, "sent", source.valid & source.ready, 3)
        m.d.sync += source.valid.eq(Mux(source.valid, ~source.ready, free.offer))
        holds = []
        for sink, finish in zip(sinks, free.finish, strict=True):
            job = Job(m, sink)
            m.d.comb += [sink.payload.eq(sent), job.finish.eq(job.running & finish)]
            finished = counter(m, "finished", job.finish, 3)
            holds.append(~job.running | (job.fields == finished))
        return [], holds, finished == 3

    prove(Claim(describe, offer=1, finish=2), tmp_path)


def runs_into(m, free, sink):
    """Feed `sink` the bursts of arbitrary runs."""
    m.submodules.bursts = bursts = Bursts(beat=PRESET.beat, limit=PRESET.burst_beats)
    wiring.connect(m, bursts.o, sink)
    m.d.comb += [bursts.i.valid.eq(free.offer), bursts.i.payload.eq(free.run)]
    return [free.run.beats != 0]


def test_addresses_hold_stay_within_a_page_and_stay_in_the_workspace(tmp_path):
    def describe(m, free):
        m.submodules.dut = dut = AddressChannel(PRESET)
        accepted = counter(m, "accepted", dut.avalid & free.ready)
        base, size = 5 * PAGE_BYTES, 3 * PAGE_BYTES - 8
        m.d.comb += [dut.guard.base.eq(base), dut.guard.size.eq(size), dut.guard.halt.eq(free.halt)]
        m.d.comb += [
            dut.aready.eq(free.ready),
            dut.response.eq(free.response & (accepted != counter(m, "answered", dut.response))),
        ]
        end = dut.aaddr + (dut.alen + 1) * PRESET.beat
        legal = (dut.aaddr[12:] == (end - 1)[12:]) & (dut.aaddr >= base) & (end <= base + size)
        holds = [held(m, dut.avalid, free.ready, dut.aaddr, dut.alen), ~dut.avalid | legal]
        holds.append(~(dut.avalid & dut.guard.idle))
        return runs_into(m, free, dut.i), holds, dut.avalid & (end == base + size)

    prove(Claim(describe, offer=1, run=Run, halt=1, ready=1, response=1), tmp_path, depth=24)


def test_each_read_beat_reaches_the_client_that_asked_for_it(tmp_path):
    """Each client has an address of its own. The memory answers in order, with the client as data."""

    def describe(m, free):
        m.submodules.dut = dut = Reader(PRESET, clients=2)
        bus, holds = dut.bus, []
        m.submodules.asked = asked = Fifo("asked", 2, depth=OUTSTANDING)
        second = counter(m, "second", bus.rvalid & asked.o.payload[1], 1)
        m.d.comb += [
            *(dut.guard.size.eq(-1), dut.guard.halt.eq(free.halt), dut.give_way.eq(free.give_way)),
            bus.arready.eq(free.ready),
            asked.push.eq(bus.arvalid & free.ready),
            asked.entry.eq(Cat(bus.araddr // PRESET.beat == 2, bus.arlen[0])),
            *(bus.rvalid.eq(asked.o.valid & free.answer), bus.rdata.eq(asked.o.payload[0])),
            *(bus.rlast.eq(second == asked.o.payload[1]), asked.o.ready.eq(bus.rvalid & bus.rlast)),
        ]
        for n, client in enumerate(dut.clients):
            request = client.bursts
            with m.If(~request.valid | request.ready):
                m.d.sync += [request.valid.eq(free.offer[n]), request.payload.beats.eq(1 + free.long[n])]
            m.d.comb += request.payload.address.eq(2 * n * PRESET.beat)
            due = reg(m, f"due_{n}", bus.rvalid & (asked.o.payload[0] == n), cycles=2)
            holds += [client.valid == due, ~client.valid | (client.beat == n)]
        holds += [bus.rready, held(m, bus.arvalid, free.ready, bus.araddr, bus.arlen)]
        holds.append(~(dut.guard.idle & (bus.arvalid | asked.o.valid)))
        both = [counter(m, f"got_{n}", client.valid, 2) == 2 for n, client in enumerate(dut.clients)]
        return [], holds, Cat(both).all()

    flags = dict.fromkeys(["halt", "give_way", "ready", "answer"], 1)
    prove(Claim(describe, offer=2, long=2, **flags), tmp_path, depth=24)


def test_write_data_holds_and_ends_where_its_address_says(tmp_path):
    def describe(m, free):
        m.submodules.dut = dut = Writer(PRESET)
        bus = dut.bus
        address, beat = bus.awvalid & free.awready, bus.wvalid & free.wready
        bursts, ends = counter(m, "bursts_", address), counter(m, "ends", beat & bus.wlast)
        answers = counter(m, "answers", bus.bvalid)
        pushed, sent = counter(m, "pushed", dut.push, 6), counter(m, "sent", beat, 6)
        promised = counter(m, "promised", Mux(address, bus.awlen + 1, 0), 6)
        m.d.comb += [
            *(dut.guard.size.eq(-1), dut.guard.halt.eq(free.halt), bus.awready.eq(free.awready)),
            *(dut.push.eq(free.push & dut.room), dut.beat.eq(pushed), bus.wready.eq(free.wready)),
            bus.bvalid.eq(free.answer & (answers < bursts) & (answers < ends)),
        ]
        closed = ~reg(m, "inside_burst", Mux(beat, ~bus.wlast, 1)) & (bursts == ends)
        holds = [
            held(m, bus.wvalid, free.wready, bus.wdata[:6], bus.wlast),
            ~bus.wvalid | (bus.wdata[:6] == sent),
        ]
        holds += [~closed | (sent == promised), ends <= bursts + bus.awvalid]
        return runs_into(m, free, dut.i), holds, ends == 2

    flags = dict.fromkeys(["offer", "halt", "awready", "wready", "push", "answer"], 1)
    prove(Claim(describe, run=Run, **flags), tmp_path, depth=20)


def test_the_adc_finishes_and_never_precharges_under_a_word_line(tmp_path):
    """With 8 rows. The bound on its cycles is for up to 2 input bits and 2 ADC bits."""
    dut = Nladc(rows=8, columns=2, lanes=1)
    inputs = {name: signal for name, (signal, flow) in dut.ports().items() if flow == wiring.In}

    def describe(m, free):
        m.submodules.dut = dut
        m.d.comb += [signal.eq(getattr(free, name)) for name, signal in inputs.items()]
        command = [signal for name, signal in inputs.items() if name.startswith("i_")]
        words = (dut.macro.word_positive | dut.macro.word_negative).any()
        busy, small = Signal(6), Signal()
        m.d.sync += busy.eq(Mux(dut.table.ready | ~small, 0, busy + 1))
        with m.If(dut.table.ready):
            m.d.sync += small.eq((dut.i.input_bits <= 2) & (dut.i.adc_bits <= 2) & ~dut.i.calibrate)
        opposed = (dut.macro.word_positive & dut.macro.word_negative).any()
        holds = [~(dut.macro.precharge & words), ~opposed, busy <= 3 + 3 + 2]
        return [held(m, dut.i.valid, dut.i.ready, *command)], holds, (busy == 3 + 3 + 2) & ~dut.fault.any()

    prove(Claim(describe, **{name: len(signal) for name, signal in inputs.items()}), tmp_path)
