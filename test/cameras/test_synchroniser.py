from collections import defaultdict

import numpy as np
import pytest

from hmr_ros.cameras.clocks import Clocks
from hmr_ros.cameras.movement import Changes
from hmr_ros.cameras.synchroniser import Synchroniser, in_step


def live(cameras):
    return Synchroniser(cameras, 0.1, Clocks())


def feed(name, rate=30, start=0, end=3, phase=0.0, clock=0.0, delay=0.01):
    """Arrival, camera, stamp and true time of each image."""
    return [(t + delay, name, 100 + t + clock, t) for t in np.arange(start, end, 1 / rate) + phase]


def walking(name, time):
    """A thumbnail of a bar that goes to and fro at a changing speed, which is larger in some cameras."""
    place = 80 + (30 + ord(name) % 3 * 8) * np.sin(2 * time + 0.4 * np.sin(9 * time))
    return np.tile(200 * (8 - np.abs(np.arange(160) - place)).clip(0, 1), (90, 1)).astype(np.int16)


def still(name, time):
    return walking(name, 0)


def play(synchroniser, images, busy=0.0, scene=still):
    """Each frame's time of release, and its cameras' true times."""
    images, frames, free = sorted(images), [], 0
    changes = defaultdict(Changes)
    for now in np.arange(0, images[-1][0] + 0.3, 0.002):
        while images and images[0][0] <= now:
            arrival, name, stamp, truth = images.pop(0)
            if synchroniser.clocks and synchroniser.clocks.in_doubt:
                synchroniser.clocks.show(name, stamp, changes[name].share(scene(name, truth)))
            synchroniser.add(name, stamp, 100 + arrival, truth)
        if now >= free and (frame := synchroniser.take(100 + now, busy or np.inf)):
            frames.append((now, {name: own.item for name, own in frame.items()}))
            free = now + busy
    return frames


def between(frames, start, end):
    found = [(now, frame) for now, frame in frames if start < now < end]
    assert found
    return found


def test_cameras_at_mixed_rates_and_with_no_trigger_all_count():
    frames = play(live("abc"), feed("a") + feed("b", phase=0.012) + feed("c", rate=10, phase=0.02))
    settled = between(frames, 1.005, 2.005)
    assert [len(settled), *(sum(name in frame for _, frame in settled) for name in "abc")] == [30, 30, 30, 10]
    assert all(now - max(frame.values()) < 0.02 for now, frame in between(frames, 0.5, 3))


def test_a_silent_camera_is_not_waited_for_and_is_taken_back():
    frames = play(live("ab"), feed("a", end=4) + feed("b", end=1) + feed("b", start=3, end=4))
    assert all(list(frame) == ["a"] and now - frame["a"] < 0.02 for now, frame in between(frames, 1.8, 2.9))
    assert all(len(frame) == 2 for _, frame in between(frames, 3.2, 4))


@pytest.mark.parametrize("clock", [-0.7, 0.4])
@pytest.mark.parametrize("others", ["b", "bc"])
def test_a_clock_that_is_off_is_corrected(clock, others):
    synchroniser = live("a" + others)
    frames = play(synchroniser, feed("a", clock=clock) + [image for name in others for image in feed(name)])
    assert synchroniser.clocks.offsets == pytest.approx({"a": -clock} | dict.fromkeys(others, 0), abs=0.005)
    assert all(frame["a"] == frame["b"] for _, frame in between(frames, 0.7, 3))


@pytest.mark.parametrize("late", ["c", "cd", "bcd"])
@pytest.mark.parametrize("delay", [0.2, 0.6])
def test_true_stamps_that_come_late_are_believed(late, delay):
    synchroniser = live("abcd")
    images = [image for name in "abcd" for image in feed(name, end=5, delay=delay if name in late else 0.01)]
    frames = play(synchroniser, images, scene=walking)
    assert all(np.ptp(list(frame.values())) < 0.01 for _, frame in frames)
    assert not synchroniser.clocks.in_doubt and not any(synchroniser.clocks.offsets.values())


@pytest.mark.parametrize("clock", [-0.25, -0.7])
def test_movement_shows_that_a_clock_is_behind(clock):
    frames = play(live("abc"), feed("a", end=5, clock=clock) + feed("b", end=5) + feed("c", end=5), scene=walking)
    assert all(np.ptp(list(frame.values())) < 0.01 for _, frame in frames)
    assert all(len(frame) == 3 for _, frame in between(frames, 3, 5))


def test_stamps_are_believed_while_no_image_has_shown_anything():
    synchroniser = live("ab")
    for arrival, name, stamp, truth in sorted(feed("a") + feed("b", delay=0.4)):
        synchroniser.add(name, stamp, 100 + arrival, truth)
        assert not any(synchroniser.clocks.offsets.values())


def test_a_late_camera_is_no_jump_back_in_time_when_the_others_pause():
    stalling = feed("a", end=2) + feed("a", start=2.7, end=4)
    frames = play(live("ab"), stalling + feed("b", end=1.2) + feed("b", start=1.2, end=3, delay=0.9))
    stamps = [max(frame.values()) for _, frame in frames]
    assert stamps == sorted(set(stamps))


def test_slow_cameras_with_no_trigger_are_not_taken_for_wrong_clocks():
    synchroniser = live("ab")
    play(synchroniser, feed("a", rate=2, end=6) + feed("b", rate=2, end=6, phase=0.23))
    assert not any(synchroniser.clocks.offsets.values())


def test_a_camera_that_falls_behind_is_left_out_until_it_catches_up():
    synchroniser = live("ab")
    late = feed("b", end=2) + feed("b", start=2, end=4, delay=0.5) + feed("b", start=4.6, end=6)
    frames = play(synchroniser, feed("a", end=6) + late)
    assert all(list(frame) == ["a"] for _, frame in between(frames, 2.3, 4.5))
    assert all(frame["a"] == pytest.approx(frame["b"]) for _, frame in between(frames, 4.8, 6))


def test_a_slow_consumer_gets_the_newest_frame():
    frames = play(live("ab"), feed("a", end=10) + feed("b", end=10), busy=0.5)
    assert all(len(frame) == 2 and now - frame["a"] < 0.05 for now, frame in between(frames, 0, 10))


def test_images_that_come_in_bunches_are_all_used_if_there_is_time():
    bunched = [(np.ceil(arrival * 5) / 5, *rest) for arrival, *rest in feed("b", rate=15)]
    frames = play(Synchroniser("ab", 0.25, None), feed("a", rate=15) + bunched, busy=0.015)
    assert [list(frame.values()) for _, frame in frames] == [[time] * 2 for *_, time in feed("a", rate=15)]


def test_time_that_jumps_back_is_followed():
    looped = [image for name in "ab" for image in feed(name, end=2) + feed(name, start=2, end=4, clock=-2)]
    frames = play(live("ab"), looped)
    assert len(frames) == 120
    assert all(frame["a"] == frame["b"] for _, frame in frames)


def test_a_recording_of_unequal_rates_and_lengths_loses_nothing():
    periods = {"a": 1 / 30, "b": 1 / 15}
    streams = {name: iter([(n * period, f"{name}{n}") for n in range(3)]) for name, period in periods.items()}
    assert list(in_step(streams, periods)) == [["a0", "b0"], ["a1"], ["a2", "b1"], ["b2"]]


def test_a_cameras_period_is_not_lengthened_by_images_that_are_lost():
    synchroniser = live("a")
    play(synchroniser, [image for number, image in enumerate(feed("a")) if number % 5 in (0, 1, 3)])
    assert synchroniser.feeds["a"].sensor_period == pytest.approx(1 / 30)
