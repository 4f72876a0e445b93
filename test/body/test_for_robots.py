from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from hmr_ros import Body
from hmr_ros.body import rep155
from hmr_ros.body.describing import Describer
from hmr_ros.body.pose import STEP, Pose
from hmr_ros.body.skeleton import JOINT
from hmr_ros.body.volumes import capsules
from hmr_ros.geometry.rays import distance_to_rays
from hmr_ros.geometry.rotations import exp, unit
from hmr_ros.geometry.transforms import rigid
from support import scenes


def test_links_have_x_forward_y_left_and_limbs_along_minus_z(model):
    posed = model.posed(scenes.pose_at(0, heading=np.pi / 2))  # Facing +x.
    T = {link.name: link.T_world_link for link in rep155.links(posed)}
    for name in ("body", "torso", "head", "l_hip", "r_knee"):
        assert np.diag(T[name])[:3].min() > 0.85, name
    assert np.allclose(T["body"][:3, 3], posed.joints[[JOINT["left_hip"], JOINT["right_hip"]]].mean(0))
    assert T["l_wrist"][1, 3] > 0 > T["r_wrist"][1, 3]
    for parent, child in (
        ("l_shoulder", "l_elbow"),
        ("r_elbow", "r_wrist"),
        ("r_hip", "r_knee"),
        ("l_knee", "l_ankle"),
    ):
        assert np.allclose(unit(T[child][:3, 3] - T[parent][:3, 3]), -T[parent][:3, 2])


@pytest.mark.parametrize("seed", range(5))
def test_the_urdf_and_the_joint_angles_lead_to_the_links(model, seed):
    step = np.random.default_rng(seed).normal(0, 0.3, STEP)
    step.reshape(-1)[[3 + 3 * JOINT[name] + axis for name in ("spine1", "spine2", "spine3") for axis in range(3)]] = 0
    links = rep155.links(model.posed(scenes.walker(0).plus(step)))
    angles, T = {f"{link.joint or link.name}_x": link.angle for link in links}, {"body_x": links[0].T_world_link}
    for joint in ElementTree.fromstring(rep155.urdf(links, "x")).iter("joint"):
        axis, origin = (joint.find(tag) for tag in ("axis", "origin"))
        turn = angles[joint.get("name")] * np.array(["0", "0", "0"] if axis is None else axis.get("xyz").split(), float)
        assert axis is None or np.linalg.norm(turn) <= float(joint.find("limit").get("upper"))
        local = rigid(exp(turn), np.array(origin.get("xyz").split(), float))
        T[joint.find("child").get("link")] = T[joint.find("parent").get("link")] @ local
    for link in links:
        assert np.linalg.norm(T[f"{link.name}_x"][:3, 3] - link.T_world_link[:3, 3]) < 0.05, link.name
    assert angles["l_elbow_x"] > 0


def shoulder_angles(model, pose):
    """y, p and r, of the left arm and the right."""
    angles = {link.joint: link.angle for link in rep155.links(model.posed(pose))}
    return np.array([[angles[f"{side}_{stage}_shoulder"] for stage in "ypr"] for side in "lr"])


def test_shoulders_stay_within_human_descriptions_limits_and_do_not_jump(model):
    t_pose = shoulder_angles(model, Pose.at_rest())
    assert np.allclose(t_pose, (0, np.pi / 2, 0), atol=0.35)
    walking = np.array([shoulder_angles(model, scenes.walker(frame)) for frame in range(40)])
    joints = np.zeros((30, 24, 3))
    joints[:, [JOINT["left_shoulder"], JOINT["right_shoulder"]], 2] = np.linspace((-1.2, 1.2), (1.2, -1.2), 30)
    rising = [replace(Pose.at_rest(), angles=own[1:22].ravel()) for own in joints]
    for angles in (walking, np.array([shoulder_angles(model, pose) for pose in rising])):
        assert (angles > (-1.1, -0.4, -1.7)).all() and (angles < (1.9, 3.3, 1.5)).all()
        assert np.abs(np.diff(angles, axis=0)).max() < 0.5


def test_capsules_hold_the_mesh_and_grow_with_the_covariance(model):
    (fields,) = Describer(model).fields(model.posed(scenes.walker(0)[None]))
    body = Body("p1", **fields, covariance=np.zeros((24, 3, 3)), velocities=np.zeros((24, 3)))
    ends, radii = capsules(model, body)
    vertices, axes = model.vertices(scenes.walker(0))[:, None], unit(ends[:, 1] - ends[:, 0])
    distances = np.maximum(distance_to_rays(vertices, ends[:, 0], axes), distance_to_rays(vertices, ends[:, 1], -axes))
    assert (distances - radii).min(1).max() < 1e-6
    assert radii.max() < 0.25
    unsure = replace(body, covariance=np.tile(0.1**2 * np.eye(3), (24, 1, 1)))
    assert np.allclose(capsules(model, unsure)[1], radii + 0.28)
