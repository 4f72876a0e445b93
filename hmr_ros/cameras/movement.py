"""When things move in each camera's images, which tells a clock that is off from a link that is slow."""

from collections import defaultdict, deque
from collections.abc import Mapping

import cv2
import numpy as np

from hmr_ros.data.views import CHANGE
from hmr_ros.geometry import Array

KEPT_IMAGES = 300
MOVING_SHARE = 0.001  # Of a thumbnail's samples. Fewer changes are noise.
LATELY_S = 1.0
INDEPENDENT_PER_S = 10  # People's speed changes no faster than this.
LEAST_SAMPLES = 8


class Changes:
    """Measures one camera's images, wherever those are."""

    def __init__(self) -> None:
        self._last: Array | None = None

    def share(self, thumbnail: Array) -> float:
        """Of its samples, those that changed since the last one. NaN if there was none of its size."""
        last = self._last
        self._last = thumbnail
        if last is None or last.shape != thumbnail.shape:
            return np.nan
        return np.count_nonzero(cv2.absdiff(last, thumbnail) > CHANGE) / thumbnail.size


class Movement:
    def __init__(self) -> None:
        self._stamps: dict[str, float] = {}
        # Each camera's own stamps, and the share of the image that changed at each.
        self._series: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=KEPT_IMAGES))

    def add(self, camera: str, stamp: float, share: float) -> None:
        before = self._stamps.get(camera, np.inf)
        self._stamps[camera] = stamp
        if stamp <= before or stamp > before + LATELY_S or not 0 <= share <= 1:
            self._series[camera].clear()
        else:
            self._series[camera].append(((before + stamp) / 2, share))

    @property
    def lately(self) -> bool:
        """Whether something moves in any camera."""
        return any(
            share > MOVING_SHARE
            for series in self._series.values()
            for stamp, share in series
            if stamp > series[-1][0] - LATELY_S
        )

    @property
    def still(self) -> bool:
        """Whether images have shown that nothing moves."""
        return any(self._series.values()) and not self.lately

    def evidence(self, camera: str, offset: float, others: Mapping[str, float]) -> float:
        """By how many sigmas the camera moves more like the `others` with this offset on its stamps than with none.

        `others` has the offset of each. Those that see the same people tell the most.
        """
        sigmas = [self._against(camera, offset, name, own) for name, own in others.items()]
        return float(np.mean(sigmas)) if sigmas else 0.0

    def _against(self, camera: str, offset: float, other: str, other_offset: float) -> float:
        if min(len(self._series[camera]), len(self._series[other])) < LEAST_SAMPLES:
            return 0.0
        (stamps, own), (times, theirs) = np.transpose(self._series[camera]), np.transpose(self._series[other])
        times = times + other_offset
        covered = (times >= stamps[0] + max(offset, 0)) & (times <= stamps[-1] + min(offset, 0))
        times, theirs = times[covered], theirs[covered]
        moving = np.count_nonzero(theirs > MOVING_SHARE)
        if moving < LEAST_SAMPLES or own.max() < MOVING_SHARE:
            return 0.0
        speeds = np.sqrt([theirs, np.interp(times, stamps + offset, own), np.interp(times, stamps, own)])
        speeds -= speeds.mean(1, keepdims=True)
        speeds /= np.linalg.norm(speeds, axis=1, keepdims=True) + 1e-9
        shifted, unshifted = np.arctanh((speeds[1:] @ speeds[0]).clip(0, 0.99))  # Fisher's transform.
        count = moving * min(INDEPENDENT_PER_S * float(np.median(np.diff(times))), 1)
        return float((shifted - unshifted) * np.sqrt(count / 2))
