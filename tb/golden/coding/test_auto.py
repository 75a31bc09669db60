from dataclasses import replace

import numpy as np
import pytest

from golden.coding import quantize_coded
from golden.coding.distance import Target
from golden.quantization import choose_images
from golden.starter import write_starter


def distance(model, job, images):
    total = 0
    for image in images:
        target = Target(job.graph, job.graph.run_heads(job.graph.prepare(image)[0]))
        heads = model.run_heads(model.prepare(image)[0])
        total += target.distance({index: model.format(index).dequantize(x) for index, x in heads.items()})
    return total


def test_auto_beats_the_plain_methods_on_unseen_images(starter_job, tmp_path):
    files = write_starter(tmp_path / "more", calibration=16, test=24)  # On fewer, one object decides.
    job, images = replace(starter_job, images=choose_images(files.calib)), choose_images(files.test)
    auto, *others = (quantize_coded(job, {0: 2, 2: 2}, method) for method in ("auto", "bskmq", "kmeans"))
    assert all(len(layer.output.levels or ()) <= 4 for layer in auto.convolutions.values())
    assert distance(auto, job, images) < min(distance(each, job, images) for each in others)


def test_auto_takes_signed_layers_mixed_widths_and_a_network_without_heads(mixed_job):
    job = replace(mixed_job, graph=replace(mixed_job.graph, layers=mixed_job.graph.layers[:-1]))
    model = quantize_coded(job, {0: 3, 1: 1, 5: 2})
    assert [len(model.format(index).levels) for index in (0, 1, 5)] == [8, 2, 4]


def test_the_distance_sees_objects_and_ignores_the_background(mixed_job):
    head = np.full(mixed_job.graph.shape(9), -12, np.float32)
    head[3, 3, :7] = [0, 0, 0, 0, 5, 5, -5]
    target = Target(mixed_job.graph, {9: head})

    def moved(place, by):
        changed = head.copy()
        changed[place] += by
        return target.distance({9: changed})

    assert moved(np.s_[5:], -3) == pytest.approx(0, abs=1e-6)
    assert 0.01 < moved((3, 3, 2), 0.2) < moved((3, 3, 4), -8)
