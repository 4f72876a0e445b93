"""The forecast, with the shipped network, on movements that are made here."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Frame, Pipeline, Settings
from hmr_ros.body.describing import Describer
from hmr_ros.body.skeleton import JOINT
from hmr_ros.exports.result import Result
from hmr_ros.exports.table import COLUMNS, write_csv
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import apply, rigid
from hmr_ros.recordings.results import BODIES_FILE, Table
from hmr_ros.temporal import forecast
from hmr_ros.temporal.expected import expected_frame
from hmr_ros.temporal.forecast import Forecaster
from support import scenes
from support.bodies import body_at
from support.keypoints import detected

SECONDS = 0.4
WRISTS = [JOINT["left_wrist"], JOINT["right_wrist"]]


def walking(seconds):
    return scenes.pose_at(seconds, (0, -1.2 * seconds))


def frames_at(stamps, movement=walking):
    return [Frame(stamp, (body_at(movement(stamp), 0.02),)) for stamp in stamps]


def forecasts(frames, seconds=SECONDS):
    return [frame.bodies[0] for frame in map(Forecaster(seconds).step, frames)]


def inside(body, joints):
    errors = joints - body.forecast_joints
    return np.einsum("ji,jik,jk->j", errors, np.linalg.inv(body.forecast_covariance), errors) < 7.81


@pytest.fixture(scope="module")
def walk():
    return frames_at(np.arange(40) / 30)


@pytest.mark.parametrize("rate", [6, 15, 60])
def test_a_walkers_wrists_are_forecast_better_than_by_either_rule_at_any_rate_and_through_gaps(rate):
    stamps = np.arange(3 * rate) / rate
    stamps = stamps[np.random.default_rng(0).random(len(stamps)) > 0.2]
    bodies = forecasts(frames_at(stamps))
    joints = np.array([body.joints for body in bodies])
    truth = np.array([scenes.joints_of(walking(stamp + SECONDS)) for stamp in stamps])
    constant = joints[1:] + SECONDS * np.diff(joints, axis=0) / np.diff(stamps)[:, None, None]
    ours = np.array([body.forecast_joints for body in bodies[1:]])
    misses = [np.linalg.norm(guess - truth[1:], axis=-1)[:, WRISTS].mean() for guess in (ours, joints[1:], constant)]
    assert misses[0] < 0.8 * min(misses[1:])
    assert np.mean(list(map(inside, bodies, truth))) > 0.9


def test_someone_at_rest_is_expected_to_stay_and_more_surely_than_a_walker(walk):
    resting = forecasts(frames_at(np.arange(40) / 30, lambda _: walking(0)))[-1]
    assert np.abs(resting.forecast_joints - resting.joints).max() < 0.03
    assert resting.forecast_covariance[0].trace() < forecasts(walk)[-1].forecast_covariance[0].trace()


def test_the_forecast_turns_and_moves_with_the_world_frame_and_ignores_the_clocks_origin(walk):
    T_new_world = rigid(exp(np.array([2.0, -1, 0.5])), np.array([3000.0, -20, 7]))
    turned = [Frame(1.8e9 + f.stamp, (body_at(walking(f.stamp).transformed(T_new_world), 0.02),)) for f in walk]
    old, new = forecasts(walk)[-1], forecasts(turned)[-1]
    turn = T_new_world[:3, :3]
    assert np.allclose(new.forecast_joints, apply(T_new_world, old.forecast_joints), rtol=0, atol=2e-3)
    assert np.allclose(new.forecast_covariance, turn @ old.forecast_covariance @ turn.T, rtol=0, atol=3e-4)


def test_a_longer_forecast_goes_farther_and_is_less_sure(walk):
    bodies = [forecasts(walk, seconds)[-1] for seconds in (1e-6, 0.05, 0.25, 0.5)]
    assert np.allclose(bodies[0].forecast_joints, bodies[0].joints, atol=1e-4)
    assert (np.diff([body.forecast_joints[0, 1] for body in bodies]) < 0).all()
    assert (np.diff([body.forecast_covariance[0].trace() for body in bodies]) > 0).all()


@pytest.mark.parametrize(
    ("of_frame", "of_body"),
    [
        ({}, {"coarse": True}),
        ({}, {"predicted": True}),
        ({}, {"id": "p2"}),
        ({"shot": 1}, {}),
        ({"stamp": 0.5}, {}),
        ({"stamp": 5}, {}),
    ],
)
def test_someone_whose_motion_is_unknown_is_expected_in_place_with_room_to_walk(walk, of_frame, of_body):
    last = replace(walk[-1], bodies=(replace(walk[-1].bodies[0], **of_body),), **of_frame)
    body = forecasts([*walk[:-1], last])[-1]
    assert np.array_equal(body.forecast_joints, body.joints)
    assert inside(body, body.joints + np.array([1.8 * SECONDS, 0, 0])).all()


def test_a_placeholder_is_not_taken_for_motion_and_people_do_not_mix(walk):
    stray = body_at(scenes.pose_at(0, (3, 3)), 0.3)
    mixed = [replace(frame, bodies=(*frame.bodies, replace(stray, id="p2"))) for frame in walk]
    mixed[35] = replace(walk[35], bodies=(replace(stray, coarse=True),))
    alone = forecasts(walk[:35] + walk[36:])[-1]
    assert np.allclose(forecasts(mixed)[-1].forecast_joints, alone.forecast_joints, atol=1e-5)


def test_while_off_it_needs_no_network_and_hands_back_the_same_frame(walk, monkeypatch, tmp_path):
    monkeypatch.setattr(forecast, "FORECAST", tmp_path / "absent.onnx")
    assert Forecaster(0).step(walk[0]) is walk[0]


def test_every_smoothing_mode_forecasts_from_the_past_alone():
    views = [detected([scenes.walker(n)], n / 30, np.random.default_rng(n), 3) for n in range(12)]

    def run(temporal, count):
        frames = list(Pipeline(Settings(temporal=temporal, forecast=SECONDS)).run(views[:count]))
        assert all(frame.forecast == SECONDS for frame in frames)
        return np.array([body.forecast_joints for frame in frames for body in frame.bodies])

    causal = run("causal", 8)
    assert np.array_equal(run("full", 12)[: len(causal)], causal)
    assert 0 < np.abs(run("off", 8) - causal).mean() < 0.05


def test_the_expected_body_has_a_pose_that_fits_the_forecast_and_is_not_passed_off_as_seen(walk, model):
    frame = list(map(Forecaster(SECONDS).step, walk))[-1]
    later = expected_frame(Describer(model), frame)
    now, body = frame.bodies[0], later.bodies[0]
    assert later.stamp == frame.stamp + SECONDS
    assert body.predicted and not body.seen.any()
    assert np.array_equal(body.joints, now.forecast_joints)
    assert np.array_equal(body.covariance, now.forecast_covariance)
    assert np.linalg.norm(scenes.joints_of(model.pose_of(body)) - body.joints, axis=1).mean() < 0.02
    assert expected_frame(Describer(model), replace(frame, bodies=())).bodies == ()


@pytest.mark.parametrize("seconds", [0, SECONDS])
def test_a_csv_ends_in_the_forecast_only_if_there_is_one(walk, model, tmp_path, seconds):
    table = Table()
    for frame in map(Forecaster(seconds).step, walk):
        table.add(frame)
    np.savez(tmp_path / BODIES_FILE, **table.arrays("world", model.name))
    write_csv(Result.read(tmp_path), tmp_path / "bodies.csv")
    with (tmp_path / "bodies.csv").open(newline="") as file:
        last = list(csv.DictReader(file))[-1]
    if seconds:
        assert float(last["forecast"]) == seconds
        assert float(last["forecast_pelvis_y"]) == pytest.approx(frame.bodies[0].forecast_joints[0, 1], abs=1e-6)
    else:
        assert list(last) == COLUMNS
