"""Finds the constant by which a camera's clock is off.

When its images arrive, beside the others', raises the suspicion. But a slow link looks the same, so the stamps are
believed until the movement in the images shows otherwise. While nothing moves, it does no harm to go by the arrivals.
"""

from collections import deque
from collections.abc import Mapping
from statistics import median, median_high, median_low

from hmr_ros.cameras.movement import Movement

LEAST_OFFSET_S = 0.1  # Less than this cannot be told from the time that an image takes to travel.
SLOWEST_LINK_S = 2.0
SETTLING = 30  # Images. After them, a camera that falls behind is late, not off.
RESTART_S = 1.0  # After this long a silence, its driver may have restarted with another offset.
RECENT = 9
PROOF_SIGMAS = 2.5


class Clocks:
    def __init__(self, surveyed: Mapping[str, float] | None = None) -> None:
        """A bag can be read ahead, so the offsets at its start may have been `surveyed`."""
        self._surveyed = dict(surveyed or {})
        self.offsets: dict[str, float] = {}  # To be added to each camera's stamps.
        self.suspected: dict[str, float] = {}  # What they would be if all the links were equally fast.
        self.is_off: dict[str, bool] = {}  # For the suspected cameras on which there is a verdict.
        self.movement = Movement()
        self._recent: dict[str, deque[tuple[float, float]]] = {}  # Arrivals and stamps.
        self._counts: dict[str, int] = {}

    @property
    def in_doubt(self) -> list[str]:
        """While there are any such cameras, every camera's images should be shown."""
        return [name for name, offset in self.suspected.items() if offset and name not in self.is_off]

    def show(self, camera: str, stamp: float, changed: float) -> None:
        """`stamp` is the image's own, and `changed` is its `Changes.share`."""
        self.movement.add(camera, stamp, changed)
        if camera in (doubtful := self.in_doubt):
            sound = {name: offset for name, offset in self.offsets.items() if name not in doubtful}
            if abs(sigmas := self.movement.evidence(camera, self.suspected[camera], sound)) > PROOF_SIGMAS:
                self.is_off[camera] = sigmas > 0

    def offset(self, camera: str, stamp: float, arrival: float) -> float:
        recent = self._recent.setdefault(camera, deque(maxlen=RECENT))
        live = [name for name, other in self._recent.items() if other and arrival - other[-1][0] < RESTART_S]
        if recent and live and camera not in live:
            recent.clear()
            self._counts[camera] = 0
            self._surveyed.pop(camera, None)
        recent.append((arrival, stamp))
        self._counts[camera] = self._counts.get(camera, 0) + 1
        self._suspect(camera, [name for name in live if name != camera])
        suspected = self.suspected.get(camera, 0.0)
        if camera in self._surveyed:
            self.offsets[camera] = self._surveyed[camera]
        elif suspected and self.is_off.get(camera, self.movement.still):
            self.offsets[camera] = suspected
        else:
            self.offsets[camera] = 0.0
        return self.offsets[camera]

    def _suspect(self, camera: str, others: list[str]) -> None:
        before = self.suspected.get(camera, 0)
        settled = [name for name in others if self._counts[name] > SETTLING]
        if settled:
            behind = median(self._behind(camera, name) + self.suspected.get(name, 0) for name in settled[:3])
        else:
            behind = self._behind(camera, self._reference([camera, *others]))
        # No image comes from the future, so a clock that jumps ahead is corrected at any time.
        jumped = behind < before - LEAST_OFFSET_S and self._alone_ahead(camera, settled, before)
        if self._counts[camera] > SETTLING and not jumped:
            return
        if self._counts[camera] > SETTLING:
            self._surveyed.pop(camera, None)
        if abs(behind - before) > LEAST_OFFSET_S:
            self.is_off.pop(camera, None)
        self.suspected[camera] = behind if abs(behind) > LEAST_OFFSET_S else 0.0
        if jumped or abs(behind) > SLOWEST_LINK_S or self._alone_ahead(camera, others, 0):
            self.is_off[camera] = True

    def _alone_ahead(self, camera: str, others: list[str], offset: float) -> bool:
        """Whether its stamps, with this offset, come from the future, and the others' do not."""
        delays = [self._delay(name) - self.suspected.get(name, 0) for name in others]
        return bool(others) and self._delay(camera) - offset < -LEAST_OFFSET_S < min(delays)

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
