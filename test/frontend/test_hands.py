"""The real hand network, on rendered people."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from hmr_ros import Frame, HmrError, Pipeline, Settings
from hmr_ros.body.hands import HAND_JOINTS, WRIST_JOINTS, openness, seen_hands
from hmr_ros.frontend import hands as stage
from hmr_ros.frontend.hands import Hands
from hmr_ros.geometry.rotations import angle_between
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.pipeline import assembly
from hmr_ros.render.overlay import Overlay
from hmr_ros.temporal.causal import CausalSmoother
from hmr_ros.temporal.offline import smooth_offline
from support import scenes
from support.hands import CLOSE_RIG, hands_of, hands_up, seen_body, with_joints

POSE = hands_up()
TWISTED = with_joints(POSE, left_wrist=(1, 0, 0), right_wrist=(-1, 0, 0))
ON = Settings(hands=True, device="cpu")


@cache
def pictures():
    return [scenes.photograph(camera, {0: POSE}) for camera in CLOSE_RIG]


def views(frame=0, images=None):
    return scenes.views_of(images or pictures(), frame / scenes.RATE, CLOSE_RIG)


def wrist_error(model, body):
    return angle_between(model.posed(model.pose_of(body)).rotations, model.posed(POSE).rotations)[WRIST_JOINTS].max()


def shifted(pose, shift):
    return replace(pose, position=pose.position + shift)


@pytest.mark.parametrize("cameras", [("a",), ("a", "b", "c")])
def test_the_fingers_are_found_and_correct_the_wrists(model, cameras):
    hands = Hands(ON)
    for frame in range(3):
        (body,) = hands.step(views(frame), (seen_body(TWISTED, cameras=cameras),))
    palm = [0, 5, 9, 13, 17]
    assert np.linalg.norm(body.hands - hands_of(POSE), axis=-1)[:, palm].max() < 0.04
    assert (openness(body.hands) > 0.85).all()
    assert wrist_error(model, body) < 0.4


def test_a_hand_that_is_hidden_is_unseen_at_once_and_leaves_its_wrist_alone():
    hands, before = Hands(ON), seen_body(TWISTED)
    hands.step(views(), (before,))
    hidden = [picture.copy() for picture in pictures()]
    for picture, camera in zip(hidden, CLOSE_RIG, strict=True):
        centre = camera.project(before.joints[HAND_JOINTS])[0]
        cv2.circle(picture, centre.astype(int).tolist(), 90, (90, 90, 90), -1)
    (body,) = hands.step(views(1, hidden), (before,))
    assert list(seen_hands(body)) == [1]
    assert np.isnan(body.hands[0]).all()
    assert np.array_equal(body.body_pose[57:60], before.body_pose[57:60])


@pytest.mark.parametrize("state", [{"predicted": True}, {"coarse": True}, {"seen": np.zeros(24, bool)}])
def test_a_body_whose_wrists_are_not_measured_has_no_hands(state):
    (body,) = Hands(ON).step(views(), (seen_body(POSE, **state),))
    assert np.isnan(body.hands).all()


def test_a_right_wrist_does_not_take_a_left_hand():
    left, right = scenes.joints_of(POSE)[WRIST_JOINTS]
    (body,) = Hands(replace(ON, thorough=True)).step(views(), (seen_body(shifted(POSE, left - right)),))
    assert not seen_hands(body)


@pytest.mark.parametrize("shift", [(0.06, 0, 0), (0, 0.3, 0)])
def test_a_person_beside_or_behind_another_does_not_take_their_hands(shift):
    bodies = seen_body(shifted(POSE, shift), id="p2", cameras=("a",)), seen_body(POSE, cameras=("a",))
    other, owner = Hands(ON).step(views(), bodies)
    assert not seen_hands(other)
    assert list(seen_hands(owner)) == [0, 1]


def test_a_followed_person_costs_two_crops_a_frame_and_the_cameras_take_turns(monkeypatch):
    hands, cameras, observe = Hands(ON), [], stage.observe_hands

    def counted(network, targets):
        cameras.extend(view.camera.name for view, _ in targets)
        return observe(network, targets)

    hands.step(views(), (seen_body(POSE),))
    monkeypatch.setattr(stage, "observe_hands", counted)
    for frame in range(1, 4):
        hands.step(views(frame), (seen_body(POSE),))
    assert len(cameras) == 6
    assert set(cameras) == {"a", "b", "c"}


@pytest.mark.parametrize("temporal", ["causal", "full"])
def test_smoothing_keeps_the_hands_and_the_turn_of_the_wrists(model, temporal):
    """The last frame repeats a pose, as that of a person who keeps still does."""
    hands, weights = [hands_of(POSE, curl) for curl in (0, 0.2, 0.4)], TemporalWeights.load(None)
    frames = [
        Frame(frame / 30, (seen_body(TWISTED, hands=own, measured=min(frame, 1) / 30),))
        for frame, own in enumerate(hands)
    ]
    causal = map(CausalSmoother(model, weights).step, frames)
    for frame, own in zip(
        causal if temporal == "causal" else smooth_offline(model, weights, frames), hands, strict=True
    ):
        assert np.array_equal(frame.bodies[0].hands, own)
        assert wrist_error(model, frame.bodies[0]) < 0.15


@pytest.mark.parametrize("no_calibration", [False, True])
def test_the_pipeline_gives_hands_which_the_overlay_draws(model, no_calibration):
    pipeline = Pipeline(replace(ON, no_calibration=no_calibration))
    frame = [pipeline.step(views(frame)) for frame in range(2)][-1]
    (body,) = frame.bodies
    camera = CLOSE_RIG[0].at_origin if no_calibration else CLOSE_RIG[0]
    assert np.abs(camera.project(body.hands[:, 9]) - CLOSE_RIG[0].project(hands_of(POSE)[:, 9])).max() < 20
    handless = replace(frame, bodies=(replace(body, hands=None),))
    assert (Overlay(model).draw(views()[0], frame) != Overlay(model).draw(views()[0], handless)).any()


def test_hands_are_off_by_default():
    assert Pipeline().step(views()).bodies[0].hands is None


@pytest.mark.parametrize("build", [assembly.for_edges, assembly.for_keypoints])
def test_hands_are_refused_without_images(build):
    with pytest.raises(HmrError, match="`hands` needs the images"):
        build(ON)
