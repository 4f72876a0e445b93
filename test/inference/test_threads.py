import itertools
import threading
import weakref

import pytest

from hmr_ros.inference import threads
from hmr_ros.inference.threads import READ_AHEAD, Background, Prefetched, parallel_map


def test_jobs_that_wait_for_other_jobs_finish_in_order():
    sums = parallel_map(lambda n: sum(parallel_map(pow, range(n), [2] * n)), range(12))
    assert sums == [sum(i * i for i in range(n)) for n in range(12)]


def test_items_come_in_order_and_only_a_few_ahead_and_so_does_an_error():
    made = itertools.count()
    items = Prefetched([1 / (20 - next(made))] for _ in range(30))
    assert [next(items) for _ in range(20)] == [[1 / (20 - n)] for n in range(20)]
    with pytest.raises(ZeroDivisionError):
        next(items)

    made = itertools.count()
    assert next(Prefetched([number] for number in made)) == [0]
    assert next(made) <= 1 + READ_AHEAD


def test_streams_that_are_read_together_each_keep_their_order():
    streams = [Prefetched(iter(range(start, start + 500))) for start in (0, 1000)]
    assert list(zip(*streams, strict=True)) == [(n, n + 1000) for n in range(500)]
    assert [next(stream, None) for stream in streams] == [None, None]


def test_a_thread_that_waits_for_a_job_reads_ahead_meanwhile():
    begun, read = threading.Event(), threading.Event()
    job = Background(lambda: begun.set() or read.wait(10))
    begun.wait(10)
    items = Prefetched(read.set() or number for number in range(3))
    assert job.result()
    assert list(items) == [0, 1, 2]


def test_a_worker_does_a_waiting_job_before_it_reads_ahead(monkeypatch):
    monkeypatch.setattr(threads, "MOST_WORKERS", 1)
    workers, queued, finished, order = threads._Workers(), threading.Event(), threading.Event(), []
    workers.submit(lambda: queued.wait(10), ahead=False)
    workers.submit(lambda: order.append("read") or finished.set(), ahead=True)
    workers.submit(lambda: order.append("job"), ahead=False)
    queued.set()
    assert finished.wait(10)
    assert order == ["job", "read"]


def test_a_result_is_freed_although_its_job_still_waits_for_a_busy_worker():
    released = threading.Event()
    busy = [Background(released.wait, 10) for _ in range(threads.MOST_WORKERS)]
    result = weakref.ref(Background(set).result())
    assert result() is None
    released.set()
    assert all(job.result() for job in busy)
