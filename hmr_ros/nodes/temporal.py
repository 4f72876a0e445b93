"""The temporal node: smooths fusion's bodies, and publishes them in the forms that robots use."""

import sys
import threading
import time
from collections import deque
from dataclasses import replace

import numpy as np
from visualization_msgs.msg import MarkerArray

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.body.files import load_body
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.messages.reading import to_frame
from hmr_ros.nodes import markers, messages
from hmr_ros.nodes.base import ERROR, OK, WARN, HmrNode, Status, run
from hmr_ros.nodes.cloud import CloudPublisher
from hmr_ros.nodes.distrust import other_body
from hmr_ros.nodes.forecast import ForecastPublisher
from hmr_ros.nodes.humans import Humans
from hmr_ros.nodes.planning_scene import CollisionObjects
from hmr_ros.nodes.separation import SeparationPublisher
from hmr_ros.nodes.settings import BODIES, RAW_BODIES, TemporalSettings
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.causal import CausalSmoother
from hmr_ros.temporal.forecast import Forecaster
from hmr_ros.tracking.ids import LIVE_IDS

SILENT_S = 1.5


class TemporalNode(HmrNode):
    def __init__(self) -> None:
        super().__init__("temporal")
        self._own, settings = self.chosen(TemporalSettings), self.chosen(Settings)
        if settings.temporal == "full":
            raise HmrError("`temporal` is full, which looks ahead. Live, choose causal or off.")
        self._model = load_body(settings.body_model)
        self._smoothing = CausalSmoother(self._model, TemporalWeights.load(settings.weights), self._own.lag)
        self._smooths = settings.temporal == "causal"
        self._waiting: deque[msg.BodyArray] = deque(maxlen=1 + self._own.lag * self._smooths)
        self._bodies = self.create_publisher(msg.BodyArray, BODIES, 5)
        self._forecaster = Forecaster(settings.forecast)
        self._forecasts = ForecastPublisher(self, self._model)
        self._markers = self.create_publisher(MarkerArray, "hmr/markers", 1)
        self._cloud = CloudPublisher(self, self._model, self._own)
        self._humans = Humans(self, self._model, self._own.publish_tf)
        self._objects = CollisionObjects(self, self._model, (f"{self._own.id_prefix}{n + 1}" for n in range(LIVE_IDS)))
        self._separation = SeparationPublisher(self, self._model, self._own) if self._own.separation_radii else None
        self._newest: msg.BodyArray | None = None
        self._arrived, self._arrived_at = threading.Condition(), -np.inf
        self._status = Status("bodies", OK, "ok")
        self._ids: list[str] | None = None
        self.create_subscription(msg.BodyArray, RAW_BODIES, self._queue, 1)
        self.report(self._statuses)
        self.start_thread(self._work)

    def change(self, names: set[str]) -> None:
        own = self.chosen(TemporalSettings)
        if self._separation and not own.separation_radii:
            raise HmrError("`separation_frames` names no frame, and a robot may be relying on the distances. Keep one.")
        self._own = self._cloud.settings = own
        if self._separation:
            self._separation.change(own)
        elif own.separation_radii:
            self._separation = SeparationPublisher(self, self._model, own)

    def _queue(self, message: msg.BodyArray) -> None:
        if not self.active:
            return
        if self._separation:
            self._separation.receive(message)
        with self._arrived:
            self._newest, self._arrived_at = message, time.monotonic()
            self._arrived.notify()

    def _work(self) -> None:
        while not self.stopping.is_set():
            with self._arrived:
                self._arrived.wait_for(lambda: self._newest is not None, 0.1)
                message, self._newest = self._newest, None
            if message is not None:
                self._status = self._publish(message)

    def _publish(self, message: msg.BodyArray) -> Status:
        if fault := other_body(message, self._model):
            return Status("bodies", ERROR, fault)
        self._waiting.append(message)
        frame = self._smoothing.step(to_frame(message)) if self._smooths else to_frame(message)
        if frame is None:
            return Status("bodies", OK, "waiting for the frames that `lag` asks for")
        header = self._waiting[0].header
        frame = replace(frame, bodies=tuple(replace(body, evidence=None) for body in frame.bodies))
        frame = self._forecaster.step(frame)
        self._bodies.publish(messages.builder.body_array(header, frame, self._model.name))
        if (ids := [body.id for body in frame.bodies]) != self._ids:
            self._ids = ids
            self.get_logger().info(f"In view: {', '.join(ids) or 'nobody'}.")
        self._forecasts.publish(header, frame)
        self._humans.publish(header, frame.bodies)
        self._objects.update(header, frame.bodies)
        self._cloud.publish(header, frame)
        if self._markers.get_subscription_count():
            self._markers.publish(markers.of_bodies(header, self._model, frame.bodies))
        values: dict[str, object] = {"people": len(frame.bodies), "delay_s": round(self.seconds() - frame.stamp, 3)}
        return Status("bodies", OK, "ok", values)

    def _statuses(self) -> list[Status]:
        status = self._status
        if time.monotonic() - self._arrived_at > SILENT_S:
            waiting = f"waiting for {self.resolve_topic_name(RAW_BODIES)}. See the fusion node's diagnostics."
            status = Status("bodies", WARN, waiting)
        cloud = Status("cloud", OK, "ok")
        if reason := self._cloud.stopping:
            cloud = Status("cloud", WARN, f"stopping the robot: {reason}.")
        return [status, cloud, self._separation.status()] if self._separation else [status, cloud]

    def destroy_node(self) -> None:
        if self._separation:
            self._separation.close()
        self._cloud.close()
        super().destroy_node()


if __name__ == "__main__":
    sys.exit(run(TemporalNode))
