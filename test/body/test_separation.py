from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Frame
from hmr_ros.body.files import load_body
from hmr_ros.body.meshes import coarse
from hmr_ros.body.separation import CELL_M, NOBODY, REACHING_M_S, UNKNOWN, Skinner, Sphere, separation
from hmr_ros.body.skeleton import JOINT
from support import scenes
from support.bodies import body_at

POSE = scenes.pose_at(0)
BODY = body_at(POSE)
SKINNER = Skinner(coarse(load_body(), CELL_M))
BEHIND = np.array([0, 2.0, 1])
Y = np.array([0, 1.0, 0])


def measured(*bodies, place=BEHIND, radius=0.0, velocity=0 * Y, robot_age=0.0, age=0.0, stamp=0.0):
    return separation(Sphere(place, radius, velocity, robot_age), SKINNER.skins(Frame(stamp, bodies)), age)


def test_a_tool_that_touches_the_skin_anywhere_has_no_clearance(model):
    exact = replace(BODY, covariance=0 * BODY.covariance)
    for place in np.random.default_rng(0).choice(model.vertices(POSE), 100):
        found = measured(exact, place=place)
        assert found.least_distance == 0 and found.distance < CELL_M


def test_the_distance_is_from_the_sphere_to_the_skin(model):
    vertices = model.vertices(POSE)
    for place in np.random.default_rng(0).uniform(-2, 2, (30, 3)):
        true = max(np.linalg.norm(vertices - place, axis=1).min() - 0.2, 0)
        found = measured(BODY, place=place, radius=0.2)
        assert found.distance == pytest.approx(true, abs=0.02)
        assert true - 0.08 <= found.least_distance <= true


def test_it_names_the_person_and_the_part():
    other = body_at(scenes.pose_at(0, (3, 0)), id="p2")
    found = measured(BODY, other, place=other.joints[JOINT["head"]] + (0, 0, 0.5))
    assert (found.person, found.part) == ("p2", "head")
    assert measured() == NOBODY


@pytest.mark.parametrize("state", ["coarse", "predicted"])
def test_someone_farther_off_counts_if_they_may_be_nearer(state):
    unsure = body_at(scenes.pose_at(0, (0, 4.5)), 0.6, id="p2", **{state: True})
    found = measured(BODY, unsure)
    assert found.person == "p1"
    assert found.least_distance < 0.8 < 1.7 < found.distance


def test_only_uncertainty_towards_the_robot_counts():
    along, across = (
        measured(replace(BODY, covariance=BODY.covariance + 0.2**2 * np.outer(axis, axis)))
        for axis in (Y, np.array([1, 0, 0]))
    )
    assert along.distance - along.least_distance > 0.55
    assert across.distance - across.least_distance < 0.1


def test_the_closing_speed_is_the_persons_and_the_robots():
    coming = replace(BODY, velocities=np.tile(Y, (24, 1)))
    assert measured(coming).closing_speed == pytest.approx(1, abs=0.05)
    assert measured(coming, velocity=-0.5 * Y).closing_speed == pytest.approx(1.5, abs=0.05)
    assert measured(BODY, velocity=Y).closing_speed == pytest.approx(-1, abs=0.05)


def test_every_age_takes_from_the_least_distance():
    def lost(body, **ages):
        return measured(body).least_distance - measured(body, **ages).least_distance

    running = replace(BODY, velocities=np.tile(3 * Y, (24, 1)))
    assert lost(BODY, age=0.1) == pytest.approx(0.05)
    assert lost(BODY, age=0.6) - lost(BODY, age=0.5) == pytest.approx(0.1 * REACHING_M_S)
    assert lost(running, age=0.2) == pytest.approx(0.6, abs=0.02)
    assert lost(BODY, velocity=Y, robot_age=0.1) == pytest.approx(0.1)
    assert 0 < lost(BODY, stamp=0.4) < 0.1 < 0.5 < lost(replace(BODY, coarse=True), stamp=0.4)


def test_a_body_with_nan_is_no_clearance():
    assert measured(BODY, replace(BODY, covariance=np.nan * BODY.covariance)) == UNKNOWN
