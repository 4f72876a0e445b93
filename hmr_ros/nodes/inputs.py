"""A node's cameras together: queues what they send, makes frames of it, and says how each is doing."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from statistics import median
from typing import Any

import numpy as np

from hmr_ros.cameras.clocks import Clocks
from hmr_ros.cameras.resolver import Mount
from hmr_ros.cameras.synchroniser import Stamped, Synchroniser
from hmr_ros.data.bodies import CameraReport
from hmr_ros.data.errors import HmrError
from hmr_ros.inference.threads import parallel_map
from hmr_ros.nodes.base import OK, WARN, HmrNode, Status
from hmr_ros.nodes.pace import Pace
from hmr_ros.nodes.policies import FilterSynchroniser

POLL_S, CONNECT_S = 0.02, 0.2
REMEMBERED_S = 1.0  # How long a fault of one image stays on /diagnostics.


class Source:
    """One camera. It hands `deliver` items that have `nanoseconds` and `frame`, and how long each was held up."""

    deliver: Callable[["Source", Any, float], None]

    def __init__(self, node: HmrNode, name: str) -> None:
        self.name, self.topic, self.frame = name, "", ""
        self._node, self._fault, self._fault_at = node, "", -np.inf

    @property
    def mount(self) -> Mount:
        return self.frame, False

    def connect(self) -> None:
        """Called again and again, since drivers start late and restart."""

    def disconnect(self) -> None:
        """Until the next `connect`."""

    def changed(self, item: Any) -> float:
        """The share of its image that changed since the last, or NaN if that is unknown. It may raise an HmrError."""
        raise NotImplementedError

    def losing(self) -> str:
        """What to do about the items that are lost on their way, if any are."""
        return ""

    def decoded(self, item: Any) -> Any:
        """The part of making a view that may run beside the other cameras'. It may raise an HmrError."""
        return item

    def view(self, decoded: Any, stamp: float, period: float, deadline: float) -> Any:
        """Finishes the view by a deadline, or raises an HmrError."""
        raise NotImplementedError

    def waiting(self) -> str:
        """What to do about its silence."""
        raise NotImplementedError

    def reject(self, reason: str) -> None:
        self._fault, self._fault_at = f"{self.topic}: {reason}.", time.monotonic()
        self._node.complain(f"{self.name} {self._fault[:12]}", self._fault)

    @contextmanager
    def rejecting(self) -> Iterator[None]:
        """An HmrError inside costs only this camera's view of this frame."""
        try:
            yield
        except HmrError as error:
            self.reject(str(error).rstrip("."))

    def fault(self, silent: bool) -> str:
        if time.monotonic() - self._fault_at < REMEMBERED_S:
            return self._fault
        return self.waiting() if silent else ""


class Inputs:
    """The executor only queues. One thread takes a frame whenever it is free."""

    def __init__(self, node: HmrNode, sources: Mapping[str, Source], sync: str, sync_wait: float) -> None:
        self._node, self.sources, self._arrived = node, sources, threading.Condition()
        self._clocks = Clocks()
        self._synchroniser: Synchroniser[Any] = (
            Synchroniser(list(sources), sync_wait, self._clocks)
            if sync == "quorum"
            else FilterSynchroniser(list(sources), sync, sync_wait)
        )
        self.arrivals: dict[str, float] = {}  # Of the last frame's items.
        self.changes = deque[Callable[[], None]]()  # To be made between two frames, on the thread that works them.
        self.reports: dict[str, CameraReport] = {}
        for source in sources.values():
            source.deliver = self._queue
        node.every(CONNECT_S, self._connect)

    def _connect(self) -> None:
        for source in self.sources.values():
            if self._node.active:
                source.connect()
            else:
                source.disconnect()

    def _queue(self, source: Source, item: Any, held: float) -> None:
        if not self._node.active:
            return
        if self._clocks.in_doubt:
            with source.rejecting():
                self._clocks.show(source.name, item.nanoseconds / 1e9, source.changed(item))
        with self._arrived:
            self._synchroniser.add(source.name, item.nanoseconds / 1e9, self._node.seconds(), item, held)
            self._arrived.notify()

    def frames(self, patience_s: float) -> Iterator[tuple[list[Any], int]]:
        """Each frame's views and its stamp in nanoseconds, until the node stops."""
        work_s, pace = deque([np.inf], maxlen=15), Pace()
        while not self._node.stopping.is_set():
            with self._arrived:
                # When someone comes into an empty room, the median still promises time to catch up.
                expected_s = max(median(work_s), work_s[-1])
                if not (frame := self._synchroniser.take(self._node.seconds(), expected_s)):
                    self._arrived.wait(POLL_S)
                    continue
                least = pace.least_period(max(own.stamp for own in frame.values()))
                periods = {name: max(self._synchroniser.feeds[name].sensor_period, least) for name in frame}
            while self.changes:
                self.changes.popleft()()
            began = time.monotonic()
            self.arrivals = {name: own.arrival for name, own in frame.items()}
            decoded = parallel_map(self._decoded, frame, frame.values())
            views, deadline = [], time.monotonic() + patience_s
            for name, own in zip(frame, decoded, strict=True):
                if own is not None:
                    with self.sources[name].rejecting():
                        views.append(self.sources[name].view(own, frame[name].stamp, periods[name], deadline))
            if views:
                newest = frame[max(views, key=lambda view: view.stamp).camera.name]
                nanoseconds = newest.item.nanoseconds
                yield views, nanoseconds + round((newest.stamp - nanoseconds / 1e9) * 1e9)
                work_s.append(time.monotonic() - began)

    def failing(self) -> list[str]:
        """The cameras that are silent or late."""
        with self._arrived:
            now = self._node.seconds()
            return [name for name, feed in self._synchroniser.feeds.items() if feed.late or feed.silent(now)]

    def _decoded(self, name: str, stamped: Stamped[Any]) -> Any:
        with self.sources[name].rejecting():
            return self.sources[name].decoded(stamped.item)

    def _status(self, source: Source) -> Status:
        feed, report = self._synchroniser.feeds[source.name], self.reports.get(source.name, CameraReport(source.name))
        silent, offset = feed.silent(self._node.seconds()), self._clocks.offsets.get(source.name, 0)
        fault = source.fault(silent)
        if not fault and feed.late:
            fault = "late: its images come after their frames have gone. Check its link, or raise sync_wait."
        elif not fault and report.fault:
            fault = f"{report.fault}: set aside until that changes."
        fault = fault or source.losing() or report.doubt
        values: dict[str, object] = {"topic": source.topic, "rate_hz": 0 if silent else round(1 / feed.period, 1)}
        values |= {"lag_s": round((feed.arrival or np.nan) - feed.stamp, 3), "clock_offset_s": round(offset, 3)}
        values |= {"reprojection_px": round(np.nan if fault else report.reprojection_px or np.nan, 1)}
        sound = f"ok; its stamps are corrected by {offset:+.2f} s" if offset else "ok"
        return Status(source.name, WARN if fault else OK, fault or sound, values)

    def statuses(self) -> list[Status]:
        with self._arrived:
            return [self._status(source) for source in self.sources.values()]
