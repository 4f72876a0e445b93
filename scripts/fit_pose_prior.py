"""Fit the pose prior, a mixture of Gaussians, to the training postures.

PYTHONPATH=. python scripts/fit_pose_prior.py MOTIONS
"""

import sys
from pathlib import Path

import numpy as np

from hmr_ros.body.prior import PoseMixture
from hmr_ros.data.assets import POSE_PRIOR
from hmr_ros.training.postures import Postures
from hmr_ros.training.synth import Sources

COMPONENTS, POSES, ITERATIONS = 10, 12_000, 25
LEAST_SPREAD = 0.05  # Radians. People do much that the captured subjects did not.


def main() -> None:
    rng = np.random.default_rng(0)
    postures = Postures(Sources(Path(sys.argv[1]), None, ()).clips(), rng)
    angles = np.array([postures.draw(1).angles[0] for _ in range(POSES)])
    shares = np.eye(COMPONENTS)[np.linalg.norm(angles[:, None] - angles[:COMPONENTS], axis=-1).argmin(1)]
    for _ in range(ITERATIONS):
        means = shares.T @ angles / shares.sum(0)[:, None]
        covariances = np.array([np.cov(angles.T, aweights=share) for share in shares.T])
        precisions = np.linalg.inv(covariances + LEAST_SPREAD**2 * np.eye(angles.shape[1]))
        mixture = PoseMixture(means, precisions, np.log(shares.mean(0)) + np.linalg.slogdet(precisions)[1] / 2)
        densities = mixture.pulls(angles)[1]
        shares = np.exp(densities - densities.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
    print("Components' weights:", shares.mean(0).round(2))
    np.savez_compressed(POSE_PRIOR, **{name: value.astype("f4") for name, value in vars(mixture).items()})


if __name__ == "__main__":
    main()
