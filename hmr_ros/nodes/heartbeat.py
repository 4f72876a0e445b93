"""Fusion's sign of life, by which the temporal node tells a dead node from a slow frame."""

from collections.abc import Callable

from std_msgs.msg import Empty

from hmr_ros.nodes.base import HmrNode

HEARTBEAT = "hmr/heartbeat"
PERIOD_S = 0.04
UNHEARD_PERIOD_S = 0.5


def start_heartbeat(node: HmrNode, seeing: Callable[[], bool]) -> None:
    """It beats while it has a subscriber and `seeing` holds, on a thread that no image holds up."""
    publisher = node.create_publisher(Empty, HEARTBEAT, 1)

    def beat() -> None:
        while not node.stopping.is_set():
            heard = publisher.get_subscription_count()
            if heard and seeing():
                publisher.publish(Empty())
            node.stopping.wait(PERIOD_S if heard else UNHEARD_PERIOD_S)

    node.start_thread(beat)
