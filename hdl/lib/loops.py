"""The control structures of the engines: nested counted loops, jobs, and forked and buffered streams."""

from collections.abc import Mapping
from typing import Any

from amaranth import C, Module, Mux, Signal, Value
from amaranth.lib import stream

from hdl.lib.pipeline import wire


class Loops:
    """Counters for nested loops, innermost first. Each count is at least 1.

    The loops stand at their first point while `running` is low, which it must be for a cycle after
    the counts change. Each cycle of `step` moves them to the next point. ``ends[name]`` is high at
    the last point of that loop and of all those inside it; `last` is that of the outermost.
    """

    def __init__(self, m: Module, counts: Mapping[str, Value], *, running: Value, step: Value) -> None:
        self._m, self._running, self._step = m, running, step
        self.ends: dict[str, Value] = {}
        self.last = C(1)
        for name, count in counts.items():
            left = Signal(len(count), name=f"{name}_left", reset_less=True)
            final = Signal(name=f"{name}_final", reset_less=True)
            with m.If(~running | (step & self.last & final)):
                m.d.sync += [left.eq(count), final.eq(count == 1)]
            with m.Elif(step & self.last):
                m.d.sync += [left.eq(left - 1), final.eq(left == 2)]
            self.ends[name] = self.last = wire(m, f"{name}_end", self.last & final)

    def walk(self, name: str, start: Any, shape: Any, **strides: Any) -> Signal:
        """A value that begins at `start` and grows by ``strides[loop]`` with each turn of that loop."""
        m, loops = self._m, list(self.ends)
        moving = [loop for loop in loops if loop in strides]
        # What the value was when the present turn of each moving loop began.
        origins = {
            loop: Signal(shape, name=name if loop == moving[0] else f"{name}_{loop}", reset_less=True)
            for loop in moving
        }
        with m.If(~self._running):
            m.d.sync += [origin.eq(start) for origin in origins.values()]
        for depth in reversed(range(loops.index(moving[0]), len(loops))):
            loop = loops[depth]
            outer = [origins[other] for other in loops[depth:] if other in origins]
            value = outer[0] if outer else start
            value = value + strides[loop] if loop in strides else value
            with m.Elif(self._step & (self.ends[loops[depth - 1]] if depth else 1)):
                m.d.sync += [origins[other].eq(value) for other in loops[: depth + 1] if other in origins]
        return origins[moving[0]]


class Job:
    """Takes one descriptor at a time from a stream and holds it in `fields` until `finish`.

    `running` rises two cycles after the descriptor is taken, which gives `Loops` its cycle, and
    `fields` outlive it by one.
    """

    def __init__(self, m: Module, descriptors: stream.Interface) -> None:
        self.fields = Signal(descriptors.payload.shape(), name="job", reset_less=True)
        self.running = Signal(name="running")
        self.finish = Signal(name="finish")
        taken = Signal()
        m.d.comb += descriptors.ready.eq(~taken)
        with m.If(~taken):
            m.d.sync += [self.fields.eq(descriptors.payload), taken.eq(descriptors.valid)]
        m.d.sync += self.running.eq(taken)
        with m.If(self.finish):
            m.d.sync += [taken.eq(0), self.running.eq(0)]


def fork(m: Module, source: stream.Interface, *sinks: stream.Interface) -> None:
    """Offer each item of `source` to all `sinks`, and drop it once each has taken it.

    The caller connects the payloads. `source` is released a cycle late, from registers.
    """
    served = Signal(len(sinks), name="served")
    m.d.comb += source.ready.eq(served.all())
    for bit, sink in zip(served, sinks, strict=True):
        m.d.comb += sink.valid.eq(source.valid & ~bit)
        m.d.sync += bit.eq(~source.ready & (bit | (sink.valid & sink.ready)))


def buffered(m: Module, name: str, source: stream.Interface) -> stream.Interface:
    """`source` a cycle later and at its full rate, with registers in both directions."""
    o = stream.Signature(source.payload.shape()).create(path=(name,))
    spare = Signal.like(source.payload, name=f"{name}_spare", reset_less=True)
    full = Signal(name=f"{name}_full")
    offered = Signal.like(spare, name=f"{name}_offered")
    m.d.comb += [source.ready.eq(~full), o.payload.eq(offered)]
    with m.If(~full):
        m.d.sync += [spare.eq(source.payload), full.eq(source.valid)]
    with m.If(~o.valid | o.ready):
        m.d.sync += [
            offered.eq(Mux(full, spare, source.payload)),
            o.valid.eq(full | source.valid),
            full.eq(0),
        ]
    return o
