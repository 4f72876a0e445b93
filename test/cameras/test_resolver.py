from types import SimpleNamespace

import numpy as np
import pytest

from hmr_ros import HmrError
from hmr_ros.cameras.resolver import CameraResolver, check_frame
from support.scenes import RIG

CAMERA = RIG[0]


def info(lens=CAMERA.lens):
    return SimpleNamespace(
        header=SimpleNamespace(frame_id="optical"),
        width=lens.size[0],
        height=lens.size[1],
        k=lens.matrix.ravel(),
        d=lens.distortion,
        r=np.eye(3).ravel(),
        p=np.c_[lens.matrix, np.zeros(3)].ravel(),
        distortion_model=lens.model,
        roi=SimpleNamespace(width=0, height=0),
        binning_x=0,
        binning_y=0,
    )


def test_the_camera_is_the_same_object_until_its_lens_or_its_pose_changes():
    resolver = CameraResolver("a", None, True, "/a/image_raw")
    first = resolver((640, 480), info(), lambda: CAMERA.T_camera_world)
    assert np.allclose(first.project(np.eye(3)), CAMERA.project(np.eye(3)))
    assert resolver((640, 480), info(), CAMERA.T_camera_world.copy) is first
    moved = resolver((640, 480), info(), lambda: np.eye(4))
    assert moved is not first and moved.lens is first.lens
    assert resolver((320, 240), info(), lambda: np.eye(4)).lens.size == (320, 240)


def test_a_file_needs_neither_camera_info_nor_tf_and_without_one_both_are_needed():
    assert CameraResolver("left", CAMERA, True)((640, 480)).name == "left"
    with pytest.raises(HmrError, match="waiting for CameraInfo on /a/camera_info"):
        CameraResolver("a", None, True, "/a/image_raw")((640, 480))
    assert np.array_equal(CameraResolver("a", None, False)((640, 480)).T_camera_world, np.eye(4))


@pytest.mark.parametrize(
    ("frames", "words"), [({"a": ("", False)}, "no frame_id"), (dict.fromkeys("ab", ("x", False)), "with b")]
)
def test_a_frame_that_tf_cannot_place_is_refused(frames, words):
    with pytest.raises(HmrError, match=words):
        check_frame("a", frames)
