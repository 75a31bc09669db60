"""What a piece of hardware computes: widths, kinds of scale, rounding and overflow."""

from dataclasses import dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from golden.errors import require, within
from golden.files import read_toml
from golden.requant import MAX_MULTIPLIER_BITS, MAX_SHIFT, Rounding


class Signedness(StrEnum):
    AUTO = "auto"
    """Unsigned for the image and after ReLU, signed elsewhere."""
    SIGNED = "signed"
    """Every tensor is signed."""
    READ_SIGNED = "read_signed"
    """Stored and pooled as with `AUTO`, but convolutions read every byte as signed."""


class Overflow(StrEnum):
    CLAMP = "clamp"
    WRAP = "wrap"


class Routes(StrEnum):
    """What a route does with an input whose scale is not its own."""

    RESCALE = "rescale"
    COPY = "copy"
    """Nothing: the bytes pass, and are misread from there on."""
    RECOMPUTE = "recompute"
    """A route that only repeats a convolution requantizes that one's sums. Others rescale."""


class HeadScale(StrEnum):
    OWN = "own"
    NEXT = "next"
    """The input scale of the next convolution in the file, or 1 after the last."""


_LIMITS = {
    "weight_bits": (2, 8),
    "activation_bits": (2, 8),
    "bias_bits": (2, 32),
    "sum_bits": (2, 48),
    "multiplier_bits": (1, MAX_MULTIPLIER_BITS),
    "max_shift": (0, MAX_SHIFT),
    "offset": (0, (1 << MAX_SHIFT) - 1),
    "clamp_bits": (2, 62),
}


@dataclass(frozen=True)
class Arithmetic:
    """The defaults are the most accurate settings that fit one DSP slice. See docs/quantization.md."""

    weight_bits: int = 8
    activation_bits: int = 8
    bias_bits: int = 32
    sum_bits: int | None = None
    multiplier_bits: int = 17
    max_shift: int = MAX_SHIFT
    power_of_two: bool = False
    per_channel: bool = True
    zero_points: bool = True
    bias_correction: bool = True
    truncate: bool = False
    rounding: Rounding = Rounding.HALF_UP
    offset: int = 0
    signedness: Signedness = Signedness.AUTO
    overflow: Overflow = Overflow.CLAMP
    clamp_bits: int | None = None
    routes: Routes = Routes.RESCALE
    head_scale: HeadScale = HeadScale.OWN

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            require(value is None or low <= value <= high, f"{name} = {value} lies outside {low}..{high}")
        require(not self.offset or self.rounding is Rounding.MAGNITUDE, 'offset needs rounding = "magnitude"')
        require(not self.clamp_bits or self.overflow is Overflow.WRAP, 'clamp_bits needs overflow = "wrap"')

    @property
    def tabular(self) -> bool:
        """Whether a table of multipliers can describe a model's scales."""
        return not (self.per_channel or self.zero_points)

    @property
    def notes(self) -> list[str]:
        """What users should know before they trust a model's boxes."""
        note = "the heads take other layers' scales: this model is for comparing tensors, not for its boxes"
        return [note] * (self.head_scale is HeadScale.NEXT)

    def integers(self, real: np.ndarray, scale: np.ndarray, bits: int) -> np.ndarray:
        """Weights or biases in steps of `scale`, clipped to `bits` signed bits."""
        if self.truncate:  # in float32, as C code does it
            values = np.trunc(real.astype(np.float32) * (1 / scale).astype(np.float32)).astype(np.float64)
        else:
            values = np.rint(real / scale)
        return values.clip(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)

    def span(self, signed: bool) -> tuple[int, int]:
        """The least and the greatest value of a tensor."""
        low = -(1 << (self.activation_bits - 1)) if signed else 0
        return low, low + (1 << self.activation_bits) - 1


DEFAULT = Arithmetic()
REFERENCE = Arithmetic(
    multiplier_bits=22,
    max_shift=28,
    per_channel=False,
    zero_points=False,
    bias_correction=False,
    truncate=True,
    rounding=Rounding.MAGNITUDE,
)
CONTEST = replace(
    REFERENCE,
    bias_bits=16,
    power_of_two=True,
    signedness=Signedness.READ_SIGNED,
    overflow=Overflow.WRAP,
    clamp_bits=9,
    routes=Routes.RECOMPUTE,
    head_scale=HeadScale.NEXT,
)
PRESETS = {"default": DEFAULT, "reference": REFERENCE, "contest": CONTEST}


def _setting(key: str, value: object) -> Any:
    kind = get_type_hints(Arithmetic).get(key)
    require(kind, f"unknown key {key}; the keys are base, {', '.join(f.name for f in fields(Arithmetic))}")
    if isinstance(kind, type) and issubclass(kind, StrEnum):
        text = str(value).lower().replace("-", "_")
        require(text in list(kind), f"{key} must be one of {', '.join(kind)}, not {value!r}")
        return kind(text)
    needed, words = (bool, "true or false") if kind is bool else (int, "a whole number")
    require(type(value) is needed, f"{key} must be {words}, not {value!r}")
    return value


def load_arithmetic(name: str) -> Arithmetic:
    """A preset, or a TOML file of `Arithmetic`'s fields in which ``base`` may name a preset to start from."""
    if name in PRESETS:
        return PRESETS[name]
    path = Path(name)
    require(path.is_file(), f"{name}: neither a file nor one of {', '.join(PRESETS)}")
    settings = read_toml(path)
    with within(path):
        base = str(settings.pop("base", "default")).lower()
        require(base in PRESETS, f"base must be one of {', '.join(PRESETS)}, not {base!r}")
        return replace(PRESETS[base], **{key: _setting(key, value) for key, value in settings.items()})
