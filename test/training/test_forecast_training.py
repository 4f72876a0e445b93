"""The forecast's training, on a walk that is made here."""

import numpy as np
import torch

from hmr_ros.body.pose import Pose
from hmr_ros.training.forecast_data import examples
from hmr_ros.training.forecast_network import calibrate, trained
from hmr_ros.training.metrics import coverage
from support import scenes


def test_a_few_steps_beat_standing_still_and_calibrating_makes_the_ellipsoids_hold(model):
    clips = [Pose.stack([scenes.pose_at(n / 30, (0, -n / 25)) for n in range(90)])]
    seen, spared = (examples(model, clips, 40, np.random.default_rng(seed)) for seed in (0, 1))
    network = trained(seen, 40)
    calibrate(network, spared)
    with torch.no_grad():
        answers = network(*(torch.as_tensor(spared[name]) for name in ("paths", "sigmas", "timing")))
    moves, spreads, stretches = (answer.numpy() for answer in answers)
    errors = spared["moves"] - moves
    assert np.abs(errors).mean() < 0.8 * np.abs(spared["moves"]).mean()
    variances = spreads**2 + spared["sigmas"][:, None, :, None] ** 2
    assert coverage(errors, variances[..., None] * np.eye(3) + stretches[..., None] * stretches[..., None, :]) > 94
