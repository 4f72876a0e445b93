"""Notices when a node has been far behind its cameras for a while."""

from collections import deque
from statistics import median

from hmr_ros.frontend.fast_schedule import SLOWEST_FOLLOWED_S

FRAMES = 15


class Pace:
    """Optical flow cannot bridge such a node's gaps, and the people whom it loses cost more time than it saves.

    Its cameras then count as slow ones, whose every image is encoded. A few dropped frames change nothing.
    """

    def __init__(self) -> None:
        self._gaps = deque([0.0] * FRAMES, maxlen=FRAMES)
        self._stamp = float("inf")

    def least_period(self, stamp: float) -> float:
        """For the views of the frame with this stamp."""
        self._gaps.append(max(stamp - self._stamp, 0))
        self._stamp = stamp
        return SLOWEST_FOLLOWED_S if median(self._gaps) > SLOWEST_FOLLOWED_S else 0
