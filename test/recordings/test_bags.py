import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import HmrError, Recording
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.recordings.bag_reader import BagReader
from hmr_ros.rig.topics import colour_cameras
from support import scenes
from support.bags import START, Bag, cut, numbered, numbers_in

A = scenes.camera("a", (0, -3, 1.5), (64, 48), 50, (-0.1, 0.01, 0, 0, 0))
B = scenes.camera("b", (3, 0, 1.5), (64, 48), 55)
PICTURES = numbered(40)


def in_step(count):
    return [{"a": number, "b": number} for number in range(count)]


def pair(storage="db3", count=6, parents=("world", "world")):
    bag = Bag(storage)
    bag.camera(A, PICTURES[:count], "bgr8", parents[0])
    bag.camera(B, PICTURES[:count], "png", parents[1])
    return bag


@pytest.mark.parametrize(
    ("storage", "compression", "inside"),
    [
        ("db3", None, ""), ("db3", None, "take.db3"), ("db3", "FILE", ""), ("db3", "MESSAGE", "take.db3"),
        ("humble", None, ""), ("mcap", "STORAGE", ""), ("mcap", None, "take.mcap"),
        ("bag", None, ""), ("bag", "BZ2", ""),
    ],
)  # fmt: skip
@pytest.mark.parametrize("name", ["prise n°1", "take #2"])
def test_every_kind_of_bag_gives_the_same_views(tmp_path, caplog, storage, compression, inside, name):
    path = pair(storage).write(tmp_path, compression)
    recording = Recording(path.rename(path.with_name(name + path.suffix)) / inside)
    assert (recording.cameras, recording.frames, recording.frame_id) == (["a", "b"], 6, "world")
    assert recording.period == pytest.approx(1 / 30, rel=1e-3)
    assert numbers_in(recording) == numbers_in(recording) == in_step(6)
    first, second, *_ = recording
    for view, later, camera in zip(first, second, (A, B), strict=True):
        assert view.camera is later.camera and view.stamp == START
        assert np.allclose(view.camera.project(np.eye(3)), camera.project(np.eye(3)))
    assert numbers_in(Recording.again(json.loads(json.dumps(recording.source)))) == in_step(6)
    assert not caplog.text


@pytest.mark.parametrize(
    ("storage", "compression"), [("db3", None), ("mcap", None), ("mcap", "STORAGE"), ("bag", None), ("bag", "LZ4")]
)
def test_a_bag_that_is_cut_short_gives_what_it_has(tmp_path, caplog, storage, compression):
    bag, pictures = Bag(storage), numbered(30, (192, 144))
    for camera in (A, B):
        bag.camera(camera, pictures)
    path = bag.write(tmp_path, compression)
    cut(path / f"take.{storage}" if path.is_dir() else path, 0.7)
    frames = numbers_in(Recording(path))[:-1]
    assert 10 < len(frames) < 29 and frames == in_step(len(frames))
    assert caplog.text.count("cut short") == 1


def test_a_folder_whose_recorder_was_killed_has_no_metadata(tmp_path):
    (pair().write(tmp_path) / "metadata.yaml").unlink()
    assert numbers_in(Recording(tmp_path / "take")) == in_step(6)


def test_a_bag_for_each_camera_is_one_recording(tmp_path):
    paths = []
    for camera in (A, B):
        (bag := Bag("bag")).camera(camera, PICTURES[:4])
        paths.append(bag.write(tmp_path).rename(tmp_path / f"{camera.name}.bag"))
    assert numbers_in(Recording(*paths)) == numbers_in(Recording(tmp_path)) == in_step(4)


@pytest.mark.parametrize("name", ["a.bag", "a.db3", "a.mcap"])
def test_a_file_that_is_no_bag_is_named(tmp_path, name):
    (tmp_path / name).write_text("text")
    with pytest.raises(HmrError, match=f"Cannot read the bag .*{name}"):
        Recording(tmp_path / name)


def test_each_driver_counts_as_one_colour_camera():
    wanted = {
        "camera/camera/color": "/camera/camera/color/image_raw",
        "camera1": "/camera1/image_raw",
        "depthai/rgb": "/depthai/rgb/image_raw/compressed",
        "image_raw": "/image_raw",
        "zed/rgb/color/rect": "/zed/rgb/color/rect/image",
    }
    others = "/camera/camera/depth/image_rect_raw /camera/camera/infra1/image_rect_raw /camera1/image_compressed"
    others += " /camera/camera/aligned_depth_to_color/image_raw /camera/camera/color/image_raw/compressedDepth"
    others += " /camera1/image_raw/compressed /depthai/rgb/image_rect /oak/stereo/image_raw /hmr/overlay/a/color/image"
    assert colour_cameras([*others.split(), *wanted.values()]) == wanted


def test_cameras_are_named_by_topic_or_namespace(tmp_path):
    bag = pair()
    bag.image("/a/depth/image_rect_raw", 0, "a_depth", PICTURES[0], "16UC1")
    path = bag.write(tmp_path)
    assert Recording(path).cameras == ["a", "b"]
    names = ["/b/image_raw/compressed", "/a"]
    assert [view.camera.name for view in next(iter(Recording(path, cameras=names)))] == names
    with pytest.raises(HmrError, match=r"under c\. Its image topics are /a/depth"):
        Recording(path, cameras=["c"])
    with pytest.raises(HmrError, match="/a/depth/image_rect_raw: its encoding is `16UC1`"):
        list(Recording(path, cameras=["/a/depth/image_rect_raw"], no_calibration=True))


def test_a_moving_camera_is_placed_at_each_stamp_by_a_late_transform(tmp_path, caplog):
    def T_odom_base(seconds):
        return rigid(exp(np.array([0, 0, seconds])), np.array([2 * seconds, 0, 0]))

    bag = pair(count=10, parents=("base_link", "odom"))
    bag.tf("map", "odom", T_odom_base(5), 0)
    for seconds in (0.02, 0.12, 0.22, 0.32):
        bag.tf("odom", "base_link", T_odom_base(seconds), seconds, late=0.15)
    for number in range(10):
        bag.info("/a/camera_info", number / 30, "a_optical", A.lens)
    recording = Recording(path := bag.write(tmp_path))
    views = [view for views in recording for view in views if view.camera.name == "a"]
    assert recording.frame_id == "odom" and len(views) == 9 and len({id(view.camera.lens) for view in views}) == 1
    for view in views:
        expected = A.T_camera_world @ invert(T_odom_base(view.stamp - START))
        assert np.allclose(view.camera.T_camera_world, expected, atol=1e-5)
    assert "Left out 1 of the images on /a/image_raw: /tf has no" in caplog.text
    on_the_robot = Recording(path, cameras=["a"], world_frame="base_link")
    assert np.allclose(next(iter(on_the_robot))[0].camera.T_camera_world, A.T_camera_world)


def test_the_world_is_otherwise_the_root_that_joins_the_cameras(tmp_path):
    assert Recording(pair(parents=("rig", "rig")).write(tmp_path)).frame_id == "rig"


def test_the_poses_of_only_some_cameras_may_be_known(tmp_path):
    bag = pair(parents=("a_link", "base_link"))
    bag.image("/c/image_raw", 0, "c", PICTURES[0])
    with pytest.raises(HmrError, match="camera a: no transform joins its frame `a_optical` to `base_link`"):
        Recording(path := bag.write(tmp_path))
    recording = Recording(path, no_calibration=True)
    assert [recording.has_lens(name) for name in "abc"] == [True, True, False]
    assert recording.pose_of("a") is None and recording.pose_of("c") is None
    assert np.allclose(recording.pose_of("b"), B.T_camera_world)
    assert all(np.array_equal(view.camera.T_camera_world, np.eye(4)) for view in next(iter(recording)))


def test_a_camera_on_a_slow_link_keeps_its_true_stamps(tmp_path, caplog):
    bag, pictures = Bag(), numbered(40)
    for camera, late in ((A, 0.01), (B, 0.2)):
        bag.camera(camera, [])
        for number, picture in enumerate(pictures):
            bag.image(f"/{camera.name}/image_raw", number / 30, f"{camera.name}_optical", picture, late=late)
    assert numbers_in(Recording(bag.write(tmp_path))) == in_step(40)
    assert not caplog.text


@pytest.mark.parametrize(("frames", "baseline"), [(("left", "left"), 0.1), (("left", "infra2"), 0)])
def test_a_stereo_pairs_baseline_counts_once(tmp_path, frames, baseline):
    bag = Bag()
    for eye, frame, shift in zip(("left", "right"), frames, (0, -0.1), strict=True):
        bag.tf("world", frame, np.eye(4))
        bag.info(f"/pair/{eye}/camera_info", 0, frame, A.lens)
        bag.messages[-1][2].p[3] = shift * A.lens.matrix[0, 0]
        bag.image(f"/pair/{eye}/image_rect", 0, frame, PICTURES[0])
    path = bag.write(tmp_path)
    for cameras in ([], ["/pair/right"]):
        assert np.allclose(next(iter(Recording(path, cameras=cameras)))[-1].camera.centre, [baseline, 0, 0])


def test_the_user_may_say_whether_a_bags_images_are_rectified(tmp_path):
    bag = Bag()
    bag.camera(replace(A, name="director", lens=replace(A.lens, distortion=np.array([-0.3, 0, 0, 0]))), PICTURES[:1])
    path = bag.write(tmp_path)
    for rectified, distorted in (("auto", True), ("all", False)):
        assert next(iter(Recording(path, rectified=rectified)))[0].camera.lens.distortion.any() == distorted


def test_webcams_with_one_frame_id_and_offset_clocks_need_only_a_calibration(tmp_path, caplog):
    bag = Bag()
    for camera, offset in ((A, 0), (B, 0.6)):
        bag.info(f"/{camera.name}/camera_info", 0, "default_cam", B.lens)
        for number, picture in enumerate(PICTURES):
            bag.image(
                f"/{camera.name}/image_raw", number / 30 - offset, "default_cam", picture, "yuv422_yuy2", offset + 0.01
            )
    with pytest.raises(HmrError, match="shares the frame `default_cam` with b"):
        Recording(path := bag.write(tmp_path))
    rig = [
        replace(camera, name=camera.name.upper(), T_camera_world=rigid(T[:3, :3], 1000 * T[:3, 3]))
        for camera in (A, B)
        for T in [camera.T_camera_world]
    ]
    (tmp_path / "rig.toml").write_text(scenes.calibration_text(rig))
    recording = Recording(path, calibration=tmp_path / "rig.toml", unit="mm")
    assert numbers_in(recording) == in_step(40) and "corrected by +0.60 s" in caplog.text
    assert np.allclose(next(iter(recording))[0].camera.project(np.eye(3)), A.project(np.eye(3)))


def test_images_that_come_late_or_never_do_not_shift_the_others(tmp_path, caplog):
    bag = Bag()
    bag.camera(A, PICTURES[:8])
    bag.camera(B, [])
    for number in (0, 1, 3, 3, 4, 5):
        bag.image("/b/image_raw/compressed", number / 30, "b_optical", PICTURES[number], "jpeg", late=0.08)
    bag.messages[-1][2].data = bag.messages[-1][2].data[:200]
    expected = [{"a": number} | ({"b": number} if number in (0, 1, 3, 4) else {}) for number in range(8)]
    assert numbers_in(Recording(bag.write(tmp_path))) == expected
    assert "stamps repeat" in caplog.text and "is truncated" in caplog.text


def test_time_that_jumps_back_loses_no_frame(tmp_path):
    bag = pair(count=0)
    for number in range(8):
        for name in "ab":
            back = 5 * (number >= 4)
            bag.image(f"/{name}/image_raw", number / 30 - back, f"{name}_optical", PICTURES[number], late=back)
    assert numbers_in(Recording(bag.write(tmp_path))) == in_step(8)


def test_a_silent_camera_does_not_make_it_read_the_whole_bag(tmp_path, monkeypatch):
    bag, held, queue = Bag(), [], BagReader._add
    bag.camera(A, PICTURES, rate=2)
    bag.camera(B, PICTURES[:2], rate=0.05)
    monkeypatch.setattr(BagReader, "_add", lambda self, *rest: (queue(self, *rest), held.append(self.held_bytes)))
    assert sum(map(len, Recording(bag.write(tmp_path)))) == 42
    assert max(held) < 8 * PICTURES[0].nbytes


def test_a_script_that_leaves_a_bag_early_exits(tmp_path):
    path = pair(count=30).write(tmp_path)
    code = f"import hmr_ros\nframes = iter(hmr_ros.Recording({str(path)!r}))\nfor views in frames: break"
    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=30, check=False)
        assert (done.returncode, done.stderr) == (0, b"")


def test_rosbags_is_imported_only_for_a_bag():
    code = "import sys, hmr_ros.cli.sharing; assert not {'rosbags', 'rerun'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
