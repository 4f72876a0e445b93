"""The fusion node: images, CameraInfo and TF in, or the edges' encoded crops; bodies with their evidence out."""

import sys
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from std_msgs.msg import Header

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.body.meshes import surface
from hmr_ros.body.size import excess_volume
from hmr_ros.cameras.coverage import Coverage
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.frontend.remote import Wanted
from hmr_ros.nodes import edge_messages, messages
from hmr_ros.nodes.base import ERROR, OK, WARN, HmrNode, Status, run
from hmr_ros.nodes.camera_input import CameraInputs
from hmr_ros.nodes.edge_input import EdgeInput
from hmr_ros.nodes.follow import Follow
from hmr_ros.nodes.heartbeat import start_heartbeat
from hmr_ros.nodes.inputs import Inputs, Source
from hmr_ros.nodes.pictures import Pictures
from hmr_ros.nodes.settings import RAW_BODIES, SUBSCRIBERS, WANTED, FusionSettings
from hmr_ros.nodes.zones import ZonePublisher
from hmr_ros.pipeline import assembly
from hmr_ros.pipeline.fusion import Fusion
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.ids import LIVE_IDS, Ids
from hmr_ros.vision.pretrained import load_verifiers, pretrained_sessions
from hmr_ros.zones.files import Zones, load_zones
from hmr_ros.zones.keeper import ZoneKeeper

BLIND_S = 1.5  # With no frame for this long, the node says that it sees nothing.


class FusionNode(HmrNode):
    def __init__(self) -> None:
        super().__init__("fusion")
        self._own = own = self.chosen(FusionSettings)
        settings, ids = self.chosen(Settings), Ids(LIVE_IDS, own.id_prefix)
        self._fusion: Fusion[Any, Any]
        sources: Mapping[str, Source]
        if own.edges:
            self._fusion = assembly.for_edges(settings, ids)
            self._device = "the edges"
            sources = {name: EdgeInput(self, name, own.world_frame) for name in own.cameras}
        else:
            self._fusion = assembly.for_images(settings, ids, reference=own.cameras[0], live=True)
            self._device = pretrained_sessions(settings.device)[0].device
            load_verifiers(self._device)
            sources = CameraInputs(self, own, not settings.no_calibration, settings.depth)
        # These are worked out once, and should not hold up the first person who comes.
        surface(self._fusion.model)
        excess_volume(self._fusion.model)
        self._inputs = Inputs(self, sources, own.sync, own.sync_wait)
        self._wanted = self.create_publisher(msg.Wanted, WANTED, 1) if own.edges else None
        self.get_logger().info(f"Running on {self._device}, with the body {self._fusion.model.name}.")
        self._bodies = self.create_publisher(msg.BodyArray, RAW_BODIES, 5)
        self._follow = Follow(self, self._fusion.tracks)
        self._pictures = Pictures(self, self._fusion.model, own.cameras)
        self._frame, self._sent, self._delay = Frame(0, ()), deque[float](maxlen=30), 0.0
        self._rig_fault = ""
        self._blind = False
        self._zones: ZonePublisher | None = None
        if settings.zones:
            self._fusion.zones = self._keeper_of(self._fusion.zones.zones)
        self.report(self._statuses)
        start_heartbeat(self, lambda: self.active and not self._blind)
        self.start_thread(self._work)

    def _keeper_of(self, zones: Zones) -> ZoneKeeper:
        zones.check_cameras(self._own.cameras)
        self._zones = self._zones or ZonePublisher(self, self._own)
        return self._zones.keeper_of(zones)

    def change(self, names: set[str]) -> None:
        own, settings, sources = self.chosen(FusionSettings), self.chosen(Settings), self._inputs.sources
        recalibrate = None
        if names & {"calibration", "calibration_unit"}:
            if not isinstance(sources, CameraInputs):
                raise HmrError("With `edges`, each encoder node has the calibration of its cameras. Set it there.")
            recalibrate = sources.recalibration(own)
        keeper = self._keeper_of(load_zones(settings.zones, self._fusion.calibrated)) if "zones" in names else None

        def take_up() -> None:
            self._fusion.settings = settings
            self._fusion.tracks.config = TrackingConfig.of(settings)
            if recalibrate:
                recalibrate()
                self._fusion.restart()
            if keeper:
                self._fusion.rezone(keeper)

        self._inputs.changes.append(take_up)

    def _work(self) -> None:
        first = self._inputs.sources[self._own.cameras[0]]
        coverage = Coverage(self._own.cameras)
        for views, nanoseconds in self._inputs.frames(self._own.tf_wait):
            failing = self._inputs.failing()
            frame = coverage.step(self._fusion.step(views), failing)
            self._rig_fault = frame.rig_fault
            self._blind = frame.blind
            header = messages.header(nanoseconds, self._own.world_frame if frame.calibrated else first.frame)
            self._inputs.reports |= {report.name: report for report in frame.cameras}
            if self._wanted:
                self._wanted.publish(
                    edge_messages.from_wanted(header, Wanted.of(self._fusion.tracks.active, frame.stamp))
                )
            if not frame.blind:
                self._publish(header, frame)
            if self._zones:
                self._zones.publish(header, frame.zones)
            self._pictures.publish(header, views, frame, {name: s.frame for name, s in self._inputs.sources.items()})

    def _publish(self, header: Header, frame: Frame) -> None:
        self._bodies.publish(messages.builder.body_array(header, frame, self._fusion.model.name))
        self._follow.publish(header, frame)
        self._frame, self._delay = frame, self.seconds() - frame.stamp
        self._sent.append(time.monotonic())

    def _statuses(self) -> list[Status]:
        statuses, sent, frame = self._inputs.statuses(), list(self._sent), self._frame
        statuses += [self._zones.status()] if self._zones else []
        values: dict[str, object] = {SUBSCRIBERS: self._bodies.get_subscription_count()}
        if not sent or time.monotonic() - sent[-1] > BLIND_S:
            blind = "nothing is published, since no camera gives a usable image."
            return [*statuses, Status("bodies", ERROR, f"{self._rig_fault} {blind}".strip(), values)]
        values |= {"people": len(frame.bodies), "watched": frame.watched, "delay_s": round(self._delay, 3)}
        values |= {"rate_hz": round((len(sent) - 1) / max(sent[-1] - sent[0], 1e-3), 1), "device": self._device}
        if self._rig_fault:
            return [*statuses, Status("bodies", ERROR, self._rig_fault, values)]
        crowd = f"more people than the limit of {self._fusion.settings.people}, or than free ids: some are left out."
        return [*statuses, Status("bodies", WARN if frame.crowded else OK, crowd if frame.crowded else "ok", values)]


if __name__ == "__main__":
    sys.exit(run(FusionNode, "fusion"))
