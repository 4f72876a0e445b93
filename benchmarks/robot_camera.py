"""The pelvis's error from one low RGB-D camera, on rendered people of three sizes.

PYTHONPATH=test python benchmarks/robot_camera.py

The argument `legs` draws the people and the cameras at random instead, with only the legs in view.
Under ROS, the argument `nodes` gives the nodes' delay and CPU time instead.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmr_ros import Pipeline, Settings
from hmr_ros.body.files import load_body
from hmr_ros.body.size import shape_of_stature
from hmr_ros.body.skeleton import JOINT
from hmr_ros.inference.threads import own_the_process
from hmr_ros.rig.calibration import rig_as_toml
from support import depth, scenes

FRAMES, RATE = 5, 10
STATURES_M = (1.55, 1.72, 1.9)


def person(stature, seated, seconds):
    pose = replace(scenes.pose_at(seconds / 3, heading=0.4), betas=shape_of_stature(load_body(), np.array(stature)))
    angles = pose.angles.reshape(-1, 3).copy()
    for side in ("left", "right") if seated else ():
        angles[[JOINT[f"{side}_hip"] - 1, JOINT[f"{side}_knee"] - 1], 0] = -1.45, 1.5
    pose = replace(pose, angles=angles.ravel())
    return replace(pose, position=pose.position - [0, 0, load_body().vertices(pose)[:, 2].min()])


def errors(posture, distance, variants):
    """For each variant's settings, the last frame's error for each stature."""
    at, table = (0, 0, 0.8), (distance - 0.5, 290) if posture == "behind a table" else None
    if posture == "legs alone":  # The camera looks down so far that the image ends below the waist.
        at = (0, 0, 0.6 + distance * np.tan(np.arctan(0.3 / distance) - np.arctan(240 / 380)))
    camera, found = scenes.camera("front", (0, -distance, 0.6), focal=380, at=at), []
    for stature in STATURES_M:
        poses = [person(stature, posture == "seated", frame / RATE) for frame in range(FRAMES)]
        frames = [[depth.view(camera, {0: pose}, frame / RATE, table)] for frame, pose in enumerate(poses)]
        last = [list(Pipeline(settings).run(frames))[-1].bodies for settings in variants]
        found.append(
            [min((np.linalg.norm(b.joints[0] - poses[-1].position) for b in own), default=np.nan) for own in last]
        )
    return 100 * np.transpose(found)


def random_legs(rng):
    """The last frame's error, in centimetres and in sigmas, of someone who stands or walks at 0.6 m/s."""
    distance, height, focal, stature, heading, start, shown = rng.uniform(
        (1, 0.25, 380, 1.5, -np.pi, 0, 0.7), (4, 1.1, 600, 1.95, np.pi, 2, 1.1)
    )
    betas, build = shape_of_stature(load_body(), np.array(stature)), rng.normal(0, 0.7, 10)
    betas = betas + build - betas * (betas @ build) / (betas @ betas)
    speed, outfit, poses = rng.choice([0, 0.6]), int(rng.integers(3)), []
    for seconds in np.arange(FRAMES) / RATE:
        place = speed * seconds * np.array([np.sin(heading), -np.cos(heading)])
        pose = replace(scenes.pose_at(start + speed * seconds, place, heading), betas=betas)
        poses.append(replace(pose, position=pose.position - [0, 0, load_body().vertices(pose)[:, 2].min()]))
    pitch = np.arctan((shown * poses[0].position[2] - height) / distance) - np.arctan(240 / focal)
    camera = scenes.camera("front", (0, -distance, height), focal=focal, at=(0, 0, height + distance * np.tan(pitch)))
    frames = [[depth.view(camera, {outfit: pose}, frame / RATE)] for frame, pose in enumerate(poses)]
    for body in list(Pipeline().run(frames))[-1].bodies:
        miss = body.joints[0] - poses[-1].position
        return 100 * np.linalg.norm(miss), np.sqrt(miss @ np.linalg.solve(body.covariance[0], miss))
    return np.nan, np.nan


def legs():
    centimetres, sigmas = np.transpose([random_legs(np.random.default_rng(seed)) for seed in range(30)])
    print(f"Found {np.isfinite(centimetres).sum()} of 30, and {(centimetres < 5).sum()} within 5 cm.")
    print(
        f"Median {np.nanmedian(centimetres):.1f}, worst {np.nanmax(centimetres):.0f}, {np.nanmax(sigmas):.1f} sigmas."
    )


def through_nodes():
    from footage import there_and_back
    from topics import at_camera_rate, running

    from hmr_ros.nodes import messages

    camera, header = scenes.camera("front", (0, -2.5, 0.6), focal=380, at=(0, 0, 0.8)), messages.header(0, "camera")
    views = [depth.view(camera, {0: person(1.72, False, frame / 10)}, frame / 30) for frame in range(30)]
    frames = [[messages.depth_image(header, v.depth), messages.image(header, v.image.planes[0])] for v in views]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "calibration.toml").write_text(rig_as_toml([camera]))
        with running(Path(folder), ["front"], frames[0], {"floor": 0.0}, ["front/depth", "front"]) as (
            sender,
            nodes,
            _,
        ):
            print(at_camera_rate(sender, nodes, there_and_back(frames, 180))[1])


def accuracy():
    print("| Centimetres off | With depth | With `floor` alone | With neither |\n|---|---|---|---|")
    for posture in ("standing", "seated", "behind a table", "legs alone"):
        for distance in (1, 2.5, 4):
            rows = errors(posture, distance, [Settings(), Settings(depth=False, floor=0), Settings(depth=False)])
            cells = (", ".join(f"{error:.0f}" for error in row) for row in rows)
            print(f"| {posture.capitalize()}, {distance} m | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    own_the_process()
    {"nodes": through_nodes, "legs": legs, "": accuracy}["".join(sys.argv[1:])]()
