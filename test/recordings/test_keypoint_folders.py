import json

import numpy as np
import pytest

from hmr_ros import HmrError, Recording
from hmr_ros.body.landmarks import POINT
from support import scenes

COCO = "nose l_eye r_eye l_ear r_ear l_shoulder r_shoulder l_elbow r_elbow l_wrist r_wrist"
COCO += " l_hip r_hip l_knee r_knee l_ankle r_ankle"
ARMS = "nose neck r_shoulder r_elbow r_wrist l_shoulder l_elbow l_wrist"
REST = "r_hip r_knee r_ankle l_hip l_knee l_ankle r_eye l_eye r_ear l_ear"
FEET = "l_big_toe other l_heel r_big_toe other r_heel"
LAYOUTS = {
    "COCO-17": COCO,
    "COCO-18": f"{ARMS} {REST}",
    "BODY_25": f"{ARMS} mid_hip {REST} {FEET}",
    "BODY_25B": f"{COCO} neck other {FEET}",
    "HALPE-26": f"{COCO} other neck mid_hip l_big_toe r_big_toe other other l_heel r_heel",
    "BlazePose": "nose other l_eye other other r_eye other l_ear r_ear other other l_shoulder r_shoulder"
    f" l_elbow r_elbow l_wrist r_wrist {'other ' * 6} l_hip r_hip l_knee r_knee l_ankle r_ankle"
    " l_heel r_heel l_big_toe r_big_toe",
    "WholeBody-133": f"{COCO} {FEET}" + " other" * 110,
}
LAYOUTS["HALPE-68"] = LAYOUTS["HALPE-26"] + " other" * 42
LAYOUTS["HALPE-136"] = LAYOUTS["HALPE-26"] + " other" * 110
LAYOUTS["BODY_135"] = LAYOUTS["BODY_25B"] + " other" * 110


def write(folder, names, frames=(0, 1, 2)):
    (folder / "calibration.toml").write_text(scenes.calibration_text(scenes.RIG))
    for camera in scenes.RIG[:2]:
        (folder / camera.name).mkdir()
        pixels = camera.project(scenes.keypoints_of(scenes.walker(0)))
        places = {
            name.replace("left", "l").replace("right", "r"): pixel for name, pixel in zip(POINT, pixels, strict=False)
        }
        places |= {"neck": pixels[5:7].mean(0), "mid_hip": pixels[11:13].mean(0), "other": pixels[0]}
        person = {"pose_keypoints_2d": [value for name in names.split() for value in (*places[name], 0.9)]}
        for frame in frames if camera.name == "b" else range(3):
            (folder / camera.name / f"take_{frame:012}_keypoints.json").write_text(json.dumps({"people": [person]}))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_keypoints(tmp_path, layout):
    write(tmp_path, LAYOUTS[layout])
    for view in next(iter(Recording(tmp_path))):
        known = view.people[0, :, 2] > 0
        assert known.sum() == (17 if "COCO" in layout else 21)
        assert np.allclose(view.people[0, known, :2], view.camera.project(scenes.keypoints_of(scenes.walker(0)))[known])


def test_a_missing_file_does_not_shift_the_later_ones(tmp_path):
    write(tmp_path, COCO, frames=(0, 2))
    assert [[view.camera.name for view in views] for views in Recording(tmp_path)] == [["a", "b"], ["a"], ["a", "b"]]


def test_a_broken_file_is_named(tmp_path):
    write(tmp_path, COCO)
    next((tmp_path / "b").iterdir()).write_text('{"people": [{')
    with pytest.raises(HmrError, match=r"b/take_0+\d_keypoints.json"):
        list(Recording(tmp_path))
