from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Pipeline, Settings
from hmr_ros.cli.main import main
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.rig.conventions import OPTICAL
from support import scenes
from support.keypoints import detected
from support.scenes import RIG, views_of, walk_images

WRONG = {
    "body axes": lambda T: invert(OPTICAL) @ T,
    "inverted": invert,
    "unit": lambda T: rigid(T[:3, :3], 3.28 * T[:3, 3]),
}


def posed(change):
    return [replace(camera, T_camera_world=change(camera.T_camera_world)) for camera in RIG]


@pytest.mark.parametrize("words", WRONG)
def test_run_fails_with_checks_finding_and_writes_nothing(words, tmp_path, capsys):
    scenes.write_recording(tmp_path, posed(WRONG[words]), walk_images()[:2])
    assert main(["run", str(tmp_path), "--out", str(tmp_path / "out")])
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out" / "bodies.npz").exists()


def test_a_wrong_rig_gives_a_fault_and_no_phantoms_until_it_is_mended():
    pipeline, wrong = Pipeline(Settings(temporal="off")), posed(WRONG["unit"])
    frames = [pipeline.step(views_of(own, n / 10, wrong if n < 3 else RIG)) for n, own in enumerate(walk_images())]
    assert all("calibration is wrong" in frame.rig_fault and not frame.bodies for frame in frames[:3])
    assert (frames[-1].rig_fault, [len(body.cameras) for body in frames[-1].bodies]) == ("", [4])


def test_keypoints_that_are_not_in_pixels_are_a_wrong_rig():
    views = detected([scenes.walker(0)], 0, np.random.default_rng(0))
    frame = Pipeline().step([replace(view, people=view.people / (*view.camera.lens.size, 1)) for view in views])
    assert (bool(frame.rig_fault), frame.bodies) == (True, ())


def test_two_people_in_the_same_clothes_before_cameras_that_do_not_overlap_are_no_fault():
    rooms = [scenes.camera(f"at{x}", (x, -3, 1.5), at=(x, 0, 0.9)) for x in (0, 12)]
    pipeline = Pipeline()
    for stamp in np.arange(6) / 10:
        people = [{0: scenes.pose_at(stamp + x, (x, 0), x)} for x in (0, 12)]
        frame = pipeline.step([scenes.views(own, stamp, [room])[0] for own, room in zip(people, rooms, strict=True)])
        assert (frame.rig_fault, len(frame.bodies)) == ("", 2)
