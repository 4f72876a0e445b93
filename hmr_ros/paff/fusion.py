"""PaFF for one person in one frame: a start, then three rounds of feedback."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.geometry import Array
from hmr_ros.paff.feedback import COLD_STEPS, ROUNDS, Priors, Round, Update
from hmr_ros.paff.start import Estimates, Start, cold_start, warm_start
from hmr_ros.paff.weights import Weights
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import Encoded

SETTLED_M = 0.08  # After a round that moves no point this far, another would add little.


@dataclass(frozen=True, eq=False)
class Fused:
    update: Update
    feature: Array

    @property
    def pose(self) -> Pose:
        return self.update.after.body.pose


class Paff:
    """Crops and their encodings come as (V, ...)."""

    def __init__(self, model: BodyModel, weights: Weights) -> None:
        self.model, self.weights = model, weights
        self.points, self.joints = sampled_points(model), Points.joints(model)

    def estimate(self, encoded: Encoded) -> Estimates:
        batch = encoded[None]
        outputs = self.weights.start(coarse=batch.coarse, landmarks=batch.landmarks, presence=batch.presence)
        return Estimates(*(output[0].astype(float) for output in outputs))

    def feed_back(self, now: Round, encoded: Encoded, number: int, cold: bool) -> Fused:
        inputs = {"coarse": encoded.coarse, "middle": encoded.middle, "fine": encoded.fine, **now.tokens(encoded)}
        batch = {name: value[None] for name, value in inputs.items()}
        offsets, whitening, feature, _ = self.weights.feedback(**batch, number=np.array([number], np.int64))
        steps = COLD_STEPS if cold and number == 0 else 1
        return Fused(now.update(now.measurements(offsets[0], whitening[0]), steps), feature[0])

    def rounds(self, start: Start, encoded: Encoded, priors: Priors, cold: bool) -> Iterator[Fused]:
        now = Round.of(self.points, start, priors)
        for number in range(ROUNDS):
            yield (fused := self.feed_back(now, encoded, number, cold))
            now = fused.update.after

    def __call__(
        self, crops: Crops, encoded: Encoded, estimates: Estimates, priors: Priors, prediction: Pose | None
    ) -> Fused:
        """Warm from the prediction, or cold without one."""
        if prediction is None:
            start = cold_start(self.model, crops, estimates, priors.calibrated)
        else:
            start = warm_start(prediction, crops, estimates, priors.calibrated)
        return list(self.rounds(start, encoded, priors, cold=prediction is None))[-1]

    def refine(self, crops: Crops, encoded: Encoded, priors: Priors, prediction: Pose) -> Fused:
        """From a prediction as near as the first rounds would bring it: the last round, until the body settles."""
        now = Round.of(self.points, Start(prediction, crops, None), priors)
        for _ in range(ROUNDS):
            fused = self.feed_back(now, encoded, ROUNDS - 1, cold=False)
            before, now = now, fused.update.after
            if np.linalg.norm(now.body.points - before.body.points, axis=-1).max() < SETTLED_M:
                break
        return fused
