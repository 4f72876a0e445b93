"""The fusion node's outputs that need the images or the cameras. Each is built only for a subscriber."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from hmr_ros.body.model import BodyModel
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.data.views import View
from hmr_ros.nodes import markers, messages
from hmr_ros.nodes.per_person import PerPerson, hri
from hmr_ros.render.overlay import Overlay, camera_for
from hmr_ros.vision.resampling import resample

# OpenPose's COCO-18, as pairs of COCO's keypoints: its neck lies between the shoulders.
OPENPOSE = np.array([[0, 5, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 1, 2, 3, 4]] * 2)
OPENPOSE[1, 1] = 6
ROI_MARGIN = 0.08
CROPPED_PX, KNOT_PX = 128, 32
FRUSTUMS_S = 0.5


class Pictures:
    def __init__(self, node: Node, model: BodyModel, cameras: Sequence[str]) -> None:
        self._model, self._order, self._frustums_at = model, list(cameras), 0.0
        self._overlays = {
            name: node.create_publisher(Image, f"hmr/overlay/camera_{i}", 1) for i, name in enumerate(cameras)
        }
        self._frustums = node.create_publisher(MarkerArray, "hmr/cameras", 1)
        topics = {"roi": (hri.NormalizedRegionOfInterest2D, 1), "skeleton2d": (hri.Skeleton2D, 1)} if hri else {}
        self._people = PerPerson(node, {"cropped": (Image, 1), **topics})

    @cached_property
    def _overlay(self) -> Overlay:
        return Overlay(self._model)

    def publish(self, header: Header, views: Sequence[View], frame: Frame, frames: Mapping[str, str]) -> None:
        """`frames` has each camera's TF frame."""
        headers = {name: Header(stamp=header.stamp, frame_id=own) for name, own in frames.items()}
        images = [view for view in views if isinstance(view, View)]  # An edge keeps its own.
        for view in images:
            if (publisher := self._overlays[view.camera.name]).get_subscription_count():
                publisher.publish(messages.image(headers[view.camera.name], self._overlay.draw(view, frame)))
        if frame.calibrated and self._frustums.get_subscription_count() and time.monotonic() > self._frustums_at:
            self._frustums_at = time.monotonic() + FRUSTUMS_S
            drawn = [markers.frustum(header, view.camera, self._order.index(view.camera.name)) for view in views]
            self._frustums.publish(MarkerArray(markers=[marker for pair in drawn for marker in pair]))
        self._people.keep(body.id for body in frame.bodies)
        for body in frame.bodies:
            if first := next((view for view in images if view.camera.name in body.cameras), None):
                self._in_view(headers[first.camera.name], body, first, frame)

    def _in_view(self, header: Header, body: Body, view: View, frame: Frame) -> None:
        roi, cropped, skeleton = (self._people.heard(body.id, name) for name in ("roi", "cropped", "skeleton2d"))
        if not (roi or cropped or skeleton) or not (camera := camera_for(body, view.camera, frame)):
            return
        box = np.reshape(camera.box(np.r_[body.joints, body.keypoints], ROI_MARGIN), (2, 2))
        if roi and box.any():
            edges = dict(zip(("xmin", "ymin", "xmax", "ymax"), (box / camera.lens.size).ravel().tolist(), strict=True))
            roi.publish(hri.NormalizedRegionOfInterest2D(header=header, c=body.confidence, **edges))
        if cropped and box.any():
            steps = (np.arange(-1, CROPPED_PX // KNOT_PX + 1) + 0.5) * KNOT_PX / CROPPED_PX - 0.5
            knots = np.dstack(np.meshgrid(steps, steps)) * np.ptp(box, axis=0).max() + box.mean(0)
            cropped.publish(messages.image(header, resample(view.image, knots[None], KNOT_PX)[0]))
        if skeleton and not body.coarse:
            pixels = camera.project(body.keypoints[OPENPOSE].mean(0))
            places = np.c_[
                np.nan_to_num((pixels + 0.5) / camera.lens.size).clip(0, 1), camera.lens.holds(pixels) * body.confidence
            ]
            points = [hri.NormalizedPointOfInterest2D(x=x, y=y, c=c) for x, y, c in places.tolist()]
            skeleton.publish(hri.Skeleton2D(header=header, skeleton=points))
