"""``python -m golden study``: compare the level-fitting methods on real networks."""

import argparse
from pathlib import Path

from golden.cli import Outcome
from golden.errors import InputError
from golden.levels import MAX_BITS, METHODS
from golden.study.networks import NETWORKS
from golden.study.record import Record
from golden.study.sweep import missing, sweep

FINETUNE = "finetune"
_CIFAR_TEST_IMAGES = 10_000
_INPUTS = {
    "cifar10": ("DIR", "CIFAR-10 as train/CLASS/*.png and test/CLASS/*.png"),
    "resnet20": ("FILE", "ResNet-20's weights as safetensors"),
    "imagenet": ("DIR", "ImageNet validation images, in class folders or listed in dataset.txt"),
    "squad": ("FILE", "questions in SQuAD's JSON form"),
    "detector": ("NET", "a Darknet .cfg file"),
    "weights": ("FILE", "the detector's weights"),
    "images": ("DIR", "the detector's labelled images"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a run resumes from here"
    )
    data = parser.add_argument_group("data (a network is studied if its data is given)")
    for name, (metavar, text) in _INPUTS.items():
        data.add_argument(f"--{name}", type=Path, metavar=metavar, help=text)
    parser.add_argument("--only", nargs="+", choices=[*NETWORKS, FINETUNE], help="run just these")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS])
    widths = range(1, MAX_BITS + 1)
    parser.add_argument("--bits", nargs="+", type=int, choices=widths, default=[2, 3, 4, 5, 6])
    parser.add_argument(
        "--samples", type=int, metavar="N", help="samples to score (default: sized for two cores)"
    )
    parser.add_argument("--seed", type=int, default=0, help="draws the samples (default: 0)")
    tuning = parser.add_argument_group("fine-tuning ResNet-20")
    tuning.add_argument(
        "--tune-bits", type=int, choices=widths, default=3, help="of activations (default: 3)"
    )
    tuning.add_argument("--tune-weight-bits", type=int, choices=range(2, 9), help="default: float weights")
    tuning.add_argument("--tune-steps", type=int, default=3125, metavar="N", help="default: %(default)s")


def run(args: argparse.Namespace) -> Outcome:
    if args.tune_steps < 1 or (args.samples is not None and args.samples < 1) or args.seed < 0:
        raise InputError("--samples and --tune-steps must be at least 1, and --seed at least 0")
    paths = {name: getattr(args, name) for name in _INPUTS if getattr(args, name)}
    try:
        for name in _experiments(args, paths):
            if name == FINETUNE:
                _finetune(args)
            else:
                _sweep(args, name, paths)
    except ModuleNotFoundError as error:
        raise InputError(f'the study needs {error.name}; install it with pip install ".[study]"') from None
    from golden.study.summary import summarize

    return Outcome(*summarize(args.output))


def _experiments(args: argparse.Namespace, paths: dict[str, Path]) -> list[str]:
    for path in paths.values():
        path.stat()
    needs = {name: network.inputs for name, network in NETWORKS.items()}
    needs[FINETUNE] = needs["resnet20"]
    chosen = args.only or [name for name, inputs in needs.items() if paths.keys() & inputs]
    for name in chosen:
        if lacking := [f"--{flag}" for flag in needs[name] if flag not in paths]:
            raise InputError(f"{name} also needs {' and '.join(lacking)}")
    return chosen


def _sweep(args: argparse.Namespace, name: str, paths: dict[str, Path]) -> None:
    network = NETWORKS[name]
    scored = args.samples or network.scored
    settings = {"data": [paths[flag].resolve().name for flag in network.inputs], "seed": args.seed}
    record = Record(
        args.output / f"{name}.json", settings | {"calibration": network.calibration, "scored": scored}
    )
    if missing(record, args.methods, args.bits):
        sweep(network.load(paths, scored=scored, seed=args.seed), record, args.methods, args.bits)


def _finetune(args: argparse.Namespace) -> None:
    from golden.study.finetune import finetune

    settings = {
        "data": [args.resnet20.resolve().name, args.cifar10.resolve().name],
        "seed": args.seed,
        "calibration": NETWORKS["resnet20"].calibration,
        "scored": args.samples or _CIFAR_TEST_IMAGES,
        "bits": args.tune_bits,
        "weight_bits": args.tune_weight_bits,
        "steps": args.tune_steps,
    }
    weights = f"-w{args.tune_weight_bits}" if args.tune_weight_bits else ""
    record = Record(args.output / f"{FINETUNE}-a{args.tune_bits}{weights}.json", settings)
    if "fine-tuned" not in record.results:
        finetune(args.resnet20, args.cifar10, record)
