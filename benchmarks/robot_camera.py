"""The pelvis's error from one low RGB-D camera, on rendered people of three sizes.

PYTHONPATH=test python benchmarks/robot_camera.py
"""

from dataclasses import replace

import numpy as np

from hmr_ros import Pipeline, Settings
from hmr_ros.body.files import load_body
from hmr_ros.body.size import shape_of_stature
from hmr_ros.body.skeleton import JOINT
from hmr_ros.inference.threads import own_the_process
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


if __name__ == "__main__":
    own_the_process()
    print("| Centimetres off | With depth | With `floor` alone | With neither |\n|---|---|---|---|")
    for posture in ("standing", "seated", "behind a table", "legs alone"):
        for distance in (1, 2.5, 4):
            rows = errors(posture, distance, [Settings(), Settings(depth=False, floor=0), Settings(depth=False)])
            cells = (", ".join(f"{error:.0f}" for error in row) for row in rows)
            print(f"| {posture.capitalize()}, {distance} m | {' | '.join(cells)} |", flush=True)
