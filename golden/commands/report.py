"""``python -m golden report``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from golden.cli import Outcome, positive
from golden.commands.eval import add_dataset_options, dataset_from
from golden.errors import InputError, require, within
from golden.evaluation import Detector, Sample, evaluate
from golden.files import new_file
from golden.graph import Graph
from golden.images import SUFFIXES, files_under, find_images
from golden.model import Model
from golden.network import describe_network, load_network
from golden.onnx.options import OnnxOptions
from golden.report.measure import measure
from golden.report.page import Report, render
from golden.report.reference import aligned, dequantized

MAX_SAMPLES = 100


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file that `golden quantize` wrote")
    add_dataset_options(parser)
    add("-o", "--output", type=Path, required=True, metavar="FILE.html", help="the page to write")
    add("--net", type=Path, metavar="NET", help="the float network that MODEL was made from")
    add("--weights", type=Path, metavar="FILE", help="NET's weights; default: the .weights beside it")
    add(
        "--measure",
        type=positive,
        default=16,
        metavar="N",
        help="images for the layers' figures (default: 16)",
    )
    add("--samples", type=int, default=4, metavar="N", help="pictures with their detections (default: 4)")
    parser.epilog = "DATASET may also be one image, or a folder without labels."


def _spread(images: Sequence[Path], count: int) -> list[Path]:
    """Up to `count` images, from all over the list."""
    count = min(count, len(images))
    return [images[index * len(images) // count] for index in range(count)]


def _images(args: argparse.Namespace, model: Model, notes: list[str]) -> tuple[list[Path], list[Sample]]:
    """The images, and their labels if they have any."""
    if args.dataset.suffix.lower() in SUFFIXES and not args.dataset.is_dir():
        return [args.dataset], []
    try:
        dataset = dataset_from(args, model.graph)
    except InputError as error:
        has_labels = (
            args.labels or args.dataset.is_file() or files_under(args.dataset, (".txt", ".xml", ".json"))
        )
        if has_labels and model.graph.heads:
            raise
        notes.append(f"Accuracy was not measured: {error}.")
        return find_images(args.dataset)[: args.limit], []
    notes += dataset.notes
    return [sample.image for sample in dataset.samples], dataset.samples


def _network(args: argparse.Namespace, model: Model, notes: list[str]) -> Graph:
    if args.net is None:
        require(not args.weights, "--weights needs --net")
        notes.append(
            "No --net was given, so the float network has the model's rounded weights: the figures show "
            "what the activations lose, and leave out what the weights lose."
        )
        return dequantized(model)
    network = load_network(args.net, args.weights, onnx=OnnxOptions.behind(model.graph))
    ours = describe_network(args.net, network)["sha256"]
    with within(args.net):
        network = aligned(network, model)
    if model.provenance.get("network", {}).get("sha256", ours) != ours:
        notes.append(f"The weights of {args.net.name} are not those that the model was made from.")
    return network


def run(args: argparse.Namespace) -> Outcome:
    require(args.output.suffix.lower() in (".html", ".htm"), f"{args.output}: name the page with .html")
    require(0 <= args.samples <= MAX_SAMPLES, f"--samples must lie in 0..{MAX_SAMPLES}")
    model = Model.load(args.model)
    notes: list[str] = []
    network = _network(args, model, notes)
    images, labelled = _images(args, model, notes)
    detectors: dict[str, Detector] = {"float" if args.net else "float activations": network, "integer": model}
    measured = _spread(images, args.measure)
    with new_file(args.output) as scratch:
        layers = measure(model, network, measured, args.jobs)
        scores = {
            kind: evaluate(
                detector, labelled, args.metric, threshold=args.threshold, nms=args.nms, jobs=args.jobs
            )
            for kind, detector in detectors.items()
            if labelled
        }
        samples = _spread(images, args.samples if model.graph.heads else 0)
        report = Report(
            args.model.name, model, layers, len(measured), detectors, scores, args.metric, samples, notes
        )
        scratch.write_text(render(report), encoding="utf-8", errors="replace")

    lines = [f"note: {note}" for note in notes]
    lines += [f"{kind} mAP {score.map:.2f} ({args.metric})" for kind, score in scores.items()]
    data = {
        "report": str(args.output),
        "images": len(images),
        "map": scores["integer"].map if scores else None,
        "float_map": scores["float"].map if scores and args.net else None,
        "layers": [
            {"layer": each.index, "saturation": each.saturation, "snr": each.snr, "own_snr": each.own_snr}
            for each in layers
        ],
        "notes": notes,
    }
    return Outcome("\n".join([*lines, f"wrote {args.output}"]), data)
