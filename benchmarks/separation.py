"""Whether `least_distance` stays below the true distance to the skin, and by how much.

python benchmarks/separation.py RECORDING...    (each with labels.npz, as `synth --recordings` writes them)
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hmr_ros import Frame, Pipeline, Recording, Settings
from hmr_ros.body.files import load_body
from hmr_ros.body.meshes import coarse
from hmr_ros.body.separation import CELL_M, Skinner, Sphere, separation
from hmr_ros.geometry.rotations import unit
from hmr_ros.training.labelled import Labelled

TOOLS = 8  # In each frame.
FARTHEST_M = 1.0
DELAYS_S = (0, 0.07, 0.2)  # From the images to the moment for which the separation is asked.


def shortfalls(frames: Sequence[Frame], labels: Labelled, delay_s: float) -> Iterator[float]:
    """The true distance less ours, for tools anywhere up to FARTHEST_M from a joint. Below zero is unsafe."""
    model, rng = labels.model, np.random.default_rng(0)
    skinner = Skinner(coarse(model, CELL_M))
    delay = round(delay_s / (frames[1].stamp - frames[0].stamp))
    for number, (frame, later) in enumerate(zip(frames, frames[delay:], strict=False), delay):
        poses = labels.poses[np.array(labels.rows(number))]
        vertices = model.vertices(poses).reshape(-1, 3)
        joints = model.posed(poses).joints.reshape(-1, 3)
        skins = skinner.skins(frame)
        offsets = unit(rng.normal(size=(TOOLS, 3))) * rng.uniform(0, FARTHEST_M, (TOOLS, 1))
        for tool in rng.choice(joints, TOOLS) + offsets:
            found = separation(Sphere(tool, 0, np.zeros(3)), skins, later.stamp - frame.stamp)
            yield np.linalg.norm(vertices - tool, axis=1).min() - found.least_distance


def fused(folder: Path) -> list[Frame]:
    """Unsmoothed, as the node measures from them."""
    return list(Pipeline(Settings(temporal="off")).run(Recording(folder)))


def main(folders: Sequence[Path]) -> None:
    results = defaultdict(list)
    for folder in folders:
        frames, labels = fused(folder), Labelled.load(folder, load_body())
        for delay in DELAYS_S:
            results[len(frames[0].cameras), delay] += shortfalls(frames, labels, delay)
    print("| Cameras | Delay | Samples | Above the truth | Median shortfall |\n|---|---|---|---|---|")
    for (cameras, delay), values in sorted(results.items()):
        unsafe, median = np.mean(np.array(values) < 0), np.median(values)
        print(f"| {cameras} | {delay} s | {len(values)} | {unsafe:.2%} | {100 * median:.1f} cm |")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
