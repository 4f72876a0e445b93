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
        self._gaps = deque[float](maxlen=FRAMES)
        self._stamp = inf
        self._began = -inf
        self._spell_s = SHORTEST_S

    def least_period(self, stamp: float) -> float:
        """For the views of the frame with this stamp."""
        gap, self._stamp = stamp - self._stamp, stamp
        since = stamp - self._began
        if 0 <= since < self._spell_s:  # The spell's own gaps say nothing of how the node would do without it.
            return SLOWEST_FOLLOWED_S
        self._gaps.append(gap)
        if sum(gap > SLOWEST_FOLLOWED_S for gap in self._gaps) <= FRAMES / 2:
            return 0
        self._spell_s = min(2 * self._spell_s, LONGEST_S) if 0 <= since < self._spell_s + SHORTEST_S else SHORTEST_S
        self._began = stamp
        self._gaps.clear()
        return SLOWEST_FOLLOWED_S
