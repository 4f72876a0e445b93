import numpy as np

from hmr_ros.frontend.fast_schedule import SLOWEST_FOLLOWED_S
from hmr_ros.nodes.pace import Pace


def periods(steps):
    """For frames that are taken so many images apart, from a camera at 30 Hz."""
    return list(map(Pace().least_period, 100 + np.cumsum(steps) / 30))


def test_a_stall_and_a_few_dropped_frames_earn_no_more_work():
    assert not any(periods([1, 1, 60, 4, 4, 1, 2, 3, 1, 2, 2, 2, 2, 2, 2, 2, 2, -50, 1]))


def test_a_node_that_stays_far_behind_takes_its_cameras_for_slow_ones_until_it_has_caught_up():
    found = periods([1] * 5 + [3] * 20 + [1] * 10)
    assert found == [0] * 12 + [SLOWEST_FOLLOWED_S] * 20 + [0] * 3
