import numpy as np
import pytest

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.pose import STEP
from hmr_ros.body.prior import ANYBODY
from hmr_ros.data.bodies import Evidence
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.tracking.association import assign
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.ids import Ids
from hmr_ros.tracking.manager import TrackManager
from hmr_ros.tracking.track import Estimate, State
from hmr_ros.vision.colours import Colours
from support import scenes

RED, BLUE = (Colours(np.tile(rgb, (7, 1)), np.ones(7)) for rgb in ((0.8, 0.1, 0.1), (0.1, 0.1, 0.8)))


def at(x, cameras="ab", confidence=0.9, colours=RED):
    pose, model = scenes.pose_at(0, (x, 0)), load_body()
    points = sampled_points(model).positions(model.posed(pose))
    problem, evidence = Quadratic(100 * np.eye(STEP), np.zeros(STEP)), Evidence(None, np.zeros(1), np.zeros(0))
    return Estimate(pose, points, problem, ANYBODY, evidence, dict.fromkeys(cameras, 1.0), confidence, colours=colours)


@pytest.fixture
def manager():
    return TrackManager(TrackingConfig(people=2, hold_s=0.5, id_memory_s=60), Ids())


def born(manager, estimate, stamp=0):
    manager.start([estimate], stamp)
    track = manager.in_state(State.TENTATIVE)[-1]
    manager.update({track: estimate}, stamp)
    return track


def test_two_views_confirm_a_track_at_once_and_one_view_must_do_so_twice(manager):
    assert (born(manager, at(0)).state, manager.tracks[0].id) == (State.FITTED, "p1")
    lone = born(manager, at(2, "a"))
    assert (lone.state, lone.id, len(manager.published)) == (State.TENTATIVE, "", 1)
    manager.update({lone: at(2, "a")}, 0)
    assert (lone.state, lone.id) == (State.FITTED, "p2")


@pytest.mark.parametrize("second", [None, at(0, confidence=0.4)], ids=["not found", "unsure"])
def test_a_tentative_track_that_fails_is_dropped_and_takes_no_id(manager, second):
    manager.start([at(0)], 0)
    manager.update({manager.tracks[0]: second}, 0)
    assert not manager.tracks
    assert born(manager, at(0)).id == "p1"


def test_a_tentative_track_that_is_never_observed_expires(manager):
    manager.start([at(0)], 0)
    manager.update({}, 2)
    assert not manager.tracks


def test_a_lost_track_is_predicted_then_ended_then_forgotten(manager):
    track, states = born(manager, at(0)), []
    for stamp, estimate in ((0.1, None), (0.2, at(0)), (0.6, None), (0.8, None)):
        manager.update({track: estimate}, stamp)
        states.append(track.state)
    assert states == [State.PREDICTED, State.FITTED, State.PREDICTED, State.ENDED]
    assert (track.seen, manager.active) == (0.2, [])
    manager.update({}, 61)
    assert not manager.tracks


def test_an_unchanged_track_stays_fitted_and_at_rest(manager):
    track = born(manager, at(0))
    manager.update({track: at(0.05)}, 0.1)
    manager.update({}, 5, unchanged=[track])
    assert (track.state, track.seen, track.velocity.any()) == (State.FITTED, 5, False)


def test_an_estimate_that_has_jumped_is_refused(manager):
    track = born(manager, at(0))
    manager.update({track: at(1.5)}, 0.03)
    assert (track.state, track.estimate.pose.position[0]) == (State.PREDICTED, 0)


def test_of_two_tracks_on_one_body_the_older_keeps_it(manager):
    older, younger = born(manager, at(0)), born(manager, at(0.3), 0.01)
    manager.update({younger: at(0.15), older: at(0.15)}, 0.1)
    assert (older.state, younger.state) == (State.FITTED, State.ENDED)


def test_a_person_who_returns_elsewhere_gets_their_id_and_a_stranger_in_their_place_does_not(manager):
    manager.update({born(manager, at(0)): None}, 1)
    assert born(manager, at(0, colours=BLUE), 2).id == "p2"
    assert born(manager, at(3), 3).id == "p1"


def test_past_the_limit_a_person_is_turned_away(manager):
    for x in (0, 1, 2):
        born(manager, at(x), x / 10)
    assert (len(manager.tracks), manager.turned_away_at) == (2, 0.2)


def test_assignment_is_optimal_where_greedy_matching_is_not():
    assert assign(np.array([[0.1, 0.2], [0.3, 5]])) == [(0, 1), (1, 0)]
    assert assign(np.array([[0.1, 2], [3, 5]])) == [(0, 0)]
    assert assign(np.zeros((2, 0))) == []
