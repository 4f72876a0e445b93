"""Where a run's time goes."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from hmr_ros.inference.sessions import network_seconds

Item = TypeVar("Item")


class StageTimer:
    """Stages that run on different threads overlap, so their sum may exceed the time that has passed."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.in_networks: dict[str, float] = defaultdict(float)  # The part spent running or waiting for networks.
        self._counted = defaultdict(lambda: np.zeros(2))  # type: ignore[var-annotated]

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Counts the time inside, less that of any stages inside it."""
        counted = self._counted[threading.get_ident()]
        started = (time.perf_counter(), network_seconds()) - counted
        yield
        own = (time.perf_counter(), network_seconds()) - counted - started
        counted += own
        self.seconds[name] += float(own[0])
        self.in_networks[name] += float(own[1])

    def each(self, name: str, items: Iterator[Item]) -> Iterator[Item]:
        """Counts the wait for each item."""
        while True:
            with self.stage(name):
                item = next(items, None)
            if item is None:
                return
            yield item
