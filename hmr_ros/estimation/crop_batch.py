"""Several people's crop observations as the padded arrays that PaFF takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.fitting import normalised_coordinates
from hmr_ros.body.landmarks import SAMPLED
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.body.sides import unswapped
from hmr_ros.data.views import elapsed_s
from hmr_ros.estimation.interface import Observed
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.paff.feedback import COUNT, SPREAD, Priors, swapped_views
from hmr_ros.tracking.prediction import OCCLUDED, Prediction
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import VISIBLE, Encoded
from hmr_ros.vision.observations import KEYPOINTS, CropObservation

FOLLOWED_WELL = 0.5  # Only less trust in the flow than this lowers a point's weight, since a wavering weight jitters.
FOLLOWED_FAR_PX = 20  # Flow slips as it goes. A point that it has carried this far has half its weight.


class CropBatch:
    """Arrays have a row for each person and a column for each view. Short rows repeat their first view as padding."""

    def __init__(self, people: Sequence[Observed[CropObservation]], stamp: float, calibrated: bool) -> None:
        counts = np.array([len(person.observations) for person in people])
        self.valid = np.arange(counts.max()) < counts[:, None]
        self._rows = [[*p.observations, *p.observations[:1] * (counts.max() - len(p.observations))] for p in people]
        flat = [observation for row in self._rows for observation in row]
        index = np.arange(len(flat)).reshape(self.valid.shape)
        self.crops = Crops.join([own.crop for own in flat])[index]
        self.encoded = Encoded.join([own.encoded for own in flat]).reshaped(index.shape)
        self.scores = np.array([own.scores for own in flat])[index] * self.valid[..., None]
        self.shifts = np.array([own.flow.shifts for own in flat])[index]
        shapes = ShapePrior.stack([person.prediction.shape if person.prediction else ANYBODY for person in people])
        self.priors = Priors(calibrated, shapes, valid=self.valid)
        if predictions := [person.prediction for person in people if person.prediction and person.prediction.pose]:
            self.priors = self._warm_priors(predictions, stamp)

    @property
    def visible(self) -> Bool[Array, "people views 17"]:
        """The keypoints that the encoder takes for unhidden."""
        return (self.encoded.landmarks[..., KEYPOINTS, VISIBLE] > 0) & (self.scores > 0)

    def inside(self, points: Float[Array, "people points 3"]) -> Bool[Array, "people views 17"]:
        """Which of these bodies' keypoints lie in each image."""
        if not self.priors.calibrated:
            return self.scores > 0
        cameras = {own.camera for row in self._rows for own in row}
        seen = {camera: camera.sees(points[:, KEYPOINTS]) for camera in cameras}
        return np.array([[seen[own.camera][person] for own in row] for person, row in enumerate(self._rows)])

    def _warm_priors(self, predictions: Sequence[Prediction], stamp: float) -> Priors:
        """With predictions, we know who hides whom, and how far each view is from the frame's time."""
        points = np.array([prediction.points for prediction in predictions])
        rows = zip(predictions, self._rows, strict=True)
        visibility = np.array([[prediction.visibility[own.camera.name] for own in row] for prediction, row in rows])
        trust = np.where(visibility == OCCLUDED, OCCLUDED, 1)[..., None]
        drift = np.zeros((*self.valid.shape, len(SAMPLED), 2))
        if any(own.followed for row in self._rows for own in row):
            # The features are those of the encoded image, so the body is moved back along the flow to meet them.
            pixels = self.crops.project(points[:, None, :COUNT]) - self.shifts
            flow_trust = np.array([[own.flow.trust for own in row] for row in self._rows])
            flows = np.concatenate([self.shifts, flow_trust[..., None]], -1)
            flows = SPREAD @ unswapped(flows, swapped_views(self.encoded.landmarks, pixels))
            trust = trust * np.minimum(flows[..., 2:] / FOLLOWED_WELL, 1)
            trust = trust / np.hypot(1, np.square(flows[..., :2] / FOLLOWED_FAR_PX).sum(-1, keepdims=True))
            drift -= flows[..., :2] / self.crops.focal[..., None, None]
        delays = np.array([[elapsed_s(stamp, own.stamp) for own in row] for row in self._rows])
        if delays.any():
            velocities = np.array([np.broadcast_to(own.velocities, own.points.shape) for own in predictions])
            then = points[:, None] + velocities[:, None] * delays[..., None, None]
            both = np.stack(np.broadcast_arrays(then, points[:, None]))
            planes = normalised_coordinates(self.crops.T_crop_world[:, :, None], both, both[..., 0, :])[0][
                ..., 0, :, :2
            ]
            drift += planes[0] - planes[1]
        return replace(self.priors, trust=trust, drift=drift)
