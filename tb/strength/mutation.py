"""``python -m tb.strength.mutation``: plant random faults in the RTL, and count those that tests catch."""

import argparse
import hashlib
import json
import random
import re
import sys

import pytest

from fpga.ulx3s.top import Ulx3s
from golden.parallel import parallel_map
from hdl.core import Core
from hdl.preset import load_preset
from tb.fpga.boards import TINY
from tb.networks import SMALL
from tb.strength import mutants
from tb.strength.suites import EVERY_TEST, run_pytest, suite_of

ENOUGH = 0.95


def designs():
    cores = [Core(preset, preset.family.portable()) for preset in (*SMALL.values(), load_preset("imc"))]
    return [*cores, Ulx3s(TINY, portable=True)]


def first_failure(sites, number, tests, *options):
    """The first of `tests` that fails with mutant `number` of `sites` live, or None. 0 is no mutant."""
    listed = json.dumps(sites)
    settings = {mutants.SITES: listed, mutants.MUTANT: str(number)}
    cache = hashlib.sha256(listed.encode()).hexdigest()[:16]
    done = run_pytest(mutants.__name__, cache, tests, "-x", "--tb=no", *options, settings=settings)
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), done.stdout + done.stderr
    return re.search(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.M)[1] if done.returncode else None


def main(argv):
    parser = argparse.ArgumentParser(prog="python -m tb.strength.mutation", description=__doc__)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run just these mutants again")
    args = parser.parse_args(argv)
    possible = mutants.sites_of(designs())
    sites = sorted(random.Random(args.seed).sample(possible, args.count))
    if not args.only:
        print(f"Building {args.count} of {len(possible):,} possible mutants into the simulators", flush=True)
        failed = first_failure(sites, 0, EVERY_TEST, "-n", "auto", "--maxfail=0")
        assert not failed, f"{failed} fails with no mutant live"

    numbers, caught = args.only or range(1, args.count + 1), 0
    killers = parallel_map(lambda n: first_failure(sites, n, suite_of(sites[n - 1].file)), numbers)
    for number, killer in zip(numbers, killers, strict=True):
        print(
            f"{number:3} {sites[number - 1]}\n    {f'caught by {killer}' if killer else 'SURVIVED'}",
            flush=True,
        )
        caught += bool(killer)
    print(f"{caught} of {len(numbers)} mutants caught")
    return caught < ENOUGH * len(numbers)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
