"""The one parameter object of the core. A preset is a TOML file; ``hdl/presets`` holds the named ones."""

import re
import zlib
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from golden.errors import InputError, require, within
from golden.files import read_toml
from golden.macro.geometry import ROWS, Macro
from hdl.array.requant import SATURATED_BITS, slices_for
from hdl.array.winograd import POSITIONS, TILE
from hdl.lib.dsp import FAMILIES, Family
from hdl.lib.memory import RAM_STYLES

FOLDER = Path(__file__).with_name("presets")
NAMES = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))


def _one_of(allowed: Any, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"allowed": allowed})


def _powers_of_two(low: int, high: int) -> tuple[int, ...]:
    return tuple(1 << n for n in range(low.bit_length() - 1, high.bit_length()))


@dataclass(frozen=True, kw_only=True)
class MemoryProfile:
    """How the simulated external memory behaves, in cycles. It has no effect on the circuit."""

    latency: int = _one_of(range(1, 1025), 32)
    outstanding: int = _one_of(range(1, 65), 4)
    burst_gap: int = _one_of(range(65), 2)
    turnaround: int = _one_of(range(65), 8)
    cycles_per_beat: int = _one_of(range(1, 17), 1)
    duplex: bool = _one_of((False, True), False)


@dataclass(frozen=True, kw_only=True)
class MacroTwin:
    """The digital twin of an in-memory macro. It has as many columns as the array has `outputs`."""

    rows: int = _one_of(ROWS, Macro.rows)


@dataclass(frozen=True, kw_only=True)
class Preset:
    """A configuration of the core. ``docs/presets.md`` explains each key."""

    name: str
    dsp: str = _one_of(tuple(FAMILIES))
    inputs: int = _one_of(range(1, 5), 4)
    outputs: int = _one_of(range(1, 17))
    tiles: int = _one_of((1, 2), 1)
    requant_channels: int = _one_of(range(1, 17), 1)
    multiplier_bits: int = _one_of(range(17, 24), 17)

    activation_words: int = _one_of(range(16, 8193), 1024)
    kernel_words: int = _one_of(range(16, 8193), 1024)
    step_words: int = _one_of(range(16, 8193), 1024)
    constant_words: int = _one_of(range(16, 2049), 512)
    staging_words: int = _one_of(range(16, 2049), 512)
    kernel_ram: str = _one_of(RAM_STYLES, "auto")
    table_ram: str = _one_of(RAM_STYLES, "auto")

    bus_bits: int = _one_of((64, 128), 64)
    address_bits: int = _one_of(range(32, 65), 32)
    burst_beats: int = _one_of(_powers_of_two(4, 256), 128)
    shared_bus: bool = _one_of((False, True), True)
    clock_mhz: int = _one_of(range(1, 1001), 100)
    memory: MemoryProfile = MemoryProfile()
    macro: MacroTwin | None = None

    def __post_init__(self) -> None:
        for part in (self, self.memory, self.macro or MacroTwin()):
            for key in fields(part):
                if "allowed" in key.metadata:
                    _check(key.name, getattr(part, key.name), key.metadata["allowed"])
        require(self.outputs % self.requant_channels == 0, "requant_channels must divide outputs")
        require(
            not self.macro or self.tiles == 1 < self.outputs,
            "a macro needs tiles = 1 and outputs of 2 or more",
        )
        require(self.tiles == 1 or self.dsp != "ecp5", "an ecp5 multiplier has no room for tiles = 2")
        require(
            slices_for(self.family, SATURATED_BITS, self.multiplier_bits),
            f"multiplier_bits = {self.multiplier_bits} needs more than two {self.dsp} slices",
        )
        # A pooling step reads four planes from an even one, and must reach all of a group's channels.
        pair = 2 * self.inputs
        require(
            all(group * self.outputs % pair + self.outputs <= 2 * pair for group in range(pair)),
            f"outputs = {self.outputs} does not suit inputs = {self.inputs}; "
            f"take {2 * pair} or up to {pair + 1}",
        )

    @property
    def family(self) -> Family:
        return FAMILIES[self.dsp]

    @property
    def lanes(self) -> int:
        """Multipliers in the MAC array."""
        return len(POSITIONS) * self.inputs * self.outputs

    @property
    def dsps(self) -> int:
        """DSP slices in the whole core."""
        each = slices_for(self.family, SATURATED_BITS, self.multiplier_bits) or 0
        return self.lanes + self.tiles * self.requant_channels * each

    @property
    def beat(self) -> int:
        """Bytes in one transfer on the bus, and so pixels in one word of a buffer."""
        return self.bus_bits // 8

    @property
    def span(self) -> int:
        """Columns of output that the array computes at once."""
        return self.tiles * TILE

    @property
    def blocks(self) -> int:
        """Parts in which a group of `outputs` channels passes the requantizers."""
        return self.outputs // self.requant_channels

    @property
    def fingerprint(self) -> int:
        """32 bits that differ between cores that cannot run each other's programs."""
        shape = (self.inputs, self.outputs, self.tiles, self.requant_channels, self.multiplier_bits)
        buffers = [getattr(self, key.name) for key in fields(self) if key.name.endswith("_words")]
        buffers += [self.macro.rows] if self.macro else []
        return zlib.crc32(repr((shape, buffers, self.bus_bits)).encode())


def _check(key: str, value: Any, allowed: Any) -> None:
    if type(value) is not type(allowed[0]) or value not in allowed:
        ranged = isinstance(allowed, range)
        choices = f"{allowed[0]} to {allowed[-1]}" if ranged else ", ".join(map(str, allowed)).lower()
        raise InputError(f"{key} = {value!r} is not allowed; it takes {choices}")


def _from_table(kind: Any, table: Any, **given: Any) -> Any:
    keys = {key.name: key for key in fields(kind) if key.name not in given}
    for name, value in table.items():
        require(name in keys, f"unknown key {name}; the keys are {', '.join(keys)}")
        value = value.lower() if isinstance(value, str) else value
        if is_dataclass(part := (*get_args(keys[name].type), keys[name].type)[0]):  # X, or X | None
            require(isinstance(value, dict), f"{name} must be a table")
            value = _from_table(part, value)
        given[name] = value
    for name, key in keys.items():
        require(name in given or key.default is not MISSING, f"{name} is missing")
    return kind(**given)


def load_preset(name_or_path: str | Path) -> Preset:
    """The preset of that name, or the one in that TOML file."""
    name = str(name_or_path).lower()
    path = FOLDER / f"{name}.toml" if name in NAMES else Path(name_or_path)
    require(
        path.suffix.lower() == ".toml",
        f"unknown preset {name_or_path}; give a .toml file or one of {', '.join(NAMES)}",
    )
    table = read_toml(path)
    with within(path):
        return _from_table(Preset, table, name=re.sub(r"[^\w-]", "_", path.stem, flags=re.ASCII))
