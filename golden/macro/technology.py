"""The technology file: every physical constant of the macro model, with its source."""

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from golden.errors import require, within
from golden.files import read_toml

DEFAULT = Path(__file__).with_name("65nm.toml")


@dataclass(frozen=True, kw_only=True)
class Technology:
    """Each name ends in its unit. ``65nm.toml`` explains them, and `sources` says where each comes from."""

    ramp_cell_mv: float
    mismatch_percent: float
    offset_mv: float
    noise_mv: float
    compression_percent_per_volt: float
    corner_percent: float
    clock_mhz: float
    supply_v: float
    line_ff_per_cell: float
    flip_flop_ff: float
    full_adder_ff: float
    comparator_fj: float
    buffer_fj_per_bit: float
    cell_um2: float
    comparator_um2: float
    driver_um2: float
    flip_flop_um2: float
    full_adder_um2: float
    sources: dict[str, str] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for name in CONSTANTS:
            value = getattr(self, name)
            require(type(value) in (int, float), f"{name} must be a number, not {value!r}")
            require(
                0 < value < math.inf,
                f"{name} must be above zero; a non-ideality is switched off by its name, with --without",
            )
        require(self.corner_percent < 100, "corner_percent must be less than 100")


CONSTANTS = tuple(key.name for key in fields(Technology) if key.name != "sources")


def _entries(path: Path) -> dict[str, tuple[Any, str]]:
    table = read_toml(path)
    entries: dict[str, tuple[Any, str]] = {}
    with within(path):
        for name, entry in table.items():
            require(name in CONSTANTS, f"unknown constant {name}; they are {', '.join(CONSTANTS)}")
            parts = entry if isinstance(entry, dict) else {"value": entry}
            require(parts.keys() - {"source"} == {"value"}, f"{name} takes a value and perhaps a source")
            entries[name] = parts["value"], str(parts.get("source", "assumed"))
    return entries


def load_technology(path: Path | str | None = None) -> Technology:
    """The default constants, but for those that the file at `path` replaces."""
    entries = _entries(DEFAULT) | (_entries(Path(path)) if path else {})
    with within(path):
        sources = {name: source for name, (_, source) in entries.items()}
        return Technology(**{name: value for name, (value, _) in entries.items()}, sources=sources)
