"""Fit the whitened principal components that reduce the encoder's pyramid.

    PYTHONPATH=. python scripts/fit_reduction.py MOTIONS GARMENTS

Shards and weights depend on the result: make both again after running this.
"""

import sys
from pathlib import Path

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.data.assets import REDUCTION
from hmr_ros.inference import mediapipe_graphs
from hmr_ros.inference.downloads import read_members
from hmr_ros.inference.sessions import ImageSession
from hmr_ros.training.recipe import BACKGROUNDS
from hmr_ros.training.scenes import Studio
from hmr_ros.training.synth import Sources
from hmr_ros.vision.crops import HEIGHT, WIDTH
from hmr_ros.vision.encoder import BLAZEPOSE
from hmr_ros.vision.pretrained import MEDIAPIPE, MEMBERS

CHANNELS = {"coarse": (48, 32), "middle": (48, 24), "fine": (56, 24)}
SCENES = 150
NEAR_PX = 8  # Features are taken this far from the body's points, where PaFF will sample them.


def main() -> None:
    unreduced = {level: np.eye(count, count + 1) for level, (count, _) in CHANNELS.items()}
    flatbuffer = read_members(MEDIAPIPE, MEMBERS)[0]
    encoder = ImageSession(mediapipe_graphs.encoder(flatbuffer, (WIDTH, HEIGHT), unreduced, BLAZEPOSE, rounded=False))
    studio = Studio(Sources(Path(sys.argv[1]), Path(sys.argv[2]), BACKGROUNDS).props(0))
    model, rng = load_body(), np.random.default_rng(0)
    features: dict[str, list[np.ndarray]] = {level: [] for level in CHANNELS}
    for _ in range(SCENES):
        scene = studio.scene(2)
        pixels = scene.crops.project(sampled_points(model).positions(model.posed(scene.pose)))
        places = (rng.normal(pixels, NEAR_PX) / (WIDTH, HEIGHT)).clip(0, 0.999)
        for level, maps in zip(CHANNELS, encoder(scene.images), strict=False):
            x, y = (places * maps.shape[2:0:-1]).astype(int).T
            features[level].append(maps[[0, 1], y, x].reshape(-1, maps.shape[-1]))
    reduction = {}
    for level, (_, kept) in CHANNELS.items():
        samples = np.concatenate(features[level])
        variances, directions = np.linalg.eigh(np.corrcoef(samples.T))
        matrix = (directions / np.sqrt(variances.clip(1e-9))).T[::-1][:kept] / samples.std(0)
        reduction[level] = np.c_[matrix, -matrix @ samples.mean(0)].astype("f4")
        print(f"{level}: {kept} channels hold {variances[-kept:].sum() / variances.sum():.1%} of the variance")
    np.savez(REDUCTION, **reduction)


if __name__ == "__main__":
    main()
