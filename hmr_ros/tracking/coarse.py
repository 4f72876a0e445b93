"""Places a plain pose on the boxes of a person whom no mesh fits."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.body.points import Points
from hmr_ros.body.pose import STEP, Pose
from hmr_ros.body.prior import ANYBODY, pose_mixture
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rotations import exp
from hmr_ros.tracking.track import Estimate
from hmr_ros.tracking.whereabouts import Whereabouts
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Detection

SIZE_M = 0.95  # The root of the area of a whole person's box, which is much the same standing, sitting and lying.
WIDTH_M, STATURE_M = 0.5, 1.7
FRONT_M = 0.08  # From a person's front to their middle.
LIMB_SIGMA_M = 0.25  # Of a joint about its place in the plain pose.
R_OPTICAL_BODY = np.diag([1.0, -1, -1])  # Upright in the image, and facing the camera.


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


def coarse_estimate(detections: Sequence[Detection], points: Points) -> Estimate:
    where = Whereabouts.joined([whereabouts(own) for own in detections])
    largest = max(detections, key=lambda own: boxes.area(own.box))
    turn = exp(np.array([0, 0, np.pi / 2 * largest.lying]))
    rotation = largest.camera.T_camera_world[:3, :3].T @ turn @ R_OPTICAL_BODY
    pose = Pose(where.middle, rotation, np.median(pose_mixture().means, 0), ANYBODY.mean)
    return Estimate(
        pose=pose,
        points=points.positions(points.model.posed(pose)),
        problem=Quadratic(np.eye(STEP), np.zeros(STEP)),
        shape=ANYBODY,
        evidence=None,
        reprojection_px={own.camera.name: np.nan for own in detections},
        confidence=0.5,
        measured=max(own.stamp for own in detections),
        origin=largest.camera.centre if len(detections) == 1 else None,
        spread=where.covariance + LIMB_SIGMA_M**2 * np.eye(3),
    )
