"""Search the keypoint fit's settings on a shard of training scenes, with four views and with two.

PYTHONPATH=. python scripts/tune_keypoint_fit.py SHARD.npz
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.pose import Pose
from hmr_ros.paff.model import Paff
from hmr_ros.paff.start import cold_start
from hmr_ros.paff.weights import Weights
from hmr_ros.training.baselines import KeypointFit, Tuning, landmark_offsets
from hmr_ros.training.metrics import distances
from hmr_ros.training.shards import Samples


def main() -> None:
    shard, model = Samples.load(Path(sys.argv[1])), load_body()
    paff = Paff(model, Weights.load())
    offsets = landmark_offsets(paff.points, shard.pose, shard.crops, shard.encoded.landmarks)
    cases = []
    for views in (slice(4), slice(2)):
        scenes = [shard.pick(index, views) for index in range(len(shard))]
        starts = [cold_start(model, scene.crops, paff.estimate(scene.encoded), True).pose for scene in scenes]
        cases.append((Pose.stack(starts), shard.crops[:, views], shard.encoded.landmarks[:, views]))
    truth = model.posed(shard.pose).joints

    def error(tuning: Tuning) -> float:
        found = np.array([model.posed(KeypointFit(paff.points, offsets, tuning)(*case)[0]).joints for case in cases])
        return float(1000 * distances(found - found[..., :1, :], truth - truth[:, :1]).mean())

    best, least = Tuning(), error(Tuning())
    for factor in (1.6, 1.25):
        for name in vars(best):
            for step in (factor, 1 / factor):
                while (found := error(tried := replace(best, **{name: getattr(best, name) * step}))) < least - 0.02:
                    best, least = tried, found
        print(f"{least:.1f} mm with {best}")


if __name__ == "__main__":
    main()
