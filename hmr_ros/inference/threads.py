"""How the work shares the cores. None of it can change a result."""

import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, partial
from itertools import count
from queue import PriorityQueue
from typing import Any, Generic, TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")

SWITCH_S = 0.0005  # A worker that needs the interpreter for a moment should not wait the usual 5 ms.
YOUNG_OBJECTS = 20_000  # Between collections. The usual 700 would interrupt every frame.
MOST_WORKERS = 7
READ_AHEAD = 6  # Items of each stream.

_controller = cache(ThreadpoolController)
_owned = threading.Event()


class _Workers:
    """One for each core but the caller's. They read ahead only while nothing else is waiting."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(min(max(cores - 1, 1), MOST_WORKERS), "hmr")
        self._jobs = PriorityQueue[tuple[bool, int, Callable[[], None]]]()
        self._order = count()

    def submit(self, job: Callable[[], None], ahead: bool) -> None:
        self._jobs.put((ahead, next(self._order), job))
        with suppress(RuntimeError):  # The process is ending.
            self._pool.submit(lambda: self._jobs.get()[2]())


_workers = cache(_Workers)
os.register_at_fork(after_in_child=_workers.cache_clear)


def _claim(unclaimed: list[tuple[Callable[[], Item], Future[Item]]]) -> None:
    try:
        work, future = unclaimed.pop()
    except IndexError:
        return
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
        if not isinstance(error, Exception):
            raise


class Background(Generic[Item]):
    """Work that starts on another core. If none has been free by the time it is needed, the caller does it."""

    def __init__(self, work: Callable[..., Item], *arguments: Any, start: bool = True, ahead: bool = False) -> None:
        self._future = Future[Item]()
        self._unclaimed: list[tuple[Callable[[], Item], Future[Item]]] = [(partial(work, *arguments), self._future)]
        if start:  # A busy worker's queue must not keep the result of work that the caller has done.
            _workers().submit(partial(_claim, self._unclaimed), ahead)

    @property
    def done(self) -> bool:
        return self._future.done()

    def take_over(self) -> None:
        """Does the work here, unless another thread has begun it. Nobody waits for work not begun, so jobs may nest."""
        _claim(self._unclaimed)

    def result(self) -> Item:
        """While another thread is at the work, this one reads ahead."""
        self.take_over()
        with suppress(KeyError):
            while not self.done:
                _reading.popitem()[1].take_over()
        return self._future.result()


_reading: dict[object, Background[Any]] = {}  # For each stream, the job that reads ahead in it, until that begins.
os.register_at_fork(after_in_child=_reading.clear)


def parallel_map(work: Callable[..., Item], *columns: Iterable[Any]) -> list[Item]:
    """Like `map`, on all the cores. The workers start at the front, and the caller at the back."""
    rows = list(zip(*columns, strict=True))
    if len(rows) == 1:
        return [work(*rows[0])]
    return results([Background(work, *row, start=number < len(rows)) for number, row in enumerate(rows, 1)])


def results(jobs: Sequence[Background[Item]]) -> list[Item]:
    for job in reversed(jobs):
        job.take_over()
    return [job.result() for job in jobs]


class Prefetched(Iterator[Item]):
    """The same items, none of which may be None. The next few are made in turn, on whichever core has time."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._items = items
        self._lock = threading.Lock()
        self._coming = deque[Background[Item | None]]()
        self._busy = False  # It stays so after the last item, and after an error.
        self._read_on()

    def _read_on(self) -> None:
        with self._lock:
            if not self._busy and len(self._coming) < READ_AHEAD:
                self._busy = True
                _reading[self] = job = Background(self._read, ahead=True)
                self._coming.append(job)

    def _read(self) -> Item | None:
        with self._lock:
            _reading.pop(self, None)
        if (item := next(self._items, None)) is not None:
            self._busy = False
            self._read_on()
        return item

    def __next__(self) -> Item:
        if (item := self._coming[0].result()) is None:
            raise StopIteration
        self._coming.popleft()
        self._read_on()
        return item


def one_blas_thread() -> AbstractContextManager[object]:
    """On our small matrices BLAS's other threads only spin, and starve the encoder."""
    if _owned.is_set():
        return nullcontext()
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


def own_the_process() -> None:
    """Changes settings of the whole process, which only our commands and nodes may do."""
    cv2.setNumThreads(0)  # Crops are too small to split, and our own threads fill the cores.
    one_blas_thread()  # It takes effect at once, and is never undone.
    _owned.set()
    sys.setswitchinterval(SWITCH_S)
    gc.set_threshold(YOUNG_OBJECTS)
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")  # TensorRT has no option for it.
