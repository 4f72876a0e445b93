"""Subscriptions that take the QoS which a topic's publishers offer."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from hmr_ros.nodes.base import events

DEPTH = 4


class Follower:
    """Large images get through only on a reliable subscription, which a best-effort driver does not match.

    We keep the last few messages, so ours are acknowledged however slowly we work. A publisher that keeps all of its
    own would still wait for us if we froze, and is therefore heard with best effort.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        receive: Callable[[Any], None],
        on_loss: Callable[[int], None] | None = None,
    ) -> None:
        """With `on_loss` it is for a stream of images, which come as bytes. Otherwise it hears latched messages too."""
        self._node = node
        self._kind = kind
        self._topic = topic
        self._receive = receive
        self._on_loss = on_loss
        self._subscription: Subscription | None = None
        self._policies: tuple[bool, bool] | None = None
        self.update()

    @property
    def reliable(self) -> bool:
        return bool(self._policies and self._policies[0])

    def update(self) -> None:
        """Call it now and then, on the executor's thread. With no publisher it asks for the least, which suits any."""
        offers = [publisher.qos_profile for publisher in self._node.get_publishers_info_by_topic(self._topic)]
        reliable = bool(offers) and all(
            qos.reliability == ReliabilityPolicy.RELIABLE and qos.history != HistoryPolicy.KEEP_ALL for qos in offers
        )
        latched = bool(offers) and all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        policies = reliable, latched and not self._on_loss
        if policies != self._policies:
            self.close()
            self._policies = policies
            self._subscribe(*policies)

    def close(self) -> None:
        """Until the next `update`."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._policies = None

    def _subscribe(self, reliable: bool, latched: bool) -> None:
        qos = QoSProfile(
            depth=DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        on_loss = self._on_loss
        lost = (lambda event: on_loss(event.total_count_change)) if on_loss else None
        callbacks = events.SubscriptionEventCallbacks(message_lost=lost, use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self._kind, self._topic, self._receive, qos, event_callbacks=callbacks, raw=bool(on_loss)
        )
