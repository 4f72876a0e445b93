"""One person as one camera shows them. This is what a front end hands to an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.landmarks import COCO, LANDMARKS
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import unit
from hmr_ros.vision.colours import Colours
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import PEAK, PEAK_SCORE, Encoded, sigmoid
from hmr_ros.vision.flow import Flow

KEYPOINTS = slice(len(COCO))
NO_FLOW = Flow.still(len(LANDMARKS))


@dataclass(frozen=True, eq=False)
class Observation:
    """The keypoints are the first of `body.landmarks.SAMPLED`, from COCO's 17 on. A fit to keypoints needs 21."""

    camera: Camera
    stamp: float
    rays: Float[Array, "keypoints 3"]  # Unit directions in the world, from the camera's centre.
    scores: Float[Array, " keypoints"]  # From 0, for a keypoint that the camera does not show, to 1.


@dataclass(frozen=True, eq=False)
class CropObservation(Observation):
    """An encoded crop. It was encoded from this image, or from an earlier one and followed by optical flow."""

    crop: Crops  # A batch of one, as is `encoded`.
    encoded: Encoded
    encoded_at: float
    colours: Colours
    flow: Flow = NO_FLOW  # How the landmarks have moved since the encoding.
    followed: bool = False

    @property
    def presence(self) -> float:
        """The encoder's logit that the crop holds a person."""
        return float(self.encoded.presence[0])


@dataclass(frozen=True, eq=False)
class Silhouette:
    crop: Crops
    mask: Bool[Array, "height width"]  # The person's pixels.
    usable: Array  # 1 where the crop lies well inside its image.


def keypoint_rays(
    crops: Crops, landmarks: Float[Array, "views 25 12"], shifts: Float[Array, "views 25 2"] | float = 0
) -> Float[Array, "views 17 3"]:
    return unit(crops.rays((landmarks[..., PEAK] + shifts)[:, KEYPOINTS]))


def keypoint_scores(
    cameras: Sequence[Camera], rays: Float[Array, "views 17 3"], landmarks: Float[Array, "views 25 12"]
) -> Float[Array, "views 17"]:
    """The encoder also guesses at keypoints outside the image. Those score 0."""
    inside = np.empty(rays.shape[:2], bool)
    for camera in set(cameras):
        rows = [own is camera for own in cameras]
        inside[rows] = camera.sees(camera.centre + rays[rows])
    return sigmoid(2 * landmarks[:, KEYPOINTS, PEAK_SCORE]) * inside
