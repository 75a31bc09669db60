import cocotb
import numpy as np
import pytest
from cocotb.triggers import RisingEdge

from fpga.compiler.maps import Map
from golden.format import PIXELS
from hdl.descriptors import Load, LoadTarget, Resample, pack
from hdl.engines.activations import write_layout
from hdl.engines.planes import TableWrite
from tb.bench import bench, block_of, generator, send, start, until, watch
from tb.hdl.memory import BEAT, serve_reads
from tb.hdl.rigs import ENGINES, PACKED

MAP = Map((5, 3 * BEAT, 4), PIXELS, BEAT, offset=1024)
ROW_STRIDE, PLANE_STRIDE, PHASE_PLANES, BASE = 3, 6, 5, 2


def table_load(target, slot, address):
    once = {"beats": 256 // BEAT, "rows": 1, "planes": 1}
    return once | {"source": once | {"address": address}, "target": target, "lookup": {"slot": slot}}


def map_load(rng, stored, tables):
    """A random descriptor, the byte that it should write to each place, and any beats forwarded to it."""
    resample, nibbles = Resample(rng.integers(len(Resample))), int(rng.choice([0, 0, 1, 2, 3]))
    nibbles *= resample is not Resample.PICK
    planes, rows, beats = (range(1, int(rng.integers(2, limit + 1))) for limit in (4, 4, 3))
    lookup = {name: int(rng.integers(2)) for name in ("table", "slot", "flip")}
    period, channel, row = int(rng.integers(3, 6)), int(rng.integers(8)), int(rng.integers(2))
    skip = int(rng.integers(period))

    box = stored[planes.start : planes.stop, rows.start : rows.stop, BEAT : BEAT * beats.stop]
    forwarded = np.ascontiguousarray(box).view("<u8").ravel().tolist() * int(rng.random() < 0.3)
    halves = [half for bit, half in enumerate((box & 15, box >> 4)) if nibbles >> bit & 1] or [box]
    box = np.stack(halves, axis=1).reshape(-1, *box.shape[1:])
    box = tables[lookup["slot"]][box] if lookup["table"] else box ^ (lookup["flip"] << 7)
    parts = [box, box.repeat(2, axis=2), box[..., 0::2], box[..., 1::2], box[..., skip::period]][resample:][
        :1
    ]
    phases = parts or [box[:, y::2, x::2] for y in range(2) for x in range(2)]
    expected = {}
    for number, phase in enumerate(phases):
        for (c, r, x), value in np.ndenumerate(phase[..., : BEAT * ROW_STRIDE]):
            plane, lane = divmod(channel + c + number * PHASE_PLANES * PACKED.inputs, PACKED.inputs)
            y = row + r * (1 + (resample is Resample.DOUBLE))
            address = BASE + plane * PLANE_STRIDE + y // 4 * ROW_STRIDE + x // BEAT
            expected[address % 128, y % 4, lane, plane % 4, x % BEAT] = value

    plane, lane = divmod(channel, PACKED.inputs)
    fields = {"source": MAP.pattern(planes, rows, beats), "beats": len(beats), "rows": len(rows)}
    fields |= {"planes": len(planes), "base": BASE + plane * PLANE_STRIDE, "row": row, "lane": lane}
    fields |= {"row_stride": ROW_STRIDE, "plane_stride": PLANE_STRIDE, "skew": plane, "nibbles": nibbles}
    fields |= {"phase_stride": PHASE_PLANES * PLANE_STRIDE, "phase_skew": PHASE_PLANES % 4}
    fields |= {"resample": resample, "skip": skip, "period": period, "lookup": lookup}
    return fields | {"forwarded": bool(forwarded)}, expected, forwarded


async def forward(dut, beats):
    """Push `beats` as early as there is room, which is long before their descriptors."""
    for beat in beats:
        await until(dut, lambda: dut.forwarded_room.value)
        dut.forwarded_push.value, dut.forwarded_beat.value = 1, beat
        await RisingEdge(dut.clk)
        dut.forwarded_push.value = 0


@bench
async def places_every_pixel(dut):
    dut, rng = block_of(dut), generator()
    memory = np.frombuffer(rng.bytes(MAP.offset + MAP.size), np.uint8)
    tables, stored = memory[:768].reshape(3, 256), memory[MAP.offset :].reshape(4, 5, -1)
    loads, expected, forwarded = zip(*(map_load(rng, stored, tables) for _ in range(100)), strict=True)
    setup = [table_load(LoadTarget.LOAD_TABLE, slot, 256 * slot) for slot in (0, 1)]
    setup.append(table_load(LoadTarget.STORE_TABLE, 1, 512))
    await start(dut)
    serve_reads(dut, "port", memory.tobytes(), rng)
    cocotb.start_soon(forward(dut, [beat for beats in forwarded for beat in beats]))
    events = watch(dut, lambda: True, lambda: [int(pin.value) for pin in (dut.write, dut.pixels, dut.done)])
    entries = watch(dut, lambda: int(dut.store_table.value) & 1, lambda: int(dut.store_table.value))
    done = watch(dut, lambda: dut.done.value, lambda: None)
    await send(dut, "i", [pack(Load, fields) for fields in (*setup, *loads)], rng)
    await until(dut, lambda: len(done) == len(setup) + len(loads))

    written = [{}]
    for bits, pixels, finished in events:
        write = write_layout(PACKED).from_bits(bits)
        for x in (x for x in range(BEAT) if write.pixels >> x & 1):
            written[-1][write.address, write.row, write.lane, write.skew, x] = pixels >> 8 * x & 0xFF
        written += [{} for _ in range(finished)]
    assert written[:-1] == [{}] * len(setup) + list(expected)
    wanted = [
        {"enable": 1, "slot": 1, "index": index, "value": value} for index, value in enumerate(tables[2])
    ]
    assert entries == [pack(TableWrite, entry) for entry in wanted]


@pytest.mark.sim
def test_places_every_pixel():
    ENGINES.simulate("load", places_every_pixel)
