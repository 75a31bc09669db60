"""``python -m golden run``, and what ``python -m fpga run`` shares with it."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from golden.boxes import NMS_THRESHOLD, SCORE_THRESHOLD
from golden.cli import Outcome, fraction
from golden.draw import draw, picture_path, save_picture
from golden.dump import write_dump
from golden.errors import require
from golden.images import Placement
from golden.layers import IMAGE
from golden.model import Model

TOP_CLASSES = 5


def add_detection_options(parser: argparse.ArgumentParser, threshold: float) -> None:
    add = parser.add_argument
    add("--threshold", type=fraction, default=threshold, help="keep scores above this (default: %(default)s)")
    add("--nms", type=fraction, default=NMS_THRESHOLD, help="greatest IoU in a class (default: %(default)s)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a file that `golden quantize` wrote")
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("--dump", type=Path, metavar="DIR", help="write the tensors to this folder")
    parser.add_argument("--draw", type=picture_path, metavar="FILE", help="write the picture with its boxes")
    add_detection_options(parser, SCORE_THRESHOLD)


def _top_classes(model: Model, tensors: Mapping[int, np.ndarray]) -> Outcome:
    scores, names = model.classify(tensors), model.graph.names
    classes = [
        {"class": index, "label": names[index] if names else str(index), "score": float(scores[index])}
        for index in np.argsort(-scores, kind="stable")[:TOP_CLASSES].tolist()
    ]
    lines = [f"{each['score']:.3f}  {each['label']}" for each in classes]
    return Outcome("\n".join(lines), {"detections": [], "classes": classes})


def present(
    args: argparse.Namespace, model: Model, tensors: Mapping[int, np.ndarray], placement: Placement
) -> Outcome:
    """Dump `tensors`, find the objects in their heads and draw them, as the flags of `configure` ask.

    A classifier gives its best classes.
    """
    require(
        not (args.draw and args.draw.resolve() == args.image.resolve()),
        f"{args.draw}: is the input image; choose another name for the picture",
    )
    if args.dump:
        write_dump(args.dump, model, tensors)
    if model.graph.classifies and not args.draw:
        return _top_classes(model, tensors)
    if not model.graph.heads and not args.draw:
        return Outcome("the network has no head to read boxes from", {"detections": []})
    found = model.detect(tensors, placement, args.threshold, args.nms)
    if args.draw:
        save_picture(draw(args.image, found, model.graph.names), args.draw)

    boxes = np.clip(found.boxes, 0, np.tile(placement.size, 2)).round(2).tolist()
    labels = [model.graph.names[index] for index in found.classes]
    rows = list(zip(labels, found.scores.tolist(), boxes, strict=True))
    width = max(map(len, labels), default=0)
    lines = [
        f"{label:{width}}  {score:.2f}  " + " ".join(f"{side:5.0f}" for side in box)
        for label, score, box in rows
    ]
    detections = [{"label": label, "score": score, "box": box} for label, score, box in rows]
    return Outcome("\n".join(lines) or f"nothing scores above {args.threshold}", {"detections": detections})


def run(args: argparse.Namespace) -> Outcome:
    model = Model.load(args.model)
    x, placement = model.prepare(args.image)
    return present(args, model, {IMAGE: x, **model.run(x)}, placement)
