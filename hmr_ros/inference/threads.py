"""How the work shares the cores. None of it can change a result."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, Generic, TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

SWITCH_S = 0.0005  # A worker that needs the interpreter for a moment should not wait the usual 5 ms.
YOUNG_OBJECTS = 20_000  # Between collections. The usual 700 would interrupt every frame.
MOST_WORKERS = 7

_controller = cache(ThreadpoolController)
_owned = threading.Event()


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """A worker for each core but the caller's. A forked process gets its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return ThreadPoolExecutor(min(max(cores - 1, 1), MOST_WORKERS), "hmr")


class Background(Generic[Item]):
    """Work that starts on another core. If none has been free by the time it is needed, the caller does it."""

    def __init__(self, work: Callable[..., Item], *arguments: Any, start: bool = True) -> None:
        self._work = partial(work, *arguments)
        self._future = _workers(os.getpid()).submit(self._work) if start else Future[Item]()
        self._own: list[Item] = []

    def take_over(self) -> None:
        """Does the work here, unless a worker has begun it. Nobody waits for work not begun, so jobs may nest."""
        if not self._own and self._future.cancel():
            self._own = [self._work()]

    @property
    def done(self) -> bool:
        return self._future.done()

    def result(self) -> Item:
        self.take_over()
        return self._own[0] if self._own else self._future.result()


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


def prefetched(items: Iterator[Item], group: list[Background[Any]] | None = None) -> Iterator[Item]:
    """The same items, none of which may be None. Each is made on another core while the one before is in use.

    Streams that one thread reads may share a `group`, which starts empty. To wait for one is then to work on another.
    """
    group = [] if group is None else group
    group.append(coming := Background[Item | None](next, items, None))
    while True:
        coming.take_over()
        for other in reversed(group):
            if not coming.done:
                other.take_over()
        group.remove(coming)
        if (item := coming.result()) is None:
            return
        group.append(coming := Background(next, items, None))
        yield item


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
