"""The load engine: from maps in memory to the activation buffer.

Routes and upsampling happen here and cost no copy: a route is several loads into one region, each
through its own table. A small map comes straight from the store engine.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hdl.descriptors import Load, LoadTarget, Resample
from hdl.dma.bursts import Fetcher, Runs, read_port
from hdl.engines.activations import write_layout
from hdl.engines.planes import Table, TableWrite, channel_cursor, forwarding
from hdl.lib.block import Block
from hdl.lib.loops import Job, Loops, fork
from hdl.lib.memory import Fifo
from hdl.lib.pipeline import byte_lanes, pick, reg, wire
from hdl.preset import Preset


def load_window(preset: Preset) -> int:
    """Beats asked for and not yet written to the buffer."""
    return max(4 * preset.burst_beats, 128)


class LoadEngine(Block):
    """Carries out `Load` descriptors at one buffer word or table entry a cycle, and pulses `done` after each.

    It asks for the next descriptor's beats while it works on those of the present one. The beats of
    `forwarded` wait for their descriptor.
    """

    _SHAPE_LATENCY = 3

    def __init__(self, preset: Preset) -> None:
        self._preset = preset
        members = {
            "i": In(stream.Signature(Load)),
            "port": Out(read_port(preset.bus_bits)),
            "forwarded": In(forwarding(preset)),
            "write": Out(write_layout(preset)),
            "pixels": Out(preset.bus_bits),
            "store_table": Out(TableWrite),
            "done": Out(1),
        }
        super().__init__(members)

    def _beats(self, m: Module, jobs: stream.Interface, forwarded: Value) -> stream.Interface:
        """Pass the descriptors on to `jobs`, and return the beats of the one at work."""
        preset = self._preset
        m.submodules.runs = runs = Runs()
        m.submodules.fetcher = fetcher = Fetcher(
            "maps",
            bus_bits=preset.bus_bits,
            limit=preset.burst_beats,
            window=load_window(preset),
        )
        wiring.connect(m, runs.o, fetcher.i)
        wiring.connect(m, fetcher.port, wiring.flipped(self.port))
        reads = stream.Signature(0).create(path=("reads",))
        fork(m, self.i, reads, jobs)
        m.d.comb += [
            runs.i.payload.eq(self.i.payload.source),
            runs.i.valid.eq(reads.valid & ~self.i.payload.forwarded),
            reads.ready.eq(runs.i.ready | self.i.payload.forwarded),
            jobs.payload.eq(self.i.payload),
        ]

        m.submodules.kept = kept = Fifo("kept", preset.bus_bits, depth=2 * Fifo.SLACK, style="distributed")
        beats = stream.Signature(preset.bus_bits).create(path=("beats",))
        m.d.comb += [
            kept.push.eq(reg(m, "pushed", self.forwarded.push, reset=True)),
            kept.entry.eq(reg(m, "pushed_beat", self.forwarded.beat)),
            self.forwarded.room.eq(kept.room(m)),
            beats.valid.eq(Mux(forwarded, kept.o.valid, fetcher.o.valid)),
            beats.payload.eq(Mux(forwarded, kept.o.payload, fetcher.o.payload)),
            kept.o.ready.eq(beats.ready & forwarded),
            fetcher.o.ready.eq(beats.ready & ~forwarded),
        ]
        return beats

    def build(self, m: Module) -> None:
        preset, jobs = self._preset, stream.Signature(Load).create(path=("jobs",))
        job = Job(m, jobs)
        load = job.fields
        beats = self._beats(m, jobs, load.forwarded)
        is_map = wire(m, "is_map", load.target == LoadTarget.MAP)
        step = wire(m, "step", job.running & beats.valid)
        # One beat gives several writes: its bytes, or its halves and nibbles.
        bytewise = ~is_map | (load.resample == Resample.PICK)
        counts = {
            "part": Mux(
                bytewise, preset.beat, Mux(load.resample.matches(Resample.DOUBLE, Resample.SPLIT), 2, 1)
            ),
            "nibble": Mux(load.nibbles.all(), 2, 1),
            "beat": load.beats,
            "row": load.rows,
            "plane": load.planes,
        }
        loops = Loops(m, counts, running=job.running, step=step)
        m.d.comb += [beats.ready.eq(job.running & loops.ends["nibble"]), job.finish.eq(step & loops.last)]
        part = reg(m, "part", loops.walk("part_now", 0, range(preset.beat), part=1))
        column = reg(m, "column", loops.walk("column_now", 0, load.beats.shape(), beat=1))
        high = reg(m, "high", loops.walk("high_now", ~load.nibbles[0], 1, nibble=1))
        beat = reg(m, "beat", beats.payload)
        # From here on it is one cycle after the step, and the job's fields still hold.
        stepped = reg(m, "stepped", step, reset=True)

        entry = wire(m, "entry", pick(part, byte_lanes(beat)))
        m.submodules.table = table = Table(preset)
        m.d.comb += [
            table.i.eq(reg(m, "shaped", self._shape(m, beat, entry, load, part[0], high))),
            table.lookup.eq(reg(m, "lookup", load.lookup, cycles=self._SHAPE_LATENCY - 1)),
            self.pixels.eq(table.o),
        ]
        for write, target in (
            (table.write, LoadTarget.LOAD_TABLE),
            (self.store_table, LoadTarget.STORE_TABLE),
        ):
            m.d.sync += [
                write.enable.eq(stepped & (load.target == target)),
                write.slot.eq(load.lookup.slot),
                write.index.eq(Cat(part, column)),
                write.value.eq(entry),
            ]
        self._place(m, job, loops, step, stepped & is_map, part[0], column)
        wait = self._SHAPE_LATENCY + Table.LATENCY
        m.d.comb += self.done.eq(reg(m, "finished", job.finish, cycles=wait, reset=True))

    def _shape(self, m: Module, beat: Value, entry: Value, load: Signal, half: Value, high: Value) -> Value:
        """A cycle later: the beat resampled, with one nibble of each byte where the map is packed."""
        pixels, count = byte_lanes(beat), self._preset.beat
        halves = pixels[: count // 2], pixels[count // 2 :]
        parities = [Cat(pixels[first::2] * 2) for first in range(2)]
        options = {
            Resample.COPY: beat,
            Resample.DOUBLE: pick(half, [Cat(pixel.replicate(2) for pixel in each) for each in halves]),
            Resample.EVEN: parities[0],
            Resample.ODD: parities[1],
            Resample.SPLIT: pick(half, parities),
            Resample.PICK: entry.replicate(count),
        }
        chosen = reg(m, "resampled", pick(load.resample, [options[each] for each in Resample]))
        nibbles = Mux(reg(m, "late_high", high), chosen >> 4, chosen) & int("0f" * count, 16)
        return Mux(reg(m, "is_packed", load.nibbles.any()), nibbles, chosen)

    def _picking(self, m: Module, job: Job, loops: Loops, step: Value) -> tuple[Value, Value, Value]:
        """A cycle after a step: whether the job picks pixels, whether it picked one, and for which column."""
        load = job.fields
        to_skip = Signal.like(load.skip, name="to_skip", reset_less=True)
        target = Signal(len(load.row_stride) + exact_log2(self._preset.beat), reset_less=True)
        with m.If(~job.running | (step & loops.ends["beat"])):
            m.d.sync += [to_skip.eq(load.skip), target.eq(0)]
        with m.Elif(step):
            m.d.sync += [
                to_skip.eq(Mux(to_skip, to_skip, load.period) - 1),
                target.eq(target + (to_skip == 0)),
            ]
        picks = reg(m, "picks", load.resample == Resample.PICK)
        return picks, reg(m, "picked", to_skip == 0), reg(m, "picked_column", target)

    def _place(
        self, m: Module, job: Job, loops: Loops, step: Value, writes: Value, half: Value, column: Value
    ) -> None:
        """Work out where in the buffer each word goes."""
        load = job.fields
        channel = channel_cursor(
            m,
            lanes=self._preset.inputs,
            start=(load.lane, load.skew, load.base),
            stride=load.plane_stride,
            running=job.running,
            step=step & loops.ends["part"],
            pair_end=loops.ends["nibble"],
            plane_end=loops.ends["row"],
        )
        doubles, splits = (load.resample == each for each in (Resample.DOUBLE, Resample.SPLIT))
        odd_row = loops.walk("odd_row", 0, 1, row=1)
        down = wire(m, "down", Mux(doubles, 2, ~splits | odd_row))
        row = loops.walk("row", load.row, load.row.shape(), row=down)
        row_offset = loops.walk(
            "row_offset", 0, load.base.shape(), row=Mux((row + down)[2], load.row_stride, 0)
        )
        picks, picked, pixel = self._picking(m, job, loops, step)

        # One cycle after the step.
        pixel_bits, beat = exact_log2(self._preset.beat), self._preset.beat
        halves = reg(m, "halves", load.resample.matches(Resample.EVEN, Resample.ODD, Resample.SPLIT))
        word = Mux(reg(m, "doubles", doubles), Cat(half, column), Mux(halves, column >> 1, column))
        word = reg(m, "word", Mux(picks, pixel[pixel_bits:], word))
        whole_or_half = Cat((~halves | (column[0] == 2 * n // beat)) for n in range(beat))
        pixels = reg(m, "wanted", Mux(writes, Mux(picks, picked << pixel[:pixel_bits], whole_or_half), 0))
        right, lower = half & reg(m, "splits", splits), reg(m, "lower", odd_row & splits)

        def to_phase(stride: Value) -> Value:
            return Mux(right, stride, 0) + Mux(lower, stride << 1, 0)

        # Two cycles after it.
        write = Signal(self.write.shape())
        row_address = reg(m, "row_address", channel.address + row_offset, load.base.shape(), cycles=2)
        m.d.comb += [
            write.address.eq(row_address + reg(m, "phase_address", to_phase(load.phase_stride)) + word),
            write.row.eq(reg(m, "bank_row", row, cycles=2)),
            write.lane.eq(reg(m, "lane", channel.lane, cycles=2)),
            write.skew.eq(reg(m, "skew", reg(m, "channel_skew", channel.skew) + to_phase(load.phase_skew))),
            write.pixels.eq(Mux(word < reg(m, "row_words", load.row_stride), pixels, 0)),
            self.write.eq(reg(m, "placed", write, cycles=self._SHAPE_LATENCY - 2 + Table.LATENCY)),
        ]
