"""The accelerator: registers, control, scheduler, four engines and the AXI4 master."""

from amaranth import C, Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from hdl import registers
from hdl.control import EVENTS, PATIENCE_BITS, Control, ResetRelay
from hdl.descriptors import Queue
from hdl.dma import axi
from hdl.dma.master import Reader, Writer
from hdl.engines.compute import ComputeEngine
from hdl.engines.load import LoadEngine
from hdl.engines.store import StoreEngine
from hdl.engines.weights import WeightEngine
from hdl.lib.block import Block
from hdl.lib.dsp import Family
from hdl.lib.pipeline import assign, reg
from hdl.preset import Preset
from hdl.scheduler import Scheduler
from hdl.trace import Trace


class Core(Block):
    """Runs the program in its workspace once for each start, with no help from the host until done.

    `s_axi` reaches the registers and `m_axi` the workspace; either may stall for any time. `irq` is
    a level. The DSP slices are those of `family`, which is the preset's own or its portable form.
    """

    def __init__(self, preset: Preset, family: Family, *, patience_bits: int = PATIENCE_BITS) -> None:
        self._preset, self._family, self._patience_bits = preset, family, patience_bits
        members = {
            "s_axi": In(axi.lite_signature(registers.ADDRESS_BITS)),
            "m_axi": Out(axi.signature(preset.address_bits, preset.bus_bits)),
            "irq": Out(1),
        }
        super().__init__(members)

    def build(self, m: Module) -> None:
        preset = self._preset
        m.submodules.registers = file = registers.RegisterFile()
        m.submodules.control = control = Control(patience_bits=self._patience_bits)
        parts = {
            "scheduler": (scheduler := Scheduler(preset)),
            "weights": (weights := WeightEngine(preset)),
            "load": (load := LoadEngine(preset)),
            "compute": (compute := ComputeEngine(preset, self._family)),
            "store": (store := StoreEngine(preset)),
            "reader": (reader := Reader(preset, clients=len(Queue) + 2)),
            "writer": (writer := Writer(preset)),
        }
        for name, part in parts.items():
            m.submodules[f"{name}_reset"] = relay = ResetRelay()
            m.domains += (frame := ClockDomain(f"{name}_frame", local=True))
            m.d.comb += [relay.i.eq(control.clear), frame.clk.eq(ClockSignal()), frame.rst.eq(relay.o)]
            m.submodules[name] = DomainRenamer(frame.name)(part)

        for queue in Queue:
            name = queue.name.lower()
            wiring.connect(m, getattr(scheduler, name), parts[name].i)
            m.d.comb += [
                scheduler.starts[queue].eq(getattr(file, f"{name}_start")),
                scheduler.counts[queue].eq(getattr(file, f"{name}_count")),
            ]
        # Weights are fetched far ahead of their use, so they take what the others leave of the bus.
        for client, port in zip([*scheduler.clients, load.port, weights.port], reader.clients, strict=True):
            wiring.connect(m, client, port)
        wiring.connect(m, compute.weights, weights.read)
        wiring.connect(m, store.o, writer.i)
        wiring.connect(m, store.forward, load.forwarded)
        m.d.comb += [
            scheduler.done.eq(Cat(weights.done, load.done, compute.done, writer.done)),
            compute.load.eq(load.write),
            compute.pixels.eq(load.pixels),
            store.write.eq(compute.write),
            assign(store.words, compute.words),
            store.table_write.eq(reg(m, "store_table", load.store_table)),
            store.room.eq(writer.room),
            reader.give_way.eq(writer.pending & preset.shared_bus),
            writer.push.eq(store.push),
            writer.beat.eq(store.beat),
        ]
        self._bus(m, file, control, reader, writer)
        self._registers(m, file, control, compute.mark)

        idle, waiting = compute.i.ready, scheduler.waiting
        for_weights, for_load = waiting[Queue.WEIGHTS], waiting[Queue.LOAD]
        events = {
            "steps": compute.issued,
            "weight_stalls": idle & for_weights,
            "load_stalls": idle & ~for_weights & for_load,
            "store_stalls": idle & ~for_weights & ~for_load & waiting[Queue.STORE],
            "weight_beats": weights.port.valid,
            "load_beats": load.port.valid,
            "store_beats": store.push,
        }
        m.d.comb += [
            control.events.eq(Cat(events[name] for name in EVENTS)),
            control.progress.eq(compute.issued | weights.port.valid | load.port.valid | store.push),
            control.complete.eq(scheduler.complete),
            control.corrupt_descriptor.eq(scheduler.corrupt),
        ]

    def _bus(
        self, m: Module, file: registers.RegisterFile, control: Control, reader: Reader, writer: Writer
    ) -> None:
        page_bits = exact_log2(axi.PAGE_BYTES)
        for half in (reader, writer):
            for name, member in half.bus.signature.members.items():
                inner, outer = getattr(half.bus, name), getattr(self.m_axi, name)
                m.d.comb += outer.eq(inner) if member.flow == Out else inner.eq(outer)
            m.d.comb += [
                half.guard.base.eq(Cat(C(0, page_bits), file.base_low[page_bits:], file.base_high)),
                # The parts return to reset a cycle after `clear` rises.
                half.guard.halt.eq(control.halt | control.clear),
            ]
        m.d.comb += [
            reader.guard.size.eq(file.size),
            writer.guard.size.eq(file.writable),
            control.quiet.eq(reader.guard.idle & writer.guard.idle),
            control.read_error.eq(reader.guard.error),
            control.write_error.eq(writer.guard.error),
            control.stray_address.eq(reader.guard.stray | writer.guard.stray),
        ]

    def _registers(self, m: Module, file: registers.RegisterFile, control: Control, mark: Value) -> None:
        m.submodules.trace = trace = Trace()
        wiring.connect(m, wiring.flipped(self.s_axi), file.bus)
        m.d.comb += [
            file.identity.eq(registers.IDENTITY),
            file.version.eq(registers.VERSION),
            *(
                file.configuration[name].eq(getattr(self._preset, name))
                for name in data.Layout.cast(registers.Configuration).members
            ),
            file.fingerprint.eq(self._preset.fingerprint),
            file.status.eq(control.status),
            control.command.eq(file.command),
            *(getattr(file, name).eq(getattr(control, name)) for name in registers.COUNTERS),
            assign(trace.counters, [getattr(control, name) for name in registers.COUNTERS]),
            trace.mark.eq(mark),
            trace.restart.eq(file.command.start & ~control.status.busy),
            trace.index.eq(file.trace_index),
            file.trace_value.eq(trace.value),
        ]
        m.d.sync += self.irq.eq(control.status.done & file.interrupt_enable)
