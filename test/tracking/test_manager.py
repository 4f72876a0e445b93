from dataclasses import replace

import numpy as np
import pytest

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.pose import STEP
from hmr_ros.body.prior import ANYBODY
from hmr_ros.data.bodies import Evidence
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rotations import unit
from hmr_ros.tracking.association import assign
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.ids import Ids
from hmr_ros.tracking.manager import TrackManager
from hmr_ros.tracking.track import Estimate, State
from hmr_ros.vision.boxes import Detection, box_of
from hmr_ros.vision.colours import Colours
from support import scenes

RED, BLUE = (Colours(np.tile(rgb, (7, 1)), np.ones(7)) for rgb in ((0.8, 0.1, 0.1), (0.1, 0.1, 0.8)))
CAMERAS = {camera.name: camera for camera in scenes.RIG[:2]}


def at(x, cameras="ab", confidence=0.95, colours=RED):
    pose, model = scenes.pose_at(0, (x, 0)), load_body()
    points = sampled_points(model).positions(model.posed(pose))
    problem, evidence = Quadratic(100 * np.eye(STEP), np.zeros(STEP)), Evidence(None, np.zeros(1), np.zeros(0))
    origin = CAMERAS[cameras].centre if len(cameras) == 1 else None
    errors = dict.fromkeys(cameras, 1.0)
    return Estimate(pose, points, problem, ANYBODY, evidence, errors, confidence, 0, origin, colours=colours)


def box_at(x, stamp, logit=4.0):
    return Detection(CAMERAS["a"], stamp, box_of(CAMERAS["a"], at(x).points), logit, novel=True)


@pytest.fixture
def manager():
    return TrackManager(TrackingConfig(people=2, hold_s=2, id_memory_s=60), Ids(), sampled_points(load_body()))


def step(manager, stamp, estimates=None, boxes=(), unchanged=()):
    manager.update(estimates or {}, stamp, unchanged)
    manager.conclude(boxes, CAMERAS, CAMERAS, stamp)


def born(manager, estimate, stamp=0):
    manager.start([estimate], stamp)
    track = manager.in_state(State.TENTATIVE)[-1]
    step(manager, stamp, {track: estimate})
    return track


def test_two_views_confirm_a_track_at_once(manager):
    track = born(manager, at(0))
    assert (track.state, track.id, manager.published) == (State.FITTED, "p1", [track])
    assert track.probability > 0.95


def test_one_view_must_confirm_a_track_twice_and_then_the_verifier_must_agree(manager):
    lone = born(manager, at(0, "a"))
    assert lone.state is State.TENTATIVE
    step(manager, 0.1, {lone: at(0, "a")})
    assert (lone.state, manager.published) == (State.FITTED, [])
    step(manager, 0.2, {lone: at(0, "a")}, [replace(box_at(0, 0.2), key=lone.key)])
    assert (lone.id, manager.published) == ("p1", [lone])


def test_a_tentative_track_that_fails_is_dropped_and_takes_no_id(manager):
    manager.start([at(0)], 0)
    step(manager, 0, {manager.tracks[0]: None})
    assert not manager.tracks
    assert born(manager, at(0)).id == "p1"


def test_a_tentative_track_that_is_never_observed_expires(manager):
    manager.start([at(0)], 0)
    step(manager, 2)
    assert not manager.tracks


def test_a_lost_track_is_predicted_then_ended_then_forgotten(manager):
    track, states = born(manager, at(0)), []
    for stamp, estimate in ((0.1, None), (0.2, at(0)), (2.1, None), (2.3, None)):
        step(manager, stamp, {track: estimate})
        states.append(track.state)
    assert states == [State.PREDICTED, State.FITTED, State.PREDICTED, State.ENDED]
    assert (track.seen, manager.active) == (0.2, [])
    step(manager, 61)
    assert not manager.tracks


def test_a_coarse_body_becomes_fitted_under_the_same_id(manager):
    step(manager, 0, boxes=[box_at(0, 0)])
    assert [(track.id, track.state) for track in manager.published] == [("p1", State.COARSE)]
    born(manager, at(0), 0.1)
    assert [(track.id, track.state) for track in manager.active] == [("p1", State.FITTED)]


def test_a_doubtful_box_starts_nobody_and_keeps_a_known_person(manager):
    step(manager, 0, boxes=[box_at(1, 0, logit=0.5)])
    assert not manager.published
    track = born(manager, at(-1), 1)
    step(manager, 1.1, {track: None}, [box_at(-1, 1.1, logit=0.5)])
    assert (manager.published, track.state) == ([track], State.COARSE)


def test_what_passed_for_a_person_briefly_is_held_briefly(manager):
    for stamp in (0, 0.1, 0.2):
        step(manager, stamp, boxes=[box_at(0, stamp, logit=3)])
    assert manager.published
    for stamp in (0.3, 0.4, 0.5):
        step(manager, stamp)
    assert not manager.published


def test_a_stall_does_not_end_someone_who_was_seen_only_briefly(manager):
    step(manager, 0, boxes=[box_at(0, 0, logit=3)])
    for stamp in (1.2, 1.23, 1.27):
        step(manager, stamp)
        assert manager.published


def test_a_coarse_body_keeps_its_id_through_a_mesh_that_fits_for_one_frame(manager):
    step(manager, 0, boxes=[box_at(0, 0)])
    manager.start([at(0, "a")], 0.1)
    (mesh,) = manager.in_state(State.TENTATIVE)
    manager.update({mesh: at(0, "a")}, 0.1)
    step(manager, 0.1, {mesh: at(0, "a")}, [box_at(0, 0.1)])
    step(manager, 0.2, {mesh: None}, [box_at(0, 0.2)])
    assert [(track.id, track.state) for track in manager.published] == [("p1", State.COARSE)]


def test_an_unchanged_track_stays_fitted_and_at_rest(manager):
    track = born(manager, at(0))
    step(manager, 0.1, {track: at(0.05)})
    step(manager, 5, unchanged=[track])
    assert (track.state, track.seen, track.velocity.any()) == (State.FITTED, 5, False)


def test_an_estimate_that_has_jumped_is_refused(manager):
    track = born(manager, at(0))
    step(manager, 0.03, {track: at(1.5)})
    assert (track.state, track.estimate.pose.position[0]) == (State.PREDICTED, 0)


def test_of_two_tracks_on_one_body_the_older_keeps_it(manager):
    older, younger = born(manager, at(0)), born(manager, at(0.3), 0.01)
    step(manager, 0.1, {younger: at(0.15), older: at(0.15)})
    assert (older.state, younger.state) == (State.FITTED, State.ENDED)


def test_a_person_who_returns_elsewhere_gets_their_id_and_a_stranger_in_their_place_does_not(manager):
    track = born(manager, at(0))
    step(manager, 0.1, {track: None})
    step(manager, 1, {track: at(0, colours=BLUE)})
    assert track.state is State.PREDICTED
    assert born(manager, at(0, colours=BLUE), 1).id == "p2"
    assert born(manager, at(3), 3).id == "p1"


def test_past_the_limit_a_person_is_turned_away(manager):
    for x in (0, 1, 2):
        born(manager, at(x), x / 10)
    assert (len(manager.published), manager.turned_away_at) == (2, 0.2)


def test_assignment_is_optimal_where_greedy_matching_is_not():
    assert assign(np.array([[0.1, 0.2], [0.3, 5]])) == [(0, 1), (1, 0)]
    assert assign(np.array([[0.1, 2], [3, 5]])) == [(0, 0)]
    assert assign(np.zeros((2, 0))) == []


def test_a_mesh_that_is_verified_late_takes_the_id_of_someone_who_was_lost_there_meanwhile(manager):
    old = born(manager, at(0))
    new = born(manager, doubtful := at(0.6, "a", 0.5), 0.1)
    step(manager, 0.2, {old: at(0), new: doubtful})
    assert (old.id, new.id, new.state) == ("p1", "", State.FITTED)
    step(manager, 0.3, {old: None, new: at(0.35, "a", 0.5)}, [replace(box_at(0.35, 0.3), key=new.key)])
    assert [(track.id, track.state) for track in manager.published] == [("p1", State.FITTED)]


@pytest.mark.parametrize("cameras", ["ab", "a"])
def test_someone_who_goes_behind_another_in_their_last_camera_is_held_and_both_keep_their_ids(manager, cameras):
    front = at(0)
    away = 1.5 * unit((front.pose.position - CAMERAS["a"].centre) * [1, 1, 0])
    behind = replace(front, pose=replace(front.pose, position=front.pose.position + away), points=front.points + away)
    older, younger = born(manager, behind), born(manager, front)
    step(manager, 0.6, {older: behind, younger: front})
    origin = CAMERAS["a"].centre
    slid = replace(at(0, "a"), pose=behind.pose, points=origin + 1.3 * (front.points - origin))
    step(manager, 0.7, {older: slid, younger: at(0, cameras)})
    assert [(own.id, own.state) for own in (older, younger)] == [("p1", State.PREDICTED), ("p2", State.FITTED)]
    step(manager, 3, {older: slid, younger: at(0, cameras)})
    assert manager.published == [younger]


@pytest.mark.parametrize(("cut", "id"), [(True, "p1"), (False, "p2")])
def test_colours_may_differ_more_across_a_cut_than_after_someone_has_left(manager, cut, id):
    born(manager, at(0))
    manager.cut() if cut else manager.distrust("ab")
    relit = replace(RED, rgb=RED.rgb + np.array([0, 0.09, 0]))
    assert manager.config.same_clothes < RED.gap(relit) < manager.config.cut_clothes
    assert born(manager, at(0.5, colours=relit), 1).id == id


@pytest.mark.parametrize(("coarse_s", "locked", "id"), [(0.3, "", "p1"), (1.5, "", "p2"), (1.5, "p1", "p1")])
def test_someone_who_returns_as_a_box_gets_their_id_back_with_their_first_mesh(manager, coarse_s, locked, id):
    born(manager, at(0))
    manager.locked = locked
    manager.distrust("ab")
    for stamp in (3, 3 + coarse_s):
        step(manager, stamp, boxes=[box_at(0.8, stamp)])
    assert [track.id for track in manager.published] == ["p2"]
    assert [born(manager, at(0.8), 3.1 + coarse_s).id] == [track.id for track in manager.published] == [id]
