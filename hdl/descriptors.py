"""The program's format: the descriptors of the four queues, and the words that they load.

This is the only definition. The circuit reads these layouts and the compiler fills them.

A map lies in memory as one plane per channel, each row padded to whole beats. In the activation
buffer, `inputs` channels share a plane, and one address holds four rows of one beat's width.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import cache
from typing import Any

from amaranth import Shape, signed
from amaranth.lib import data

from hdl.array.requant import channel_layout, layer_layout
from hdl.array.winograd import TAPS
from hdl.preset import Preset

DESCRIPTOR_BYTES = 48
CHECK = 0xA5C3
"""What the XOR of a descriptor's 16-bit words must be. It is not 0, so blank memory fails."""

COUNT_BITS = 20
BUFFER_BITS = 14
TABLE_SLOTS = 2
TABLE_ENTRIES = 256


class Queue(IntEnum):
    """Each queue feeds one engine, which carries out its descriptors in order."""

    WEIGHTS = 0
    LOAD = 1
    COMPUTE = 2
    STORE = 3


class Header(data.Struct):
    """The start of every descriptor."""

    check: 16
    after: data.ArrayLayout(COUNT_BITS, len(Queue))  # Wait until each queue has finished this many.


class Pattern(data.Struct):
    """Runs of beats in the workspace: `rows` runs in each of `planes` planes. Addresses count bytes."""

    address: 32
    beats: 20
    rows: 12
    row_stride: 16
    planes: 16
    plane_stride: 32


class WeightTarget(IntEnum):
    """What the words of a `Weights` descriptor are."""

    STEPS = 0  # One `Step` each.
    CONSTANTS = 1  # See `constants_layout`.
    KERNELS = 2  # Bytes in the order [tap of `TAP_ORDER`][output][input].
    CORNERS = 3  # The same, with the four corner taps only. The others become zero.


TAP_ORDER = sorted(((r, c) for r in range(TAPS) for c in range(TAPS)), key=lambda tap: 1 in tap)
CORNERS = 4


class Weights(data.Struct):
    """Copies `count` words, each padded to whole beats, to a buffer from address `base` on."""

    header: Header
    address: 32
    beats: 20
    target: WeightTarget
    base: BUFFER_BITS
    count: 15


class LoadTarget(IntEnum):
    """Where a `Load` puts its bytes."""

    MAP = 0
    LOAD_TABLE = 1
    STORE_TABLE = 2


class Resample(IntEnum):
    """What a `Load` does to the pixels of a row."""

    COPY = 0
    DOUBLE = 1  # Each pixel twice, and only every second row of the buffer is written.
    EVEN = 2
    ODD = 3
    PICK = 4  # After `skip` pixels, one in every `period`. It takes a cycle for each pixel.
    SPLIT = 5  # Into four phases: even then odd columns of the even rows, and then of the odd rows.


class Lookup(data.Struct):
    """What happens to each byte on its way: a table's entry replaces it, or its top bit flips."""

    table: 1
    slot: range(TABLE_SLOTS)
    flip: 1


class Load(data.Struct):
    """Copies `planes` × `rows` × `beats` beats of a map to the activation buffer, or fills a table."""

    header: Header
    source: Pattern
    target: LoadTarget
    beats: 8
    rows: 12
    planes: 16
    base: BUFFER_BITS  # The address of the first channel's first row.
    row_stride: 8  # From one address of four rows to the next.
    plane_stride: BUFFER_BITS
    row: 2  # The first row, modulo 4.
    lane: 2  # The first channel's place in its plane.
    skew: 2  # Its plane's number, modulo 4.
    nibbles: 2  # Bit 0 takes the low half of each byte as a channel, bit 1 the high half; 0 takes bytes.
    resample: Resample
    skip: 4
    period: 5
    phase_stride: BUFFER_BITS  # From one phase of a split to the next.
    phase_skew: 2  # The same in planes, modulo 4.
    lookup: Lookup
    forwarded: 1  # The beats come from a `Store` that forwards them, and `source` is not read.


class Step(data.Struct):
    """Where one cycle of the array finds its window, relative to the tile.

    A 3×3 step reads 4×4 pixels of one plane. A corner step reads 2×2 pixels of four planes, from an
    even one on, and so takes each corner tap from another plane.
    """

    offset: BUFFER_BITS  # Of the plane, plus that of the whole addresses in the row offset.
    skew: 2  # The plane's number, modulo 4.
    dy: 4
    dx: 4
    short_y: 1  # This plane has one row less than `height`.
    short_x: 1


class Compute(data.Struct):
    """For `groups` groups of output channels, runs `steps` steps at each tile, and stages the results."""

    header: Header
    steps: 14
    tiles_x: 10
    tiles_y: 10
    groups: 10
    base: BUFFER_BITS  # The address of the first plane's row `y`.
    row_stride: 8
    plane_stride: BUFFER_BITS
    y: signed(13)  # The first window's corner within the loaded region.
    x: signed(13)
    height: 12  # Outside the region's height and width, pixels read as `padding`.
    width: 12
    padding: 8
    step_base: 13
    kernel_base: BUFFER_BITS
    constant_base: 12
    staging_base: 12
    staging_row: 8
    staging_plane: 12
    staging_group: 12
    corners: 1  # The steps are corner steps.
    own_steps: 1  # Each group has its own steps, after those of the group before.
    maximum: 1  # Keep the greatest of the steps' results, not their sum.
    pool: 1  # Keep the greatest of each 2×2 tile.
    mark: 1  # Record the counters in the trace when finished.


class Store(data.Struct):
    """Copies `planes` × `beats` beats from the staging buffer to memory."""

    header: Header
    destination: Pattern
    beats: 13
    planes: 16
    base: 12
    plane_stride: 12
    pairs: 1  # Each plane in memory takes the low nibbles of two channels.
    lookup: Lookup
    forward: 1  # Also hand the beats to the load engine, so that the map stays on the chip.


LAYOUTS = {Queue.WEIGHTS: Weights, Queue.LOAD: Load, Queue.COMPUTE: Compute, Queue.STORE: Store}

_WITH_MACRO = LAYOUTS | {Queue.COMPUTE: data.StructLayout({**data.Layout.cast(Compute).members, "macro": 1})}


def layouts(preset: Preset) -> dict[Queue, Any]:
    """`LAYOUTS`, except that a core with a macro has one more bit, which gives a `Compute` to the twin."""
    return _WITH_MACRO if preset.macro else LAYOUTS


@cache
def constants_layout(preset: Preset) -> data.StructLayout:
    """The requantizers' constants for one block of channels."""
    channels = data.ArrayLayout(channel_layout(preset.multiplier_bits), preset.requant_channels)
    return data.StructLayout({"layer": layer_layout(), "channels": channels})


@cache
def word_beats(preset: Preset) -> dict[WeightTarget, int]:
    """The beats that one word of each kind takes in memory."""
    tap = 8 * preset.inputs * preset.outputs
    bits = {
        WeightTarget.STEPS: Shape.cast(Step).width,
        WeightTarget.CONSTANTS: constants_layout(preset).size,
        WeightTarget.KERNELS: len(TAP_ORDER) * tap,
        WeightTarget.CORNERS: CORNERS * tap,
    }
    return {target: -(-count // preset.bus_bits) for target, count in bits.items()}


def _fields(shape: Any) -> Any:
    """The values that a number of `shape` takes, or for a layout, the same and the offset of each field."""
    try:
        layout = data.Layout.cast(shape)
    except TypeError:
        number = Shape.cast(shape)
        return range(low := -(number.signed << number.width >> 1), low + (1 << number.width))
    return {key: (_fields(field.shape), field.offset) for key, field in layout}


def _pack(fields: Any, value: Any, name: object) -> int:
    if isinstance(fields, range):
        if int(value) not in fields:
            raise OverflowError(f"{name} is {value}, outside {fields.start}..{fields.stop - 1}")
        return int(value) % (fields.stop - fields.start)
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return sum(_pack(fields[key][0], item, key) << fields[key][1] for key, item in items)


def packer(shape: Any) -> Callable[[Any], int]:
    """What gives a value's bits in `shape`. Missing fields are zero; one that does not fit is an error."""
    fields = _fields(shape)
    return lambda value: _pack(fields, value, "the value")


def pack(shape: Any, value: Any) -> int:
    return packer(shape)(value)


_PACKERS = {queue: packer(layout) for queue, layout in _WITH_MACRO.items()}


def encode(queue: Queue, fields: Mapping[str, Any]) -> bytes:
    """One descriptor as it lies in memory, with its check word."""
    bits, check = _PACKERS[queue](fields), CHECK
    for start in range(0, 8 * DESCRIPTOR_BYTES, 16):
        check ^= bits >> start & 0xFFFF
    return (bits | check).to_bytes(DESCRIPTOR_BYTES, "little")
