"""``python -m golden system``."""

import argparse
import importlib.util
import json
import math
import pkgutil
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from golden.cli import Outcome, positive
from golden.errors import InputError, require
from golden.evaluation import METRICS, load_dataset
from golden.files import new_folder
from golden.macro.chip import Chip, Effect
from golden.macro.detector import DetectorSubject
from golden.macro.options import add_macro_options, macro_from
from golden.macro.plots import plot_accuracy, plot_costs
from golden.macro.system import System, study
from golden.macro.technology import load_technology
from golden.macro.trials import Subject, Trials
from golden.network import add_network_options, is_network, network_from
from golden.progress import progress
from golden.quantization import Job, Ranges, choose_images, observe
from golden.quantization.arithmetic import DEFAULT

_FILES = ("system.json", "scores.csv", "accuracy.png", "costs.png")
_FIGURES = {
    "macros": ("macros", ",d"),
    "cycles": ("cycles a frame", ",d"),
    "latency_ms": ("latency, ms", ".3f"),
    "tops": ("TOPS, layers pipelined", ".3g"),
    "tops_unpipelined": ("TOPS, layer after layer", ".3g"),
    "tops_per_watt": ("TOPS/W", ".1f"),
    "adc_share": ("ADC area over array area", ".1%"),
    "adc_share_with_logic": ("with counters and tables", ".1%"),
}


def _scales(text: str) -> list[float]:
    try:
        scales = sorted({float(word) for word in text.split(",")})
    except ValueError:
        scales = []
    if not scales or not all(0 < scale < math.inf for scale in scales):
        raise argparse.ArgumentTypeError(f"{text} is not a list of numbers above zero, such as 1,2,4")
    return scales


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", metavar="NET", help="a detector's file, resnet20, resnet18 or MODULE:FUNCTION")
    add("dataset", type=Path, nargs="?", metavar="DATASET", help="labelled images; for resnet20, an .npz")
    add("-o", "--output", type=Path, default=Path("build/system"), metavar="DIR", help="default: %(default)s")
    add("--limit", type=positive, metavar="N", help="score the first N images only")
    add_network_options(parser)
    add = parser.add_argument_group("detectors").add_argument
    add("--calib", type=Path, metavar="DIR", help="a folder of typical images")
    add("--labels", type=Path, metavar="PATH", help="the labels' folder or COCO file, if they lie elsewhere")
    add("--metric", type=str.lower, choices=METRICS, default="voc", help="default: %(default)s")
    add("--jobs", type=positive, metavar="N", help="workers (default: one a core)")
    add_macro_options(parser)
    add = parser.add_argument_group("chips").add_argument
    add("--chips", type=positive, default=3, metavar="N", help="Monte Carlo chips (default: %(default)s)")
    add("--seed", type=int, default=0, help="the first chip's (default: %(default)s)")
    add("--technology", type=Path, metavar="FILE", help="a TOML file of constants to replace")
    add("--without", default="", metavar="EFFECT,...", help=f"switch off: {', '.join(Effect)}")
    add("--noise-scales", type=_scales, default="1,2,4,8", metavar="X,...", help="default: %(default)s")
    add(
        "--tolerance",
        type=float,
        default=0.5,
        help="what an equally accurate ADC may lose (default: %(default)s)",
    )


def _detector(args: argparse.Namespace) -> Subject:
    require(args.calib, "--calib DIR is needed: a folder of typical images")
    graph = network_from(Path(args.network), args)
    samples = (
        load_dataset(args.dataset, graph.names, args.labels).samples[: args.limit] if args.dataset else []
    )
    images = choose_images(args.calib)
    job = Job(graph, images, observe(graph, progress(images, "calibrating")), DEFAULT, Ranges(), None, {})
    return DetectorSubject(job, samples, args.metric, args.jobs)


def _subject(args: argparse.Namespace) -> Subject:
    if is_network(Path(args.network)):
        return _detector(args)
    name = args.network.lower().replace("-", "")
    require(
        name in ("resnet18", "resnet20") or ":" in name,
        f"{args.network}: is no detector's file, resnet20, resnet18 or MODULE:FUNCTION",
    )
    extra, needed = ("torch", ["torch"]) if ":" in name else ("study", ["torch", "safetensors"])
    require(all(map(importlib.util.find_spec, needed)), f"{args.network} needs rampnpu[{extra}] installed")
    if name == "resnet20":
        from golden.macro.resnets import resnet20_subject

        require(args.weights and args.dataset, "resnet20 needs --weights FILE.safetensors and a DATASET.npz")
        return resnet20_subject(args.weights, args.dataset, args.limit)
    require(not (args.weights or args.dataset), f"{args.network} takes no --weights and no DATASET")
    if name == "resnet18":
        from golden.macro.resnets import resnet18_subject

        return resnet18_subject()
    from golden.nn.macro_sweep import ModelSubject

    try:
        factory = pkgutil.resolve_name(args.network)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load {args.network}: {error}") from None
    parts = factory() if callable(factory) else None
    require(
        isinstance(parts, tuple) and len(parts) in (3, 4),
        f"{args.network} must return (model, batches, score)",
    )
    assert parts
    return ModelSubject(*parts)


def _spread(scores: list[float]) -> str:
    return f"{fmean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"


def _lines(system: System) -> list[str]:
    designs = [design for design in (system.chosen, system.linear) if design]
    table: dict[str, list[Any]] = {"estimated": [f"{each.method}, {each.adc_bits} bits" for each in designs]}
    if system.chosen.scores:
        table[f"score (float: {system.float_score:.2f})"] = [_spread(each.scores) for each in designs]
    for key, (label, form) in _FIGURES.items():
        table[label] = [format(getattr(each.costs, key), form) for each in designs]
    for key, label in (("energy_uj", "energy, uJ"), ("area_mm2", "area, mm2")):
        parts = [getattr(each.costs, key) for each in designs]
        table[label] = [f"{sum(each.values()):.4g}" for each in parts]
        table |= {
            f"  {name} {label.split()[-1]}": [f"{each[name]:.3g}" for each in parts] for name in parts[0]
        }
    lines = [f"{label:26}" + "".join(f"{cell:>26}" for cell in cells) for label, cells in table.items()]
    for biasing, corners in system.by_corner.items():
        lines.append(
            f"{biasing}: " + ", ".join(f"{name} {_spread(scores)}" for name, scores in corners.items())
        )
    if not system.chosen.scores:
        lines.append("There is nothing to score, so the linear ADC has the same bits, not the same accuracy.")
    elif not system.linear:
        lines.append("No linear ADC that these macros can build scores as well.")
    return lines


def run(args: argparse.Namespace) -> Outcome:
    (macro, method), technology = macro_from(args), load_technology(args.technology)
    require(0 <= args.tolerance < math.inf, "--tolerance must be 0 or more")
    without = [word.strip().lower() for word in args.without.split(",") if word.strip()]
    chips = [Chip(seed=args.seed + n, without=without, technology=technology) for n in range(args.chips)]
    with new_folder(args.output, owned=_FILES) as folder:
        summary, scores, accuracy, costs = (folder / name for name in _FILES)
        trials = Trials(_subject(args))
        system = study(trials, macro, method, chips, args.noise_scales, args.tolerance)
        data = {
            "macro": asdict(macro),
            **asdict(system),
            "without": without,
            "technology": asdict(technology),
        }
        summary.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
        plot_costs(system, costs)
        if system.chosen.scores:
            trials.write(scores)
            plot_accuracy(system, accuracy)
    return Outcome("\n".join([str(macro), *_lines(system), f"wrote {args.output}"]), data)
