import numpy as np

from hmr_ros.frontend.fast_schedule import SLOWEST_FOLLOWED_S
from hmr_ros.nodes.pace import Pace


def periods(steps):
    """For frames that are taken so many images apart, from a camera at 30 Hz."""
    return list(map(Pace().least_period, 100 + np.cumsum(steps) / 30))


def test_a_stall_and_a_few_dropped_frames_earn_no_more_work():
    assert not any(periods([1, 1, 60, 4, 4, 1, 2, 3, 1, 2, 2, 2, 2, 2, 2, 2, 2, -50, 1]))


def slow_frames(overloaded_s):
    """The stamps of the frames that count as slow, in a minute. Those take three periods, as overloaded ones do."""
    pace, stamp, slow = Pace(), 0, []
    while stamp < 60:
        least = pace.least_period(stamp)
        slow += [stamp] * (least == SLOWEST_FOLLOWED_S)
        stamp += (3 if least or stamp < overloaded_s else 1) / 30
    return slow


def test_a_node_that_stays_far_behind_takes_its_cameras_for_slow_ones_nearly_all_the_time():
    assert len(slow_frames(60)) > 0.9 * 600


def test_a_short_overload_does_not_slow_a_node_for_good():
    assert 2 < max(slow_frames(1)) < 3


def test_a_spell_ends_once_no_frame_is_dropped():
    assert not any(periods([3] * 100 + [1] * 12)[-4:])
