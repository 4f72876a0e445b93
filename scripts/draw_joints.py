"""Draws docs/joints.png: the open body with its joints' indices, and with its keypoints' indices."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import COCO, sampled_points
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINT, MOVING, PARENTS
from hmr_ros.geometry import Array

PATH = Path(__file__).parents[1] / "docs/joints.png"
WIDTH_PX, HEIGHT_PX, PX_PER_M = 500, 720, 370
ARMS_DOWN = 0.95  # Radians from the T pose.
SKIN, BONE, INK = (228, 228, 228), (130, 130, 130), (40, 40, 40)
LEFT, RIGHT, MIDDLE = (170, 100, 0), (0, 90, 210), INK  # BGR.
FONT = cv2.FONT_HERSHEY_SIMPLEX
# In pixels from its point, for each label that would otherwise cover another.
JOINT_LABELS = {
    "left_collar": (14, -16),
    "right_collar": (-14, -16),
    "left_shoulder": (18, -8),
    "right_shoulder": (-18, -8),
}
KEYPOINT_LABELS = {"nose": (0, 18), "left_eye": (4, -16), "right_eye": (-4, -16)}


def pixels(points: Array) -> Array:
    """Seen from the front."""
    return np.rint(points[..., :2] * [PX_PER_M, -PX_PER_M] + [WIDTH_PX / 2, 0.46 * HEIGHT_PX]).astype(np.int32)


def write(canvas: Array, text: str, centre: Array, colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, FONT, 0.5, 1)
    corner = (int(centre[0] - width / 2), int(centre[1] + height / 2))
    cv2.putText(canvas, text, corner, FONT, 0.5, colour, 1, cv2.LINE_AA)


def panel(title: str, triangles: Array, bones: Array, points: dict[str, Array], labels: dict) -> Array:
    canvas = np.full((HEIGHT_PX, WIDTH_PX, 3), 255, np.uint8)
    for triangle in pixels(triangles):
        cv2.fillConvexPoly(canvas, triangle, SKIN)
    cv2.polylines(canvas, list(pixels(bones)), False, BONE, 1, cv2.LINE_AA)
    for index, (name, point) in enumerate(points.items()):
        colour = {"left": LEFT, "right": RIGHT}.get(name.partition("_")[0], MIDDLE)
        beside = labels.get(name, (-19 if colour == RIGHT else 19, 0))
        cv2.circle(canvas, pixels(point).tolist(), 4, colour, -1, cv2.LINE_AA)
        write(canvas, str(index), pixels(point) + beside, colour)
    write(canvas, title, np.array([WIDTH_PX / 2, 16]), INK)
    write(canvas, "right", np.array([110, 120]), RIGHT)
    write(canvas, "left", np.array([WIDTH_PX - 110, 120]), LEFT)
    return canvas


def main() -> None:
    model, angles = load_body(), np.zeros((MOVING, 3))
    angles[[JOINT["left_shoulder"] - 1, JOINT["right_shoulder"] - 1], 2] = -ARMS_DOWN, ARMS_DOWN
    pose = replace(Pose.at_rest(), angles=angles.ravel())
    posed, triangles = model.posed(pose), model.vertices(pose)[model.faces]
    bones = np.stack([posed.joints[1:], posed.joints[PARENTS[1:]]], 1)
    joints = dict(zip(JOINT, posed.joints, strict=True))
    keypoints = dict(zip(COCO, sampled_points(model).positions(posed), strict=False))
    panels = [
        panel("joints", triangles, bones, joints, JOINT_LABELS),
        panel("keypoints", triangles, bones[:0], keypoints, KEYPOINT_LABELS),
    ]
    cv2.imwrite(str(PATH), np.hstack(panels), [cv2.IMWRITE_PNG_COMPRESSION, 9])


if __name__ == "__main__":
    main()
