import re

import cv2
import numpy as np
import pytest

from hmr_ros import HmrError
from hmr_ros.calibration.marker import CORNERS, SIZE_M, detected
from hmr_ros.calibration.marker_corners import markers_in
from hmr_ros.calibration.marker_sheet import marker_pdf
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import apply, rigid
from support import markers, scenes

ON_A_TABLE = rigid(exp(np.array([0.1, 0, 1])), np.array([0.5, 0.3, 0.3]))
ON_THE_FLOOR = rigid(exp(np.array([0, 0, 0.2])), np.zeros(3))


def test_the_sheet_fits_a4_and_letter_and_has_the_marker_at_its_size_along_its_axes():
    text = marker_pdf().decode()
    width, height = np.array(re.search(r"MediaBox \[0 0 (\S+) (\S+)\]", text).groups(), float) * 25.4 / 72
    assert width < 210.01
    assert height < 279.4
    mm = float(re.search(r"(\S+) 0 0 \S+ \S+ \S+ cm", text)[1]) * 25.4 / 72
    page = np.full((1000, 1000), 255, np.uint8)  # Four pixels to a millimetre.
    for x, y, across, up in 4 * mm * np.array(re.findall(r"(\S+) (\S+) (\S+) (\S+) re\n", text), float):
        page[round(500 - y - up) : round(500 - y), round(500 + x) : round(500 + x + across)] = 0
    (corners,) = detected(page)
    assert (corners - 499.5) * [1, -1] / 4000 == pytest.approx(SIZE_M * CORNERS[:, :2], abs=3e-4)
    for number, offset in enumerate(re.findall(r"(\d{10}) 00000 n", text), 1):
        assert text[int(offset) :].startswith(f"{number} 0 obj")


@pytest.mark.parametrize("camera", scenes.RIG, ids=lambda camera: camera.name)
@pytest.mark.parametrize("gamma", [1.0, 2.2])
def test_corners_are_found_to_a_tenth_of_a_pixel_through_any_lens(camera, gamma):
    image = markers.photograph(camera, ON_A_TABLE, np.random.default_rng(0), size=0.3, gamma=gamma)
    (rays,) = markers_in(image[..., 1], camera.lens)
    errors = camera.lens.project(rays) - camera.project(apply(ON_A_TABLE, 0.3 * CORNERS))
    assert np.sqrt((errors**2).mean()) < 0.1


@pytest.mark.parametrize("room", [20, 90, 240])
def test_what_surrounds_the_sheet_does_not_move_a_small_markers_corners(room, monkeypatch):
    camera = scenes.camera("a", (2.6, 0, 1.3), (640, 480), 480, at=(0, 0, 0))
    monkeypatch.setattr(markers, "_empty", lambda _: np.full((480, 640, 3), room, np.uint8))
    image = markers.photograph(camera, ON_THE_FLOOR, np.random.default_rng(0), blur_px=1, noise=0.5)
    (rays,) = markers_in(image[..., 1], camera.lens)
    errors = camera.lens.project(rays) - camera.project(apply(ON_THE_FLOOR, SIZE_M * CORNERS))
    assert np.sqrt((errors**2).mean()) < 0.04


def test_a_marker_that_is_partly_covered_gives_no_corners():
    camera = scenes.camera("a", (0.5, -0.5, 1.5), at=ON_A_TABLE[:3, 3])
    image = markers.photograph(camera, ON_A_TABLE, np.random.default_rng(0))[..., 1].copy()
    finger = camera.project(apply(ON_A_TABLE, SIZE_M * np.array([[-0.54, -0.5, 0], [-0.54, 0.5, 0]])))
    cv2.line(image, *map(tuple, np.rint(finger).astype(int).tolist()), 40, 5)
    assert markers_in(image, camera.lens) == []


def test_an_opencv_without_the_detector_is_named(monkeypatch):
    monkeypatch.delattr(cv2, "aruco")
    with pytest.raises(HmrError, match="python3-opencv"):
        detected(np.zeros((50, 50), np.uint8))
