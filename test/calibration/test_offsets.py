import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import HmrError, Recording
from hmr_ros.calibration.timing import UnknownOffset, offsets_in
from hmr_ros.cli.main import main
from support import scenes
from support.footage import RIG, footage, roaming, turned

LATE = 0, 2.34, -1.07


@pytest.mark.parametrize(
    ("believed", "posed"),
    [(RIG[:3], True), ([camera.at_origin for camera in RIG[:3]], False), ([*RIG[:2], turned(RIG[2], 20)], True)],
    ids=["calibrated", "uncalibrated", "wrongly calibrated"],
)
def test_offsets_of_seconds_are_found_to_a_fraction_of_a_frame(believed, posed):
    assert offsets_in(footage(believed, RIG[:3], LATE, samples=80), posed) == pytest.approx(LATE, abs=0.015)


def test_a_larger_person_who_stands_by_changes_nothing():
    walker = footage(RIG[:2], RIG[:2], LATE[:2], samples=80)
    bystander = footage(RIG[:2], RIG[:2], move=lambda _: scenes.pose_at(0, (0.8, -1)), samples=80)
    people = [[a + b for a, b in zip(*own, strict=True)] for own in zip(walker.people, bystander.people, strict=True)]
    assert offsets_in(replace(walker, people=people), posed=True) == pytest.approx(LATE[:2], abs=0.015)


@pytest.mark.parametrize(
    ("move", "words"), [(lambda _: roaming(0), "nobody moves"), (scenes.pose_at, "repeats itself")]
)
def test_an_offset_that_the_footage_does_not_settle_is_refused(move, words):
    with pytest.raises(UnknownOffset, match=f"{words}.*--offsets b=SECONDS"):
        offsets_in(footage(RIG[:2], RIG[:2], (0, 0.5), move), posed=True)


def write_keypoints(folder, spans):
    """Each camera films its own span of frames."""
    folder.mkdir()
    (folder / "calibration.toml").write_text(scenes.calibration_text(RIG[: len(spans)]))
    for camera, span in zip(RIG, spans, strict=False):
        (folder / camera.name).mkdir()
        for number, frame in enumerate(span):
            pixels = camera.project(scenes.keypoints_of(roaming(frame / 10)))[:17]
            person = {"pose_keypoints_2d": np.c_[pixels, np.full(17, 0.9)].ravel().tolist()}
            (folder / camera.name / f"{number}.json").write_text(json.dumps({"people": [person]}))
    return folder


@pytest.mark.parametrize("fractions", [(0, 0, 0), (0, 0.45, -0.45), (0.3, -0.2, 0.1)])
def test_every_frame_holds_every_camera_whatever_the_fractions_of_a_frame(tmp_path, fractions):
    folder = write_keypoints(tmp_path / "take", [range(12)] * 3)
    offsets = dict(zip("abc", (np.array([0, 3, -2]) + fractions) / 10, strict=True))
    frames = list(Recording(folder, rate=10, offsets=offsets))
    assert [len(views) for views in frames[:6]] == [3] * 6
    assert min(map(len, frames)) > 1
    assert max(np.ptp([view.stamp for view in views]) for views in frames) < 0.06


def test_offsets_that_leave_no_overlap_are_refused(tmp_path):
    with pytest.raises(HmrError, match="no two videos overlap"):
        list(Recording(write_keypoints(tmp_path / "take", [range(5)] * 2), offsets={"b": 20}))


def test_auto_gives_the_result_of_trimmed_footage_and_keeps_the_offsets(tmp_path):
    by_hand = write_keypoints(tmp_path / "by-hand", [range(21, 66), range(60)])
    trimmed = write_keypoints(tmp_path / "trimmed", [range(21, 60)] * 2)
    out = tmp_path / "out"
    assert main(["run", str(trimmed), "--rate", "10", "--out", str(out)]) == 0
    expected = np.load(out / "bodies.npz")["joints"]
    shutil.rmtree(out)
    assert main(["run", str(by_hand), "--rate", "10", "--offsets", "auto", "--out", str(out)]) == 0
    assert np.load(out / "bodies.npz")["joints"] == pytest.approx(expected, abs=0.01)
    again = Recording.again(json.loads((out / "summary.json").read_text())["source"])
    assert again.offsets == pytest.approx({"a": 0, "b": 2.1}, abs=0.015)
    assert len(list(again)) == len(expected)
