import struct

import cv2
import numpy as np
import pytest

from hmr_ros import Recording
from hmr_ros.cameras.depth_stream import DepthStream
from hmr_ros.rig.driver_formats import WireImage
from hmr_ros.rig.topics import depth_topic
from support import scenes
from support.bags import Bag, numbered, write_video

CAMERA = scenes.camera("a", (0, -3, 1.5), (64, 48), 50)


def distances(recording):
    return [view.depth and float(view.depth.at(np.array([30, 20]), (64, 48))) for (view,) in recording]


@pytest.mark.parametrize("as_video", [False, True])
def test_a_folder_of_depth_is_paired_by_number_and_may_lack_a_frame(tmp_path, caplog, as_video):
    pictures = numbered(8)
    scenes.write_recording(tmp_path, [CAMERA], [] if as_video else [[picture] for picture in pictures])
    if as_video:
        write_video(tmp_path / "a.mp4", pictures)
    (tmp_path / "a_depth").mkdir()
    for number in (0, 1, 2, 6, 7):
        cv2.imwrite(str(tmp_path / "a_depth" / f"{number + 5}.png"), np.full((24, 32), 1000 * (number + 1), np.uint16))
    assert distances(Recording(tmp_path)) == [1, 2, 3, 3, None, 7, 7, 8]
    assert "lacks the depth of some frames" in caplog.text


@pytest.mark.parametrize(("frame", "expected"), [("a_optical", [0.256, 0.512, 0.512, None]), ("a_depth", [None] * 4)])
def test_a_bags_depth_is_used_if_it_is_aligned_and_in_time(tmp_path, caplog, frame, expected):
    bag = Bag()
    bag.camera(CAMERA, numbered(4))
    for number in range(2):
        bag.image("/a/depth/image_raw", number / 30, frame, np.full((48, 64, 3), number + 1, np.uint8), "16UC1", 0.1)
    assert distances(Recording(bag.write(tmp_path))) == pytest.approx(expected)
    assert "Going on without depth" in caplog.text


def png(values):
    return cv2.imencode(".png", np.full((48, 64), values, np.uint16))[1].tobytes()


@pytest.mark.parametrize(
    "fields",
    [
        ("32FC1", np.full((48, 64), 2.5, "<f4").tobytes(), (64, 48), 256),
        ("16UC1", np.full((48, 64), 2500, ">u2").tobytes(), (64, 48), 128, True),
        ("16UC1; compressedDepth png", bytes(12) + png(2500)),
        ("32FC1; compressedDepth", struct.pack("<iff", 0, 10100, -1009) + png(3031)),
        ("16UC1; png compressed mono16", png(2500)),
    ],
    ids=lambda fields: fields[0],
)
def test_each_encoding_gives_metres(fields):
    stream = DepthStream()
    stream.add(WireImage(5, "f", fields[0], memoryview(fields[1]), *fields[2:]))
    found = stream.depth_of(WireImage(5, "f", "rgb8", memoryview(b"")), (64, 48))
    assert found.at(np.array([[3.0, 4], [-5, 4], [np.nan, 0]]), (64, 48)) == pytest.approx(
        [2.5, np.nan, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(
    "topics",
    [
        "color/image_raw aligned_depth_to_color/image_raw depth/image_rect_raw aligned_depth_to_infra1/image_raw",
        "color/image_raw/compressed aligned_depth_to_color/image_raw/compressedDepth"
        " aligned_depth_to_color/image_raw/compressed",
        "rgb/image_rect_color depth/depth_registered confidence/confidence_map stereo/image_rect_color",
        "rgb/image_raw stereo/image_raw stereo/image_raw/compressedDepth rgb/image_raw/compressedDepth",
        "color/image_raw depth/image_raw left_ir/image_raw",
    ],
    ids=["RealSense", "compressed", "ZED", "OAK", "Orbbec"],
)
def test_each_drivers_depth_is_found_and_not_another_devices(topics):
    ours, theirs = ([f"/{device}/node/{topic}" for topic in topics.split()] for device in ("rear", "front"))
    assert depth_topic(ours[0], ours + theirs) == ours[1]
    assert depth_topic(ours[0], [ours[0], *theirs]) == ""
