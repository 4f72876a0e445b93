"""Where someone is now, from the last few places at which a body was fitted to their depth."""

from collections import deque

import numpy as np

from hmr_ros.geometry import Array, Float

RECENT_S = 0.35  # A walk is taken as straight for this long.
LONGEST_LEAD_S = 0.15  # A box is this old before the next comes.
PLACE_M, SPEED_M_S = 0.03, 1.0  # One sigma of a fit, and of a person's speed.
MOST_FITS = 8


class Trend:
    def __init__(self) -> None:
        self._fits = deque[tuple[float, Float[Array, " 3"]]](maxlen=MOST_FITS)
        self._still = 0  # How many of them are of the newest box.

    def add(self, stamp: float, position: Float[Array, " 3"], same_box: bool) -> None:
        self._fits.append((stamp, position))
        self._still = self._still + 1 if same_box else 1

    def at(self, stamp: float) -> Float[Array, " 3"]:
        """Someone whose box has not changed is at the mean of its fits. Anyone else goes on along a line."""
        stamps, positions = map(np.array, zip(*self._fits, strict=True))
        if self._still > 1:
            return np.asarray(positions[-self._still :].mean(0))
        recent = stamps > stamps[-1] - RECENT_S
        middle, mean = stamps[recent].mean(), positions[recent].mean(0)
        times = stamps[recent] - middle
        velocity = times @ (positions[recent] - mean) / (times @ times + (PLACE_M / SPEED_M_S) ** 2)
        return np.asarray(mean + velocity * (min(stamp, stamps[-1] + LONGEST_LEAD_S) - middle))
