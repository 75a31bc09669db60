"""The page's sections, from the figures that were measured."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from golden.draw import draw
from golden.evaluation import ClassScore, Detector, Score
from golden.model import Model
from golden.report import charts
from golden.report.markup import Child, legend, table, tag
from golden.report.measure import LayerFigures

MAX_CLASS_CURVES = 120
_RECALLS = np.linspace(0, 1, 201)
_PICTURE = (640, 640)
_LISTED = 12
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True, eq=False)
class Report:
    """`detectors` holds the float network and then the model, by name. So does `scores`, or it is empty.

    A name's first word is the style class of its curves.
    """

    title: str
    model: Model
    layers: list[LayerFigures]
    measured: int
    detectors: dict[str, Detector]
    scores: dict[str, Score]
    metric: str
    samples: Sequence[Path]
    notes: Sequence[str]


def _decibels(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.1f} dB"


def _percent(share: float) -> str:
    return "<0.001%" if 0 < share < 0.001 else f"{share:.3g}%"


def _interval(low: float, high: float) -> str:
    return f"{low:z.3g} to {high:z.3g}"


def _number_type(layer: LayerFigures) -> str:
    return f"{len(layer.format.levels)} levels" if layer.format.levels else layer.format.dtype.name


def _summary(report: Report) -> Iterator[Element]:
    cards = [(f"{score.map:.2f}", f"{kind} mAP ({report.metric})") for kind, score in report.scores.items()]
    if report.scores:
        before, after = report.scores.values()
        cards.append((f"{after.map - before.map:+z.2f}", "change in mAP"))
    if noisy := [layer for layer in report.layers if layer.own_snr is not None]:
        worst = min(noisy, key=lambda layer: layer.own_snr or 0)
        cards.append((_decibels(worst.own_snr), f"lowest own SNR: layer {worst.index}"))
    if hidden := [layer for layer in report.layers if layer.kind != "head"]:
        worst = max(hidden, key=lambda layer: layer.saturation)
        cards.append((_percent(worst.saturation), f"most saturated hidden layer: {worst.index}"))
    graph = report.model.graph
    height, width, channels = graph.input_shape
    facts = (
        f"{width}×{height}×{channels} input ({graph.resize}), {len(graph.layers)} layers, {graph.macs:,} MACs"
    )
    yield tag("header", tag("p", "Quantization report"), tag("h1", report.title), tag("p", facts))
    yield tag("div", *(tag("div", tag("b", figure), label) for figure, label in cards), class_="cards")
    yield from (tag("p", note, class_="note") for note in report.notes)


def _layers(report: Report) -> Iterator[Element]:
    yield tag("h2", "Layers")
    yield tag(
        "p",
        f"Images measured: {report.measured:,}. SNR compares a tensor with the float network's, and so holds "
        "the noise of all layers before it. Own SNR gives the float layer the integer layer's input, and so "
        "holds that layer's noise alone. Saturated values lay outside the range. A head's range may leave "
        "out logits that only say “nothing here”, so its SNR is taken against float values clamped to it.",
    )
    yield legend(own="own SNR, in dB by layer", total="SNR")
    yield tag("div", charts.noise_chart(report.layers), class_="scroll wide")
    headings = (
        "Layer",
        "Kind",
        "Shape (HWC)",
        "Type",
        "Scale",
        "Zero point",
        "Range",
        "Saturated",
        "Own SNR",
        "SNR",
    )
    rows: list[list[Child]] = [
        [
            tag("a", str(layer.index), href=f"#layer{layer.index}"),
            layer.kind,
            "×".join(map(str, layer.shape)),
            _number_type(layer),
            f"{layer.format.scale:.4g}",
            str(layer.format.zero_point),
            _interval(*layer.real(layer.span)),
            _percent(layer.saturation),
            _decibels(layer.own_snr),
            _decibels(layer.snr),
        ]
        for layer in report.layers
    ]
    yield table(headings, rows)


def _figure(title: str, detail: str, content: Element, **attributes: object) -> Element:
    return tag("figure", tag("figcaption", tag("b", title), tag("span", detail)), content, **attributes)


def _histograms(report: Report) -> Iterator[Element]:
    yield tag("h2", "Ranges")
    levels = {"level": "a level"} if any(layer.format.levels for layer in report.layers) else {}
    yield legend(bars="float values, counted on a log scale", range="the model's range", **levels)
    figures = (
        _figure(
            f"Layer {layer.index}, {layer.kind}, {_number_type(layer)}",
            f"values from {_interval(layer.tally.least, layer.tally.most)}; "
            f"{_percent(layer.saturation)} saturated",
            charts.histogram(layer),
            id=f"layer{layer.index}",
        )
        for layer in report.layers
    )
    yield tag("div", *figures, class_="tiles")


def envelope(score: ClassScore) -> np.ndarray:
    """The best precision that is reached at or beyond each of evenly spaced recalls."""
    best = np.maximum.accumulate(score.precision[::-1])[::-1]
    return np.append(best, 0)[np.searchsorted(score.recall, _RECALLS - 1e-9)]


def _accuracy(report: Report) -> Iterator[Element]:
    scores, ours = report.scores, report.scores["integer"]
    aps = {label: [100 * each.classes[label].ap for each in scores.values()] for label in ours.classes}
    labels = sorted(aps, key=lambda label: (aps[label][-1] - aps[label][0], aps[label][-1]))
    shown = f", the first {MAX_CLASS_CURVES} of {len(labels):,}" * (len(labels) > MAX_CLASS_CURVES)
    yield tag("h2", "Precision over recall")
    yield tag("p", f"At IoU 0.5. Images scored: {ours.images:,}. Classes in order of largest loss{shown}.")
    yield legend(**{kind: kind for kind in scores})
    means = {kind: np.mean([envelope(c) for c in each.classes.values()], 0) for kind, each in scores.items()}
    detail = "mAP " + " → ".join(f"{each.map:.2f}" for each in scores.values())
    figures = [
        _figure("Mean of the classes", detail, charts.curves("all classes", means, (400, 340)), class_="mean")
    ]
    for label in labels[:MAX_CLASS_CURVES]:
        name = report.model.graph.names[label]
        detail = f"AP {' → '.join(f'{ap:.1f}' for ap in aps[label])}, n = {ours.classes[label].objects:,}"
        precisions = {kind: envelope(each.classes[label]) for kind, each in scores.items()}
        figures.append(_figure(name, detail, charts.curves(name, precisions, (190, 130))))
    yield tag("div", *figures, class_="tiles small")


def _sample(image: Path, kind: str, detector: Detector, names: Sequence[str]) -> Element:
    x, placement = detector.prepare(image)
    found = detector.detect(detector.run_heads(x), placement)
    picture, jpeg = draw(image, found, names), io.BytesIO()
    picture.thumbnail(_PICTURE)
    picture.save(jpeg, "JPEG", quality=82)
    best = zip(found.classes[:_LISTED], found.scores, strict=False)
    listing = ", ".join(f"{names[label]} {score:.2f}" for label, score in best) or "nothing found"
    listing += f" and {len(found) - _LISTED:,} more" * (len(found) > _LISTED)
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    content = tag("div", tag("img", src=source, alt=f"{kind} detections in {image.name}"), tag("p", listing))
    return _figure(image.name, f"{kind}, {len(found):,} found", content)


def _samples(report: Report) -> Iterator[Element]:
    yield tag("h2", "Sample detections")
    names = report.model.graph.names
    pictures = (
        _sample(image, *entry, names) for image in report.samples for entry in report.detectors.items()
    )
    yield tag("div", *pictures, class_="pairs")


def _settings(record: Mapping[str, Any], prefix: str = "") -> Iterator[list[Child]]:
    for key, value in record.items():
        if key == "gains":
            yield [prefix + key, f"on the channels of layers {', '.join(value)}" if value else "none"]
        elif isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield [prefix + key, ", ".join(map(str, value)) if isinstance(value, list) else str(value)]


def render(report: Report) -> str:
    """The whole page. It has no scripts, and loads nothing."""
    sections = [*_summary(report), *_layers(report), *_histograms(report)]
    if report.scores:
        sections += _accuracy(report)
    if report.samples:
        sections += _samples(report)
    if settings := list(_settings(report.model.provenance)):
        sections.append(
            tag("details", tag("summary", "How the model was made"), table(("Setting", "Value"), settings))
        )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{report.title}: quantization report"),
        tag("style", Path(__file__).with_name("style.css").read_text()),
    )
    page = tag("html", head, tag("body", tag("main", *sections)), lang="en")
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"
