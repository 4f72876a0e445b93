"""Notices when a node has been far behind its cameras for a while."""

from collections import deque
from math import inf

from hmr_ros.frontend.fast_schedule import SLOWEST_FOLLOWED_S

FRAMES = 15
SHORTEST_S, LONGEST_S = 2.0, 16.0  # Of a slow spell. One that soon follows another is twice as long.


class Pace:
    """Optical flow cannot bridge such a node's gaps, and the people whom it loses cost more time than it saves.

    For a spell its cameras then count as slow ones, whose every image is encoded. A few dropped frames change nothing.
    """

    def __init__(self) -> None:
        self._long = deque[bool](maxlen=FRAMES)  # For each of the last gaps, since a spell began or ended.
        self._stamp = inf
        self._slow = False
        self._changed_at = -inf
        self._spell_s = SHORTEST_S

    def least_period(self, stamp: float) -> float:
        """For the views of the frame with this stamp."""
        self._long.append(stamp - self._stamp > SLOWEST_FOLLOWED_S)
        self._stamp, since = stamp, abs(stamp - self._changed_at)
        # A spell's own work lengthens the gaps, so it also ends by itself.
        if self._long.count(not self._slow) > FRAMES / 2 or (self._slow and since > self._spell_s):
            self._slow = not self._slow
            self._changed_at = stamp
            self._long.clear()
            if self._slow:
                self._spell_s = min(2 * self._spell_s, LONGEST_S) if since < SHORTEST_S else SHORTEST_S
        return SLOWEST_FOLLOWED_S if self._slow else 0
