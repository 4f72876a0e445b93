"""What PaFF is measured against: triangulation, and the best keypoint fit that we could make."""

from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import fit, keypoint_measurements, normalised_coordinates
from hmr_ros.body.landmarks import LANDMARKS
from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.body.sides import unswapped
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rays import intersect
from hmr_ros.geometry.rotations import transposed, unit
from hmr_ros.paff.feedback import swapped_views
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import GUESS, PEAK, PEAK_SCORE, VISIBLE, sigmoid

COUNT = len(LANDMARKS)
RIDGE = 0.02


def triangulate(crops: Crops, landmarks: Array) -> Array:
    """(25, 3): the heat maps' peaks, weighted by their scores, with no body."""
    rays = unit(crops.rays(landmarks[..., PEAK])).swapaxes(0, 1)
    return intersect(transforms.origin(crops.T_crop_world), rays, sigmoid(2 * landmarks[..., PEAK_SCORE]).T)


def landmark_offsets(points: Points, truth: Pose, crops: Crops, landmarks: Array) -> Array:
    """(25, 3): where the encoder's landmarks sit beside ours, in their parts' frames, over many scenes."""
    posed = points.model.posed(truth)
    coordinates, depth = normalised_coordinates(crops.T_crop_world, points.positions(posed)[:, :COUNT], truth.position)
    misses = (landmarks[..., PEAK] - crops.pixels(coordinates[..., :2])) * depth / crops.focal[..., None, None]
    axes = crops.T_crop_world[..., None, :2, :3] @ posed.rotations[:, None, points.parts[:COUNT]]
    axes = axes * (np.linalg.norm(misses, axis=-1) < 0.1)[..., None, None]
    normal, moment = (transposed(axes) @ axes).mean((0, 1)), (transposed(axes) @ misses[..., None]).mean((0, 1))
    return np.linalg.solve(normal + RIDGE * np.eye(3), moment)[..., 0]


@dataclass(frozen=True)
class Tuning:
    """The defaults won a search on training scenes: see scripts/tune_keypoint_fit.py."""

    sigma_m: float = 0.012
    sharpness: float = 1.25  # Of the weight as a function of the peak's score.
    hidden: float = 0.6  # The weight of a landmark that the encoder calls hidden.
    doubt_px: float = 20.0  # A peak this far from the regression head's guess counts half.
    robust: float = 2.3


class KeypointFit:
    """It shares PaFF's body, priors and test for swapped sides, and is even given PaFF's learned start."""

    def __init__(self, points: Points, offsets: Array, tuning: Tuning | None = None) -> None:
        own, self._tuning = points[:COUNT], tuning or Tuning()
        moved = own.offsets.copy()
        moved[own.parts, np.arange(COUNT), :, 0] += offsets
        self._points = replace(own, offsets=moved)

    def __call__(
        self, start: Pose, crops: Crops, landmarks: Array, shape: ShapePrior = ANYBODY
    ) -> tuple[Pose, Quadratic]:
        tuning, pose = self._tuning, start
        for scales in ((4, 3), (2, 1.5), (1, 1)):
            now = self._points.positions(self._points.model.posed(pose))
            seen = unswapped(landmarks, swapped_views(landmarks, crops.project(now[..., None, :, :])))
            weights = sigmoid(tuning.sharpness * seen[..., PEAK_SCORE])
            weights *= tuning.hidden + (1 - tuning.hidden) * sigmoid(seen[..., VISIBLE] / 2)
            weights /= 1 + np.linalg.norm(seen[..., PEAK] - seen[..., GUESS], axis=-1) / tuning.doubt_px
            plane = (seen[..., PEAK] - crops.principal[..., None, :]) / crops.focal[..., None, None]
            depth = normalised_coordinates(crops.T_crop_world, now, pose.position)[1][..., 0]
            measurements = keypoint_measurements(crops.T_crop_world, plane, weights * depth / tuning.sigma_m)
            pose, problem = fit(self._points, pose, measurements, [tuning.robust * scale for scale in scales], shape)
        return pose, problem
