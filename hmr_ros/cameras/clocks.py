"""Finds the constant by which a camera's clock is off, from when its images arrive beside the others'."""

from collections import deque
from collections.abc import Mapping
from statistics import median, median_high, median_low

LEAST_OFFSET_S = 0.1  # Less than this cannot be told from the time that an image takes to travel.
SETTLING = 30  # Images. After them, a camera that falls behind is late, not off.
RESTART_S = 1.0  # After this long a silence, its driver may have restarted with another offset.
RECENT = 9


class Clocks:
    def __init__(self, surveyed: Mapping[str, float] | None = None) -> None:
        """A bag can be read ahead, so the offsets at its start may have been `surveyed`."""
        self._surveyed = dict(surveyed or {})
        self.offsets: dict[str, float] = {}  # To be added to each camera's stamps.
        self._recent: dict[str, deque[tuple[float, float]]] = {}  # Arrivals and stamps.
        self._counts: dict[str, int] = {}

    def offset(self, camera: str, stamp: float, arrival: float) -> float:
        recent = self._recent.setdefault(camera, deque(maxlen=RECENT))
        live = [name for name, other in self._recent.items() if other and arrival - other[-1][0] < RESTART_S]
        if recent and live and camera not in live:
            recent.clear()
            self._counts[camera] = 0
            self._surveyed.pop(camera, None)
        recent.append((arrival, stamp))
        self._counts[camera] = self._counts.get(camera, 0) + 1
        others = [name for name in live if name != camera]
        settled = [name for name in others if self._counts[name] > SETTLING]
        if settled:
            behind = median(self._behind(camera, name) + self.offsets.get(name, 0) for name in settled[:3])
        else:
            behind = self._behind(camera, self._reference([camera, *others]))
        # No image comes from the future, so a clock that jumps ahead is corrected at any time.
        ahead = behind < self.offsets.get(camera, 0) - LEAST_OFFSET_S and self._alone_ahead(camera, settled)
        if self._counts[camera] <= SETTLING or ahead:
            self.offsets[camera] = behind if abs(behind) > LEAST_OFFSET_S else 0.0
        if self._counts[camera] < SETTLING and camera in self._surveyed:
            return self._surveyed[camera]
        return self.offsets.get(camera, 0.0)

    def _alone_ahead(self, camera: str, others: list[str]) -> bool:
        """As against the others all being late."""
        delays = [self._delay(name) - self.offsets.get(name, 0) for name in (camera, *others)]
        return bool(others) and delays[0] < -LEAST_OFFSET_S and min(delays[1:]) > -LEAST_OFFSET_S

    def _delay(self, camera: str) -> float:
        return median(arrival - stamp for arrival, stamp in self._recent[camera])

    def _behind(self, camera: str, other: str) -> float:
        """By how much its stamps trail those of the other's images that arrived with them."""
        gaps = []
        for arrival, stamp in self._recent[camera]:
            theirs = min(self._recent[other], key=lambda entry: abs(entry[0] - arrival))
            gaps.append(theirs[1] - stamp + arrival - theirs[0] if abs(theirs[1] - stamp) > LEAST_OFFSET_S / 2 else 0)
        return min(median_low(gaps), median_high(gaps), key=abs)

    def _reference(self, cameras: list[str]) -> str:
        """The clock that most agree with, and among equals the nearest to our own."""
        delays = {name: self._delay(name) for name in cameras}
        peers = {
            name: sum(abs(delay - other) < LEAST_OFFSET_S for other in delays.values())
            for name, delay in delays.items()
        }
        return min(cameras, key=lambda name: (-peers[name], abs(delays[name]), name))
