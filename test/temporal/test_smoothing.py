from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Pipeline, Settings
from hmr_ros.body.fitting import Linearised, residuals
from hmr_ros.body.landmarks import HIPS, sampled_points
from hmr_ros.body.skeleton import FEET, JOINT
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.causal import CausalSmoother
from hmr_ros.temporal.objective import Weighting, with_torso_targets
from hmr_ros.temporal.offline import smooth_offline
from hmr_ros.training.metrics import motion_metrics
from support import scenes
from support.keypoints import detected

TRUTH = [scenes.pose_at(frame / 30, (0.01 * frame - 0.4, 0)) for frame in range(75)]
FRAMES = [detected([pose], frame / 30, np.random.default_rng(frame), 3) for frame, pose in enumerate(TRUTH)]


def joints(frames):
    return np.array([frame.bodies[0].joints for frame in frames])


@pytest.fixture(scope="module")
def results():
    return {mode: list(Pipeline(Settings(temporal=mode)).run(FRAMES)) for mode in ("off", "causal", "full")}


def test_smoothing_lowers_jitter_and_error_and_looking_ahead_lowers_jitter_more(results):
    errors = [joints(frames) - [scenes.joints_of(pose) for pose in TRUTH] for frames in results.values()]
    off, causal, full = (np.linalg.norm(np.diff(error, 2, axis=0), axis=-1).mean() for error in errors)
    assert full < 0.5 * causal < 0.4 * off
    off, causal, full = (np.linalg.norm(error, axis=-1).mean() for error in errors)
    assert max(full, causal) < off


@pytest.fixture(scope="module")
def filmed():
    """t-HMMR works only on PaFF's results, and so on images."""
    return [scenes.views({0: pose}, number / 30) for number, pose in enumerate(TRUTH[:24])]


def test_later_frames_cannot_change_a_causal_result(filmed):
    assert np.array_equal(joints(Pipeline().run(filmed[:15])), joints(Pipeline().run(filmed))[:15])


def test_t_hmmr_is_left_out_for_keypoints(model, results):
    smoothing = CausalSmoother(model, TemporalWeights.load(), weighting=Weighting(learned=0))
    assert np.array_equal(joints(map(smoothing.step, results["off"])), joints(results["causal"]))


def test_velocities_are_those_of_the_joints(results):
    assert np.allclose(
        np.mean([frame.bodies[0].velocities[0] for frame in results["causal"][5:]], 0), (0.3, 0, 0), atol=0.03
    )


def test_only_the_canonical_pose_is_smoothed_across_a_cut(model, results):
    T = rigid(exp(np.array([0, 0, 2])), np.array([3, 1, 0]))
    rig = [scenes.moved(camera, T) for camera in scenes.RIG]
    views = detected([TRUTH[20].transformed(T)], 20 / 30, np.random.default_rng(1), 3, rig)
    after = replace(Pipeline(Settings(temporal="off")).step(views), shot=1)
    smoothing = CausalSmoother(model, TemporalWeights.load())
    body = [smoothing.step(frame) for frame in [*results["off"][:20], after]][-1].bodies[0]
    assert scenes.error_of(body.joints, TRUTH[20].transformed(T)) < 0.04
    assert not np.allclose(body.body_pose, after.bodies[0].body_pose, atol=0.02)


def test_with_full_smoothing_planted_feet_stay_where_they_are(model):
    def waving(seconds):
        angles = scenes.pose_at(seconds).angles.reshape(-1, 3)
        angles[: JOINT["neck"] - 1] = scenes.pose_at(0).angles.reshape(-1, 3)[: JOINT["neck"] - 1]
        return replace(scenes.pose_at(0), angles=angles.ravel())

    noisy = [detected([waving(frame / 30)], frame / 30, np.random.default_rng(frame), 3) for frame in range(40)]
    fused = list(Pipeline(Settings(temporal="off")).run(noisy))
    held, loose = (
        joints(smooth_offline(model, TemporalWeights.load(), fused, weighting))[:, FEET]
        for weighting in (Weighting(), Weighting(feet=0))
    )
    assert np.ptp(held, axis=0).max() < min(0.015, 0.6 * np.ptp(loose, axis=0).max())


def test_a_fast_reach_is_followed_within_a_frame():
    def reaching(seconds):
        pose, share = scenes.pose_at(0), (1 - np.cos(np.pi * np.clip((seconds - 0.5) / 0.35, 0, 1))) / 2
        angles = pose.angles.reshape(-1, 3).copy()
        angles[JOINT["right_shoulder"] - 1] += share * np.array([0, 1.1, -0.9])
        angles[JOINT["right_elbow"] - 1] *= 1 - share
        return replace(pose, angles=angles.ravel())

    stamps, wrist = np.arange(8, 30) / 30, [JOINT["right_wrist"]]
    found = joints(Pipeline().run([scenes.views({0: reaching(t)}, t) for t in stamps]))[:, wrist]
    truth = np.array([scenes.joints_of(reaching(t)) for t in stamps])[:, wrist]
    assert np.linalg.norm(np.diff(truth, axis=0), axis=-1).max() * 30 > 2
    assert abs(motion_metrics([found], [truth], [stamps])["lag_ms"]) < 1000 / 30


def test_lag_delays_each_frame_and_steadies_it(model, filmed):
    fused = list(Pipeline(Settings(temporal="off")).run(filmed))

    def smoothed(lag):
        smoothing = CausalSmoother(model, TemporalWeights.load(), lag)
        return [smoothing.step(frame) for frame in fused]

    def shaking(frames):
        errors = joints(frames) - [scenes.joints_of(pose) for pose in TRUTH[: len(frames)]]
        return np.linalg.norm(np.diff(errors, 2, axis=0), axis=-1).mean()

    late = smoothed(4)
    assert late[:4] == [None] * 4
    assert [frame.stamp for frame in late[4:]] == [frame.stamp for frame in fused[:-4]]
    assert shaking(late[4:]) < 0.8 * shaking(smoothed(0))


def test_frames_that_waited_through_a_silence_are_never_given_out(model, results):
    smoothing, frames = CausalSmoother(model, TemporalWeights.load(), 2), results["off"]
    given = [smoothing.step(frame) for frame in frames[:4] + frames[60:64]]
    assert [frame.stamp for frame in given if frame] == [frames[index].stamp for index in (0, 1, 60, 61)]


def test_looking_ahead_gives_a_person_one_shape(results):
    assert len({frame.bodies[0].betas.tobytes() for frame in results["full"]}) == 1


@pytest.mark.parametrize("mode", ["causal", "full"])
def test_a_short_gap_is_bridged_and_a_long_one_ends_the_track(mode):
    rng = np.random.default_rng(0)
    hidden = {*range(20, 26), *range(40, 75)}
    views = [detected([], n / 30, rng) if n in hidden else frame for n, frame in enumerate(FRAMES)]
    frames = list(Pipeline(Settings(temporal=mode, hold_s=0.4)).run(views))
    bridged = [frame.bodies[0] for frame in frames[19:27]]
    assert [body.predicted for body in bridged] == [False, *[True] * 6, False]
    assert (np.diff([np.trace(body.covariance[0]) for body in bridged[:-1]]) > 0).all()
    assert max(scenes.error_of(body.joints, pose) for body, pose in zip(bridged, TRUTH[19:], strict=False)) < 0.1
    assert not any(frame.bodies for frame in frames[55:])


def test_hips_that_are_cut_off_stay_where_they_were_regressed(model, results):
    (body,) = results["off"][10].bodies
    seen, fitted = body.evidence.measurements, Linearised.at(sampled_points(model), model.pose_of(body))
    whitening, coordinates = seen.whitening.copy(), seen.coordinates.copy()
    whitening[:, HIPS], coordinates[:, HIPS] = 0, 9
    errors, jacobian = residuals(
        fitted, with_torso_targets(fitted, replace(seen, whitening=whitening, coordinates=coordinates))
    )
    assert np.allclose(errors[:, HIPS], 0)
    assert np.abs(jacobian[:, HIPS]).max((2, 3)).min() > 10
    assert with_torso_targets(fitted, seen) is seen


def test_batches_give_the_same_frames_even_if_a_person_is_first_only_predicted(model, results):
    frames = [
        replace(frame, bodies=tuple(replace(body, evidence=None, predicted=True) for body in frame.bodies))
        for frame in results["off"][:3]
    ] + results["off"][3:]
    one, many = (CausalSmoother(model, TemporalWeights.load()) for _ in range(2))
    assert np.allclose(joints(map(one.step, frames)), joints(many.steps(frames)), atol=1e-5)


def test_an_error_in_the_input_loses_none_of_a_batch():
    def failing():
        yield from FRAMES[:4]
        raise OSError

    found = []
    with pytest.raises(OSError):
        found.extend(Pipeline().run(failing(), batch=16))
    assert len(found) == 3
