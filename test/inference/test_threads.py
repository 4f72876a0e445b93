import itertools

import pytest

from hmr_ros.inference.threads import parallel_map, prefetched


def test_jobs_that_wait_for_other_jobs_finish_in_order():
    sums = parallel_map(lambda n: sum(parallel_map(pow, range(n), [2] * n)), range(12))
    assert sums == [sum(i * i for i in range(n)) for n in range(12)]


def test_items_come_in_order_and_only_one_ahead_and_so_does_an_error():
    made = itertools.count()
    items = prefetched([1 / (20 - next(made))] for _ in range(30))
    assert [next(items) for _ in range(20)] == [[1 / (20 - n)] for n in range(20)]
    with pytest.raises(ZeroDivisionError):
        next(items)

    made = itertools.count()
    assert next(prefetched([number] for number in made)) == [0]
    assert next(made) <= 2


def test_streams_that_share_a_group_each_keep_their_order():
    group = []
    streams = [prefetched(iter(range(start, start + 50)), group) for start in (0, 100)]
    assert list(zip(*streams, strict=True)) == [(n, n + 100) for n in range(50)]
    assert not group
