import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from hmr_ros import HmrError, load_rig
from hmr_ros.body.pose import Pose
from hmr_ros.calibration.calibrating import Known, calibrate
from hmr_ros.calibration.upright import vertical
from hmr_ros.cli.main import main
from hmr_ros.geometry.rotations import angle_between, exp
from hmr_ros.geometry.transforms import invert
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.rig.calibration import rig_as_toml
from support import scenes
from support.footage import RIG, footage, roaming, turned

LENSES = frozenset("abcd")
UNPLACED = [camera.at_origin for camera in RIG]


@pytest.fixture(autouse=True)
def as_the_command_runs():
    with one_blas_thread():
        yield


def errors(found, true):
    """Degrees and metres, against the first camera."""
    a, b = (np.array([c.T_camera_world @ invert(rig[0].T_camera_world) for c in rig]) for rig in (found, true))
    turn = np.degrees(angle_between(a[:, :3, :3], b[:, :3, :3])).max()
    return turn, np.linalg.norm(invert(a)[:, :3, 3] - invert(b)[:, :3, 3], axis=1).max()


def test_poses_offsets_and_the_floor_are_found(model):
    found = calibrate(model, footage(UNPLACED, late=(0, 0.07, -0.6)), Known(LENSES))
    assert np.less(errors(found.cameras, RIG), (1, 0.1)).all()
    assert found.offsets == pytest.approx([0, 0.07, -0.6, 0], abs=0.01)
    assert [camera.centre[2] for camera in found.cameras] == pytest.approx([c.centre[2] for c in RIG], abs=0.2)
    assert 0 < np.degrees(found.sigmas.turns.max()) < 3


@pytest.mark.parametrize("anchors", ["b", "bd"])
def test_anchors_keep_their_poses_and_tie_the_rig_to_their_world(model, anchors):
    known = Known(LENSES, {camera.name: camera.T_camera_world for camera in RIG if camera.name in anchors})
    for found, true in zip(calibrate(model, footage(UNPLACED), known).cameras, RIG, strict=True):
        assert np.linalg.norm(found.centre - true.centre) < (1e-9 if true.name in anchors else 0.1)


def test_a_baseline_or_a_height_gives_the_scale(model):
    two = footage(UNPLACED[:2], RIG[:2], samples=30)
    a, b = calibrate(model, two, Known(LENSES, baseline=("a", "b", 3.0))).cameras
    assert np.linalg.norm(a.centre - b.centre) == pytest.approx(3)
    assert calibrate(model, two, Known(LENSES, height=1.5)).stature == pytest.approx(1.5)


def test_an_unknown_focal_length_is_estimated(model):
    assumed = [replace(c, lens=replace(c.lens, matrix=c.lens.matrix * [1.3, 1.3, 1])) for c in UNPLACED]
    found = calibrate(model, footage(assumed), Known())
    assert [camera.lens.matrix[0, 0] for camera in found.cameras] == pytest.approx([520] * 4, rel=0.06)


def with_lasting_errors(seen, metres):
    """Each camera misplaces each keypoint in the same way throughout, as a real detector does."""
    shifts = np.random.default_rng(1).normal(0, metres / 3.3, (len(seen.cameras), 21, 2))
    people = [
        [[replace(person, plane=person.plane + shift) for person in sample] for sample in own]
        for own, shift in zip(seen.people, shifts, strict=True)
    ]
    return replace(seen, people=people)


def test_the_sigmas_cover_errors_that_last(model):
    found = calibrate(model, with_lasting_errors(footage(UNPLACED[:3], RIG[:3], samples=30), 0.015), Known(LENSES))
    degrees, metres = errors(found.cameras, RIG[:3])
    assert degrees < 2 * np.degrees(found.sigmas.turns.max()) < 7
    assert metres < 2 * np.hypot(found.position_sigmas.max(), 5 * found.scale_sigma)


def test_focal_lengths_are_refused_when_the_person_stays_on_one_spot(model):
    on_the_spot = footage(UNPLACED[:2], RIG[:2], move=lambda s: scenes.pose_at(0.6 * s, heading=0.8 * s), samples=24)
    with pytest.raises(HmrError, match=r"focal length of . uncertain.*walk"):
        calibrate(model, with_lasting_errors(on_the_spot, 0.015), Known())


def test_cameras_that_start_further_apart_than_a_third_of_the_take_are_placed(model):
    found = calibrate(model, footage(UNPLACED[:2], RIG[:2], late=(0, 1.9), samples=46), Known(LENSES))
    assert found.offsets_settled
    assert found.offsets == pytest.approx([0, 1.9], abs=0.015)


@pytest.mark.parametrize(("stoop", "slope"), [(0, 0), (0.08, 0), (0, 0.3)])
def test_the_tilt_of_the_floor_is_within_its_sigma(model, stoop, slope):
    poses = Pose.stack([scenes.pose_at(n / 7, (0, -n / 20)) for n in range(40)])
    climbed = slope * poses.position[:, 1:2] * [0, 0, -1]
    poses = replace(poses, position=poses.position + climbed, rotation=exp(np.array([stoop, 0, 0])) @ poses.rotation)
    up, sigma = vertical(model.posed(poses).joints, poses.rotation[..., 2], 20)
    assert np.arccos(up[2]) < 1.5 * sigma < np.radians(10) + 1.5 * slope


def test_a_person_who_stands_still_is_refused(model):
    with pytest.raises(HmrError, match="hardly moves"):
        calibrate(model, footage(UNPLACED, move=lambda _: roaming(0), samples=15), Known(LENSES))


def test_the_commands_find_a_rig_from_images_and_then_a_camera_that_is_turned(tmp_path, capsys):
    rig, take, out = scenes.RIG[:3], tmp_path / "take", tmp_path / "found.toml"
    take.mkdir()
    poses = [scenes.pose_at(n / 8, (0.09 * n - 0.7, 0.03 * n), 0.08 * n - 0.3) for n in range(16)]
    scenes.write_recording(take, rig, [[scenes.photograph(camera, {0: pose}) for camera in rig] for pose in poses])
    arguments = ["calibrate", str(take), "--rate", "10", "--out", str(out), "--anchor", "a", "--height", "1.7"]
    assert main(arguments) == 0
    assert np.less(errors(list(load_rig(out).values()), rig), (4, 0.35)).all()
    before = out.read_bytes()
    assert main(arguments) == 1
    assert "--force" in capsys.readouterr().err
    assert out.read_bytes() == before

    zones = tmp_path / "zones.yaml"
    zones.write_text("watch: {near: {centre: [0, 0], radius: 0.5, z: [0, 2]}, all: {min: [-9, -9, 0], max: [9, 9, 2]}}")
    assert main(["check", str(take), "--rate", "10", "--json", "--zones", str(zones)]) == 1
    found = json.loads(capsys.readouterr().out)
    assert all(own["ok"] for own in found["cameras"].values())
    assert [own["cameras"] for own in found["zones"].values()] == [3, 0]
    assert found["floor"]["tilt_deg"] < 2 * found["floor"]["tilt_sigma_deg"]
    for text, cause in (("masks: {z: [[[0, 0], [9, 0], [9, 9]]]}", "a, b, c"), ("frame: tool", "--world-frame tool")):
        zones.write_text(text + "\nwatch: {near: {centre: [0, 0], radius: 0.5, z: [0, 2]}}")
        assert main(["run", str(take), "--out", str(tmp_path / "result"), "--zones", str(zones)]) == 1
        assert cause in capsys.readouterr().err

    (take / "calibration.toml").write_text(rig_as_toml([rig[0], turned(rig[1], 3, (1, 0, 0)), rig[2]]))
    assert main(["check", str(take), "--rate", "10", "--json", "--picture", str(tmp_path / "rig.png")]) == 1
    cameras = json.loads(capsys.readouterr().out)["cameras"]
    assert [own["ok"] for own in cameras.values()] == [True, False, True]
    assert cameras["b"]["reprojection_px"] > 8
    assert cv2.imread(str(tmp_path / "rig.png")).std() > 20
