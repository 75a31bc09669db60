from dataclasses import replace

import numpy as np
import pytest

from golden.errors import InputError
from golden.macro.chip import Array, Chip, Corner, Effect, Mapped
from golden.macro.geometry import Macro
from golden.macro.ramp import Ramp
from golden.macro.technology import CONSTANTS, load_technology

MACRO = Macro(adc_bits=3, columns=1024)
RAMP = Ramp(5, 100, (10, 40, 30, 20, 1, 49, 70), (-600, -350, -170, -50, 2, 120, 400, 800))
MV = load_technology().ramp_cell_mv / RAMP.gain  # of one MAC unit
FLAWS = (Effect.MISMATCH, Effect.OFFSET, Effect.NOISE, Effect.COMPRESSION)


def only(*effects, **options):
    return Chip(without=[effect for effect in Effect if effect not in effects], **options)


def voltages(chip, weights, inputs):
    array = Array(MACRO, weights, RAMP, chip, (0,))
    return array.voltages(np.float32(inputs), array.noise(len(inputs)), array.trims)


@pytest.fixture(scope="module")
def product():
    chance = np.random.default_rng(0)
    return chance.integers(-7, 8, (100, 11)), np.float32(chance.integers(-20, 21, (300, 100)))


def test_each_macro_converts_its_own_part(product):
    weights, inputs = product
    expected = sum(
        np.array(RAMP.levels)[((inputs[:, part] @ weights[part])[..., None] >= RAMP.references).sum(-1)]
        for part in (slice(0, 33), slice(33, 66), slice(66, 100))
    )
    for chip in (None, only(), only(Effect.REPLICA, Effect.CALIBRATION)):
        np.testing.assert_array_equal(
            Mapped(replace(MACRO, columns=4), weights, RAMP, chip)(inputs), expected
        )


@pytest.mark.parametrize("effect", FLAWS)
def test_each_flaw_shows_alone_and_follows_the_seed(product, effect):
    weights, inputs = product
    ideal, first, again, other = (
        Mapped(MACRO, weights, RAMP, chip)(inputs)
        for chip in (None, only(effect), only(effect), only(effect, seed=1))
    )
    assert (first != ideal).any() and (first == again).all()
    assert (first != other).any() == (effect != Effect.COMPRESSION)


def test_codes_count_the_references_reached(product):
    weights, inputs = product[0][:36], product[1][:, :36]
    array = Array(MACRO, weights, RAMP, Chip(scale=30), (0,))
    noise = array.noise(len(inputs))
    reached = array.voltages(inputs, noise, array.trims)[..., None] >= array.references
    np.testing.assert_array_equal(array.codes(inputs, noise), reached.sum(-1))


def test_effects_have_their_stated_sizes():
    technology, fours = load_technology(), np.full((1, 1024), 4)
    spreads = {effect: voltages(only(effect, scale=2), fours, [[10]]).std() for effect in FLAWS[:3]}
    assert spreads[Effect.MISMATCH] == pytest.approx(
        2 * technology.mismatch_percent / 100 * 10 * 4**0.5, rel=0.1
    )
    assert spreads[Effect.OFFSET] * MV == pytest.approx(2 * technology.offset_mv, rel=0.1)
    assert spreads[Effect.NOISE] * MV == pytest.approx(2 * technology.noise_mv, rel=0.1)


def test_compression_equals_a_stepped_discharge():
    lines, per_volt = np.zeros(2), load_technology().compression_percent_per_volt / 100
    for _ in range(1000):
        lines += np.array([63 * 7 * 3, 63 * 7]) * MV / 1000 * (1 - per_volt * lines / 1000)
    got = voltages(only(Effect.COMPRESSION), np.array([[7], [7], [-7], [7]]), [[63, 63, -63, -63]])
    assert got.item() * MV == pytest.approx(lines[0] - lines[1], rel=1e-4)
    assert got.item() < 0.99 * 63 * 7 * 2


def test_calibration_leaves_half_a_cell_either_way():
    residue = (
        voltages(only(Effect.OFFSET, Effect.CALIBRATION, scale=0.7), np.zeros((1, 1024)), [[0]]) / RAMP.gain
    )
    assert np.abs(residue).max() <= 0.5 and abs(residue.mean()) < 0.03


@pytest.mark.parametrize("corner", [Corner.SLOW, Corner.FAST])
def test_replica_biasing_cancels_a_corner(product, corner):
    weights, inputs = product
    ideal = Mapped(MACRO, weights, RAMP)(inputs)
    kept, lost = (
        Mapped(MACRO, weights, RAMP, only(*on, corner=corner))(inputs) for on in ([Effect.REPLICA], [])
    )
    # Only sums that lie exactly on a reference can go either way.
    assert np.mean(kept != ideal) < 0.02 and np.mean(lost != ideal) > 0.3
    assert (lost.std() > ideal.std()) == (corner == Corner.FAST)


def test_a_technology_file_replaces_what_it_names(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        'Noise_mV = 4\nclock_mhz = { value = 50, source = "our chip" }\n'
    )
    technology, default = load_technology(path), load_technology()
    assert technology == replace(default, noise_mv=4, clock_mhz=50)
    assert (technology.sources["clock_mhz"], technology.sources["noise_mv"]) == ("our chip", "assumed")
    assert all(default.sources[name].startswith(("assumed", "gate model")) for name in CONSTANTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("noise_mv = 0", "switched off by its name"),
        ("noise_mv = nan", "above zero"),
        ('noise_mv = "1,5"', "must be a number"),
        ("noise = 1", "unknown constant noise"),
        ("noise_mv = { unit = 1 }", "takes a value"),
        ("noise_mv 1", "line 1"),
        ("", "holds no settings"),
    ],
)
def test_bad_technology_files(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        load_technology(path)


def test_effects_go_off_by_name_only():
    with pytest.raises(InputError, match="switched off by name"):
        Chip(scale=0)
    with pytest.raises(InputError, match="no effect 'jitter'"):
        Chip(without=["jitter"])
