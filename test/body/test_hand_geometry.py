import numpy as np
import pytest

from hmr_ros.body.describing import Describer
from hmr_ros.body.hands import MOST_TWIST, WRIST_JOINTS, openness, palm_frames, palm_links
from hmr_ros.body.pose import Pose
from hmr_ros.estimation.hand_fit import BoneLengths, fit_hand
from hmr_ros.geometry.rotations import angle_between, unit
from hmr_ros.vision.hand_network import HandObservation
from support.bodies import body_at
from support.hands import CLOSE_RIG, hands_of, hands_up, left_hand, with_joints

HAND = hands_of(hands_up(), 0.6)[0]


def observed(camera, hand=HAND, relief=1.0, confidence=0.9):
    distances = np.linalg.norm(hand - camera.centre, axis=1)
    middle = distances.mean()
    return HandObservation(camera, unit(hand - camera.centre), relief * (distances / middle - 1), middle, confidence)


def error_of(estimate, wrist):
    return np.linalg.norm(wrist + estimate.offsets - HAND, axis=1).mean()


def test_openness_falls_from_a_flat_hand_to_a_fist_and_is_nan_where_unseen():
    flat, half, fist, unseen = openness(np.array([left_hand(curl) for curl in (0, 0.6, 1.4, np.nan)]))
    assert flat == 1 and 0.3 < half < 0.8 and fist == 0 and np.isnan(unseen)


def test_both_palms_have_x_along_the_fingers_and_z_out_of_the_palm():
    frames = palm_frames(hands_of(Pose.at_rest()))
    assert np.allclose(frames[:, :3, 0], [(1, 0, 0), (-1, 0, 0)])
    assert np.allclose(frames[:, :3, 2], (0, -1, 0))
    assert np.allclose(np.linalg.det(frames), 1)


def test_only_a_seen_hand_has_a_palm_link():
    hands = hands_of(hands_up())
    hands[0] = np.nan
    assert [(link.parent, link.name) for link in palm_links(body_at(hands_up(), hands=hands))] == [
        ("r_wrist", "r_palm")
    ]
    assert palm_links(body_at(hands_up())) == []


@pytest.mark.parametrize("twist", [0.8, 2.4, -2.4])
def test_a_wrist_turns_to_its_hand_and_the_forearm_takes_what_it_cannot(model, twist):
    true = with_joints(hands_up(), left_wrist=(twist, 0.1, 0.3))
    hands = hands_of(true)
    hands[1] = np.nan
    before, handless = body_at(hands_up(), hands=hands), body_at(hands_up())
    body, other = Describer(model).with_hands([before, handless])
    turned = model.posed(model.pose_of(body))
    assert angle_between(turned.rotations, model.posed(true).rotations)[WRIST_JOINTS].max() < 0.15
    assert abs(body.body_pose.reshape(-1, 3)[WRIST_JOINTS[0] - 1, 0]) < MOST_TWIST + 0.05
    assert np.allclose(body.joints, turned.joints)
    assert np.allclose(np.delete(body.joints - before.joints, 22, 0), 0, atol=1e-6)
    assert np.array_equal(other.body_pose, handless.body_pose)


def test_two_views_mend_a_misplaced_wrist_and_a_flat_relief():
    wrist = HAND[0] + 0.02
    assert error_of(fit_hand([observed(camera, relief=0) for camera in CLOSE_RIG[1:]], wrist, 0, None), wrist) < 0.005


def test_one_view_takes_its_depth_from_the_wrist():
    assert error_of(fit_hand([observed(CLOSE_RIG[0])], HAND[0], 0, None), HAND[0]) < 0.002


def test_views_that_take_turns_are_fused_over_time():
    wrist, estimate = HAND[0] + [0, 0.03, 0], None
    for frame in range(6):
        estimate = fit_hand([observed(CLOSE_RIG[1 + frame % 2], relief=0)], wrist, frame / 30, estimate)
    alone = fit_hand([observed(CLOSE_RIG[2], relief=0)], wrist, 0, None)
    assert error_of(estimate, wrist) < error_of(alone, wrist) / 2


def test_a_doubtful_view_that_disagrees_is_left_out():
    astray = observed(CLOSE_RIG[0], HAND + np.array([0, 0, 0.08]), confidence=0.6)
    assert error_of(fit_hand([astray, *map(observed, CLOSE_RIG[1:])], HAND[0], 0, None), HAND[0]) < 0.002


def test_bones_keep_the_lengths_that_have_been_learned():
    bones = BoneLengths()
    bones.add(fit_hand([*map(observed, CLOSE_RIG)], HAND[0], 0, None), 3)
    swollen = fit_hand([observed(CLOSE_RIG[0], HAND[0] + 1.2 * (HAND - HAND[0]))], HAND[0], 1, None)
    points = bones.imposed(swollen)
    assert np.linalg.norm(points[9] - points[0]) == pytest.approx(0.09, abs=0.003)
