"""`hmr-ros run` with the robust keypoint fit in place of PaFF's rounds, to compare the two on real footage.

    .venv/bin/python benchmarks/keypoint_fit.py SHARD.npz run RECORDING --out DIR --temporal off --thorough

The shard, from `hmr-ros synth`, tells the fit where the encoder's landmarks sit on our body.
"""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from hmr_ros.cli.main import main
from hmr_ros.paff.feedback import Priors, Round, Update
from hmr_ros.paff.model import Fused, Paff
from hmr_ros.paff.start import Start
from hmr_ros.training.baselines import KeypointFit, landmark_offsets
from hmr_ros.training.shards import Samples
from hmr_ros.vision.encoder import PEAK_SCORE, Encoded


@cache
def fitter(paff: Paff) -> KeypointFit:
    shard = Samples.load(Path(sys.argv[1]))
    return KeypointFit(paff.points, landmark_offsets(paff.points, shard.pose, shard.crops, shard.encoded.landmarks))


def rounds(paff: Paff, start: Start, encoded: Encoded, priors: Priors, *_: object) -> Iterator[Fused]:
    landmarks = encoded.landmarks.copy()
    landmarks[~priors.valid, :, PEAK_SCORE] = -np.inf
    pose, problem = fitter(paff)(start.pose, start.crops, landmarks, priors.shape)
    now = Round.of(paff.points, Start(pose, start.crops, start.root_prior), priors)
    unused = now.measurements(0 * now.coordinates, np.zeros((*now.coordinates.shape, 3)))
    yield Fused(Update(now.body, unused, problem, now), np.zeros((len(pose.position), 0)))


if __name__ == "__main__":
    with mock.patch.object(Paff, "rounds", rounds):
        sys.exit(main(sys.argv[2:]))
