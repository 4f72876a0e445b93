"""Carries encoded crops from one frame into the next by optical flow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.data.views import Image, View, elapsed_s
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import invert
from hmr_ros.vision import flow
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import PEAK, PEAK_SCORE, sigmoid
from hmr_ros.vision.observations import CropObservation, keypoint_rays

MOST_LOST = 0.55  # A crop that has lost this share of its landmarks is not used until it is encoded again.


@dataclass(eq=False)
class FollowedCrop:
    """The last crop of one person in one camera."""

    observation: CropObservation
    trail: flow.Trail
    estimated: CropObservation  # As it was when it was encoded, or when the person was last estimated.
    lost: bool = False

    @classmethod
    def encoded_from(cls, image: Image, observation: CropObservation, velocities: Array) -> "FollowedCrop":
        region = flow.Region.round(observation.camera, observation.crop, observation.encoded.landmarks[0, :, PEAK])
        return cls(observation, flow.Trail(region, region.cut(image), velocities), observation)

    @property
    def moved_px(self) -> float:
        """How far a confident keypoint has moved since the person was last estimated, if the camera has not."""
        if not self.estimated.camera.same_as(self.observation.camera):
            return np.inf
        scores = self.observation.scores
        moves = (self.observation.flow.shifts - self.estimated.flow.shifts)[: len(scores)]
        return float((np.hypot(*moves.T) * scores).max())


def follow(crops: Sequence[FollowedCrop], views: Sequence[View]) -> None:
    """Moves each crop on into its view."""
    if not crops:
        return
    before = [crop.observation for crop in crops]
    landmarks = np.concatenate([own.encoded.landmarks for own in before])
    steps = flow.follow(
        [crop.trail for crop in crops],
        [view.image for view in views],
        np.array([own.flow.shifts for own in before]),
        np.array([elapsed_s(own.stamp, view.stamp) for own, view in zip(before, views, strict=True)]),
    )
    flows = [own.flow + step for own, (_, step) in zip(before, steps, strict=True)]
    shifts = np.array([own.shifts for own in flows])
    carried = [_carried(own, view.camera) for own, view in zip(before, views, strict=True)]
    rays = keypoint_rays(Crops.join(carried), landmarks, shifts)
    weights = sigmoid(landmarks[..., PEAK_SCORE]) + 1e-9
    weights /= weights.sum(-1, keepdims=True)
    lost = (weights * [1 - own.trust for own in flows]).sum(-1)
    for row, (crop, view) in enumerate(zip(crops, views, strict=True)):
        crop.observation = replace(
            before[row],
            camera=view.camera,
            stamp=view.stamp,
            rays=rays[row],
            crop=carried[row],
            flow=flows[row],
            followed=True,
        )
        crop.trail = steps[row][0]
        crop.lost = lost[row] > MOST_LOST


def _carried(observation: CropObservation, camera: Camera) -> Crops:
    """A crop is fixed in its image, so it moves with a camera that has moved."""
    if camera.same_as(observation.camera):
        return observation.crop
    moved = invert(observation.camera.T_camera_world) @ camera.T_camera_world
    return replace(observation.crop, T_crop_world=observation.crop.T_crop_world @ moved)
