"""REP-155's topics under /humans/bodies/<id>, which come and go with the people."""

from collections.abc import Iterable, Mapping
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher

from hmr_ros.nodes.base import events

try:
    from hri_msgs import msg as hri
except ImportError:
    hri = None

__all__ = ["PerPerson", "hri", "humans_topic"]

# With events, a publisher has parts in the executor, and cannot be destroyed from another thread.
NO_EVENTS = events.PublisherEventCallbacks(use_default_callbacks=False)


def humans_topic(node: Node, name: str) -> str:
    """Absolute, as libhri's names are. ROS cannot remap by a wildcard, so remapping /humans/bodies moves them all."""
    return f"{node.resolve_topic_name('/humans/bodies')}/{name}"


class PerPerson:
    def __init__(self, node: Node, topics: Mapping[str, tuple[Any, Any]]) -> None:
        """`topics` has each one's type and QoS."""
        self._node, self._topics = node, topics
        self._publishers: dict[str, dict[str, Publisher]] = {}

    def keep(self, ids: Iterable[str]) -> None:
        wanted = set(ids)
        for id in self._publishers.keys() - wanted:
            for publisher in self._publishers.pop(id).values():
                self._node.destroy_publisher(publisher)
        for id in wanted - self._publishers.keys():
            self._publishers[id] = {
                name: self._node.create_publisher(
                    kind, humans_topic(self._node, f"{id}/{name}"), qos, event_callbacks=NO_EVENTS
                )
                for name, (kind, qos) in self._topics.items()
            }

    def heard(self, id: str, name: str) -> Publisher | None:
        """The publisher, if there is one and it has a subscriber."""
        publisher = self._publishers[id].get(name)
        return publisher if publisher and publisher.get_subscription_count() else None
