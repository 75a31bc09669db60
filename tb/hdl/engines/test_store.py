import cocotb
import numpy as np
import pytest
from cocotb.triggers import ClockCycles, RisingEdge

from hdl.descriptors import Store, pack
from hdl.dma.bursts import Burst
from hdl.engines.drain import staging_layout
from hdl.engines.planes import TableWrite
from hdl.engines.store import StoreEngine
from hdl.lib.memory import Fifo
from tb.bench import bench, block_of, generator, play, receive, send, start, watch
from tb.hdl.memory import BEAT
from tb.hdl.rigs import ENGINES, PACKED


@bench
async def streams_the_staged_planes(dut):
    dut, rng, lanes = block_of(dut), generator(), PACKED.requant_channels
    staged = rng.integers(256, size=(PACKED.staging_words, lanes, BEAT), dtype=np.uint8)
    tables = rng.integers(256, size=(2, 256), dtype=np.uint8)
    writes = [pack(staging_layout(PACKED), {"address": n, "pixels": 0xFF}) for n in range(len(staged))]
    entries = [
        pack(TableWrite, {"enable": 1, "slot": slot, "index": index, "value": value})
        for (slot, index), value in np.ndenumerate(tables)
    ]
    await start(dut)
    await play(
        dut, {"write": [*writes, 0], "words": staged.view("<u8")[..., 0], "table_write": [*entries, 0]}, {}, 0
    )

    stores, expected, onward, bursts = [], [], [], []
    for n in range(60):
        base, beats, planes, pairs = (int(rng.integers(*ends)) for ends in ((8,), (1, 5), (1, 6), (2,)))
        lookup = {"table": int(rng.integers(2)), "slot": int(rng.integers(2))}
        channels = np.stack(
            [staged[base + c // lanes * 5 :][:beats, c % lanes] for c in range(planes << pairs)]
        )
        channels = tables[lookup["slot"]][channels] if lookup["table"] else channels
        words = (
            (channels[0::2] & 15 | channels[1::2] << 4 if pairs else channels).view("<u8").ravel().tolist()
        )
        expected += words
        onward += words * (forward := int(rng.integers(2)))
        destination = {"address": 4096 * n, "beats": beats, "rows": 1, "planes": planes, "plane_stride": 64}
        fields = {"beats": beats, "planes": planes, "base": base, "plane_stride": 5, "pairs": pairs}
        stores.append(
            pack(Store, fields | {"destination": destination, "lookup": lookup, "forward": forward})
        )
        bursts += [
            {"address": 4096 * n + 64 * p, "beats": beats, "last": p == planes - 1} for p in range(planes)
        ]

    pushed = watch(dut, lambda: dut.push.value, lambda: int(dut.beat.value))
    forwarded = watch(dut, lambda: dut.forward_push.value, lambda: int(dut.forward_beat.value))
    cocotb.start_soon(send(dut, "i", stores, rng))
    listed = cocotb.start_soon(receive(dut, "o", len(bursts), rng))
    dut.room.value, dut.forward_room.value = 1, 0
    await ClockCycles(dut.clk, 300)
    assert not forwarded, "beats were forwarded with no room for them"
    while len(pushed) < len(expected):
        dut.room.value, dut.forward_room.value = (bool(rng.random() < 0.7) for _ in range(2))
        await RisingEdge(dut.clk)
    assert (pushed, forwarded) == (expected, onward)
    assert await listed == [pack(Burst, each) for each in bursts]


@pytest.mark.sim
def test_streams_the_staged_planes():
    ENGINES.simulate("store", streams_the_staged_planes)


def test_the_queues_have_room_for_the_beats_under_way():
    room_latency, forwarding_registers = 2, 2
    assert StoreEngine.LATENCY + room_latency + forwarding_registers <= Fifo.SLACK
