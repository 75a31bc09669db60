"""Random stimulus for the controller, for its hand-over bench and its regression alike."""

from dataclasses import replace

import numpy as np

from golden.macro.geometry import INPUT_BITS, InputMode, Macro
from golden.macro.ramp import Ramp


def as_number(values: np.ndarray, width: int) -> int:
    """`values` side by side in fields of `width` bits, the first one lowest."""
    bits = np.asarray(values, int).reshape(-1, 1) >> np.arange(width) & 1
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def random_conversion(chance: np.random.Generator, macro: Macro, ramp: Ramp) -> tuple[Macro, np.ndarray]:
    """`macro` with any input width and mode, and inputs whose sums spread over the ramp if they can."""
    mode = list(InputMode)[chance.integers(len(InputMode))]
    macro = replace(macro, input_bits=int(chance.choice(INPUT_BITS)), mode=mode)
    inputs = chance.integers(-macro.input_limit, macro.input_limit, macro.rows, endpoint=True)
    # Uniform inputs on ternary weights add about limit^2 / 4 each to a sum's variance.
    wanted = (np.abs(ramp.references).max() / macro.input_limit) ** 2 * 2
    return macro, inputs * (chance.random(macro.rows) < max(wanted, 2) / macro.rows)
