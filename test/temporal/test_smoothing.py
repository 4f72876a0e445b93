from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Pipeline, Settings
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.pipeline.smoothing import Smoothing
from support import scenes
from support.keypoints import detected

TRUTH = [scenes.pose_at(frame / 30, (0.01 * frame - 0.4, 0)) for frame in range(75)]
FRAMES = [detected([pose], frame / 30, np.random.default_rng(frame), 3) for frame, pose in enumerate(TRUTH)]


def joints(frames):
    return np.array([frame.bodies[0].joints for frame in frames])


@pytest.fixture(scope="module")
def results():
    return {mode: list(Pipeline(Settings(temporal=mode)).run(FRAMES)) for mode in ("off", "causal", "full")}


def test_smoothing_lowers_jitter_and_error_and_looking_ahead_lowers_them_more(results):
    errors = [joints(frames) - [scenes.joints_of(pose) for pose in TRUTH] for frames in results.values()]
    off, causal, full = (np.linalg.norm(np.diff(error, 2, axis=0), axis=-1).mean() for error in errors)
    assert full < 0.5 * causal < 0.4 * off
    off, causal, full = (np.linalg.norm(error, axis=-1).mean() for error in errors)
    assert full < causal < off


def test_later_frames_cannot_change_a_causal_result(results):
    assert np.array_equal(joints(Pipeline().run(FRAMES[:20])), joints(results["causal"][:20]))


def test_velocities_are_those_of_the_joints(results):
    assert np.allclose(
        np.mean([frame.bodies[0].velocities[0] for frame in results["causal"][5:]], 0), (0.3, 0, 0), atol=0.03
    )


def test_only_the_canonical_pose_is_smoothed_across_a_cut(model, results):
    T = rigid(exp(np.array([0, 0, 2])), np.array([3, 1, 0]))
    rig = [scenes.moved(camera, T) for camera in scenes.RIG]
    views = detected([TRUTH[20].transformed(T)], 20 / 30, np.random.default_rng(1), 3, rig)
    after = replace(Pipeline(Settings(temporal="off")).step(views), shot=1)
    smoothing = Smoothing(model)
    body = [smoothing.step(frame) for frame in [*results["off"][:20], after]][-1].bodies[0]
    assert scenes.error_of(body.joints, TRUTH[20].transformed(T)) < 0.04
    assert not np.allclose(body.body_pose, after.bodies[0].body_pose, atol=0.02)
