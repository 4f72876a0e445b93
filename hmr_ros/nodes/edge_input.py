"""One camera of the fusion node whose images stay with an encoder node."""

from dataclasses import replace
from typing import NamedTuple

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.frontend.remote import EdgeView
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.nodes.base import HmrNode
from hmr_ros.nodes.edge_messages import EdgeReader
from hmr_ros.nodes.inputs import Source
from hmr_ros.nodes.settings import LOOKS_DEPTH, looks_topic


class _Item(NamedTuple):
    nanoseconds: int
    frame: str
    view: EdgeView
    changed: float


class EdgeInput(Source):
    def __init__(self, node: HmrNode, name: str, world_frame: str) -> None:
        super().__init__(node, name)
        self._world_frame, self._read = world_frame, EdgeReader(name)
        self.topic = node.create_subscription(msg.Looks, looks_topic(name), self._receive, LOOKS_DEPTH).topic_name

    def _receive(self, message: msg.Looks) -> None:
        if message.header.frame_id != self._world_frame:
            return self.reject(f"its world is `{message.header.frame_id}`. Give all the nodes the same world_frame")
        try:
            view = self._read(message)
        except ValueError as error:
            return self.reject(f"a message cannot be read ({error}). Run one release on all the machines")
        self.frame = message.camera_frame
        self.deliver(self, _Item(nanoseconds_of(message.header.stamp), self.frame, view, message.changed), message.held)

    def changed(self, item: _Item) -> float:
        return item.changed

    def view(self, decoded: _Item, stamp: float, period: float, deadline: float) -> EdgeView:
        """With the stamp as the synchroniser has corrected it."""
        view = decoded.view
        observations = {key: replace(own, stamp=stamp) for key, own in view.observations.items()}
        found = [replace(own, stamp=stamp) for own in view.found]
        boxes = [replace(own, stamp=own.stamp + stamp - view.stamp) for own in view.detections]
        return replace(view, stamp=stamp, period=period, observations=observations, found=found, detections=boxes)

    def waiting(self) -> str:
        return f"silent: waiting for {self.topic}. Start an encoder node whose `cameras` has {self.name}."
