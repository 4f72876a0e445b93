"""How well each view's own keypoints agree with a fitted body. A view that disagrees did not see that person."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmr_ros.body.sides import unswapped
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.paff.feedback import Round, swapped_views
from hmr_ros.tracking.association import WEIGHTS
from hmr_ros.vision.encoder import PEAK
from hmr_ros.vision.observations import KEYPOINTS

NEAR_M = 0.12  # A keypoint this far from the body's counts as half agreeing.
LEAST_SUPPORT = 1.8
LEAST_SHARE = 0.5
FEWEST_INSIDE = 5  # A face and shoulders alone count as a person who is partly shown.


@dataclass(frozen=True, eq=False)
class Agreement:
    support: Float[Array, "*batch views"]  # How many confident keypoints lie on the body.
    share: Float[Array, "*batch views"]  # The same, over the number of confident keypoints.
    shown: Float[Array, "*batch views"]  # The same, over the number of the body's keypoints that are in the image.
    swapped: Bool[Array, "*batch views"]
    error: Float[Array, "*batch views"]  # The median distance, as a tangent.

    @classmethod
    def between(
        cls,
        landmarks: Float[Array, "*batch views 25 12"],
        scores: Float[Array, "*batch views 17"],
        inside: Bool[Array, "*batch views 17"],
        body: Round,
    ) -> "Agreement":
        swapped = swapped_views(landmarks, body.pixels)
        keypoints = unswapped(np.concatenate([landmarks[..., KEYPOINTS, PEAK], scores[..., None]], -1), swapped)
        errors = np.linalg.norm(keypoints[..., :2] - body.pixels[..., KEYPOINTS, :], axis=-1)
        errors /= body.crops.focal[..., None]
        weights = keypoints[..., 2] * WEIGHTS
        support = (weights / (1 + (errors * body.depth[..., 0] / NEAR_M) ** 4)).sum(-1)
        ranked = np.take_along_axis(weights, np.argsort(errors), -1).cumsum(-1)
        halfway = (ranked >= ranked[..., -1:] / 2).argmax(-1)[..., None]
        return cls(
            support=support,
            share=support / (weights.sum(-1) + 1e-9),
            shown=support / np.maximum(inside @ WEIGHTS, FEWEST_INSIDE),
            swapped=swapped,
            error=np.take_along_axis(np.sort(errors), halfway, -1)[..., 0],
        )

    def __getitem__(self, index: Any) -> "Agreement":
        return Agreement(*(part[index] for part in vars(self).values()))

    @property
    def margin(self) -> Float[Array, "*batch views"]:
        """Above 1 where the view saw the person."""
        return np.minimum(self.support / LEAST_SUPPORT, self.share / LEAST_SHARE)
