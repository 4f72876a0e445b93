"""PaFF for a batch of people in one frame: a start, then three rounds of feedback."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.inference.threads import Background
from hmr_ros.paff import batching
from hmr_ros.paff.batching import padded
from hmr_ros.paff.feedback import COLD_STEPS, ROUNDS, Priors, Round, Update
from hmr_ros.paff.start import Estimates, Start, cold_start, warm_start
from hmr_ros.paff.weights import Weights
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import Encoded

ALL_ROUNDS, FIRST_AND_LAST = range(ROUNDS), (0, ROUNDS - 1)
# The last round has learned to trust the body that it is shown, so on its own it would trail a movement.
LONE_GAIN = 1.25


@dataclass(frozen=True, eq=False)
class Fused:
    update: Update
    feature: Float[Array, "*batch features"]

    @property
    def pose(self) -> Pose:
        return self.update.after.body.pose


def _valid(encoded: Encoded, valid: Bool[Array, "*batch views"] | None) -> Bool[Array, "*batch views"]:
    return np.ones(encoded.presence.shape, bool) if valid is None else valid


class Paff:
    """Crops and their encodings have the dimensions (*batch, views)."""

    def __init__(self, model: BodyModel, weights: Weights) -> None:
        self.model = model
        self.weights = weights
        self.points = sampled_points(model)
        self.joints = Points.joints(model)

    def estimate(self, encoded: Encoded, valid: Bool[Array, "*batch views"] | None = None) -> Estimates:
        """Each view's own estimate of the body, from the grid and the encoder's landmarks."""
        valid = _valid(encoded, valid)
        per_view = {"landmarks": encoded.landmarks, "presence": encoded.presence}
        outputs = batching.run(self.weights.start, {"coarse": encoded.coarse}, per_view, valid)
        rotation, pelvis, pixels_per_m, sigmas, angles = outputs
        return Estimates(
            R_crop_body=padded(rotation, valid, np.eye(3)),
            pelvis=padded(pelvis, valid),
            pixels_per_m=padded(pixels_per_m, valid, 100),
            sigmas=padded(sigmas, valid, np.inf),
            angles=angles.reshape(*valid.shape[:-1], -1).astype(float),
        )

    def feed_back(self, now: Round, encoded: Encoded, number: int, cold: bool, gain: float = 1) -> Fused:
        """One round: the network's answer, and the Gauss-Newton step that it leads to."""
        valid = _valid(encoded, now.priors.valid)
        pyramid = {name: getattr(encoded, name) for name in batching.LEVEL_NAMES}
        tokens = now.tokens(encoded)
        preparing = Background(lambda: now.prepared)
        outputs = batching.run(self.weights.feedback, pyramid, tokens, valid, number=np.array([number], np.int64))
        offsets, whitening, feature, _ = outputs
        preparing.result()
        measurements = now.measurements(padded(gain * offsets, valid), padded(whitening, valid))
        steps = COLD_STEPS if cold and number == 0 else 1
        return Fused(now.update(measurements, steps), feature.reshape(*valid.shape[:-1], -1))

    def rounds(
        self, start: Start, encoded: Encoded, priors: Priors, cold: bool, numbers: Sequence[int] = ALL_ROUNDS
    ) -> Iterator[Fused]:
        now = Round.of(self.points, start, priors)
        for number in numbers:
            fused = self.feed_back(now, encoded, number, cold)
            yield fused
            now = fused.update.after

    def __call__(
        self,
        crops: Crops,
        encoded: Encoded,
        estimates: Estimates,
        priors: Priors,
        prediction: Pose | None,
        numbers: Sequence[int] = ALL_ROUNDS,
    ) -> Fused:
        """The aligner, the solver and the rounds: warm from the prediction, or cold without one."""
        if prediction is None:
            start = cold_start(self.model, crops, estimates, priors.calibrated)
        else:
            start = warm_start(prediction, crops, estimates, priors.calibrated)
        return list(self.rounds(start, encoded, priors, prediction is None, numbers))[-1]

    def refine(self, crops: Crops, encoded: Encoded, priors: Priors, prediction: Pose) -> Fused:
        """The last round alone, for a prediction that is as near as the first rounds would bring it."""
        now = Round.of(self.points, Start(prediction, crops, None), priors)
        return self.feed_back(now, encoded, ROUNDS - 1, cold=False, gain=LONE_GAIN)
