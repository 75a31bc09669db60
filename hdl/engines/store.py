"""The store engine: from the staging buffer to maps in memory."""

from amaranth import Cat, Module, Mux
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hdl.descriptors import Store
from hdl.dma.bursts import Burst, Bursts, Runs
from hdl.engines.drain import staging_layout
from hdl.engines.planes import Table, TableWrite, channel_cursor, forwarding
from hdl.lib.block import Block
from hdl.lib.loops import Job, Loops, fork
from hdl.lib.memory import Ram
from hdl.lib.pipeline import byte_lanes, pick, reg, wire
from hdl.preset import Preset


class StoreEngine(Block):
    """Carries out `Store` descriptors at one staged word a cycle: it gives the writer bursts and beats.

    When `room` falls, up to `LATENCY` more beats are pushed, and for that of `forward` one more. The
    staging buffer has one memory for each channel that is requantized at once.
    """

    _FETCH_LATENCY = 1 + Ram.LATENCY + 1
    LATENCY = _FETCH_LATENCY + Table.LATENCY + 1

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        members = {
            "i": In(stream.Signature(Store)),
            "write": In(staging_layout(preset)),
            "words": In(preset.bus_bits).array(preset.requant_channels),
            "table_write": In(TableWrite),
            "o": Out(stream.Signature(Burst)),
            "push": Out(1),
            "beat": Out(preset.bus_bits),
            "room": In(1),
            "forward": Out(forwarding(preset)),
        }
        super().__init__(members)

    def build(self, m: Module) -> None:
        preset = self._preset
        m.submodules.runs = runs = Runs()
        m.submodules.bursts = bursts = Bursts(beat=preset.beat, limit=preset.burst_beats)
        wiring.connect(m, runs.o, bursts.i)
        wiring.connect(m, bursts.o, wiring.flipped(self.o))
        jobs = stream.Signature(Store).create()
        fork(m, self.i, runs.i, jobs)
        m.d.comb += [runs.i.payload.eq(self.i.payload.destination), jobs.payload.eq(self.i.payload)]

        job = Job(m, jobs)
        store = job.fields
        # `running` follows the job's fields by a cycle too.
        unblocked = reg(m, "unblocked", self.forward.room | ~store.forward)
        step = wire(m, "step", job.running & self.room & unblocked)
        counts = {"nibble": Mux(store.pairs, 2, 1), "beat": store.beats, "plane": store.planes}
        loops = Loops(m, counts, running=job.running, step=step)
        m.d.comb += job.finish.eq(step & loops.last)
        channel = channel_cursor(
            m,
            lanes=preset.requant_channels,
            start=(0, 0, store.base),
            stride=store.plane_stride,
            running=job.running,
            step=step,
            pair_end=loops.ends["nibble"],
            plane_end=loops.ends["beat"],
        )
        address = reg(m, "address", channel.address + loops.walk("offset", 0, store.base.shape(), beat=1))

        staged = []
        for n, word in enumerate(self.words):
            m.submodules[f"staging_{n}"] = ram = Ram(
                "staging", width=preset.bus_bits, depth=preset.staging_words, lanes=preset.beat
            )
            m.d.comb += [
                ram.write.eq(self.write.pixels),
                ram.write_address.eq(self.write.address),
                ram.write_data.eq(word),
                ram.read_address.eq(address),
            ]
            staged.append(ram.read_data)

        m.submodules.codes = codes = Table(preset)
        lane = reg(m, "lane", channel.lane, cycles=self._FETCH_LATENCY - 1)
        m.d.comb += [
            codes.i.eq(reg(m, "fetched", pick(lane, staged))),
            codes.lookup.eq(reg(m, "lookup", store.lookup, cycles=self._FETCH_LATENCY)),
            codes.write.eq(self.table_write),
        ]

        wait = self.LATENCY - 1
        fresh = reg(m, "fresh", step, cycles=wait)
        pairs = reg(m, "pairs", store.pairs, cycles=wait)
        # The first channel of a pair enters the high nibbles, and the second pushes it down.
        packed = Cat(
            Cat(old[4:], new[:4]) for old, new in zip(byte_lanes(self.beat), byte_lanes(codes.o), strict=True)
        )
        with m.If(fresh):
            m.d.sync += self.beat.eq(Mux(pairs, packed, codes.o))
        m.d.comb += [
            self.push.eq(reg(m, "whole", step & loops.ends["nibble"], cycles=self.LATENCY, reset=True)),
            self.forward.push.eq(self.push & reg(m, "forwards", store.forward, cycles=self.LATENCY)),
            self.forward.beat.eq(self.beat),
        ]
