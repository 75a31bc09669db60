"""The controller against the macro model, which plays the analog side from the controller's pins alone."""

from collections import Counter, deque
from dataclasses import dataclass, field, replace

import cocotb
import numpy as np
import pytest
from cocotb.triggers import FallingEdge, ReadOnly

from golden.macro.chip import Array, Chip, Effect
from golden.macro.geometry import ADC_BITS, InputMode, Macro
from golden.macro.ramp import TRIM_BITS, Ramp
from golden.requant import wrap_to
from hdl.macro.nladc import MAGNITUDE_BITS, Nladc
from hdl.macro.readout import CODE_BITS
from hdl.macro.table import TableFault
from hdl.macro.vectors import as_number, random_conversion
from tb.bench import generator, simulate, start

pytestmark = pytest.mark.sim
ROWS, COLUMNS, LANES = 256, 128, 12  # The last beat is not full.
IDEAL = Chip(without=list(Effect))


def random_ramp(chance, bits, cells):
    """A ramp of uneven steps around zero."""
    heights = np.sort(chance.choice(cells, (1 << bits) - 1, replace=False)) + 1
    start, gain = int(chance.integers(cells // 3, 2 * cells // 3)), int(chance.integers(1, 6))
    levels = (np.append(0, heights) - start) * gain
    return Ramp(gain, start, tuple(np.diff(heights, prepend=0).tolist()), tuple(levels.tolist()))


def bits_of(signal):
    content = int(signal.value).to_bytes(len(signal) // 8 + 1, "little")
    return np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")[: len(signal)].astype(
        np.float32
    )


def fields_of(signal, width):
    return (bits_of(signal).reshape(-1, width) @ (1 << np.arange(width))).astype(int)


@dataclass
class Conversion:
    """`inputs` is None for a calibration. `flips` [strobes, columns] are the comparators' wrong decisions."""

    macro: Macro
    array: Array
    inputs: np.ndarray | None
    noise: np.ndarray
    flips: np.ndarray
    expected: np.ndarray
    times: dict = field(default_factory=dict)


def conversion(macro, array, inputs, rng=None):
    noise = array.noise(1)
    codes = array.codes(np.float32([inputs]), noise)[:, 0]
    right = codes > np.arange((1 << macro.adc_bits) - 1)[:, None]
    flips = rng.random(right.shape) < 0.02 if rng else np.zeros_like(right)
    return Conversion(macro, array, inputs, noise[:, 0], flips, (right ^ flips).sum(axis=0))


def calibration(array):
    noise = array.noise(1)[:, 0]
    array.trims = array.calibrate(noise)
    return Conversion(Macro(), array, None, noise, np.zeros((7, COLUMNS), bool), array.trims)


class Bench:
    """Offers table entries and commands in order, with pauses and stalls at these rates."""

    def __init__(self, dut):
        self.dut, self.rng, self.cycle = dut, generator(), 0
        self.pauses = self.stalls = 0
        self.offers, self.analog, self.awaited, self.codes = deque(), deque(), deque(), []
        self.offered = self.present = None
        self.done = []

    def load(self, cells, gain):
        self.offers += [
            ("table", {"first": n == 0, "cells": each, "gain": gain}) for n, each in enumerate(cells)
        ]

    def command(self, *, inputs=None, **fields):
        # Bits above `input_bits`, and a calibration's inputs, must not matter.
        junk = self.rng.integers(0, 128, ROWS)
        sizes = junk if inputs is None else np.abs(inputs) | junk << fields["input_bits"]
        planes = {f"magnitude_{bit}": as_number(sizes >> bit & 1, 1) for bit in range(MAGNITUDE_BITS)}
        negative = as_number(junk & 1 if inputs is None else inputs < 0, 1)
        self.offers.append(("i", {"calibrate": 0, "sliced": 0, "negative": negative} | planes | fields))

    def convert(self, work):
        macro = work.macro
        self.command(
            inputs=work.inputs,
            calibrate=work.inputs is None,
            input_bits=macro.input_bits,
            adc_bits=macro.adc_bits,
            sliced=macro.mode == InputMode.SLICED,
        )
        self.analog.append(work)
        if work.inputs is not None:
            self.awaited.append(work)

    def _macro(self):
        dut, work = self.dut, self.present
        words = int(dut.macro_word_positive.value), int(dut.macro_word_negative.value)
        ramps = int(dut.macro_ramp_positive.value), int(dut.macro_ramp_negative.value)
        strobe = int(dut.macro_strobe.value)
        if dut.macro_precharge.value:
            assert not (any(words) or any(ramps) or strobe)
            self.present = self.analog.popleft()
            self.present.times["precharge"] = self.cycle
            self.charge, self.up, self.down, self.strobes = np.zeros(ROWS, np.float32), 0, 0, 0
            self.used, self.voltages = 0, None
        above = self.rng.random(COLUMNS) < 0.5  # Between strobes a comparator's output means nothing.
        if strobe:
            array = work.array
            if self.voltages is None:
                inputs = self.charge[None, : array.currents.shape[1]]
                trims = wrap_to(fields_of(dut.macro_trims, TRIM_BITS), TRIM_BITS, signed=True)
                trims = None if dut.macro_calibrating.value else trims
                self.voltages = array.voltages(inputs, np.float32(work.noise[:, None]), trims)[:, 0]
            ramp = np.float32(array.difference(self.up - self.down, self.up + self.down))
            above = (self.voltages >= ramp) ^ work.flips[self.strobes]
            self.strobes += 1
        dut.macro_above.value = as_number(above, 1)
        if any(words):
            assert not words[0] & words[1] and not self.down
            lines = bits_of(dut.macro_word_positive) - bits_of(dut.macro_word_negative)
            self.charge += lines * (1 << int(dut.macro_significance.value))
            work.times["last pulse"] = self.cycle
        if ramps[0]:
            assert not ramps[0] & self.used, "a cell serves one step"
            self.used |= ramps[0]
            self.up += work.array.cells @ bits_of(dut.macro_ramp_positive)
        if ramps[1]:
            self.down += work.array.cells @ bits_of(dut.macro_ramp_negative)

    def _collect(self):
        dut = self.dut
        if dut.o_valid.value:
            self.awaited[0].times.setdefault("codes", self.cycle)
            if dut.o_ready.value:
                self.codes += fields_of(dut.o_codes, CODE_BITS).tolist()
                if dut.o_last.value:
                    self.done.append(work := self.awaited.popleft())
                    np.testing.assert_array_equal(self.codes[:COLUMNS], work.expected)
                    assert self.codes[COLUMNS:] == [0] * (-COLUMNS % LANES)
                    self.codes = []

    async def run(self):
        """Until all is taken and answered, and a little longer, to catch what should not come."""
        dut, quiet, limit = self.dut, 0, self.cycle + 1000 * (len(self.offers) + 1)
        while quiet < 16:
            self._macro()
            if not self.offered:
                dut.i_valid.value = dut.table_valid.value = 0
                if self.offers and self.rng.random() >= self.pauses:
                    self.offered, fields = self.offers.popleft()
                    for name, value in (fields | {"valid": 1}).items():
                        getattr(dut, f"{self.offered}_{name}").value = int(value)
            dut.o_ready.value = int(self.rng.random() >= self.stalls)
            await ReadOnly()
            self._collect()
            if self.offered and getattr(dut, f"{self.offered}_ready").value:
                self.offered = None
            quiet = 0 if self.offers or self.offered or self.awaited else quiet + 1
            self.cycle += 1
            assert self.cycle < limit, "the controller hangs"
            await FallingEdge(dut.clk)
        assert not self.analog


async def bench_for(dut):
    dut.i_valid.value = dut.table_valid.value = 0
    await start(dut)
    return Bench(dut)


@cocotb.test()
async def noisy_chips_with_glitches(dut):
    bench = await bench_for(dut)
    rng, trims = bench.rng, Counter()
    for seed, bits in enumerate(rng.permutation([*ADC_BITS] * 4)):
        ramp = random_ramp(rng, int(bits), ROWS)
        macro = Macro(weight_bits=2, adc_bits=int(bits))
        array = Array(macro, rng.integers(-1, 2, (ROWS, COLUMNS)), ramp, Chip(seed=seed, scale=2), (0,))
        bench.load(ramp.table, ramp.gain)
        for number in range(28):
            if number in (0, 1, 14):
                bench.convert(calibration(array))
                trims.update(array.trims.tolist())
            varied, inputs = random_conversion(rng, macro, ramp)
            bench.convert(conversion(varied, array, inputs, rng if number % 2 else None))
        bench.pauses, bench.stalls = rng.choice([0, 0.6, 0.9], 2)
        await bench.run()
        assert dut.macro_ramp_gain.value == ramp.gain and dut.fault.value == 0
    assert len(bench.done) * COLUMNS >= 100_000 and len(trims) == 1 << TRIM_BITS
    for bits in ADC_BITS:
        codes = np.concatenate([work.expected for work in bench.done if work.macro.adc_bits == bits])
        assert len(np.unique(codes)) == 1 << bits


@cocotb.test()
async def below_on_and_above_every_reference(dut):
    bench = await bench_for(dut)
    # One table serves all resolutions, each of which uses its beginning.
    whole = replace(random_ramp(bench.rng, 7, ROWS), gain=3)
    bench.load(whole.table, whole.gain)
    inputs = np.array([1] * 8 + [8] * 128 + [0] * 120)
    for bits in (7, 1, 6, 2, 5, 3, 4):
        ramp = Ramp(whole.gain, whole.start, whole.steps[: (1 << bits) - 1], whole.levels[: 1 << bits])
        sums = np.concatenate([ramp.references + offset for offset in (-1, 0, 1)])
        codes = np.concatenate([np.arange(len(ramp.steps)) + offset for offset in (0, 1, 1)])
        for first in range(0, len(sums), COLUMNS):
            wanted = np.resize(sums[first : first + COLUMNS], COLUMNS)
            eights, ones = np.divmod(np.abs(wanted), 8)
            rows = np.arange(ROWS)[:, None]
            weights = np.sign(wanted) * np.where(rows < 8, rows < ones, rows - 8 < eights)
            macro = Macro(weight_bits=2, input_bits=4, adc_bits=bits)
            work = conversion(macro, Array(macro, weights, ramp, IDEAL, (0,)), inputs)
            np.testing.assert_array_equal(work.expected, np.resize(codes[first : first + COLUMNS], COLUMNS))
            bench.convert(work)
    await bench.run()
    assert len(bench.done) == 10


@cocotb.test()
async def cycles_are_the_models(dut):
    bench = await bench_for(dut)
    weights = bench.rng.integers(-1, 2, (ROWS, COLUMNS))
    # The first few are limited by read-out, or just not.
    settings = [(bits, 3, InputMode.SLICED) for bits in (1, 2, 3)] + [(7, 1, InputMode.PULSE)]
    for input_bits, adc_bits, mode in settings + [(3, bits, mode) for bits in ADC_BITS for mode in InputMode]:
        macro = Macro(weight_bits=2, input_bits=input_bits, adc_bits=adc_bits, mode=mode)
        ramp = random_ramp(bench.rng, adc_bits, ROWS)
        bench.load(ramp.table, ramp.gain)
        array = Array(macro, weights, ramp, IDEAL, (0,))
        for _ in range(5):
            bench.convert(conversion(macro, array, np.full(ROWS, macro.input_limit)))
        await bench.run()
        times = [work.times for work in bench.done[-5:]]
        assert times[0]["last pulse"] - times[0]["precharge"] == macro.mac_cycles
        assert times[0]["codes"] - times[0]["last pulse"] == macro.conversion_cycles <= (1 << adc_bits) + 4
        assert np.diff([each["codes"] for each in times]).tolist() == [macro.period(LANES)] * 4


@cocotb.test()
async def bad_tables_raise_a_fault(dut):
    bench = await bench_for(dut)
    macro, good = Macro(weight_bits=2, adc_bits=2), Ramp(1, ROWS, (1, ROWS - 2, 1), (-256, -9, -1, 0))
    array = Array(macro, bench.rng.integers(-1, 2, (ROWS, COLUMNS)), good, IDEAL, (0,))
    for cells, gain, settings, fault in (
        ([], 1, {}, TableFault.SHORT_TABLE),
        ([5, 1, 1], 1, {}, TableFault.SHORT_TABLE),
        ([0, 1, 1, 1], 1, {}, TableFault.EMPTY_STEP),
        ([5, 1, 1, 0, 1], 1, {}, TableFault.EMPTY_STEP),
        ([ROWS + 1, 1, 1, 1], 1, {}, TableFault.OVER_BUDGET),
        ([5, 1, ROWS - 1, 1], 1, {}, TableFault.OVER_BUDGET),
        ([5, 1, 1, 1], 0, {}, TableFault.ZERO_SETTING),
        ([5, 1, 1, 1], 1, {"input_bits": 0}, TableFault.ZERO_SETTING),
        ([5, 1, 1, 1], 1, {"adc_bits": 0}, TableFault.ZERO_SETTING),
    ):
        # The bench fails on a precharge or on codes that no `convert` has announced.
        bench.load(cells, gain)
        bench.command(**{"input_bits": 3, "adc_bits": 2} | settings)
        bench.command(input_bits=3, adc_bits=1)
        await bench.run()
        assert dut.fault.value == fault
        # What follows the entries that a conversion uses does not matter.
        bench.load([*good.table, *[9] * 130], good.gain)
        bench.convert(conversion(macro, array, bench.rng.integers(-9, 9, ROWS)))
        await bench.run()
        assert dut.fault.value == TableFault.NONE


@pytest.mark.parametrize(
    "bench",
    [
        noisy_chips_with_glitches,
        below_on_and_above_every_reference,
        cycles_are_the_models,
        bad_tables_raise_a_fault,
    ],
    ids=lambda bench: bench.func.__name__,
)
def test_controller(bench):
    simulate(Nladc(rows=ROWS, columns=COLUMNS, lanes=LANES), bench)
