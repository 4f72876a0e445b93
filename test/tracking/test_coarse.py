"""Where the placeholder of a person whom no mesh fits is put."""

from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Depth
from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.volumes import SIGMAS_95
from hmr_ros.geometry.rotations import exp
from hmr_ros.tracking.coarse import Placeholder
from hmr_ros.vision.boxes import Detection
from hmr_ros.vision.relief import distance_m
from support import depth, scenes

CAMERA = scenes.camera("front", (0, -3.5, 1.5), focal=450, at=(0, 0, 0.5))
LOW = scenes.camera("low", (0, -2, 0.5), focal=420, at=(0, 0, -0.2))


def on_floor(pose):
    return replace(pose, position=pose.position - [0, 0, load_body().vertices(pose)[:, 2].min()])


def standing():
    return on_floor(scenes.pose_at(0))


def fallen(towards):
    """Their feet are where they stood."""
    pose = replace(standing(), rotation=exp(np.cross([0, 0, np.pi / 2], [*towards, 0])) @ standing().rotation)
    return on_floor(replace(pose, position=np.array([*towards, 0]) * 0.85))


def placed(pose, camera=CAMERA, fitted=None, millimetres=None):
    box = np.array(camera.box(load_body().vertices(pose), 0.01), float)
    detection = Detection(camera, 0, box, 4, novel=True)
    if millimetres is not None:
        own = Depth(millimetres)
        detection = replace(detection, distance=distance_m(own, camera.lens.size, box), depth=own)
    return Placeholder(sampled_points(load_body()), fitted).estimate([detection], detection.stamp)


def depth_of(pose, camera):
    return depth.depth_of(camera, {0: pose}, np.random.default_rng(0))


def covers(estimate, pose):
    misses = scenes.joints_of(estimate.pose) - scenes.joints_of(pose)
    precisions = np.linalg.inv(np.broadcast_to(estimate.spread, (24, 3, 3)))
    return np.einsum("ni,nij,nj->n", misses, precisions, misses).max() < SIGMAS_95**2


@pytest.mark.parametrize("towards", [(1, 0), (-1, 0), (0.7, -0.7), (-0.7, 0.7)])
def test_someone_who_fell_lies_with_their_feet_where_they_stood(towards):
    estimate = placed(fallen(towards), fitted=standing())
    assert estimate.pose.rotation[:, 1] @ [*towards, 0] > 0.7
    assert covers(estimate, fallen(towards))


@pytest.mark.parametrize("towards", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_the_covariance_covers_someone_who_is_found_lying_either_way_round(towards):
    assert covers(placed(fallen(towards)), fallen(towards))


def test_someone_who_curls_up_is_not_taken_to_stand_further_away():
    angles = standing().angles.reshape(-1, 3).copy()
    angles[[0, 1, 2, 3, 4], 0] = -2, -2, 0.6, 2.3, 2.3
    curled = on_floor(replace(standing(), angles=angles.ravel()))
    assert np.linalg.norm(placed(curled, fitted=standing()).pose.position - curled.position) < 0.5


def test_legs_stand_upright_in_the_world_and_not_in_a_tilted_image():
    assert placed(standing(), LOW).pose.rotation[2, 1] > 0.99


def test_legs_stand_on_their_feet_where_the_floor_gives_no_depth():
    with_person = depth_of(standing(), LOW)
    empty = depth.depth_of(LOW, {}, np.random.default_rng(0))
    estimate = placed(standing(), LOW, millimetres=np.where(with_person < 0.97 * empty, with_person, 0))
    assert np.linalg.norm(estimate.pose.position - standing().position) < 0.08


def test_depth_that_is_all_holes_leaves_the_plain_pose():
    estimate = placed(standing(), LOW, millimetres=np.zeros((480, 640), np.uint16))
    assert np.allclose(estimate.pose.position, placed(standing(), LOW).pose.position)


def test_someone_who_lies_at_the_top_of_the_image_is_not_stood_up():
    pose, (width, height) = fallen((1, 0)), CAMERA.lens.size
    top = CAMERA.box(load_body().vertices(pose))[1]
    camera = replace(CAMERA, lens=CAMERA.lens.cropped((width, height), top=top - 5))
    estimate = placed(pose, camera, millimetres=depth_of(pose, camera))
    assert estimate.pose.position[2] < 0.5
    assert covers(estimate, pose)


def test_someone_who_has_not_fallen_is_not_held_to_where_their_mesh_was_lost():
    walked = replace(standing(), position=standing().position + np.array([0, 1.5, 0]))
    placeholder = Placeholder(sampled_points(load_body()), standing())
    for stamp, pose in ((0, standing()), (3, standing()), (4, walked)):
        box = np.array(CAMERA.box(load_body().vertices(pose), 0.01), float)
        estimate = placeholder.estimate([Detection(CAMERA, stamp, box, 4, novel=True)], stamp)
    assert np.allclose(estimate.pose.position, placed(walked).pose.position)


def legs_at(pose, stamp, box=None):
    rng = np.random.default_rng(round(1000 * stamp))
    own = Depth(depth.depth_of(LOW, {0: pose}, rng))
    box = np.array(LOW.box(load_body().vertices(pose), 0.01), float) if box is None else box
    return Detection(LOW, stamp, box, 4, novel=True, distance=distance_m(own, LOW.lens.size, box), depth=own)


def test_legs_that_walk_are_placed_where_they_are_now_and_say_when_they_were_measured():
    placeholder, poses = Placeholder(sampled_points(load_body())), []
    for stamp in np.arange(5) / 10:
        poses.append(on_floor(scenes.pose_at(stamp, (stamp - 0.2, 0), np.pi / 2)))
    for number, pose in enumerate(poses[:-1]):
        placeholder.estimate([last := legs_at(pose, number / 10)], number / 10)
    estimate = placeholder.estimate([last], 0.4)
    assert abs(estimate.pose.position[0] - poses[-1].position[0]) < 0.05
    assert estimate.measured == 0.3
    # With no newer box, they are not carried on for ever.
    assert placeholder.estimate([last], 5).pose.position[0] < poses[-1].position[0] + 0.15


def test_legs_that_stand_are_measured_again_ever_more_rarely_and_stay_in_place():
    placeholder, pose = Placeholder(sampled_points(load_body())), standing()
    estimates = [placeholder.estimate([legs_at(pose, stamp)], stamp) for stamp in np.arange(18) / 10]
    assert sorted({estimate.measured for estimate in estimates}) == [0, 0.1, 0.3, 0.7, 1.5]
    assert max(np.linalg.norm(own.pose.position - pose.position) for own in estimates[3:]) < 0.05
