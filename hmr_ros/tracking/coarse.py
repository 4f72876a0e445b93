"""Places a body on the boxes of a person whom no mesh fits: on their depth if there is any, or else in a plain pose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.points import Points
from hmr_ros.body.pose import STEP, Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.tracking import postures
from hmr_ros.tracking.coverage import UPRIGHT
from hmr_ros.tracking.depth_fit import DepthFit
from hmr_ros.tracking.track import Estimate
from hmr_ros.tracking.trend import Trend
from hmr_ros.tracking.whereabouts import Whereabouts
from hmr_ros.vision import boxes, patches
from hmr_ros.vision.boxes import Detection

SIZE_M = 0.95  # The root of the area of a whole person's box, which is much the same standing, sitting and lying.
WIDTH_M, STATURE_M = 0.5, 1.7
FRONT_M = 0.08  # From a person's front to their middle.
STRAY_SIGMAS = 4.0  # A patch of depth that lies so far from where the boxes put the person is of something else.
FALL_S = 2.0  # A fall is over within this time.
REFIT_S = (0.09, 2.0)  # The time between fits to one box doubles from the first to the second.
LIMB_SIGMA_M = 0.25  # Of a joint about its place in the plain pose.


def whereabouts(detection: Detection) -> Whereabouts:
    """From the box's depth or size. Where the image cuts the box off, the body goes on past that edge."""
    camera, box = detection.camera, detection.box
    cut, middle, sides = detection.cut_sides, boxes.centre(box), boxes.sides(box)
    long = int(not detection.lying)
    px_per_m = max(np.sqrt(boxes.area(box)) / SIZE_M, sides[long] / STATURE_M)
    if cut[long] or cut[long + 2]:
        px_per_m = max(px_per_m, sides[1 - long] / (1.3 * WIDTH_M))
    if detection.distance:
        px_per_m = camera.lens.matrix[0, 0] / (detection.distance + FRONT_M)
    whole = px_per_m * np.roll([STATURE_M, WIDTH_M], long)
    beyond = np.maximum(whole - sides, 0) / 2 * (cut[2:].astype(int) - cut[:2]) / px_per_m
    (ray,) = camera.lens.rays(middle[None])
    local = ray / ray[2] * camera.lens.matrix[0, 0] / px_per_m + (*beyond, 0)
    return Whereabouts.seen_from(
        camera.centre + local @ camera.T_camera_world[:3, :3], None if detection.distance else camera.centre
    )


class Placeholder:
    """One person's coarse body, from when their mesh is lost until they have one again."""

    def __init__(self, points: Points, fitted: Pose | None = None, shape: ShapePrior = ANYBODY) -> None:
        """`fitted` is the last pose that was fitted to them."""
        self._points = points
        self._fitted = fitted
        self._began = np.inf
        self._camera: Camera
        self._shape = shape
        self._depth_fit = DepthFit(points.model, shape)
        self._boxes: list[tuple[object, ...]] = []  # Those that it was last placed on,
        self._measured = -np.inf  # and their newest stamp.
        self._wait_s = REFIT_S[0]
        self._trend: Trend | None = None  # While the body is fitted to depth.

    def estimate(self, detections: Sequence[Detection], stamp: float) -> Estimate:
        """A box stands for many frames. Its newer depth is then used ever more rarely, to average the noise."""
        largest = max(detections, key=lambda own: boxes.area(own.box))
        seen, measured = [(own.camera.name, *own.box) for own in detections], max(own.stamp for own in detections)
        same = seen == self._boxes and largest.camera.same_as(self._camera)
        if not same or elapsed_s(self._measured, measured) > (self._wait_s if largest.depth else 0):
            self._wait_s = min(2 * self._wait_s, REFIT_S[1]) if same else REFIT_S[0]
            self._boxes, self._camera, self._measured = seen, largest.camera, measured
            self._place(largest, Whereabouts.joined(list(map(whereabouts, detections))), same)
        pose = replace(self._pose, position=self._trend.at(stamp)) if self._trend else self._pose
        return Estimate(
            pose=pose,
            points=self._points.positions(self._points.model.posed(pose)),
            problem=Quadratic(np.eye(STEP), np.zeros(STEP)),
            shape=ANYBODY,
            evidence=None,
            reprojection_px={own.camera.name: np.nan for own in detections},
            confidence=0.5,
            measured=self._measured,
            origin=largest.camera.centre if len(detections) == 1 else None,
            spread=self._spread + LIMB_SIGMA_M**2 * np.eye(3),
        )

    def _place(self, detection: Detection, where: Whereabouts, same_box: bool) -> None:
        camera, depth = detection.camera, detection.depth
        patch = patches.cut_out(camera, depth, detection.box, postures.up_of(camera)) if depth else None
        if patch and where.sigmas_from(Whereabouts.seen_from(np.median(patch.points, 0), None)) > STRAY_SIGMAS:
            patch = None
        lying = detection.lying or (
            patch and patch.low and (boxes.is_wide(detection.box) or not detection.cut_sides[1])
        )
        if patch and not lying and (pose := self._depth_fit(patch)):
            self._pose, self._spread = pose, Whereabouts.seen_from(pose.position, None).covariance
            self._trend = self._trend or Trend()
            self._trend.add(detection.stamp, pose.position, same_box)
            return
        pose, doubt = postures.likeliest(self._points, self._shape.mean, detection, where, self._fitted, patch)
        self._began = min(self._began, detection.stamp)
        if detection.stamp - self._began > FALL_S and pose.rotation[:, 1] @ postures.up_of(camera) > UPRIGHT:
            self._fitted = None  # They have not fallen, and may walk off.
        self._pose, self._spread, self._trend = pose, where.covariance + doubt, None
