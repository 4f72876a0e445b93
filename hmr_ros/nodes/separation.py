"""Publishes how far people are from the robot's frames, at a fixed rate, and zero whenever we cannot say."""

import time
from dataclasses import asdict
from functools import partial

from std_msgs.msg import Empty, Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.separation import CELL_M, UNKNOWN, Separation, Skin, Skinner, separation
from hmr_ros.data.errors import HmrError
from hmr_ros.messages.reading import nanoseconds_of, to_frame
from hmr_ros.nodes import markers
from hmr_ros.nodes.base import OK, STATIC_TF, WARN, HmrNode, Status
from hmr_ros.nodes.distrust import distrust, other_body
from hmr_ros.nodes.heartbeat import HEARTBEAT
from hmr_ros.nodes.settings import TemporalSettings
from hmr_ros.pipeline.freshness import Freshness
from hmr_ros.pipeline.robot import Robot

PERIOD_S = 0.02


class SeparationPublisher:
    """It works on the executor's thread and from fusion's own bodies, so neither `lag` nor RViz holds it up."""

    def __init__(self, node: HmrNode, model: BodyModel, settings: TemporalSettings) -> None:
        self._node = node
        self._model = model
        self._settings = settings
        self._skinner = Skinner(coarse(model, CELL_M))
        self._robot = Robot(settings.separation_radii)
        self._freshness = Freshness()
        self._newest = msg.BodyArray()
        self._skins: list[Skin] | None = None  # Of the newest bodies, once they are asked for.
        self._fault = ""
        self._publisher = node.create_publisher(msg.SeparationArray, "hmr/separation", 1)
        self._markers = node.create_publisher(MarkerArray, "hmr/separation_markers", 1)
        node.create_subscription(TFMessage, "/tf", partial(self._robot.add, static=False), 100)
        node.create_subscription(TFMessage, "/tf_static", partial(self._robot.add, static=True), STATIC_TF)
        node.create_subscription(Empty, HEARTBEAT, lambda _: self._freshness.add_heartbeat(time.monotonic()), 1)
        node.every(PERIOD_S, self._tick)

    def receive(self, message: msg.BodyArray) -> None:
        stamp = nanoseconds_of(message.header.stamp) / 1e9
        self._freshness.add_frame(stamp, self._node.seconds(), time.monotonic())
        self._newest = message
        self._skins = None

    def change(self, settings: TemporalSettings) -> None:
        self._settings = settings
        self._robot.radii = settings.separation_radii

    def status(self) -> Status:
        if self._fault:
            return Status("separation", WARN, f"zero: {self._fault}.")
        return Status("separation", OK, "ok")

    def close(self) -> None:
        self._publish_fault("the temporal node has shut down")

    def _tick(self) -> None:
        try:
            separations, age = self._measure()
        except HmrError as error:
            self._publish_fault(str(error))
        else:
            self._fault = ""
            self._publish(separations, age=age, watched=self._newest.watched)

    def _measure(self) -> tuple[list[Separation], float]:
        now, newest = self._node.seconds(), self._newest
        age = self._freshness.age(now, time.monotonic())
        if reason := other_body(newest, self._model) or distrust(newest, self._settings):
            raise HmrError(reason)
        spheres = self._robot.spheres(newest.header.frame_id, now)
        if self._skins is None:
            self._skins = self._skinner.skins(to_frame(newest))
        separations = [separation(sphere, self._skins, age) for sphere in spheres]
        if self._markers.get_subscription_count():
            drawn = [Marker(header=newest.header, action=Marker.DELETEALL)]
            for number, (sphere, own) in enumerate(zip(spheres, separations, strict=True)):
                drawn += markers.clearance(newest.header, number, sphere.centre, sphere.radius, own.least_distance)
            self._markers.publish(MarkerArray(markers=drawn))
        return separations, age

    def _publish_fault(self, fault: str) -> None:
        self._fault = fault.removesuffix(".")
        self._publish([UNKNOWN] * len(self._robot.radii), fault=self._fault)

    def _publish(self, separations: list[Separation], **fields: object) -> None:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._newest.header.frame_id)
        entries = [
            msg.Separation(frame=frame, radius=radius, **asdict(own))
            for (frame, radius), own in zip(self._robot.radii.items(), separations, strict=True)
        ]
        self._publisher.publish(msg.SeparationArray(header=header, separations=entries, **fields))
