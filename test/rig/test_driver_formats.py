from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from hmr_ros import HmrError
from hmr_ros.geometry.transforms import apply
from hmr_ros.rig.camera_info import first_of_pair, lens_of
from hmr_ros.rig.driver_formats import WireImage
from hmr_ros.rig.encodings import Sensor
from hmr_ros.rig.topics import calibrated_as, colour_cameras, image_topic, info_topic, is_rectified
from support import encodings
from support.scenes import RIG

RGB = cv2.resize(np.array([[[200, 60, 30], [40, 90, 220]], [[30, 210, 80], [250, 240, 90]]], np.uint8), (64, 48))
POINT = np.array([[0.3, -0.2, 2.0]])


def wire(encoding, padding=0):
    rows = np.pad(encodings.rows(RGB, encoding), ((0, 0), (0, padding)))
    return WireImage(1, "f", encoding, memoryview(rows.tobytes()), (64, 48), rows.shape[1])


@pytest.mark.parametrize("padding", [0, 8])
@pytest.mark.parametrize("encoding", encodings.ALL)
def test_each_encoding_gives_the_picture(encoding, padding):
    expected = RGB[..., 1:2] if encoding.startswith("mono") else RGB
    assert np.abs(wire(encoding, padding).decoded().rgb((64, 48)).astype(int) - expected)[2:-2, 2:-2].max() < 9


def test_glints_and_dimmer_light_do_not_change_the_scale_of_16_bits():
    def brightness(words):
        image = WireImage(1, "f", "mono16", memoryview(words.tobytes()), (64, 48), 128)
        return np.median(image.decoded(sensor).grey)

    sensor, words = Sensor(), np.linspace(1000, 3000, 48 * 64).astype("<u2").reshape(48, 64)
    glinting = words.copy()
    glinting[20, 30] = 65535
    assert brightness(glinting) == brightness(words) == 125
    assert brightness(words // 5) == 25


def test_a_jpeg_that_is_labelled_as_raw_is_named():
    data = cv2.imencode(".jpg", RGB)[1].tobytes().ljust(2 * 64 * 48, b"\0")
    with pytest.raises(HmrError, match="labelled `yuv422`, but hold JPEG"):
        WireImage(1, "f", "yuv422", memoryview(data), (64, 48), 128).decoded()


def test_a_jpeg_decodes_unless_it_is_cut_short():
    data = cv2.imencode(".jpg", RGB[..., ::-1])[1].tobytes()
    assert np.abs(WireImage(1, "f", "jpeg", memoryview(data)).decoded().rgb((64, 48)).astype(int) - RGB).mean() < 3
    with pytest.raises(HmrError, match="truncated"):
        WireImage(1, "f", "jpeg", memoryview(data[:-200])).decoded()


def info(**changes):
    lens = RIG[0].lens
    fields = {
        "header": SimpleNamespace(frame_id="camera"), "width": 640, "height": 480, "k": lens.matrix.ravel(),
        "d": lens.distortion, "distortion_model": "plumb_bob", "r": np.eye(3).ravel(), "p": np.zeros(12),
        "binning_x": 0, "binning_y": 0, "roi": SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
    }  # fmt: skip
    return SimpleNamespace(**fields | changes)


def test_the_region_of_interest_applies_before_binning():
    roi = SimpleNamespace(x_offset=100, y_offset=40, width=400, height=300)
    lens, _ = lens_of(info(roi=roi, binning_x=2, binning_y=2), rectified=False)
    assert lens.size == (200, 150)
    assert np.allclose(lens.project(POINT), (RIG[0].lens.project(POINT) - (100, 40) + 0.5) / 2 - 0.5)


def test_a_rectified_image_uses_p_and_r():
    projection, turn = (
        np.array([[450, 0, 300, -45], [0, 450, 250, 0], [0, 0, 1, 0]]),
        cv2.Rodrigues(np.array([0, 0.05, 0]))[0],
    )
    lens, T = lens_of(info(p=projection.ravel(), r=turn.ravel()), rectified=True)
    expected = projection[:, :3] @ turn @ POINT[0]
    assert np.allclose(lens.project(apply(T, POINT)), expected[:2] / expected[2])


@pytest.mark.parametrize("frame", ["left_optical", "camera_right_optical_frame", "camera_infra2_optical_frame"])
@pytest.mark.parametrize("rectified", [True, False])
def test_a_baseline_counts_only_where_the_frame_is_the_other_cameras(frame, rectified):
    def eye(frame_id, baseline):
        projection = np.c_[RIG[0].lens.matrix, [-baseline * RIG[0].lens.matrix[0, 0], 0, 0]]
        return info(header=SimpleNamespace(frame_id=frame_id), p=projection.ravel())

    second = eye(frame, 0.12)
    for others, place in (([second], 0), ([eye("other", 0)], 0), ([eye(frame, 0), second], 0.12)):
        _, T = lens_of(second, rectified, first_of_pair(second, frame, others))
        assert np.allclose(T[:3, 3], [-place, 0, 0])
    # A RealSense's infra2 has a frame of its own in its images, and infra1's in its CameraInfo.
    assert first_of_pair(second, "own", [eye(frame, 0)]) is None


def test_a_rectified_image_needs_only_one_of_k_and_p():
    matrix = RIG[0].lens.matrix
    only_p = info(k=np.zeros(9), p=np.c_[matrix, np.zeros(3)].ravel())
    for own in (only_p, info(d=[])):
        assert np.allclose(lens_of(own, rectified=True)[0].matrix, matrix)
    with pytest.raises(HmrError, match="all zero"):
        lens_of(only_p, rectified=False)


def test_only_a_whole_word_makes_a_topic_rectified():
    assert all(map(is_rectified, ["/a/image_rect_color", "/zed/rgb/color/rect/image", "/a/leftRectified/image"]))
    assert not any(map(is_rectified, ["/director/image_raw", "/rectory/image", "/a/color_corrected"]))
    assert is_rectified("/a/image_raw", "all") and not is_rectified("/a/image_rect", "none")


def test_a_namespace_needs_one_colour_topic():
    realsense = [
        f"/camera/camera/{name}"
        for name in ("color/image_raw", "color/image_raw/compressed", "depth/image_rect_raw", "infra1/image_rect_raw")
    ]
    assert image_topic("/camera", realsense) == realsense[0]
    assert info_topic(image_topic(realsense[1], realsense)) == "/camera/camera/color/camera_info"
    with pytest.raises(HmrError, match="/stereo/left/image_raw, /stereo/right/image_raw"):
        image_topic("", ["/stereo/left/image_raw", "/stereo/right/image_raw"])
    with pytest.raises(HmrError, match="waiting for an image topic"):
        image_topic("/cam", realsense)


@pytest.mark.parametrize(
    "topics",
    [
        "rgb/image_raw rgb/image_rect stereo/image_raw left/image_rect right/image_rect",
        "color/image_raw left_ir/image_raw right_ir/image_raw ir/image_raw depth/image_raw",
        "rgb/image_rect_color left/image_rect_color right/image_rect_gray stereo/image_rect_color",
        "rgb/color/rect/image stereo/color/rect/image stereo_raw/image_raw_color confidence/confidence_map",
        "image_raw image_rect image_mono image_rect_color image_raw/compressed",
    ],
    ids=["OAK", "Orbbec", "ZED 4", "ZED 5", "image_proc"],
)
def test_a_device_has_one_colour_image(topics):
    topics = [f"/robot/device/{topic}" for topic in topics.split()]
    assert image_topic("/robot", topics) == topics[0]
    assert list(colour_cameras(topics).values()) == topics[:1]


def test_a_topic_finds_its_camera_in_a_file_by_name_or_by_number():
    rig = {name: replace(RIG[0], name=name) for name in ("01", "02", "Left eye")}
    found = [calibrated_as(rig, topic).name for topic in ("/camera2/image_raw", "/r1/cam_1", "/left_eye/color/image")]
    assert found == ["02", "01", "Left eye"]
    with pytest.raises(HmrError, match="Exactly one"):
        calibrated_as(rig, "/camera3/image_raw")
