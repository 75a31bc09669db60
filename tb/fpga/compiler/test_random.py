"""Seeded random networks under random stalls: a sample of `make soak`."""

from tb.networks import SMALL
from tb.soak import SMALL_SIZES, attempt
from tb.strength.features import ALL, summary


def test_random_networks_are_exact_and_exercise_every_case():
    found = set()
    for seed in range(120):
        for preset in SMALL.values():
            verdict = attempt(preset, seed, SMALL_SIZES)
            assert not verdict.wrong, f"seed {seed} on {preset.name}"
            found |= verdict.features
    assert found == ALL, summary(found)
