"""Rendered people whose true bodies are known."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from hmr_ros import Image, View
from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import exp, log, look_along
from hmr_ros.geometry.transforms import rigid
from hmr_ros.render.mesh import paint
from hmr_ros.training.motion_files import Z_UP
from hmr_ros.training.wardrobe import BOTTOM, SKIN, TOP, Wardrobe, palette

RATE = 30
FRAMES = 10
OUTFITS = [
    ((0.85, 0.2, 0.15), (0.2, 0.25, 0.5)),
    ((0.9, 0.9, 0.85), (0.15, 0.15, 0.15)),
    ((0.15, 0.5, 0.2), (0.6, 0.5, 0.35)),
]


def camera(name, centre, size=(640, 480), focal=520, distortion=(), model="plumb_bob", roll=0.0, at=(0, 0, 0.9)):
    centre = np.array(centre, float)
    rotation = exp(np.array([0, 0, roll])) @ look_along(at - centre, np.array([0, 0, 1]))
    lens = Lens(size, Lens.pinhole(size, focal).matrix, np.array(distortion, float), model)
    return Camera(name, lens, rigid(rotation, -rotation @ centre))


# Each distortion model, a size for each camera, and one camera on its side.
RIG = [
    camera("a", (0.4, -3.2, 1.5), distortion=(-0.2, 0.05, 0.001, -0.001, 0)),
    camera("b", (3.1, -0.6, 1.8), (720, 540), 600, (0.1, 0.02, 0, 0, 0, 0.25, 0.01, 0), "rational_polynomial"),
    camera("c", (-2.6, -1.6, 1.3), (600, 500), 480, (-0.03, 0.01, 0, 0), "equidistant"),
    camera("d", (-0.8, 3.0, 1.7), (640, 400), roll=np.pi / 2),
]


def pose_at(seconds, place=(0, 0), heading=0.0):
    """Someone who swings their arms and legs, facing -y at a heading of 0."""
    swing, joints = np.sin(5 * seconds + 0.6), np.zeros((24, 3))
    joints[JOINT["spine1"], 0] = 0.15
    for side, sign in (("left", 1), ("right", -1)):
        joints[JOINT[f"{side}_hip"]] = -0.15 + 0.3 * sign * swing, 0, 0.06 * sign
        joints[JOINT[f"{side}_knee"], 0] = 0.3
        joints[JOINT[f"{side}_collar"], 2] = -0.27 * sign
        joints[JOINT[f"{side}_shoulder"]] = -0.3 * sign * swing, -0.2 * sign, -0.85 * sign
        joints[JOINT[f"{side}_elbow"], 1] = -sign * (0.7 + 0.3 * sign * swing)
    return Pose(np.array([*place, 0.92]), exp(np.array([0, 0, heading])) @ Z_UP, joints[1:22].ravel(), np.zeros(10))


def walker(frame):
    return pose_at(frame / RATE, (0.6 * frame / RATE, 0), 0.4)


def joints_of(pose):
    return load_body().posed(pose).joints


def keypoints_of(pose):
    return sampled_points(load_body()).positions(load_body().posed(pose))[:21]


@cache
def _dressed(outfit, betas):
    rng = np.random.default_rng(5)
    figure, colours = Wardrobe(load_body()).dress(np.array(betas), rng), palette(rng)
    colours[[SKIN, TOP, BOTTOM]] = (0.9, 0.7, 0.58), *OUTFITS[outfit]
    return figure, colours[figure.materials[figure.faces[:, 0]]]


def dressed(outfit, pose):
    return _dressed(outfit, tuple(pose.betas))


@cache
def _room(size):
    patches = np.random.default_rng(size).integers(110, 190, (6, 8, 1)) + np.array([0, 5, 10])
    room = cv2.resize(patches.astype(np.uint8), size)
    room[: size[1] // 24, : size[0] // 16] = 60  # A vent. With no sharp edge at all, a room looks like a fogged lens.
    return room


def photograph(camera, people):
    """RGB bytes. `people` maps an outfit's number to a pose."""
    image, meshes = _room(camera.lens.size).copy(), []
    for outfit, pose in people.items():
        figure, colours = dressed(outfit, pose)
        meshes.append((figure.posed(pose), figure.faces, colours))
    paint(image, camera, meshes)
    return cv2.GaussianBlur(image, (3, 3), 0)


@cache
def walk_images():
    return [[photograph(camera, {0: walker(frame)}) for camera in RIG] for frame in range(FRAMES)]


def views_of(images, stamp, rig=RIG):
    return [View(camera, Image.packed(image), stamp) for camera, image in zip(rig, images, strict=True)]


def views(people, stamp, rig=RIG):
    return views_of([photograph(camera, people) for camera in rig], stamp, rig)


def moved(camera, T_new_world):
    return replace(camera, T_camera_world=camera.T_camera_world @ np.linalg.inv(T_new_world))


def error_of(joints, pose):
    return np.linalg.norm(joints - joints_of(pose), axis=-1).mean()


def calibration_text(rig):
    return "".join(
        f'[cam_{number}]\nname = "{camera.name}"\nsize = {list(camera.lens.size)}\n'
        f"matrix = {camera.lens.matrix.tolist()}\ndistortions = {camera.lens.distortion.tolist()}\n"
        f"rotation = {log(camera.T_camera_world[:3, :3]).tolist()}\n"
        f"translation = {camera.T_camera_world[:3, 3].tolist()}\n"
        f"fisheye = {str(camera.lens.model == 'equidistant').lower()}\n\n"
        for number, camera in enumerate(rig)
    )


def write_recording(folder, rig, frames):
    (folder / "calibration.toml").write_text(calibration_text(rig))
    for number, images in enumerate(frames):
        for camera, image in zip(rig, images, strict=True):
            (folder / camera.name).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / camera.name / f"{number + 5}.png"), image[..., ::-1])
