from dataclasses import replace

import cv2
import numpy as np

from hmr_ros import Coverage, Frame
from hmr_ros.cli.main import main
from hmr_ros.data.bodies import CameraReport
from support import scenes
from support.bodies import every_state, reports


def frame(stamp, cameras="abcd", **faults):
    return Frame(stamp, (), cameras=reports(**dict.fromkeys(cameras, "") | faults))


def test_a_faulty_camera_or_a_wrong_rig_is_not_watched():
    assert [("".join(own.seeing), own.watched) for own in every_state()[3:]] == [
        ("ab", True), ("a", False), ("", False), ("ab", False)
    ]  # fmt: skip
    doubted = replace(frame(0), cameras=(CameraReport("a", doubt="a and b disagree"), CameraReport("b")))
    assert not Coverage("ab").step(doubted).watched


def test_three_dead_cameras_of_four_are_not_watched_until_they_return():
    coverage = Coverage("abcd")
    frames = [coverage.step(frame(n / 30, "a" if 10 <= n < 40 else "abcd")) for n in range(41)]
    assert [(frames[n].seeing, frames[n].watched) for n in (9, 26, 40)] == [
        (tuple("abcd"), True), (("a",), False), (tuple("abcd"), True)
    ]  # fmt: skip
    assert not Coverage("abcd").step(frame(0, "abc")).watched


def test_a_slower_camera_works_between_its_images_unless_it_is_late_or_its_last_was_faulty():
    coverage = Coverage("ab")
    assert all(coverage.step(frame(n / 30, "a" if n % 6 else "ab")).watched for n in range(31))
    assert coverage.step(frame(31 / 30, "a"), failing=["b"]).seeing == ("a",)
    coverage.step(frame(32 / 30, "ab", b="black"))
    assert coverage.step(frame(33 / 30, "a")).seeing == ("a",)


def test_a_camera_that_died_before_time_jumped_back_stays_dead():
    coverage = Coverage("ab")
    coverage.step(frame(100, "ab"))
    assert coverage.step(frame(0, "a")).seeing == ("a",)


def test_run_records_who_could_see_in_frames_with_nobody_in_them(tmp_path):
    a, b = (scenes.photograph(camera, {}) for camera in scenes.RIG[:2])
    fogged = cv2.GaussianBlur(b, (0, 0), 20)
    scenes.write_recording(tmp_path, scenes.RIG[:2], [[a, b], [a, fogged], [0 * a, fogged]])
    assert main(["run", str(tmp_path), "--out", str(tmp_path / "result")]) == 0
    arrays = np.load(tmp_path / "result/bodies.npz")
    assert (arrays["camera_names"].tolist(), len(arrays["id"])) == (["a", "b"], 0)
    assert arrays["frame_cameras"].tolist() == [[True, True], [True, False], [False, False]]
    assert arrays["frame_watched"].tolist() == [True, False, False]
    assert np.allclose(arrays["frame_stamp"], np.arange(3) / 30)
