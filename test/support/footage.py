"""What each camera alone would make of a known person."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.landmarks import MIRRORED
from hmr_ros.calibration.collecting import Footage, PersonInView
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import apply, rigid
from support import scenes

RIG = [replace(camera, lens=scenes.camera("", (1, 0, 0)).lens) for camera in scenes.RIG]


def roaming(seconds):
    pose = scenes.pose_at(0.6 * seconds, (0.7 * np.sin(0.9 * seconds), 0.6 * np.cos(1.3 * seconds)), 0.8 * seconds)
    return replace(pose, position=pose.position + np.array([0, 0, 0.03 * np.sin(4 * seconds)]))


def turned(camera, degrees, axis=(0, 1, 0)):
    turn = rigid(exp(np.radians(degrees) * np.array(axis)), np.zeros(3))
    return replace(camera, T_camera_world=turn @ camera.T_camera_world)


def footage(believed=RIG, true=RIG, late=(), move=roaming, samples=50):
    """`late` has the seconds by which the first cameras' stamps are late. The third sometimes swaps sides."""
    rng, stamps, people = np.random.default_rng(0), np.arange(samples) / 10, []
    for index, (camera, lens_of) in enumerate(zip(true, believed, strict=True)):
        people.append([])
        for stamp in stamps:
            pose = move(stamp - (*late, 0, 0, 0, 0)[index])
            local = apply(camera.T_camera_world, scenes.keypoints_of(pose)) + rng.normal(0, 0.008, (21, 3))
            plane = local[:, :2] / local[:, 2:] * camera.lens.matrix[0, 0] / lens_of.lens.matrix[0, 0]
            plane = plane[MIRRORED[:21]] if index == 2 and 1 < stamp < 2 else plane
            own = pose.transformed(camera.T_camera_world).plus(np.r_[0, 0, 0.3, rng.normal(0, 0.1, 66), np.zeros(10)])
            people[-1].append([PersonInView(plane, np.full(21, 0.8), own)])
    return Footage(list(believed), np.tile(stamps, (len(true), 1)), people, {}, 1 / 30)
