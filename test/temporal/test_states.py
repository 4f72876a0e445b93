"""Coarse, repeated and predicted bodies on their way through the temporal stage."""

from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Frame, Pipeline, Settings
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.causal import CausalSmoother
from hmr_ros.temporal.offline import smooth_offline
from support import scenes
from support.bodies import body_at
from support.keypoints import detected


@pytest.fixture(scope="module")
def fitted():
    views = [detected([scenes.walker(n)], n / 30, np.random.default_rng(n), 3) for n in range(12)]
    return [frame.bodies[0] for frame in Pipeline(Settings(temporal="off")).run(views)]


@pytest.fixture(params=["causal", "full"])
def smooth(request, model):
    def smoothed(bodies, first=0):
        frames = [Frame(n / 30, (body,), watched=True) for n, body in enumerate(bodies, first)]
        if request.param == "full":
            frames = list(smooth_offline(model, TemporalWeights.load(), frames))
        else:
            frames = list(map(CausalSmoother(model, TemporalWeights.load()).step, frames))
        assert all(frame.watched for frame in frames)
        return [body for frame in frames for body in frame.bodies]

    return smoothed


def test_a_coarse_body_passes_through_and_pulls_on_no_fitted_one(smooth, fitted):
    near, far = (body_at(scenes.pose_at(0, (x, 0)), 0.3, coarse=True, measured=5 / 30) for x in (0, 2))
    first, second = (smooth([*fitted[:5], coarse, *fitted[6:]]) for coarse in (near, far))
    assert (first[5], second[5]) == (near, far)
    assert all(np.array_equal(first[n].joints, second[n].joints) for n in (4, 6, 11))
    assert np.abs(first[6].joints - smooth(fitted[6:], 6)[0].joints).max() < 0.005
    assert not first[6].velocities.any()
    assert smooth([near] * 70) == [near] * 70


def test_a_repeated_pose_carries_the_current_frames_state(smooth, fitted):
    state = {"confidence": 0.25, "cameras": ("b",), "seen": np.arange(24) < 3, "covariance": np.ones((24, 3, 3))}
    *_, last, repeated = smooth([*fitted, replace(fitted[-1], **state)])
    assert np.array_equal(repeated.joints, last.joints)
    assert (repeated.measured, repeated.evidence, repeated.velocities.any()) == (fitted[-1].measured, None, False)
    for name, value in state.items():
        assert np.array_equal(getattr(repeated, name), value), name


def test_a_prediction_that_lasts_five_seconds_stays_where_fusion_put_it(smooth, fitted):
    lost = replace(fitted[-1], predicted=True, evidence=None, cameras=())
    predictions = [replace(lost, covariance=lost.covariance + (n / 30) ** 2 * np.eye(3)) for n in range(1, 151)]
    last = smooth([*fitted, *predictions])[-1]
    assert (last.predicted, last.measured) == (True, lost.measured)
    assert np.abs(last.joints - lost.joints).max() < 0.05
    assert np.allclose(last.covariance, predictions[-1].covariance)
