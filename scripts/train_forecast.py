"""Train the forecast's network on motion capture, on one core.

PYTHONPATH=. python scripts/train_forecast.py MOTIONS
"""

import logging
import sys
from pathlib import Path

import numpy as np
import torch

from hmr_ros.body.files import load_body
from hmr_ros.data.assets import FORECAST
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.training.export import export_network
from hmr_ros.training.forecast_data import examples
from hmr_ros.training.forecast_network import calibrate, trained
from hmr_ros.training.synth import Sources

EXCERPTS, CALIBRATION_EXCERPTS, STEPS = 22_000, 1300, 7500
SPARED_EVERY = 8  # These clips only set the size of the ellipsoids.


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hmr_ros").setLevel(logging.INFO)
    torch.set_num_threads(1)
    model, rng = load_body(), np.random.default_rng(0)
    clips = Sources(Path(sys.argv[1]), None, ()).clips()
    with one_blas_thread():
        spared = examples(model, clips[::SPARED_EVERY], CALIBRATION_EXCERPTS, rng)
        del clips[::SPARED_EVERY]
        network = trained(examples(model, clips, EXCERPTS, rng), STEPS)
    calibrate(network, spared)
    print("The ellipsoids were widened by:", network.widening.mean((1, 2)).numpy().round(2))
    inputs = {name: torch.as_tensor(values[:2]) for name, values in spared.items() if name != "moves"}
    export_network(network, inputs, FORECAST)


if __name__ == "__main__":
    main()
