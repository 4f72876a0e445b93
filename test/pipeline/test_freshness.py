import numpy as np
import pytest

from hmr_ros import HmrError
from hmr_ros.pipeline.freshness import Freshness

TICK_S = 0.02


def fed(times, delay=0.05):
    freshness = Freshness()
    for now in times:
        freshness.add_frame(now - delay, now, now)
    return freshness


@pytest.mark.parametrize("rate", [15, 30, 60])
def test_with_no_heartbeat_silence_is_noticed_within_a_fifth_of_a_second_even_after_an_outage(rate):
    times = np.r_[np.arange(10) / rate, 5 + np.arange(3) / rate]
    now = times[-1] + 0.2 - TICK_S
    with pytest.raises(HmrError, match="fusion is down"):
        fed(times).age(now, now)


@pytest.mark.parametrize("rate", [1, 2, 5, 10, 30])
def test_a_slow_camera_that_jitters_and_drops_a_frame_is_not_silent(rate):
    times = np.delete(np.arange(30) + np.random.default_rng(0).uniform(-0.1, 0.1, 30), 20) / rate
    for count in range(2, len(times)):
        now = times[count]
        assert fed(times[:count]).age(now, now) == pytest.approx(now - times[count - 1] + 0.05)


def test_the_heartbeat_tells_a_slow_frame_from_a_dead_node_but_does_not_hide_a_stall():
    def beating(freshness, start, end):
        for now in np.arange(start, end, 0.04):
            freshness.add_heartbeat(now)
        return freshness

    fast, slow = np.arange(11) / 30, np.arange(4.0)
    assert beating(fed(fast), fast[-1], 0.7).age(0.7, 0.7) == pytest.approx(0.75 - fast[-1])
    assert beating(fed(slow), 3, 3.9).age(3.9, 3.9) == pytest.approx(0.95)
    for freshness, now in ((beating(fed(slow), 3, 3.5), 3.7 - TICK_S), (beating(fed(fast), fast[-1], 0.9), 0.9)):
        with pytest.raises(HmrError, match="no bodies"):
            freshness.age(now, now)


@pytest.mark.parametrize("delay", [-30, 1.5])
def test_stamps_from_another_clock_are_refused(delay):
    with pytest.raises(HmrError, match="use_sim_time"):
        fed([0, 0.1], delay).age(0.1, 0.1)


def test_a_frame_ages_while_simulated_time_stands_still():
    assert fed([0, 0.1], 0).age(0.1, 0.2) == pytest.approx(0.1)
