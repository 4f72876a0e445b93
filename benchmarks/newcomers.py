"""How soon a newcomer is published who fills a tenth of an image's height, on a rig of four 1080p cameras.

PYTHONPATH=test python benchmarks/newcomers.py
"""

import numpy as np

from hmr_ros import Image, Pipeline, View
from hmr_ros.body.landmarks import POINT
from support import scenes

RATE, FOCAL_PX, SHARE = 30, 1100, 0.1
TRIALS, LONGEST_S = 6, 1.5


def delay_s(rng: np.random.Generator, speed: float) -> float:
    """The person appears at once, in a room that has been empty for a while, at the same distance from each camera."""
    distance = FOCAL_PX * 1.7 / (SHARE * 1080)
    angles = rng.uniform(0, 7) + np.arange(4) * np.pi / 2
    rig = [
        scenes.camera(f"c{n}", (distance * np.cos(angle), distance * np.sin(angle), 3), (1920, 1080), FOCAL_PX, at=aim)
        for n, (angle, aim) in enumerate(zip(angles, rng.uniform(-4, 4, (4, 3)) * (1, 1, 0.5), strict=True))
    ]
    pipeline, empty = Pipeline(), [Image.packed(scenes.photograph(camera, {})) for camera in rig]
    start, outfit, heading = int(rng.integers(20, 40)), int(rng.integers(3)), rng.uniform(0, 7)
    for number in range(start):
        pipeline.step([View(camera, image, number / RATE) for camera, image in zip(rig, empty, strict=True)])
    for seconds in np.arange(0, LONGEST_S, 1 / RATE):
        place = speed * seconds * np.array([np.sin(heading), -np.cos(heading)])
        pose = scenes.pose_at(seconds * bool(speed), place, heading)
        for body in pipeline.step(scenes.views({outfit: pose}, start / RATE + seconds, rig)).bodies:
            if np.linalg.norm(body.keypoints[POINT["left_hip"]] - pose.position) < 0.2 * distance:
                return float(seconds)
    return np.inf


if __name__ == "__main__":
    for name, speed in (("still", 0), ("walking", 1.2)):
        rng = np.random.default_rng(0)
        print(name, [round(delay_s(rng, speed), 2) for _ in range(TRIALS)], flush=True)
