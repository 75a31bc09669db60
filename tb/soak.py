"""``python -m tb.soak``: many random networks on every preset, with each failure shrunk to a small case."""

import argparse
import sys
from dataclasses import dataclass, field
from functools import partial

from fpga.compiler import compile_model
from fpga.driver import CoreError
from fpga.links.verilator import build
from golden.errors import InputError
from golden.parallel import parallel_map
from golden.progress import progress
from hdl.preset import NAMES, load_preset
from tb.frames import run_exactly
from tb.networks import SMALL, random_network
from tb.strength.features import exercised, summary

SIZES = {"layers": 8, "side": 40, "channels": 24}
SMALL_SIZES = SIZES | {"side": 20, "channels": 10}
STALLS = (0.02, 0.1, 0.3)
SHRINKING_SEEDS = 20


@dataclass(frozen=True)
class Verdict:
    """What was `wrong` with a network, or that it was `refused`, or else the `features` that it exercised."""

    wrong: str = ""
    refused: bool = False
    features: set = field(default_factory=set)


def attempt(preset, seed, sizes):
    """Run one random network on `preset`, with a memory that stalls at random."""
    model, x = random_network(seed, **sizes)
    try:
        program = compile_model(model, preset)
    except InputError:
        return Verdict(refused=True)
    try:
        frame = run_exactly(model, x, program, stalls=STALLS[seed % len(STALLS)])
    except (CoreError, AssertionError) as error:
        return Verdict(wrong=str(error))
    return Verdict(features=exercised(program, frame))


def shrink(fails, seed, sizes):
    """A seed and sizes, none of which can be made smaller, for which ``fails(seed, sizes)`` holds."""
    for name, size in sizes.items():
        for smaller in (sizes | {name: less} for less in sorted({1, size // 2, size - 1}) if 0 < less < size):
            # Other sizes draw another network, so the same fault may need another seed.
            for other in (seed, *range(SHRINKING_SEEDS)):
                if fails(other, smaller):
                    return shrink(fails, other, smaller)
    return seed, sizes


def _fails(preset, seed, sizes):
    return attempt(preset, seed, sizes).wrong


def main(argv):
    parser = argparse.ArgumentParser(prog="python -m tb.soak", description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first network")
    parser.add_argument("--presets", nargs="+", default=[*SMALL, *NAMES])
    args = parser.parse_args(argv)
    presets = [SMALL.get(name) or load_preset(name) for name in args.presets]
    for preset in presets:
        build(preset)

    def case(seed):
        preset = presets[seed % len(presets)]
        return preset, seed, SMALL_SIZES if preset.name in SMALL else SIZES

    seeds = range(args.seed, args.seed + args.count)
    verdicts = list(progress(parallel_map(lambda seed: attempt(*case(seed)), seeds), "soaking", args.count))
    failed = [seed for seed, verdict in zip(seeds, verdicts, strict=True) if verdict.wrong]
    for preset, seed, sizes in map(case, failed):
        seed, sizes = shrink(partial(_fails, preset), seed, sizes)
        print(f"{preset.name}: random_network({seed}, **{sizes}): {_fails(preset, seed, sizes)}")
    refused = sum(verdict.refused for verdict in verdicts)
    print(summary(set().union(*(verdict.features for verdict in verdicts))))
    print(
        f"{args.count - len(failed) - refused} passed, {len(failed)} failed, {refused} refused as too large"
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
