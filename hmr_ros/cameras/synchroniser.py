"""Makes frames of the cameras that delivered, at mixed rates and with no trigger, for topics, bags and videos."""

import heapq
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from statistics import median
from typing import Generic, TypeVar

from hmr_ros.cameras.clocks import Clocks

Item = TypeVar("Item")

WINDOW = 0.8  # A frame holds the images within this share of the fastest camera's period.
ASSUMED_PERIOD_S = 1 / 30
SILENT_S, SILENT_PERIODS = 0.5, 3  # A camera is silent after the longer of these.
WIDEST_SKEW_S = 0.11  # To catch up, a live frame may take a camera's image from a dropped frame this much older.
QUEUE = 16  # Images of one live camera.


@dataclass(frozen=True)
class Stamped(Generic[Item]):
    stamp: float  # After any correction of the camera's clock.
    arrival: float
    item: Item


Frame = dict[str, Stamped[Item]]


@dataclass
class Feed(Generic[Item]):
    queue: deque[Stamped[Item]] = field(default_factory=deque)
    known_period: float | None = None
    gaps: deque[float] = field(default_factory=lambda: deque(maxlen=15))
    stamp: float = -inf  # Of its last image.
    arrival: float | None = None
    late: deque[Stamped[Item]] = field(default_factory=lambda: deque(maxlen=QUEUE))  # Its last images, while too old.
    awaited: bool = True
    went_back: bool = False  # Its own stamps did, since its last image that was in time.

    @property
    def period(self) -> float:
        return self.known_period or (median(self.gaps) if self.gaps else ASSUMED_PERIOD_S)

    @property
    def sensor_period(self) -> float:
        """The period, even if most of the images are lost on their way."""
        return self.known_period or (sorted(self.gaps)[len(self.gaps) // 4] if self.gaps else ASSUMED_PERIOD_S)

    def note(self, stamp: float, arrival: float) -> None:
        if 0 < stamp - self.stamp < inf:
            self.gaps.append(stamp - self.stamp)
        self.went_back |= stamp < self.stamp
        self.stamp = stamp
        self.arrival = arrival

    def silent(self, now: float) -> bool:
        return self.arrival is None or now - self.arrival > max(SILENT_S, SILENT_PERIODS * self.period)


class Synchroniser(Generic[Item]):
    """Arrivals and `now` are on one clock, which is that of a sound camera's stamps or of a bag's recorder."""

    def __init__(
        self, cameras: Sequence[str], wait_s: float, clocks: Clocks | None, periods: Mapping[str, float] | None = None
    ) -> None:
        """Known `periods` mark a recording, whose frames lose nothing by waiting the full `wait_s` for any camera."""
        self._live = periods is None
        self.feeds: Mapping[str, Feed[Item]] = {
            name: Feed(deque(maxlen=QUEUE if self._live else None), (periods or {}).get(name)) for name in cameras
        }
        self.clocks = clocks
        self.out_of_order = Counter[str]()  # Each camera's images that were left out for their stamps.
        self._wait_s = wait_s
        self._sent = -inf
        self._before_jump = deque[Frame[Item]]()
        self._ready = deque[Frame[Item]]()

    def add(self, camera: str, stamp: float, arrival: float, item: Item, held: float = 0) -> None:
        """The item is known to have been `held` up on its way, for so many seconds."""
        feed = self.feeds[camera]
        if self.clocks:
            stamp += self.clocks.offset(camera, stamp, arrival - held)
        if stamp == feed.stamp:
            self.out_of_order[camera] += 1
            return
        feed.note(stamp, arrival)
        newest = feed.queue[-1].stamp if feed.queue else self._sent - WINDOW * feed.period / 2
        if stamp > newest:
            feed.queue.append(Stamped(stamp, arrival, item))
            feed.late.clear()
            feed.awaited = True
            feed.went_back = False
            return
        feed.late.append(Stamped(stamp, arrival, item))
        feed.awaited = not self._live
        self.out_of_order[camera] += 1
        if feed.went_back and all(other.late or other.silent(arrival) for other in self.feeds.values()):
            self._jump_back(arrival)

    def _jump_back(self, now: float) -> None:
        """Every camera is late, so it is time that has gone back, as when a bag loops."""
        self._before_jump = deque(iter(lambda: self.pop(inf), {}))
        self._ready.clear()
        self._sent = -inf
        for name, feed in self.feeds.items():
            if not feed.silent(now):
                feed.queue.extend(feed.late)
                feed.awaited = True
                self.out_of_order[name] -= len(feed.late)
            feed.late.clear()
            feed.went_back = False

    def end(self, camera: str) -> None:
        """A recording has no more of this camera."""
        self.feeds[camera].awaited = False

    def pop(self, now: float) -> Frame[Item]:
        """The oldest frame if it is ready, and otherwise an empty one."""
        if self._before_jump:
            return self._before_jump.popleft()
        while due := self._due(now):
            frame = {name: self.feeds[name].queue.popleft() for name in due}
            newest = max(own.stamp for own in frame.values())
            if newest > self._sent:
                self._sent = newest
                return frame
            self.out_of_order.update(due)
        return {}

    def take(self, now: float, work_s: float = inf) -> Frame[Item]:
        """The next frame for a live node, which takes `work_s` for one.

        Images that had to be sent again come in bunches. As many frames are kept as can be worked within one period,
        and older ones are dropped.
        """
        self._before_jump.clear()
        self._ready.extend(iter(lambda: self.pop(now), {}))
        kept = max(int(min(feed.period for feed in self.feeds.values()) / work_s), 1)
        merged = self._ready.popleft() if self._ready else {}
        while len(self._ready) >= kept:
            merged |= self._ready.popleft()
        newest = max((own.stamp for own in merged.values()), default=inf)
        return {
            name: merged[name] for name in self.feeds if name in merged and newest - merged[name].stamp <= WIDEST_SKEW_S
        }

    def _due(self, now: float) -> list[str]:
        heads = {name: feed.queue[0] for name, feed in self.feeds.items() if feed.queue}
        if not heads:
            return []
        period = min(feed.period for feed in self.feeds.values() if feed.queue or feed.awaited)
        end = min(head.stamp for head in heads.values()) + WINDOW * period
        due = [name for name, head in heads.items() if head.stamp < end]
        missing = [feed for feed in self.feeds.values() if feed.awaited and not feed.queue]
        if self._live:  # A slower camera is not waited for before its next image is due.
            missing = [feed for feed in missing if feed.stamp + 0.9 * feed.period < end]
        if missing and 0 <= now - min(heads[name].arrival for name in due) < self._wait_s:
            return []
        for feed in missing:
            feed.awaited = not (self._live and feed.silent(now))
        return due


def in_step(streams: Mapping[str, Iterator[tuple[float, Item]]], periods: Mapping[str, float]) -> Iterator[list[Item]]:
    """Every frame of a recording that has a stream of stamps and items for each camera."""
    synchroniser = Synchroniser[Item](list(streams), min(periods.values()), None, periods)

    def named(name: str) -> Iterator[tuple[float, str, Item]]:
        return ((stamp, name, item) for stamp, item in streams[name])

    def ready(now: float) -> Iterator[list[Item]]:
        while frame := synchroniser.pop(now):
            yield [own.item for own in frame.values()]

    for stamp, name, item in heapq.merge(*map(named, streams), key=lambda entry: entry[0]):
        synchroniser.add(name, stamp, stamp, item)
        yield from ready(stamp)
    yield from ready(inf)
