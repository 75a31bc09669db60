from dataclasses import replace

import numpy as np
import pytest

from golden.coding import quantize_coded
from golden.coding.balance import balanced, best_gains, can_balance
from golden.curves import Curve
from golden.darknet import load_darknet
from golden.levels import fit
from golden.quantization import observe
from golden.report.measure import measure
from golden.report.reference import aligned
from tb.golden.networks import RESIDUAL, noise, write_random

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("index", [0, 1, 5], ids=["grouped reader", "routes and pools", "upsampling"])
def test_gains_change_one_tensor_and_no_output(mixed_job, index):
    graph = mixed_job.graph
    gains = RNG.uniform(0.5, 2, graph.shape(index)[2]).astype(np.float32)
    x, _ = graph.prepare(noise(0))
    before, after = graph.run(x), balanced(graph, index, gains).run(x)
    assert can_balance(graph, index)
    np.testing.assert_allclose(after[index], before[index] * gains, atol=1e-4)
    np.testing.assert_allclose(after[9], before[9], atol=1e-4)


def test_curves_outputs_and_shortcuts_cannot_pass_gains(mixed_job, tmp_path):
    graph, residual = mixed_job.graph, load_darknet(write_random(tmp_path, RESIDUAL))
    curved = replace(graph, layers=(graph.layers[0].with_activation(Curve("mish")), *graph.layers[1:]))
    assert not can_balance(curved, 0) and not can_balance(graph, 8) and not can_balance(residual, 0)


def test_channels_of_other_sizes_come_to_share_levels():
    sizes = np.float32([0.5, 1, 1, 2, 0])
    x = RNG.integers(0, 4, (40, 40, 5)).astype(np.float32) * sizes
    gains = best_gains([x], 2)
    np.testing.assert_allclose(gains, [2, 1, 1, 0.5, 1], rtol=0.02)
    assert fit(x * gains, 2, "kmeans").mse(x * gains) < fit(x, 2, "kmeans").mse(x) / 100
    assert best_gains([x * 0], 2).tolist() == [1] * 5


def test_auto_evens_out_a_lopsided_layer_and_the_report_follows(starter_job):
    lopsided = np.resize(np.float32([0.5, 2]), starter_job.graph.shape(0)[2])
    graph, images = balanced(starter_job.graph, 0, lopsided), starter_job.images[:4]
    model = quantize_coded(
        replace(starter_job, graph=graph, images=images, statistics=observe(graph, images)), {0: 4}
    )
    gains = np.array(model.provenance["coding"]["gains"]["0"])
    assert np.median(gains[::2]) > 2 * np.median(gains[1::2])
    followed, ignored = (
        measure(model, each, images[:1], jobs=1)[0].snr for each in (aligned(graph, model), graph)
    )
    assert followed > ignored + 6
