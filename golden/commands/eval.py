"""``python -m golden eval``, and what ``python -m fpga eval`` and ``search`` share with it."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from golden.boxes import SCORE_THRESHOLD
from golden.cfg import read_names
from golden.cli import Outcome, positive
from golden.commands.run import add_detection_options
from golden.diagnose.formats import Storage, add_storage_arguments, read_heads, storage_from
from golden.errors import InputError, require, within
from golden.evaluation import (
    METRICS,
    THRESHOLD,
    Dataset,
    Detector,
    Heads,
    Infer,
    Sample,
    evaluate,
    load_dataset,
)
from golden.evaluation.dataset import has_objects
from golden.graph import NO_HEAD, Graph
from golden.model import Model
from golden.network import add_network_options, is_network, network_from, refuse_network_options


def add_dataset_options(parser: argparse.ArgumentParser) -> None:
    """The DATASET argument and the flags of scoring. Add the argument that precedes DATASET first."""
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="a folder of images and their labels, or a COCO .json")
    add("--labels", type=Path, metavar="PATH", help="the labels' folder or COCO file, if they lie elsewhere")
    add("--metric", type=str.lower, choices=METRICS, default="voc", help="default: %(default)s")
    add("--limit", type=positive, metavar="N", help="use the first N images only")
    add("--jobs", type=positive, metavar="N", help="workers (default: one a core)")
    add_detection_options(parser, THRESHOLD)


def dataset_from(args: argparse.Namespace, graph: Graph) -> Dataset:
    require(graph.heads, NO_HEAD)
    dataset = load_dataset(args.dataset, graph.names, args.labels)
    samples = dataset.samples[: args.limit]
    require(has_objects(samples), f"the first {args.limit} images have no labelled object; raise --limit")
    return replace(dataset, samples=samples)


def score(
    args: argparse.Namespace,
    detector: Detector,
    infer: Infer | None = None,
    stored: Callable[[Dataset], Callable[[Sample], Heads]] | None = None,
) -> Outcome:
    """Evaluate as the flags of `add_dataset_options` ask, with the heads from `infer` if it is given."""
    graph = detector.graph if isinstance(detector, Model) else detector
    dataset = dataset_from(args, graph)
    result = evaluate(
        detector,
        dataset.samples,
        args.metric,
        infer=infer,
        stored=stored(dataset) if stored else None,
        threshold=args.threshold,
        nms=args.nms,
        jobs=args.jobs,
    )
    width = max(len("class"), *map(len, graph.names))
    lines = [f"{'class':{width}}  objects      AP  precision  recall"]
    classes = []
    for index, each in result.classes.items():
        name, ap = graph.names[index], 100 * each.ap
        precision, recall = (100 * value for value in each.at(SCORE_THRESHOLD))
        classes.append(
            {"label": name, "objects": each.objects, "ap": ap, "precision": precision, "recall": recall}
        )
        lines.append(f"{name:{width}}  {each.objects:7}  {ap:6.2f}  {precision:9.2f}  {recall:6.2f}")
    lines.append(f"(precision and recall at IoU 0.5, of scores above {max(SCORE_THRESHOLD, args.threshold)})")
    lines += [f"note: {note}" for note in dataset.notes]
    if result.extra:
        lines.append("  ".join(f"{name} {value:.2f}" for name, value in result.extra.items()))
    lines.append(f"mAP {result.map:.2f} ({args.metric}) on {result.images:,} images")
    data = {"map": result.map, "images": result.images, "metric": args.metric, **result.extra}
    return Outcome("\n".join(lines), {**data, "classes": classes, "notes": dataset.notes})


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL|NET", help="an integer model, or a float network")
    add_dataset_options(parser)
    add_network_options(parser)
    parser.add_argument(
        "--heads",
        type=Path,
        metavar="DIR",
        help="score your hardware's heads: a folder in DIR for each image",
    )
    add_storage_arguments(parser)


def _stored_heads(
    folder: Path, model: Model, storage: Storage, dataset: Dataset
) -> Callable[[Sample], Heads]:
    """Reads an image's heads from the folder that bears its name, or its path within the data set."""
    require(folder.is_dir(), f"{folder}: not a folder")
    places: dict[Path, Path] = {}
    for sample in dataset.samples:
        path = sample.image.relative_to(dataset.folder)
        options = [folder / name for name in (path.with_suffix(""), path, path.stem, path.name)]
        place = next((option for option in options if option.is_dir()), None)
        if place is None:
            raise InputError(f"{folder}: has no folder {path.stem} for the heads of {sample.image}")
        places[sample.image] = place
    require(
        len(set(places.values())) == len(places), f"{folder}: images of one name need folders of their own"
    )
    return lambda sample: read_heads(places[sample.image], model, storage)


def run(args: argparse.Namespace) -> Outcome:
    if is_network(args.model):
        require(not args.heads, "--heads needs the integer model whose scales they have, not a float network")
        return score(args, network_from(args.model, args))
    model = Model.load(args.model)
    refuse_network_options(args)
    if args.names:
        names = read_names(args.names)
        with within(args.names):
            model = replace(model, graph=replace(model.graph, names=names))
    if args.heads:
        storage = storage_from(args)
        return score(args, model, stored=lambda dataset: _stored_heads(args.heads, model, storage, dataset))
    return score(args, model)
