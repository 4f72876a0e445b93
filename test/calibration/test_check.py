from dataclasses import replace

import numpy as np
import pytest

from hmr_ros.calibration.checking import check
from hmr_ros.calibration.floor_check import seen_floor
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.rig.conventions import OPTICAL
from support import scenes
from support.footage import RIG, footage, turned


def posed(camera, T_camera_world):
    return replace(camera, T_camera_world=T_camera_world)


def but(index, camera):
    return [camera if number == index else own for number, own in enumerate(RIG)]


def faults(*arguments, **options):
    findings = check(footage(*arguments, **options))
    return {camera.name: " ".join(own) for camera, own in zip(RIG, findings.faults, strict=False) if own}


B = RIG[1]


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_sound_rig_passes(count):
    assert not faults(RIG[:count], RIG[:count])


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (turned(B, 3), "turned by about 3."),
        (turned(B, 3, (1, 0, 0)), "turned by about 3."),
        (turned(B, 3.2, (0, 0, 1)), "turned by about 3."),
        (posed(B, B.T_camera_world @ rigid(np.eye(3), np.array([0.7, 1.5, 0.3]))), "moved by about 1."),
        (posed(B, invert(B.T_camera_world)), "inverted"),
        (posed(B, invert(OPTICAL) @ B.T_camera_world), "body axes"),
        (replace(B, lens=replace(B.lens, matrix=B.lens.matrix * [1.25, 1.25, 1])), "lens is wrong"),
    ],
)
def test_only_the_wrong_camera_is_blamed_and_the_fault_is_named(wrong, words):
    found = faults(but(1, wrong))
    assert list(found) == ["b"]
    assert words in found["b"]


def test_a_late_camera_is_named_with_its_offset():
    findings = check(footage(late=(0, 0.1)))
    assert [bool(own) for own in findings.faults] == [False, True, False, False]
    assert "late" in findings.faults[1][0]
    assert findings.mended.offsets == pytest.approx([0, 0.1, 0, 0], abs=0.01)


def test_swapped_cameras_are_both_named():
    believed = [posed(RIG[0], B.T_camera_world), posed(B, RIG[0].T_camera_world), *RIG[2:]]
    assert faults(believed) == dict.fromkeys("ab", "a and b are swapped")


def test_faults_of_the_whole_rig_are_named():
    inverted = faults([posed(camera, invert(camera.T_camera_world)) for camera in RIG])
    in_feet = faults([posed(c, rigid(c.T_camera_world[:3, :3], 3.28 * c.T_camera_world[:3, 3])) for c in RIG])
    assert all("inverted" in inverted[name] and "in feet" in in_feet[name] for name in "abcd")


def test_two_cameras_that_disagree_are_both_suspect():
    found = faults([RIG[0], turned(B, 4, (1, 0, 0))], RIG[:2])
    assert list(found) == ["a", "b"]
    assert "add a camera to tell" in found["a"]


def test_a_camera_that_is_seconds_late_is_named_for_that_alone():
    found = faults(RIG[:3], RIG[:3], late=(0, 2.3), samples=70)
    assert list(found) == ["b"]
    assert found["b"].startswith("out of step: 2.")


@pytest.mark.parametrize(("count", "words"), [(2, "disagrees"), (3, "perspective")])
def test_a_camera_eight_times_as_far_off_with_a_lens_to_match_is_named(count, words):
    back = rigid(np.eye(3), np.array([0, 0, 7 * np.linalg.norm(B.centre - (0, 0, 0.9))]))
    far = replace(posed(B, back @ B.T_camera_world), lens=replace(B.lens, matrix=B.lens.matrix * [8, 8, 1]))
    assert words in faults(but(1, far)[:count], RIG[:count])["b"]


@pytest.mark.parametrize("scale", [0.3, 1.45])
def test_an_impossible_size_is_found_though_the_hips_are_hidden(scale):
    seen = footage([posed(c, rigid(c.T_camera_world[:3, :3], scale * c.T_camera_world[:3, 3])) for c in RIG])
    for own in seen.people:
        for (person,) in own:
            person.weights[11:] = 0
    assert all("times life size" in own[0] for own in check(seen).faults)


@pytest.mark.parametrize("degrees", [0, 20])
def test_the_tilt_of_the_floor_is_reported(degrees):
    T = rigid(exp(np.radians([degrees, 0, 0])), np.array([0, 0, 0.5]))
    floor = seen_floor(check(footage([scenes.moved(camera, T) for camera in RIG])))
    assert abs(floor.tilt_deg - degrees) < 2 * floor.tilt_sigma_deg < 15
    assert degrees or floor.z == pytest.approx(0.5, abs=0.06)
