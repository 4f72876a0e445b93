import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from hmr_ros import HmrError, load_rig
from hmr_ros.calibration import tying
from hmr_ros.calibration.calibrating import Known, calibrate
from hmr_ros.calibration.marker import CORNERS, SIZE_M
from hmr_ros.calibration.marker_fit import PersonRig
from hmr_ros.calibration.sightings import Sightings
from hmr_ros.cli.main import main
from hmr_ros.geometry.rotations import angle_between, exp, unit
from hmr_ros.geometry.transforms import apply, invert, rigid
from hmr_ros.recordings.bag_trajectory import Trajectory
from support import bags, footage, markers, scenes

RIG = [
    scenes.camera("a", (0.3, -1.7, 2.0), distortion=(-0.2, 0.05, 0.001, -0.001, 0)),
    scenes.camera("b", (1.5, 0.9, 2.1), distortion=(-0.03, 0.01, 0, 0), model="equidistant"),
]
UNPLACED = [camera.at_origin for camera in RIG]
MOUNT = rigid(exp(np.array([0.2, -0.1, 2.0])), np.array([0.08, -0.03, 0.05]))
LYING = rigid(exp(np.radians([0, 0, 70])) @ exp(np.radians([10, 0, 0])), np.array([0.2, -0.1, 0.75]))
AT = ["--marker-at", "0.2", "-0.1", "0.75", "10", "0", "70"]
ON = ["--marker-on", "tool0"]
STAMPS, TF_STAMPS = np.linspace(0, 20, 40), np.arange(-1, 21, 0.05)


def errors(found, true):
    """Each camera's metres and radians."""
    a, b = (np.array([camera.T_camera_world for camera in rig]) for rig in (found, true))
    return np.linalg.norm((invert(a) - invert(b))[:, :3, 3], axis=1), angle_between(a[:, :3, :3], b[:, :3, :3])


def assert_placed(found, true):
    metres, radians = errors(found, true)
    assert metres.max() < 0.02
    assert np.degrees(radians.max()) < 0.5


def lying_take(folder, poses=(LYING, LYING), size=SIZE_M):
    rng = np.random.default_rng(0)
    frames = [[markers.photograph(camera, pose, rng, size=size) for camera in RIG] for pose in poses]
    scenes.write_recording(folder, UNPLACED, frames)
    return ["calibrate", str(folder), "--out", str(folder / "rig.toml")]


def arm_bag(folder, stamps, lag=0.0):
    """The robot stands on a table in `world`, and its chain has fixed and moving links."""
    bag, rng = bags.Bag(), np.random.default_rng(0)
    shoulder, tool = (rigid(exp(np.array([0, 0.3, z])), np.array([0, 0.1, z])) for z in (0.2, -0.1))
    bag.tf("world", "base_link", rigid(np.eye(3), np.array([1, 2, 0.8])))
    bag.tf("wrist", "tool0", tool)
    for stamp in TF_STAMPS:
        bag.tf("base_link", "shoulder", shoulder, stamp)
        bag.tf("shoulder", "wrist", invert(shoulder) @ markers.flange_at(stamp) @ invert(tool), stamp)
    for camera in RIG:
        bag.info(f"/{camera.name}/camera_info", 0, camera.name, camera.lens)
        for stamp in stamps:
            image = markers.photograph(camera, markers.flange_at(stamp - lag) @ MOUNT, rng, size=0.17)
            bag.image(f"/{camera.name}/image_raw/compressed", stamp, camera.name, image, "jpeg")
    return ["calibrate", str(bag.write(folder)), "--out", str(folder / "rig.toml")]


def test_the_marker_is_written_and_replaces_nothing(tmp_path, capsys):
    arguments = ["calibrate", "--write-marker", str(tmp_path / "marker.pdf")]
    assert main(arguments) == 0
    assert (tmp_path / "marker.pdf").read_bytes().startswith(b"%PDF")
    assert main(arguments) == 1
    assert "--force" in capsys.readouterr().err


def test_a_lying_marker_of_a_stated_size_places_the_rig(tmp_path):
    assert main([*lying_take(tmp_path, size=0.19), *AT, "--marker-size", "0.19"]) == 0
    assert_placed(list(load_rig(tmp_path / "rig.toml").values()), RIG)


def test_a_marker_on_the_flange_places_the_rig_and_gives_its_lag_mount_and_size(tmp_path, capsys):
    assert main([*arm_bag(tmp_path, STAMPS[::2], lag=0.3), *ON]) == 0
    assert_placed(list(load_rig(tmp_path / "rig.toml").values()), RIG)
    said = capsys.readouterr().out
    assert np.array(re.findall(r"\+(\S+) ±", said), float) == pytest.approx([0.3, 0.3], abs=0.005)
    found = re.search(r"is (\S+) mm wide, and its middle is at (\S+) (\S+) (\S+) in tool0", said).groups()
    assert np.array(found, float) / [1000, 1, 1, 1] == pytest.approx([0.17, *MOUNT[:3, 3]], abs=0.002)


def test_a_person_places_the_camera_that_cannot_see_the_marker_and_gives_the_floor(tmp_path, capsys):
    rig, rng = scenes.RIG[:3], np.random.default_rng(0)
    T_world_marker = rigid(np.eye(3), np.array([0.8, -1, 0.3]))
    frames = []
    for n in range(16):
        people = {0: scenes.pose_at(n / 8, (0.09 * n - 0.7, 0.03 * n), 0.08 * n - 0.3)}
        frames.append([markers.photograph(camera, T_world_marker, rng, people, size=0.3) for camera in rig[:2]])
        frames[-1].append(scenes.photograph(rig[2], people))
    scenes.write_recording(tmp_path, [camera.at_origin for camera in rig], frames)
    arguments = [
        "calibrate",
        str(tmp_path),
        "--rate",
        "10",
        "--out",
        str(tmp_path / "rig.toml"),
        "--marker-size",
        "0.3",
    ]
    assert main([*arguments, "--marker-at", "0.8", "-1", "-0.4", "0", "0", "0"]) == 0
    true = [scenes.moved(camera, rigid(np.eye(3), np.array([0, 0, -0.7]))) for camera in rig]
    found, said = list(load_rig(tmp_path / "rig.toml").values()), capsys.readouterr().out
    assert_placed(found[:2], true[:2])
    assert errors(found, true)[0][2] < 2 * float(re.search(r" c .*?± (\S+)", said)[1])
    assert "Not good to 2 cm and 0.5 degrees: c." in said
    assert float(re.search(r"floor is at about z = (\S+)\.", said)[1]) == pytest.approx(-0.7, abs=0.08)


@pytest.mark.parametrize(
    ("take", "more", "message"),
    [
        ({"size": 0.03}, AT, "No camera sees the marker.*larger"),
        ({"poses": [LYING, LYING, *[LYING @ MOUNT] * 2]}, AT, "moves during the recording"),
        ({}, ON, "Only a bag"),
        ({}, [*AT, "--marker-size", "160"], "in metres"),
        ({}, [*AT[:-1], "nan"], "in degrees"),
        ({}, [*AT, "--anchor", "a"], "each give the world"),
        ({}, ["--marker-size", "0.2"], "--marker-at or --marker-on"),
    ],
)
def test_a_recording_that_cannot_tie_the_rig_is_refused(tmp_path, capsys, take, more, message):
    assert main(lying_take(tmp_path, **take) + more) == 1
    assert re.search(message, capsys.readouterr().err)
    assert not (tmp_path / "rig.toml").exists()


def test_two_copies_of_the_marker_are_refused(tmp_path, capsys):
    rng, beside = np.random.default_rng(0), LYING @ rigid(np.eye(3), np.array([0.4, 0, 0]))
    first = markers.photograph(RIG[0], LYING, rng, noise=0)
    scenes.write_recording(tmp_path, UNPLACED[:1], [[markers.with_sheet(first, RIG[0], beside, SIZE_M, 0.8, 2.2)]])
    assert main(["calibrate", str(tmp_path), "--out", str(tmp_path / "rig.toml"), *AT]) == 1
    assert "2 copies" in capsys.readouterr().err


def test_one_camera_is_enough(tmp_path):
    assert main([*lying_take(tmp_path), *AT, "--cameras", "b"]) == 0
    assert_placed(list(load_rig(tmp_path / "rig.toml").values()), RIG[1:])


def test_a_camera_without_a_lens_is_refused(tmp_path, capsys):
    arguments = lying_take(tmp_path)
    (tmp_path / "calibration.toml").unlink()
    assert main(arguments + AT) == 1
    assert "The lens of a is not known" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--marker-on", "tool1"], "no frame `tool1`.*tool0"),
        ([*ON, "--world-frame", "base"], "no frame `base`.*--world-frame"),
        ([*ON, "--world-frame", "wrist"], "no moving transform"),
    ],
)
def test_frames_that_say_nothing_of_the_arm_are_refused(tmp_path, capsys, more, message):
    assert main(arm_bag(tmp_path, [0, 0.1]) + more) == 1
    assert re.search(message, capsys.readouterr().err)


def sighted(camera, poses, stamps, rng, noise_px=0.05, size=SIZE_M):
    rays = unit(apply(camera.T_camera_world @ np.reshape(poses, (-1, 4, 4)), size * CORNERS))
    rays = unit(rays + rng.normal(0, noise_px / camera.lens.matrix[0, 0], rays.shape))
    return Sightings.of(camera.at_origin, np.array(stamps, float), rays)


def carried(move, lag=lambda _: 0.1, seed=0, noise_px=0.05, clock=0.0):
    rng, poses = np.random.default_rng(seed), [move(stamp - lag(stamp)) @ MOUNT for stamp in STAMPS]
    sightings = [sighted(camera, poses, STAMPS, rng, noise_px) for camera in RIG]
    arm = Trajectory(TF_STAMPS + clock, np.array([move(stamp) for stamp in TF_STAMPS]))
    return tying.tied(tying.carried(sightings, arm, SIZE_M), None)


def scara(seconds):
    return rigid(exp(np.array([0, 0, np.sin(seconds)])), markers.flange_at(seconds)[:3, 3])


def circling(seconds):
    """A later moment looks just like this one from a camera farther round."""
    turn = exp(np.array([0, 0, 0.6 * seconds]))
    return rigid(turn @ exp(np.array([0.4, 0, 0])) @ turn.T, turn @ [0.3, 0, 0.9])


def stop_and_go(seconds):
    return markers.flange_at(2 * (seconds // 2 + np.clip(seconds % 2 / 0.2 - 9, 0, 1)))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"move": scara}, "about one axis"),
        ({"move": lambda _: markers.flange_at(0)}, "about one axis"),
        ({"move": circling}, "lag behind TF cannot be told"),
        ({"move": markers.flange_at, "clock": 300}, r"-300\.0 s.*one clock"),
        ({"move": markers.flange_at, "lag": lambda _: 4}, "No rig fits.*one clock"),
        ({"move": lambda stamp: markers.flange_at(1.3 * stamp), "lag": lambda stamp: 0.23 * stamp + 0.1}, "No rig"),
        ({"move": markers.flange_at, "lag": lambda stamp: 0.3 * np.sin(stamp)}, "No rig fits.*steadily"),
    ],
)
def test_motion_that_cannot_tie_the_rig_is_refused(how, message):
    with pytest.raises(HmrError, match=message):
        carried(**how)


def test_an_arm_that_is_seen_only_at_rest_needs_no_lag():
    assert_placed(carried(stop_and_go, lag=lambda _: -0.3).cameras, RIG)


def test_a_glimpse_of_the_moving_marker_does_not_place_a_camera():
    rng, poses = np.random.default_rng(0), [markers.flange_at(stamp) @ MOUNT for stamp in STAMPS]
    sightings = [sighted(RIG[0], poses, STAMPS, rng), sighted(RIG[1], poses[:2], STAMPS[:2], rng)]
    arm = Trajectory(TF_STAMPS, np.array([markers.flange_at(stamp) for stamp in TF_STAMPS]))
    with pytest.raises(HmrError, match="b hardly or never sees the marker"):
        tying.tied(tying.carried(sightings, arm, SIZE_M), None)


def test_the_sigmas_grow_with_the_noise_and_cover_the_errors():
    quiet, noisy = (carried(markers.flange_at, noise_px=noise) for noise in (0.05, 0.7))
    assert (noisy.solution.position_sigmas > 1.2 * quiet.solution.position_sigmas).all()
    assert np.less(errors(noisy.cameras, RIG), [noisy.solution.position_sigmas, noisy.solution.turn_sigmas]).all()


@cache
def by_person(model):
    unplaced = [camera.at_origin for camera in footage.RIG]
    return calibrate(model, footage.footage(unplaced, samples=30), Known(frozenset("abcd")))


def person_rig(model):
    return PersonRig.of(by_person(model))


def seen_by_the_first(count):
    rng = np.random.default_rng(0)
    sightings = [sighted(camera, np.eye(4), [0], rng, 0.01) for camera in footage.RIG]
    return tying.lying([seen[np.array([index < count])] for index, seen in enumerate(sightings)], np.eye(4), SIZE_M)


def test_cameras_that_see_the_marker_mend_an_error_of_elevation_that_all_share(model):
    def lowered(camera):
        pelvis = np.array([0, 0, 0.9])
        turn = exp(np.radians(0.4) * unit(np.cross([0, 0, 1], camera.centre)))
        return scenes.moved(camera, rigid(turn, pelvis - turn @ pelvis))

    person = PersonRig.of(replace(by_person(model), cameras=[lowered(camera) for camera in footage.RIG]))
    assert_placed(tying.tied(seen_by_the_first(3), person).cameras, footage.RIG)


def test_one_camera_on_the_marker_asks_for_the_persons_height(model):
    with pytest.raises(HmrError, match="--height"):
        tying.tied(seen_by_the_first(1), person_rig(model))


def test_a_person_settles_which_way_a_small_marker_tilts(model):
    rng, T_world_marker = np.random.default_rng(0), rigid(exp(np.array([0.9, 0, 0])), np.array([0, 0, 0.5]))
    sightings = [sighted(camera, T_world_marker, [0], rng, size=0.1) for camera in footage.RIG]
    rig = tying.lying(sightings, T_world_marker, 0.1)
    with pytest.raises(HmrError, match="which way it tilts"):
        tying.tied(rig, None)
    found = tying.tied(rig, person_rig(model))
    assert (errors(found.cameras, footage.RIG)[1] < 2 * found.solution.turn_sigmas).all()
    assert np.degrees(found.solution.turn_sigmas.max()) < 2


def test_a_person_who_disagrees_with_the_marker_is_not_believed(model, caplog):
    rng, T_world_marker = np.random.default_rng(0), rigid(np.eye(3), np.zeros(3))
    sightings = [sighted(camera, T_world_marker, [0], rng, 0.01) for camera in footage.RIG]
    wrong = replace(person_rig(model), T_camera_floor=person_rig(model).T_camera_floor[[1, 0, 2, 3]])
    assert_placed(tying.tied(tying.lying(sightings, T_world_marker, SIZE_M), wrong).cameras, footage.RIG)
    assert "disagree" in caplog.text
    sightings[3] = sightings[3][np.zeros(0, int)]
    with pytest.raises(HmrError, match="disagree"):
        tying.tied(tying.lying(sightings, T_world_marker, SIZE_M), wrong)
