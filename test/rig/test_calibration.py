import re
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import HmrError, fitted, load_rig
from support.scenes import RIG, calibration_text

TEXT = calibration_text(RIG) + "[metadata]\nadjusted = true\n"
POINT = np.array([[0.4, 0.2, 1.5]])


@pytest.mark.parametrize("saved", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_anipose_toml_gives_the_rig(tmp_path, saved):
    (path := tmp_path / "étalonnage 1.toml").write_bytes(saved.encode())
    for found, camera in zip(load_rig(path).values(), RIG, strict=True):
        assert (found.name, found.lens.model) == (camera.name, camera.lens.model)
        assert np.allclose(found.project(POINT), camera.project(POINT))


def in_millimetres(camera):
    T = camera.T_camera_world.copy()
    T[:3, 3] *= 1000
    return replace(camera, T_camera_world=T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("[[600.0", "[[nan"), "camera b: `matrix` holds NaN"),
        (TEXT.replace("translation", "position", 1), "camera a: `translation` is missing"),
        (TEXT.replace('"b"', '"a"'), "another camera has that name"),
        (TEXT.replace("[640, 480]", "[64000, 48000]"), "8192"),
        (calibration_text(map(in_millimetres, RIG)), "millimetres"),
        (TEXT[:150], "Cannot read the calibration"),
        ("", "has 0 cameras"),
    ],
    ids=range(7),
)
def test_a_fault_in_the_file_is_named(tmp_path, text, message):
    (path := tmp_path / "calibration.toml").write_text(text)
    with pytest.raises(HmrError, match=re.escape(message)):
        load_rig(path)


def test_images_may_be_scaled_or_cropped_a_little_and_nothing_else():
    camera, pixel = RIG[0], RIG[0].project(POINT)
    assert np.allclose(fitted(camera, (1280, 960)).project(POINT), 2 * pixel + 0.5)
    assert np.allclose(fitted(camera, (632, 480)).project(POINT), pixel)
    with pytest.raises(HmrError, match="neither scaled nor cropped"):
        fitted(camera, (640, 360))
