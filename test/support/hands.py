"""Hands as 21 points, and a close rig before someone who holds both hands up."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.hands import WRIST_JOINTS
from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry.rotations import exp, log
from hmr_ros.geometry.transforms import apply, rigid
from support import scenes
from support.bodies import body_at

CLOSE_RIG = [
    scenes.camera(name, centre, (800, 600), 750, at=(0, 0, 1.35))
    for name, centre in (("a", (0.1, -1.5, 1.5)), ("b", (0.9, -1.3, 1.3)), ("c", (-0.9, -1.3, 1.6)))
]


def left_hand(curl=0.0):
    """Along +x from the origin, with the palm down and the thumb towards +z, as SMPL holds it."""
    points = [np.zeros(3)]
    for knuckle in ((0.03, 0, 0.04), (0.088, 0, 0.022), (0.09, 0, 0), (0.085, 0, -0.02), (0.078, 0, -0.038)):
        points.append(np.array(knuckle))
        for joint, length in enumerate((0.04, 0.025, 0.02), 1):
            points.append(points[-1] + length * np.array([np.cos(joint * curl), -np.sin(joint * curl), 0]))
    return np.array(points)


def hands_of(pose, curl=0.0):
    """Both hands, on the wrists of a pose."""
    posed = load_body().posed(pose)
    at_rest = np.array([left_hand(curl), left_hand(curl) * [-1, 1, 1]])
    return apply(rigid(posed.rotations[WRIST_JOINTS], posed.joints[WRIST_JOINTS]), at_rest)


def with_joints(pose, **turns):
    angles = pose.angles.reshape(-1, 3).copy()
    for name, turn in turns.items():
        angles[JOINT[name] - 1] = turn
    return replace(pose, angles=angles.ravel())


def hands_up():
    """The palms face the rig."""
    turns = {}
    for side, sign in (("left", 1), ("right", -1)):
        turns[f"{side}_collar"] = 0, 0, -0.1 * sign
        turns[f"{side}_shoulder"] = log(exp(np.array([0, 0, -0.6 * sign])) @ exp(np.array([-1.4, 0, 0])))
        turns[f"{side}_elbow"] = 0, -2.1 * sign, 0
    return with_joints(scenes.pose_at(0), **turns)


def seen_body(pose, **fields):
    return body_at(pose, **{"cameras": ("a", "b", "c"), "seen": np.ones(24, bool)} | fields)
