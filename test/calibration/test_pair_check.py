import json
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros.calibration.checking import check
from hmr_ros.calibration.pair_check import judge_pair
from hmr_ros.cli.main import main
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.rig.calibration import rig_as_toml
from support import scenes
from support.footage import footage, roaming

PAIR = [scenes.camera("a", (0, -4, 0.9)), scenes.camera("b", (4, 0, 0.9))]


def on_the_spot(seconds):
    return scenes.pose_at(0.6 * seconds, heading=0.8 * seconds)


def carried_round(degrees):
    return [PAIR[0], scenes.moved(PAIR[1], rigid(exp(np.radians([0, 0, degrees])), np.zeros(3)))]


def verdict(model, seen):
    with one_blas_thread():
        findings = check(seen)
        assert not any(findings.faults)
        return judge_pair(model, seen, findings)


def test_a_sound_pair_passes_and_is_told_what_may_still_be_wrong(model):
    found = verdict(model, footage(PAIR, PAIR))
    assert not found.fault and "cannot rule out" in found.untested


@pytest.mark.parametrize("degrees", [-20, 20])
def test_a_camera_that_is_carried_round_the_person_is_found(model, degrees):
    assert "angle between" in verdict(model, footage(carried_round(degrees), PAIR, move=on_the_spot)).fault


def test_long_lenses_from_far_off_are_found(model):
    back = rigid(np.eye(3), np.array([0, 0, 12]))
    far = [
        replace(
            own, T_camera_world=back @ own.T_camera_world, lens=replace(own.lens, matrix=own.lens.matrix * [4, 4, 1])
        )
        for own in PAIR
    ]
    seen = footage(far, PAIR, move=on_the_spot)
    people = [[[replace(one, pose=one.pose.transformed(back))] for (one,) in own] for own in seen.people]
    assert "perspective" in verdict(model, replace(seen, people=people)).fault


def test_keypoints_and_a_still_person_leave_the_pair_untested(model):
    seen = footage(PAIR, PAIR, samples=20)
    keypoints = replace(seen, people=[[[replace(one, pose=None)] for (one,) in own] for own in seen.people])
    for own, cause in ((keypoints, "Keypoints"), (footage(PAIR, PAIR, move=lambda _: roaming(0), samples=20), "moves")):
        found = verdict(model, own)
        assert not found.fault and "not tested" in found.untested and cause in found.untested


def test_the_command_fails_a_pair_whose_rays_meet(tmp_path, capsys):
    poses = [scenes.pose_at(n / 8, heading=0.15 * n - 0.3) for n in range(16)]
    scenes.write_recording(
        tmp_path, PAIR, [[scenes.photograph(camera, {0: pose}) for camera in PAIR] for pose in poses]
    )
    assert main(["check", str(tmp_path), "--rate", "10"]) == 0
    assert "cannot rule out" in capsys.readouterr().out
    (tmp_path / "calibration.toml").write_text(rig_as_toml(carried_round(30)))
    assert main(["check", str(tmp_path), "--rate", "10", "--json"]) == 1
    assert all("angle between" in own["faults"][0] for own in json.loads(capsys.readouterr().out)["cameras"].values())
