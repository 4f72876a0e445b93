import cv2
import numpy as np
import pytest

from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import unit
from support.scenes import RIG

POINTS = np.random.default_rng(0).uniform((-1, -0.8, 2), (1, 0.8, 4), (50, 3))


@pytest.mark.parametrize("lens", [camera.lens for camera in RIG[:3]], ids=lambda lens: lens.model)
def test_each_distortion_model_agrees_with_opencv_and_inverts(lens):
    project = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    expected = project(POINTS[:, None], np.zeros(3), np.zeros(3), lens.matrix, lens.distortion)[0][:, 0]
    assert np.allclose(lens.project(POINTS), expected, atol=1e-6)
    assert np.allclose(lens.rays(expected), unit(POINTS), atol=1e-6)


@pytest.mark.parametrize("count", [8, 12, 14])
def test_thin_prism_and_tilt_agree_with_opencv_and_invert(count):
    distortion = np.array([-0.1, 0.05, 1e-3, -2e-3, 0.01, 0.02, 0, 0.01, 0.01, -0.02, 0.015, 0.01, 0.03, -0.05])[:count]
    lens = Lens((640, 480), Lens.pinhole((640, 480), 500).matrix, distortion, "rational_polynomial")
    expected = cv2.projectPoints(POINTS, np.zeros(3), np.zeros(3), lens.matrix, distortion)[0][:, 0]
    assert np.allclose(lens.project(POINTS), expected, rtol=0, atol=1e-6)
    assert np.allclose(lens.project(POINTS[0]), expected[0])
    assert np.allclose(lens.rays(expected), unit(POINTS), atol=1e-6)


def test_points_behind_or_past_the_fold_of_a_lens_are_not_seen():
    lens = Lens((640, 480), Lens.pinhole((640, 480), 500).matrix, np.array([-0.4, 0, 0, 0]))
    assert np.isnan(lens.project(np.array([[0, 0, -1], [1.5, 0, 1]]))).all()


def test_scaling_keeps_the_corners_of_the_image():
    lens = RIG[0].lens
    assert np.allclose(lens.scaled((320, 240)).project(POINTS) + 0.5, (lens.project(POINTS) + 0.5) / 2)


def test_someone_beside_the_lens_has_no_box_and_so_hides_no_newcomer():
    camera = Camera("a", Lens.pinhole((640, 480), 500), np.eye(4))
    beside = np.array([[-1.0, -0.9, 0.04], [-1.0, 0.9, 0.04], [-0.9, 0, 0.3]])
    assert camera.box(beside, 0.04) == (0, 0, 0, 0)
    assert camera.box(np.r_[beside, [[-0.5, 0, 1]]], 0.04)[2] < 100
