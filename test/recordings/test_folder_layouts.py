"""Folders as people lay them out and name them."""

import shutil
import struct

import cv2
import numpy as np
import pytest

from hmr_ros import HmrError, Recording
from support import scenes
from support.bags import Bag, cut, number_of, numbered, numbers_in, write_video

PICTURES = numbered(12)


def calibrate(folder, names):
    rig = [scenes.camera(name, (place, -3, 1), (64, 48), 100) for place, name in enumerate(names)]
    (folder / "calibration.toml").write_text(scenes.calibration_text(rig))
    return rig


def write_images(folder, frames, name="{}.png".format):
    folder.mkdir(parents=True, exist_ok=True)
    for frame in frames:
        cv2.imwrite(str(folder / name(frame)), PICTURES[frame])


def assert_frames(folder, kept, rate=30):
    frames = list(Recording(folder, no_calibration=True))
    ticks = sorted(set().union(*kept.values()))
    assert numbers_in(frames) == [{name: tick for name in kept if tick in kept[name]} for tick in ticks]
    assert [views[0].stamp for views in frames] == pytest.approx([tick / rate for tick in ticks], abs=0.005)


def test_videos_of_every_kind_are_used_and_a_camera_with_no_footage_is_named(tmp_path, caplog):
    calibrate(tmp_path, ["a", "b", "c", "d", "absent"])
    for name in ("a.MP4", "a.h264", "a_depth.mkv", "b.ts", "c.flv", "d.M2TS"):
        write_video(tmp_path / name, PICTURES[:3])
    assert numbers_in(Recording(tmp_path)) == [dict.fromkeys("abcd", frame) for frame in range(3)]
    assert "no footage of absent." in caplog.text
    caplog.clear()
    assert Recording(tmp_path, cameras=["a", "b"]).cameras == ["a", "b"]
    assert not caplog.text


def test_subfolders_that_are_no_calibrated_camera_are_passed_over(tmp_path, caplog):
    calibrate(tmp_path, ["cam1", "cam2"])
    for name in ("cam1", "cam2", "cam1_originals", "notes", "cam2_depth", "calibration"):
        write_images(tmp_path / name, range(2))
    assert Recording(tmp_path).cameras == ["cam1", "cam2"]
    assert "notes" in caplog.text and "cam1_originals" in caplog.text and "cam2_depth" not in caplog.text


def test_a_camera_that_is_read_alone_is_still_told_from_the_take_in_its_name(tmp_path, caplog):
    rig = calibrate(tmp_path, "123")
    for name in "12":
        write_images(tmp_path / f"day_3_{name}", range(2))
    assert Recording(tmp_path).cameras == ["day_3_1", "day_3_2"]
    assert "no footage of 3." in caplog.text
    assert np.allclose(Recording(tmp_path, cameras=["day_3_2"]).pose_of("day_3_2"), rig[1].T_camera_world)


def test_depth_and_other_files_are_neither_cameras_nor_frames(tmp_path):
    write_images(tmp_path / "a", range(3), "color_{}.JPG".format)
    write_images(tmp_path / "a", range(3), "depth_{}.png".format)
    write_images(tmp_path / "a_depth", range(3))
    for name in ("Thumbs.db", "desktop.ini", "._color_0.JPG", "times.txt"):
        (tmp_path / "a" / name).write_text("other")
    assert_frames(tmp_path, {"a": range(3)})
    assert_frames(tmp_path / "a", {"a": range(3)})


def test_the_same_frames_in_two_formats_are_refused(tmp_path):
    write_images(tmp_path / "a", range(3))
    write_images(tmp_path / "a", range(3), "{}.jpg".format)
    with pytest.raises(HmrError, match="same frame"):
        Recording(tmp_path, no_calibration=True)


def test_the_cameras_may_lie_in_one_subfolder(tmp_path):
    calibrate(tmp_path, "ab")
    for name in "ab":
        write_images(tmp_path / "images" / name, range(2))
    assert Recording(tmp_path).cameras == ["a", "b"]
    shutil.copytree(tmp_path / "images", tmp_path / "annots")
    with pytest.raises(HmrError, match="annots, images"):
        Recording(tmp_path)


@pytest.mark.parametrize("name", ["{:06}.png", "take3_{}_cam2.png", "2026-03-14 frame ({}).png"])
@pytest.mark.parametrize(
    "kept",
    [
        {"a": [0, 1, 2, 3, 4, 6], "b": [0, 2, 3, 4, 5, 6]},
        {"a": [1, 2, 3, 4, 5, 6], "b": [0, 1, 2, 4, 5, 6]},
        {"a": [0, 1, 3, 4, 5], "b": [0, 1, 3, 4]},
    ],
)
def test_frames_are_paired_and_timed_by_their_numbers(tmp_path, caplog, kept, name):
    for camera, frames in kept.items():
        write_images(tmp_path / camera, frames, name.format)
    assert_frames(tmp_path, kept)
    assert not caplog.text


@pytest.mark.parametrize("first", [1, 4031])
def test_each_folder_may_count_from_a_number_of_its_own(tmp_path, caplog, first):
    kept = {"a": range(6), "b": [0, 1, 3, 4, 5]}
    write_images(tmp_path / "a", kept["a"])
    write_images(tmp_path / "b", kept["b"], lambda frame: f"{frame + first}.png")
    assert_frames(tmp_path, kept)
    assert ("--offsets" in caplog.text) == (first == 1)


def test_every_tenth_frame_runs_at_the_given_rate(tmp_path):
    kept = {"a": range(5), "b": [0, 1, 3, 4]}
    for camera, frames in kept.items():
        write_images(tmp_path / camera, frames, lambda frame: f"{10 * frame}.png")
    assert_frames(tmp_path, kept)


@pytest.mark.parametrize("spelled", [str, lambda s: f"{s * 1e3:.0f}", lambda s: f"rgb_{s * 1e9:.0f}"])
def test_unix_times_in_the_names_are_the_stamps(tmp_path, spelled):
    kept = {"a": [0, 1, 2, 3, 5, 6, 7], "b": [1, 2, 3, 4, 5, 6, 7]}
    for start, (camera, frames) in zip((1_700_000_000.9, 1_700_000_000.902), kept.items(), strict=True):
        names = {frame: spelled(round(start + frame / 20, 3)) + ".png" for frame in frames}
        write_images(tmp_path / camera, frames, names.get)
    assert_frames(tmp_path, kept, rate=20)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_16_bit_image_is_as_bright_as_its_sensor_allows(tmp_path, bits):
    (tmp_path / "a").mkdir()
    cv2.imwrite(str(tmp_path / "a/0.png"), PICTURES[11][..., 0].astype(np.uint16) << (bits - 8) | 1)
    ((view,),) = Recording(tmp_path, no_calibration=True)
    assert number_of(view) == 11


def test_a_photograph_is_turned_as_exif_says(tmp_path):
    jpeg = cv2.imencode(".jpg", PICTURES[0])[1].tobytes()
    exif = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, 6, 0, 0)
    (tmp_path / "beach.jpg").write_bytes(jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + jpeg[2:])
    ((view,),) = Recording(tmp_path, no_calibration=True)
    assert view.image.size == (48, 64)


def test_an_image_past_the_limit_is_named_even_if_it_is_the_last(tmp_path):
    write_images(tmp_path / "a", range(2))
    cv2.imwrite(str(tmp_path / "a/2.png"), np.zeros((8, 8193), np.uint8))
    with pytest.raises(HmrError, match=r"2\.png has a side of more than 8192"):
        list(Recording(tmp_path, no_calibration=True))


@pytest.mark.parametrize("storage", ["mcap", "db3"])
def test_a_compressed_file_of_a_bag_opens_without_its_metadata(tmp_path, caplog, storage):
    bag = Bag(storage)
    bag.camera(scenes.camera("a", (0, -3, 1), (64, 48), 100), numbered(40))
    folder = bag.write(tmp_path, "FILE")
    (folder / "metadata.yaml").unlink()
    (file,) = folder.glob("*.zstd")
    for path in (folder, file):
        assert numbers_in(Recording(path)) == [{"a": frame} for frame in range(40)]
    assert not caplog.text
    cut(file, 0.8)
    assert 10 < len(list(Recording(file))) < 40
    assert f"{file} is cut short" in caplog.text
