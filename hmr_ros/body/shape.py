"""One person's shape, from many frames."""

from functools import lru_cache

import numpy as np

from hmr_ros.body.landmarks import COCO, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import SHAPE, Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.body.size import excess_volume, shape_of_stature, stature
from hmr_ros.body.skeleton import BETAS
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic

MOST_FRAMES = 30  # Frames' worth of evidence, at most, that hold the shape still.
OVERCONFIDENCE = 16  # PaFF's rounds partly echo the shape that they start from, which many frames would compound.
REMEMBERED_FRAMES, REMEMBERED_OUTLINES = 100, 6
REPEATING_S = 0.12
GIRTH_M3 = 0.018  # One sigma of the volume of adults of one stature, whose body mass index spreads by about 6.
SETTLED_STATURES, REMEMBERED_STATURES = 15, 90  # Frames.
STATURES_M = (0.8, 2.2)
KEYPOINTS_M = 0.01
NOTHING = Quadratic(np.zeros((BETAS, BETAS)), np.zeros(BETAS))


@lru_cache(maxsize=2)
def _flesh(model: BodyModel) -> Array:
    """The change of the betas that adds one sigma of volume, and moves the keypoints little."""
    keypoints = (
        sampled_points(model)[: len(COCO)].linearised(model.posed(Pose.at_rest()))[1][..., SHAPE].reshape(-1, BETAS)
    )
    gains = excess_volume(model)
    direction = np.linalg.solve(ANYBODY.precision + keypoints.T @ keypoints / KEYPOINTS_M**2, gains)
    return direction * GIRTH_M3 / (gains @ direction)


class ShapeEstimate:
    """Errors last from frame to frame, so more frames steady the shape but do not outweigh its prior."""

    def __init__(self) -> None:
        self.frames = 0
        self._added_at = -np.inf
        self._outlines = 0
        self._echo = 1
        self._in_stereo = False
        self._statures = 0
        self._stature = 0.0
        self._cost = self._outline = NOTHING  # A frame's mean and an outline's mean, about zero.

    @property
    def sized(self) -> bool:
        """Whether a second camera, depth or the floor has measured the person."""
        return self._in_stereo or self._statures >= SETTLED_STATURES

    def is_due(self, stamp: float, in_stereo: bool) -> bool:
        """Once the shape has settled, a frame that comes soon after the last only repeats it."""
        settled = self.frames >= MOST_FRAMES and (self._in_stereo or not in_stereo)
        return not (settled and 0 <= elapsed_s(self._added_at, stamp) < REPEATING_S)

    def add(self, seen: Quadratic, betas: Array, evidence: Evidence, in_stereo: bool, stamp: float) -> None:
        """`seen` is what one frame's views say of the shape, about `betas`.

        One camera knows nothing of the size, and would wear away what several have measured.
        """
        self._added_at = stamp
        if self._in_stereo and not in_stereo:
            return
        if in_stereo and not self._in_stereo:
            self._in_stereo = True
            self.frames = 0
        self.frames += 1
        share = 1 / min(self.frames, REMEMBERED_FRAMES)
        self._cost = self._cost * (1 - share) + seen.after(-betas) * share
        self._echo = OVERCONFIDENCE if len(evidence.feature) else 1

    def add_outline(self, cost: Quadratic) -> None:
        self._outlines += 1
        share = 1 / min(self._outlines, REMEMBERED_OUTLINES)
        self._outline = self._outline * (1 - share) + cost * share

    def add_stature(self, metres: float) -> None:
        self._statures += 1
        self._stature += (metres - self._stature) / min(self._statures, REMEMBERED_STATURES)

    def prior(self, model: BodyModel) -> ShapePrior:
        """The landmarks set the bones, and the outlines then the flesh on them."""
        mean = (self._cost + ANYBODY.cost(ANYBODY.mean) * self._echo).minimum()
        if self._statures and not self._in_stereo:
            believed = np.array([self._stature, stature(model, mean)]).clip(*STATURES_M)
            mean = mean + np.subtract(*shape_of_stature(model, believed))
        if self._outlines:
            flesh, outline = _flesh(model), self._outline.after(mean)
            sigmas = excess_volume(model) @ mean / GIRTH_M3
            mean = mean - flesh * (flesh @ outline.gradient + sigmas) / (flesh @ outline.hessian @ flesh + 1)
        return ShapePrior(mean, (self._cost.hessian + ANYBODY.precision) * min(max(self.frames, 1), MOST_FRAMES))
