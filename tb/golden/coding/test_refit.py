from dataclasses import replace

import numpy as np
import pytest

from golden.coding import quantize_coded
from golden.coding.refit import can_refit, refitted
from golden.layers import Conv

RNG = np.random.default_rng(0)
INPUTS = list(RNG.normal(1, 1, (8, 30, 26, 4)).astype(np.float32))


def conv(groups=1, stride=1):
    weights = RNG.normal(size=(6, 4 // groups, 3, 2)).astype(np.float32)
    return Conv((-1,), weights, RNG.normal(size=6).astype(np.float32), stride, 0, groups)


@pytest.mark.parametrize("layer", [conv(), conv(groups=2, stride=2)])
def test_a_gain_and_an_offset_of_each_channel_are_undone(layer):
    distorted = [x * np.float32([0.8, 1.2, 1, 0.9]) + np.float32([0, 0.3, -0.2, 0]) for x in INPUTS]
    wanted = layer.sums(INPUTS[0])
    before, after = (
        np.std(each.sums(distorted[0]) - wanted) for each in (layer, refitted(layer, distorted, INPUTS))
    )
    assert after < before / 20


def test_noise_does_not_shrink_the_response():
    layer, noisy = conv(), [x + RNG.normal(0, 0.4, x.shape).astype(np.float32) for x in INPUTS]
    fitted = refitted(layer, noisy, INPUTS)
    wanted, got = (np.stack([*map(each.sums, xs)])[..., 0] for each, xs in ((layer, INPUTS), (fitted, noisy)))
    assert np.polyfit(wanted.ravel(), got.ravel(), 1) == pytest.approx([1, 0], abs=1e-3)


def test_a_dead_input_leaves_the_layer_as_it_is():
    layer, blank = conv(), [np.zeros_like(INPUTS[0])]
    fitted = refitted(layer, blank, blank)
    np.testing.assert_allclose(fitted.weights, layer.weights)
    np.testing.assert_allclose(fitted.bias, layer.bias, rtol=1e-6)


def test_it_takes_two_samples_for_each_weight():
    assert can_refit(conv(), [INPUTS[0][:8, :9]]) and not can_refit(conv(), [INPUTS[0][:8, :8]])


def test_only_auto_changes_weights_and_only_from_a_coded_layer_on(starter_job):
    job = replace(starter_job, images=starter_job.images[:2])
    plain = job.quantize().convolutions

    def changed(method):
        layers = quantize_coded(job, {4: 2}, method).convolutions
        return {
            n for n, each in layers.items() if np.abs(each.weights - plain[n].weights.astype(int)).max() > 3
        }

    assert not changed("kmeans")
    assert min(changed("auto")) >= 4
