import re
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import HmrError, fitted, load_rig
from hmr_ros.recordings.calibrated import Calibration
from hmr_ros.rig.calibration import WrongUnit, checked_lens, each_named, named, rig_as_toml
from support.scenes import RIG, calibration_text

TEXT = calibration_text(RIG) + "[metadata]\nadjusted = true\n"
POINT = np.array([[0.4, 0.2, 1.5]])


@pytest.mark.parametrize("saved", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_anipose_toml_gives_the_rig(tmp_path, saved):
    (path := tmp_path / "étalonnage 1.toml").write_bytes(saved.encode())
    for found, camera in zip(load_rig(path).values(), RIG, strict=True):
        assert (found.name, found.lens.model) == (camera.name, camera.lens.model)
        assert np.allclose(found.project(POINT), camera.project(POINT))


def scaled(camera, factor):
    T = camera.T_camera_world.copy()
    T[:3, 3] *= factor
    return replace(camera, T_camera_world=T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("[[600.0", "[[nan"), "camera b: `matrix` holds NaN"),
        (TEXT.replace("translation", "position", 1), "camera a: `translation` is missing"),
        (TEXT.replace('"b"', '"a"'), "another camera has that name"),
        (TEXT.replace("[640, 480]", "[64000, 48000]"), "8192"),
        (TEXT[:150], "Cannot read the calibration"),
        ("", "has 0 cameras"),
    ],
    ids=range(6),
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


@pytest.mark.parametrize(("unit", "factor"), [("mm", 1000), ("cm", 100), ("mm", 150)])
def test_another_unit_is_asked_for_and_converted_once_given(tmp_path, unit, factor):
    (path := tmp_path / "calibration.toml").write_text(calibration_text(scaled(camera, factor) for camera in RIG))
    with pytest.raises(WrongUnit, match=r"does not say its unit. Give `--unit mm` if .*, or `--unit cm` if"):
        load_rig(path)
    for found, camera in zip(load_rig(path, unit=unit).values(), RIG, strict=True):
        assert np.allclose(found.centre * {"mm": 1000, "cm": 100}[unit], camera.centre * factor)
    with pytest.raises(HmrError, match="Choose among m, cm, mm"):
        load_rig(path, unit="inch")


@pytest.mark.parametrize("in_file", ["1", "01", "cam_1", "Camera 001", "take_2024_Cam1", "int_cam01_img"])
@pytest.mark.parametrize("video", ["1", "cam01", "port_1", "CAM-1", "cam01_json"])
def test_a_camera_is_found_by_its_number(in_file, video):
    camera = named({"10": RIG[1], in_file: RIG[0], "cam11": RIG[2]}, video, "file")
    assert (camera.name, camera.lens) == (video, RIG[0].lens)


def test_a_name_in_doubt_is_refused():
    cameras = {"left_cam1": RIG[0], "right_cam1": RIG[1], "2": RIG[2]}
    with pytest.raises(HmrError, match="could be left_cam1 or right_cam1"):
        named(cameras, "1", "file")
    for name in ("top_cam1", "take2"):
        with pytest.raises(HmrError, match=f"no camera named {name}"):
            named(cameras, name, "file")
    with pytest.raises(HmrError, match="Both cam2 and port_2 would be camera 2"):
        each_named(cameras, ["cam2", "port_2"], "file")


@pytest.mark.parametrize(
    ("in_file", "videos"),
    [
        ("A B", "2019-08-02-vid01-camA 2019-08-02-vid01-camB"),
        ("B A", "a-walk-camB"),
        ("1 2", "2024-02-01_1 2024-02-01_2"),
        ("cam01 cam02", "1_trial_2 2_trial_2"),
        ("cam01 cam02", "take_2_cam1_120001 take_2_cam2_120002"),
        ("int_cam01_img int_cam02_img", "walk_cam01 walk_cam02"),
        ("sesh_09-19_Cam2 sesh_09-19_Cam1", "sesh_09-20_Cam2"),
        ("board_left board_right", "walkLeft walkRight"),
        ("left right", "turn_left_left turn_left_right"),
        ("front_left left", "walk_front_left"),
        ("26587 26588", "Walk_1_Miqus_3_26587 Walk_1_Miqus_4_26588"),
        ("00_03 00_00", "hd_00_03 hd_00_00"),
    ],
)
def test_the_take_in_a_name_is_passed_over(in_file, videos):
    found = each_named(dict(zip(in_file.split(), RIG, strict=False)), videos.split(), "file")
    assert [camera.lens for camera in found.values()] == [camera.lens for camera in RIG[: len(found)]]


@pytest.mark.parametrize(
    ("in_file", "videos"),
    [
        ("1 2", "trial_2"),
        ("A B", "a-walk-camC"),
        ("left right", "leftover walk_right"),
        ("left right", "left_to_right"),
        ("left right", "left left_old"),
        ("00_03 00_04", "vga_01_03 vga_01_04"),
    ],
)
def test_a_take_is_not_taken_for_a_camera(in_file, videos):
    with pytest.raises(HmrError, match=r"no camera named|could be"):
        each_named(dict(zip(in_file.split(), RIG, strict=False)), videos.split(), "file")


def test_a_video_is_told_by_its_fellows_and_a_topic_has_no_take(tmp_path):
    (path := tmp_path / "rig.toml").write_text(rig_as_toml([replace(c, name=str(n)) for n, c in enumerate(RIG)]))
    calibration = Calibration(path, None, poses=True, optional=False, videos=("day_2_1", "day_2_2", "notes"))
    assert np.allclose(calibration.placed({"day_2_1": ""})["day_2_1"].centre, RIG[1].centre)
    assert not calibration.placed({f"robot_{n}": f"/robot_{n}/image_raw" for n in (1, 2)})


@pytest.mark.parametrize("count", [6, 8, 12, 14])
def test_every_coefficient_survives_being_saved(tmp_path, count):
    lens = checked_lens((640, 480), RIG[0].lens.matrix, np.linspace(0.02, 0.01, count), "plumb_bob")
    (path := tmp_path / "rig.toml").write_text(rig_as_toml([camera := replace(RIG[0], lens=lens)]))
    found = load_rig(path)[camera.name]
    assert found.lens.distortion[:count].tolist() == np.linspace(0.02, 0.01, count).tolist()
    assert np.allclose(found.project(POINT), camera.project(POINT))


def test_distortion_models_go_by_any_drivers_name():
    def lens(model):
        return checked_lens((640, 480), RIG[0].lens.matrix, np.array([0.1, 0.01, 0.001, 0.002, 0]), model)

    for name in ("fisheye", "KANNALA_BRANDT", "kannala-brandt", "Kannala Brandt4", "equi", "Equidistant"):
        assert lens(name).model == "equidistant"
    for name in ("", "radtan", "radial-tangential", "Brown Conrady", "Inverse Brown Conrady", "Plumb Bob", "PINHOLE"):
        assert (lens(name).model, lens(name).distortion[0]) == ("plumb_bob", 0.1)
    assert not lens("None").distortion.any()
    for name in ("ftheta", "fov", "omni", "fisheye62"):
        with pytest.raises(ValueError, match=name):
            lens(name)


@pytest.mark.parametrize("centre", [(122.0, 251.0), (133.21, 236.4), (140.25, 247.5)])
def test_a_size_that_pose2sim_guessed_gives_way_to_the_images(tmp_path, centre):
    lens = checked_lens((272, 480), np.array([[420, 0, centre[0]], [0, 420, centre[1]], [0, 0, 1]]), np.zeros(4))
    camera = replace(RIG[0], lens=replace(lens, size=(2 * centre[0], 2 * centre[1])))
    (path := tmp_path / "Calib.toml").write_text(rig_as_toml([camera]))
    found = fitted(load_rig(path)[camera.name], (272, 480))
    assert found.lens.size == (272, 480)
    assert np.allclose(found.lens.matrix, lens.matrix)
    with pytest.raises(HmrError, match="its lens suits about"):
        fitted(load_rig(path)[camera.name], (1080, 1700))


def test_a_true_size_with_the_principal_point_in_its_middle_is_kept(tmp_path):
    lens = checked_lens((640, 360), np.array([[500.0, 0, 320], [0, 500, 180], [0, 0, 1]]), np.zeros(4))
    (path := tmp_path / "Calib.toml").write_text(
        rig_as_toml([replace(RIG[0], lens=replace(lens, size=(640.0, 360.0)))])
    )
    (camera,) = load_rig(path).values()
    assert fitted(camera, (800, 450)).lens.matrix[0, 0] == 625
    with pytest.raises(HmrError, match="neither scaled nor cropped"):
        fitted(camera, (640, 480))
