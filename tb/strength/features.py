"""Functional coverage: the cases that the core must handle, and which of them a frame exercised."""

from itertools import product

from golden.requant import Rounding
from hdl.descriptors import LoadTarget, Queue, Resample, WeightTarget
from hdl.dma.axi import PAGE_BYTES


def _load(fields):
    return fields["resample"].name, fields["nibbles"], bool(fields["lookup"].get("table"))


def _crosses_a_page(pattern, beat):
    return pattern["address"] % PAGE_BYTES + pattern["beats"] * beat > PAGE_BYTES


def _job(fields):
    return tuple(bool(fields[name]) for name in ("corners", "own_steps", "maximum", "pool"))


_FLAGS = (False, True)
BINS = {
    "weights": {target.name for target in WeightTarget},
    "table": {LoadTarget.LOAD_TABLE.name, LoadTarget.STORE_TABLE.name},
    # Nibbles always go through a table, and single pixels are picked from whole bytes only.
    "load: resampling, nibbles, table": {
        (resample.name, nibbles, table)
        for resample, nibbles, table in product(Resample, (0, 1, 3), _FLAGS)
        if not nibbles or (table and resample is not Resample.PICK)
    }
    | {("COPY", 2, True)},
    "forwarded load: resampling, nibbles": set(product(("COPY", "SPLIT"), (0, 1, 3))),
    "forwarded load's first row": {0, 1, 2, 3},
    # A maximum is depthwise, takes one tap a step, and is itself the pool.
    "job: corners, own steps, maximum, pool": set(product(_FLAGS, _FLAGS, [False], _FLAGS))
    | set(product([True], _FLAGS, [True], [False])),
    "store: pairs, table, forward": set(product(_FLAGS, _FLAGS, _FLAGS))
    - set(product([True], [False], _FLAGS)),
    "run across a page": {Queue.WEIGHTS.name, Queue.LOAD.name, Queue.STORE.name},
    "rounding, signed output": set(product((Rounding.HALF_UP, Rounding.MAGNITUDE, Rounding.FLOOR), _FLAGS)),
    "several": {"rows of regions", "columns of regions", "batches", "chunks", "bands", "sources", "branches"},
    "stall": {"weight_stalls", "load_stalls", "store_stalls"},
}
ALL = {(group, case) for group, cases in BINS.items() for case in cases}


def _of_descriptors(program):
    queues, beat = program.descriptors, program.preset.beat
    for fields in queues[Queue.WEIGHTS]:
        yield "weights", fields["target"].name
    for fields in queues[Queue.LOAD]:
        if "target" in fields:
            yield "table", fields["target"].name
        elif fields.get("forwarded"):
            yield "forwarded load: resampling, nibbles", _load(fields)[:2]
            yield "forwarded load's first row", fields["row"]
        else:
            yield "load: resampling, nibbles, table", _load(fields)
    for fields in queues[Queue.COMPUTE]:
        yield "job: corners, own steps, maximum, pool", _job(fields)
    for fields in queues[Queue.STORE]:
        yield (
            "store: pairs, table, forward",
            (fields["pairs"], "table" in fields["lookup"], fields["forward"]),
        )
    for queue, part in ((Queue.WEIGHTS, None), (Queue.LOAD, "source"), (Queue.STORE, "destination")):
        moved = (fields.get(part, fields) for fields in queues[queue] if not fields.get("forwarded"))
        if any(_crosses_a_page(pattern, beat) for pattern in moved):
            yield "run across a page", queue.name


def _of_tiling(tiling):
    work = tiling.work
    yield "rounding, signed output", (work.conv.requant.rounding, work.output.format.signed)
    several = {
        "rows of regions": len(tiling.row_ranges) > 1,
        "columns of regions": len(tiling.column_ranges) > 1,
        "batches": tiling.batch < tiling.kernels.groups,
        "chunks": tiling.chunk < tiling.batch,
        "bands": tiling.band < tiling.rows,
        "sources": len(work.input.sources) > work.branches,
        "branches": work.branches > 1,
    }
    yield from (("several", name) for name, present in several.items() if present)


def exercised(program, frame):
    """The entries of `ALL` that a `frame` of `program` reached."""
    found = {*_of_descriptors(program), *(("stall", name) for name, count in frame.counters.items() if count)}
    found.update(*(_of_tiling(plan.tiling) for stage in program.stages for plan in stage))
    return found & ALL


def summary(found):
    missed = "".join(f"\n  missed {group}: {case}" for group, case in sorted(ALL - found, key=str))
    return f"functional coverage: {len(found)} of {len(ALL)} cases{missed}"
