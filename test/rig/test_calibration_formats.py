import re
import time
import unicodedata
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import HmrError, Image, Pipeline, View, fitted, load_rig
from hmr_ros.geometry.transforms import invert
from hmr_ros.rig.calibration import find_calibration, named
from support import scenes
from support.calibrations import (
    POINTS,
    POSED,
    RIG,
    anipose,
    assert_same,
    caliscope,
    caliscope_config,
    colmap,
    easymocap,
    file_storage,
    freemocap,
    kalibr,
    line,
    panoptic,
    pose2sim,
    qualisys,
    ros,
    saved,
)


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r")]
)
@pytest.mark.parametrize("write", [*POSED, ros])
def test_one_rig_in_every_format_gives_the_same_cameras(tmp_path, write, encoding, end):
    folder = saved(tmp_path / "séance 1" / "calibration", write(RIG), lambda text: text.replace("\n", end), encoding)
    truth = [camera.at_origin for camera in RIG] if write is ros else RIG
    for path in [folder.parent, folder, *([] if write is ros else folder.iterdir())]:
        assert_same(load_rig(path, poses=write is not ros), truth)


def test_one_rig_in_every_format_gives_the_same_bodies(tmp_path):
    frames = [{c.name: Image.packed(scenes.photograph(c, {0: scenes.walker(n)})) for c in RIG} for n in range(3)]

    def joints(write):
        rig = load_rig(saved(tmp_path / write.__name__, write(RIG)))
        views = [[View(rig[name], image, n / 30) for name, image in frame.items()] for n, frame in enumerate(frames)]
        return np.array([frame.bodies[0].joints for frame in Pipeline().run(views)])

    first, *others = map(joints, [anipose, freemocap, easymocap, kalibr, qualisys, panoptic, colmap])
    assert scenes.error_of(first[-1], scenes.walker(2)) < 0.05
    assert np.linalg.norm(others - first, axis=-1).max() < 1e-4


@pytest.mark.parametrize("write", [anipose, pose2sim, caliscope, kalibr, ros, colmap])
def test_a_fisheye_stays_one(tmp_path, write):
    rig = [replace(RIG[0], lens=replace(RIG[0].lens, model="equidistant")), RIG[1]]
    assert_same(load_rig(saved(tmp_path, write(rig)), poses=False), [camera.at_origin for camera in rig])


@pytest.mark.parametrize("write", POSED)
def test_millimetres_that_a_format_implies_are_stated(tmp_path, write, caplog):
    load_rig(saved(tmp_path, write(RIG)))
    assert ("is in millimetres" in caplog.text) == (write in (freemocap, qualisys))


def test_a_chain_without_an_imu_starts_at_its_first_camera(tmp_path):
    truth = [replace(c, T_camera_world=c.T_camera_world @ invert(RIG[0].T_camera_world)) for c in RIG]
    assert_same(load_rig(saved(tmp_path, kalibr(RIG, imu=False))), truth)


def renamed(*names):
    return [replace(camera, name=name) for camera, name in zip(RIG, names, strict=True)]


def test_kalibr_cameras_go_by_topic_or_by_key_but_never_by_a_mixture(tmp_path):
    rig = load_rig(saved(tmp_path, kalibr(renamed("left", "right", "top"))))
    assert named(rig, "right", "").lens is named(rig, "cam1", "").lens
    rig = load_rig(saved(tmp_path, kalibr(renamed("cam1", "cam2", "cam3"))))
    assert named(rig, "cam1", "").lens.size == RIG[0].lens.size
    with pytest.raises(HmrError, match="no camera named cam0"):
        named(rig, "cam0", "")


def test_names_stay_text(tmp_path):
    assert list(load_rig(saved(tmp_path, easymocap(renamed("01", "010", "no"))))) == ["01", "010", "no"]
    rig = load_rig(saved(tmp_path, anipose(renamed("entrée", "b", "c"))))
    assert named(rig, unicodedata.normalize("NFD", "Entrée"), "").lens is rig["entrée"].lens


def test_a_name_in_a_windows_code_page_is_still_found(tmp_path):
    rig = load_rig(saved(tmp_path, anipose(renamed("entrée", "entree", "c")), encoding="cp1252"))
    assert named(rig, "entrée", "").lens.size == RIG[0].lens.size


@pytest.mark.parametrize("write", POSED)
def test_a_file_pasted_from_a_web_page_is_read(tmp_path, write):
    assert_same(load_rig(saved(tmp_path, write(RIG), lambda text: re.sub(r"(?<=[:=,]) ", "\xa0", text))), RIG)


def test_a_suffix_that_notepad_added_does_no_harm(tmp_path):
    for write in (anipose, kalibr, panoptic):
        (text,) = write(RIG).values()
        assert_same(load_rig(saved(tmp_path, {"rig.txt": text}) / "rig.txt"), RIG)


def test_lenses_that_easymocap_has_no_pose_for_are_left_out(tmp_path, caplog):
    saved(tmp_path, easymocap(RIG) | {"extri.yml": easymocap(RIG[1:])["extri.yml"]})
    assert_same(load_rig(tmp_path), RIG[1:])
    assert "no pose for cam_0" in caplog.text
    assert len(load_rig(tmp_path, poses=False)) == 3


def test_of_panoptics_whole_dome_the_hd_cameras_are_read(tmp_path):
    assert_same(load_rig(saved(tmp_path, panoptic(RIG, others=480))), RIG)


def test_colmap_cameras_go_by_their_folders_or_ids_and_the_scale_is_doubted(tmp_path, caplog):
    assert_same(load_rig(saved(tmp_path, colmap(RIG, "{}/frame 1.jpg"))), RIG)
    assert "scale" in caplog.text
    saved(tmp_path / "alone", {"cameras.txt": "3 SIMPLE_RADIAL 640 480 500 320 240 -0.1"})
    lens = load_rig(tmp_path / "alone", poses=False)["3"].lens
    assert (lens.matrix[:2].tolist(), lens.distortion.tolist()) == ([[500, 0, 319.5], [0, 500, 239.5]], [-0.1])
    with pytest.raises(HmrError, match=r"images\.txt beside it"):
        load_rig(tmp_path / "alone")


def test_a_calibration_comes_before_the_files_that_it_was_made_from(tmp_path):
    assert find_calibration(saved(tmp_path, easymocap(RIG) | colmap(RIG[1:]))).name == "intri.yml"


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_opencvs_file_of_one_camera_gives_its_lens(tmp_path, suffix, model):
    camera = replace(RIG[0].at_origin, lens=replace(RIG[0].lens, model=model))
    entries = {"image_width": 640, "image_height": 480, "fisheye_model": int(model == "equidistant")}
    entries |= {"camera_matrix": camera.lens.matrix, "distortion_coefficients": camera.lens.distortion}
    assert_same(load_rig(saved(tmp_path, {f"cam_0{suffix}": file_storage(entries, suffix)}), poses=False), [camera])


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize("keys", ["M1 D1 M2 D2", "cameraMatrixL distCoeffsL cameraMatrixR distCoeffsR"])
def test_opencvs_stereo_pair_is_read_from_two_files_or_one(tmp_path, suffix, keys):
    left, right = RIG[:2]
    T = right.T_camera_world @ invert(left.T_camera_world)
    values = [part for c in (left, right) for part in (c.lens.matrix, np.array(c.lens.coefficients))]
    lenses = dict(zip(keys.split(), values, strict=True))
    pose = {"R": T[:3, :3].copy(), "T": T[:3, 3].copy(), "R1": np.eye(3), "R2": np.eye(3)}
    truth = [replace(left.at_origin, name="left"), replace(right, name="right", T_camera_world=T)]
    for place, files in enumerate([{"intrinsics": lenses, "extrinsics": pose}, {"stereo": lenses | pose}]):
        folder = saved(tmp_path / str(place), {name + suffix: file_storage(own, suffix) for name, own in files.items()})
        for path in (folder, *folder.iterdir()):
            assert_same(load_rig(path), truth)


def test_four_coefficients_of_no_stated_model_are_not_guessed_at(tmp_path):
    saved(tmp_path, {"a.yml": file_storage({"K": RIG[0].lens.matrix, "D": RIG[0].lens.distortion})})
    with pytest.raises(HmrError, match="no `fisheye_model` of 1 or 0"):
        load_rig(tmp_path / "a.yml", poses=False)


def test_ost_txt_gives_each_lens_and_four_coefficients_are_a_fisheyes(tmp_path):
    rig = [RIG[0].at_origin, replace(RIG[1].at_origin, lens=replace(RIG[1].lens, model="equidistant"))]
    text = "".join(
        f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n{c.lens.size[0]}\n\nheight\n{c.lens.size[1]}\n\n"
        f"[narrow_stereo/{c.name}]\n\ncamera matrix\n{''.join(line(*row) for row in c.lens.matrix)}\n"
        f"distortion\n{line(*c.lens.coefficients)}\nrectification\n1 0 0\n0 1 0\n0 0 1\n\n"
        for c in rig
    )
    assert_same(load_rig(saved(tmp_path, {"ost.txt": text}), poses=False), rig)
    assert len(load_rig(saved(tmp_path, ros(RIG)), poses=False)) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rig.xcp", '<?xml version="1.0"?><Cameras><Camera DEVICEID="1"/></Cameras>'),
        ("metashape.xml", '<document><cameras><camera id="0"/></cameras></document>'),
        ("transforms.json", '{"frames": [], "k1": 0.1}'),
        ("cameras.bin", "\1\0\0\0\0\0\0\0\xff"),
        ("SN1.conf", "[LEFT_CAM_HD]\nfx=700"),
        ("rig.yaml", "cameras: [1, 2]"),
    ],
)
def test_another_format_is_called_one(tmp_path, name, text):
    with pytest.raises(HmrError, match="not in a format that hmr_ros reads"):
        load_rig(saved(tmp_path, {name: text}) / name)


def test_a_lens_with_no_size_takes_that_of_images_which_suit_it(tmp_path):
    camera = load_rig(saved(tmp_path, easymocap(RIG, sized=False)))["cam_0"]
    wider = fitted(camera, (704, 470))
    assert wider.lens.size == (704, 470)
    assert np.allclose(wider.project(POINTS), RIG[0].project(POINTS))
    with pytest.raises(HmrError, match="`W_` and `H_`"):
        fitted(camera, (320, 240))


def test_extri_is_found_in_any_case_and_needed_only_for_poses(tmp_path):
    extri = (saved(tmp_path, easymocap(RIG)) / "extri.yml").rename(tmp_path / "Extri.YML")
    assert_same(load_rig(tmp_path), RIG)
    extri.unlink()
    assert len(load_rig(tmp_path, poses=False)) == 3
    with pytest.raises(HmrError, match=r"extri\.yml: there is no such file"):
        load_rig(tmp_path)


def test_ros_files_have_no_poses_and_say_where_to_get_them(tmp_path):
    path = saved(tmp_path, {"ost.yaml": ros(RIG)["cam_0.yaml"]}) / "ost.yaml"
    assert list(load_rig(path, poses=False)) == ["narrow_stereo"]
    path = path.rename(tmp_path / "left_camera_info.yaml")
    assert list(load_rig(path, poses=False)) == ["left"]
    for source in (path, tmp_path):
        with pytest.raises(HmrError, match=r"hmr-ros calibrate.*TF"):
            load_rig(source)


def test_a_folder_gives_its_one_calibration(tmp_path):
    others = {"Config.toml": "[pose]\nmode = 1", "metadata.yaml": "a: [", "notes.txt": "", "._calibration.toml": ""}
    assert find_calibration(saved(tmp_path, others)) is None
    assert find_calibration(saved(tmp_path, ros(RIG))) == tmp_path
    assert find_calibration(saved(tmp_path, caliscope(RIG) | caliscope_config(RIG))).name == "camera_array.toml"
    saved(tmp_path / "calibration", kalibr(RIG, imu=False))
    with pytest.raises(HmrError, match=r"camera_array\.toml and config\.toml and calibration/camchain\.yaml"):
        find_calibration(tmp_path)
    assert find_calibration(saved(tmp_path, anipose(RIG))).name == "calibration.toml"


@pytest.mark.parametrize(
    ("write", "old", "new", "message"),
    [
        (anipose, "fisheye = false", 'fisheye = "false"', r"calibration.toml, camera cam_0: `fisheye`"),
        (anipose, "600.0", "-600.0", r"calibration.toml, camera cam_1: `matrix`"),
        (caliscope, "translation", "place", r"camera_array.toml, camera cam_0: `translation` is missing"),
        (caliscope, "rotation =", "turn =", r"camera_array.toml, camera cam_0 has no `rotation`"),
        (easymocap, "T_cam_1", "t_cam_1", r"extri.yml, camera cam_1: `T_cam_1` is missing"),
        (easymocap, "600.", ".nan", r"intri.yml, camera cam_1: `K_cam_1`"),
        (easymocap, "H_cam_2", "h_cam_2", r"intri.yml, camera cam_2: `W_cam_2` x `H_cam_2`"),
        (kalibr, "pinhole", "omni", r"camchain.yaml, camera cam0: `camera_model` is omni"),
        (kalibr, "radtan", "fov", r"camchain.yaml, camera cam0: `distortion_model` is fov"),
        (kalibr, "0.0, 1.0]", "3.0, 1.0]", r"camchain.yaml, camera cam0: the last row of `T_cam_imu`"),
        (kalibr, "T_c", "t_c", r"camchain.yaml, camera cam1: `T_cn_cnm1` is missing"),
        (kalibr, "cam2:", "cam1:", r"camchain.yaml: `cam1` comes a second time"),
        (qualisys, 'r11="', 'r11="2" was="', r"Calib.qca.txt, camera cam_0: `transform` is not a rotation"),
        (qualisys, "38400.0", "38400,0", r"Calib.qca.txt, camera cam_1: `focalLengthU` is not a number"),
        (panoptic, '"t"', '"T"', r"band1.json, camera cam_0: `t` is missing"),
        (panoptic, '"R"', '"K"', r"band1.json: `K` comes a second time"),
        (colmap, "8 OPENCV", "8 FOV", r"cameras.txt, camera 8: `MODEL` is FOV"),
        (colmap, "8 cam_1", "5 cam_1", r"images.txt, camera cam_1: its line lacks a `CAMERA_ID`"),
        (colmap, "cam_1.jpg", "cam_0.jpg", r"images.txt, camera cam_0: its images have different poses"),
        (ros, "600.0, 0.0,", "600.0,", r"cam_1.yaml, camera cam_1: `camera_matrix` has 8 numbers"),
    ],
)
def test_a_fault_is_named_by_file_camera_and_field(tmp_path, write, old, new, message):
    with pytest.raises(HmrError, match=message):
        load_rig(saved(tmp_path, write(RIG), lambda text: text.replace(old, new)), poses=write is not ros)


@pytest.mark.parametrize("write", [*POSED, ros])
def test_a_file_cut_short_never_crashes(tmp_path, write):
    for share in np.linspace(0, 1, 25):
        saved(tmp_path, write(RIG), lambda text, share=share: text[: int(share * len(text))])
        with suppress(HmrError):
            load_rig(tmp_path, poses=write is not ros)


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
ENTITIES = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(60))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", ALIASES + "cam0: {resolution: *a60}", "more than 20000 values"),
        ("a.yaml", "cam0: &loop {resolution: *loop}", "recursive"),
        ("a.yaml", "[" * 100_000, "nested too deeply"),
        ("a.yaml", "#" * 2_000_000, "larger than 1 MiB"),
        ("a.toml", "a = " + "[" * 100_000, "nested too deeply"),
        ("a.toml", "a." * 1_000_000 + "a = 1", "nested too deeply"),
        ("a.toml", "#" * 5_000_000, "larger than 4 MiB"),
        ("a.qca.txt", f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e60;</a>', "DOCTYPE"),
        ("a.qca.txt", "<a>" * 100_000 + "</a>" * 100_000, "not in a format"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '"\\' * 400_000, "Cannot read"),
    ],
    ids=range(11),
)
def test_a_costly_file_is_refused_at_once(tmp_path, name, text, message):
    start = time.process_time()
    with pytest.raises(HmrError, match=message):
        load_rig(saved(tmp_path, {name: text}) / name)
    assert time.process_time() - start < 3


def test_no_code_is_run(tmp_path):
    saved(tmp_path, {"a.yaml": f"cam0: !!python/object/apply:os.mkdir ['{tmp_path}/ran']"})
    with pytest.raises(HmrError):
        load_rig(tmp_path / "a.yaml")
    assert not (tmp_path / "ran").exists()
