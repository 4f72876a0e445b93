"""Publishes who is in each zone, and draws the zones for RViz."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import numpy as np
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.data.errors import HmrError
from hmr_ros.data.zones import ZoneReport
from hmr_ros.geometry import Array, transforms
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.nodes import markers
from hmr_ros.nodes.base import OK, WARN, HmrNode, Status
from hmr_ros.nodes.settings import FusionSettings
from hmr_ros.nodes.tf_listener import TfListener
from hmr_ros.zones.files import Zones
from hmr_ros.zones.keeper import ZoneKeeper

REPEAT_S = 0.2
SILENT_S = 0.5
CLEAR, OCCUPIED, UNSEEN, IGNORED = np.array([[0.2, 0.8, 0.2], [1, 0.2, 0.2], [1, 0.7, 0], [0.5, 0.5, 0.5]])


class ZonePublisher:
    """It is made when the first zones are given, so it costs nothing until then."""

    def __init__(self, node: HmrNode, settings: FusionSettings) -> None:
        self._node = node
        self._settings = settings
        self._tf: TfListener | None = None
        self._keeper = ZoneKeeper(Zones())
        self._reports: Sequence[ZoneReport] = ()
        self._sent_at = -np.inf
        self._publisher = node.create_publisher(msg.ZoneArray, "hmr/zones", 5)
        self._markers = node.create_publisher(MarkerArray, "hmr/zone_markers", 1)
        node.every(REPEAT_S, self._watch)

    def keeper_of(self, zones: Zones) -> ZoneKeeper:
        if zones.frames - {self._settings.world_frame} and not self._tf:
            self._tf = TfListener(self._node)
        self._keeper = ZoneKeeper(zones, self._locate)
        return self._keeper

    def _locate(self, frame: str, stamp: float) -> Array:
        if frame == self._settings.world_frame:
            return np.eye(4)
        assert self._tf
        return self._tf.lookup(frame, self._settings.world_frame, stamp, time.monotonic() + self._settings.tf_wait)

    def publish(self, header: Header, reports: Sequence[ZoneReport]) -> None:
        self._sent_at = time.monotonic()
        self._send(header, reports)
        if self._markers.get_subscription_count():
            self._markers.publish(self._drawn(header, {report.name: report for report in reports}))

    def status(self) -> Status:
        for report in self._reports:
            if not report.cameras:
                reason = report.fault or f"the working cameras see only {report.covered:.0%} of it"
                return Status("zones", WARN, f"`{report.name}` cannot be called clear: {reason}.")
        return Status("zones", OK, "ok")

    def _send(self, header: Header, reports: Sequence[ZoneReport]) -> None:
        self._reports = reports
        zones = [msg.Zone(**asdict(own) | {"people": list(own.people), "clear": own.clear}) for own in reports]
        self._publisher.publish(msg.ZoneArray(header=header, zones=zones))

    def _watch(self) -> None:
        if time.monotonic() - self._sent_at > SILENT_S:
            header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._settings.world_frame)
            self._send(header, [ZoneReport(own.name, fault="no images are coming") for own in self._keeper.zones.watch])

    def _drawn(self, header: Header, reports: dict[str, ZoneReport]) -> MarkerArray:
        zones, drawn = self._keeper.zones, [Marker(header=header, action=Marker.DELETEALL)]
        for number, volume in enumerate(zones.watch + zones.ignore):
            colour, label = IGNORED, f"{volume.name}: ignored"
            if volume in zones.watch:
                report = reports.get(volume.name, ZoneReport(volume.name))  # It may be newer than the frame.
                colour = OCCUPIED if report.people else CLEAR if report.clear else UNSEEN
                label = f"{volume.name}: {report.cameras} cameras"
            with suppress(HmrError):
                T_zone_world = self._keeper.place(volume, nanoseconds_of(header.stamp) / 1e9)
                edges = transforms.apply(transforms.invert(T_zone_world), volume.edges)
                drawn += markers.wireframe(header, number, edges, colour, label)
        return MarkerArray(markers=drawn)
