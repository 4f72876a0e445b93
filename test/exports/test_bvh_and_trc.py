import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hmr_ros.body.describing import Describer
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINT, JOINT_NAMES
from hmr_ros.cli.main import main
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.recordings.results import Table
from hmr_ros.temporal.feet import contacts
from support import scenes

MM = 1e-3
X, Y, Z = np.eye(3)
Z_TO_Y = np.array([X, Z, -Y])
STANDING = Pose(0.93 * Z, Z_TO_Y.T, np.zeros(63), np.zeros(10))
LYING = replace(STANDING, position=np.array([2, 2, 0.1]), rotation=np.eye(3))


def read_bvh(path):
    """The joints' positions by the format's own rules, the rate, and the count of channels."""
    hierarchy, motion = path.read_text().split("MOTION\n")
    count, period, *lines = motion.splitlines()
    columns, stack, placed = iter(np.loadtxt(lines, ndmin=2).T), [(Rotation.identity(), 0)], {}
    assert count == f"Frames: {len(lines)}"
    for key, *words in map(str.split, hierarchy.splitlines()):
        if key in ("ROOT", "JOINT"):
            name = words[0]
        elif key == "{":
            stack.append(stack[-1])
        elif key == "}":
            stack.pop()
        elif key == "OFFSET":
            offset = np.array(words, float)
        elif key == "CHANNELS":
            values = np.array([next(columns) for _ in words[1:]]).T
            turn, origin = stack[-1]
            placed[name] = origin + turn.apply(values[:, :3] if words[0] == "6" else offset)
            own = Rotation.from_euler("".join(word[0] for word in words[-3:]), values[:, -3:], degrees=True)
            stack[-1] = turn * own, placed[name]
    assert next(columns, None) is None
    return np.stack([placed[name] for name in JOINT_NAMES], 1), 1 / float(period.split()[-1]), len(lines[0].split())


def read_trc(path):
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    facts, names, table = dict(zip(*lines[1:3], strict=True)), lines[3][2::3], np.array(lines[6:], float)
    assert (facts["Units"], int(facts["NumFrames"]), int(facts["NumMarkers"])) == ("m", len(table), len(names))
    assert np.allclose(table[:, 1], np.arange(len(table)) / float(facts["DataRate"]), atol=1e-6)
    markers = table[:, 2:].reshape(len(table), len(names), 3)
    return markers[:, [names.index(name) for name in JOINT_NAMES]], float(facts["DataRate"]), markers


READERS = {"bvh": read_bvh, "trc": read_trc}


@pytest.fixture(params=READERS)
def kind(request):
    return request.param


def exported(folder, kind, out=None):
    """For each file, what its reader gives and then its description."""
    out = out or folder / kind
    assert main(["export", str(folder), "--format", kind, "--out", str(out)]) == 0
    paths = sorted(out.glob(f"*.{kind}"))
    return [(*READERS[kind](path), json.loads(Path(f"{path}.json").read_text())) for path in paths]


@pytest.fixture
def store(tmp_path, model):
    def write(poses, stamps=None, flags=None, shots=None, **source):
        """One person. `flags` names, by frame, the flag that is set there."""
        table, spread = Table(), np.zeros((24, 3, 3))
        for number, fields in enumerate(Describer(model).fields(model.posed(Pose.stack(poses)))):
            body = Body("p1", **fields, covariance=spread, velocities=np.zeros((24, 3)), confidence=1, cameras=())
            if number in (flags or {}):
                body = replace(body, transl=body.transl + 5, joints=body.joints + 5, **{flags[number]: True})
            stamp = number / 30 if stamps is None else stamps[number]
            table.add(Frame(stamp, (body,), shot=shots[number] if shots else 0))
        np.savez(tmp_path / "bodies.npz", **table.arrays("world", model.name))
        (tmp_path / "summary.json").write_text(json.dumps({"source": source}))
        return tmp_path

    return write


def gliding(stamps):
    return [replace(STANDING, position=STANDING.position + stamp * X) for stamp in stamps]


@pytest.mark.parametrize("growth", [0, 0.2])
def test_a_reader_gets_our_joints_with_y_up_even_if_the_shape_changes(write_result, kind, growth):
    folder, ours = write_result(growth=growth)
    files = exported(folder, kind)
    assert [about["frames"] for *_, about in files] == [
        [1, 2, None, 4, 5, None, 7, 8, 9],
        [1, 2, 3, 4, 5, None, 7, 8, 9],
    ]
    for joints, rate, more, about in files:
        rows, measured = (ours["id"] == about["id"]) & ~ours["predicted"], ~np.array(about["filled"])
        assert np.abs(joints[measured] - ours["joints"][rows] @ Z_TO_Y.T).max() < MM / 10
        assert rate == pytest.approx(30)
        assert about["R_file_world"] == Z_TO_Y.tolist()
        if kind == "bvh":
            assert more == (6 * 24 if growth else 3 + 3 * 24)
        else:
            assert np.abs(more[measured, 24:41] - ours["keypoints"][rows] @ Z_TO_Y.T).max() < MM / 10


def test_any_rotation_survives_the_euler_angles(store, model):
    rng = np.random.default_rng(0)
    angles = [*rng.normal(0, 1.2, (8, 63)), np.tile(np.pi / 2 * X, 21)]  # The last is in gimbal lock.
    poses = [replace(STANDING, angles=own, rotation=exp(own[:3])) for own in angles]
    ((joints, _, _, about),) = exported(store(poses), "bvh")
    assert np.abs(joints @ about["R_file_world"] - model.posed(Pose.stack(poses)).joints).max() < MM / 10


@pytest.mark.parametrize("flag", ["coarse", "predicted"])
def test_a_short_gap_is_filled_from_measured_poses_and_a_long_one_ends_the_file(store, kind, flag):
    stamps, unseen = np.arange(40) / 30, [0, 4, 5, 6, *range(12, 30), 39]
    first, second = exported(store(gliding(stamps), flags=dict.fromkeys(unseen, flag)), kind)
    assert np.allclose(first[0][:, 0, 0], stamps[1:12], atol=MM / 10)
    assert np.flatnonzero(first[-1]["filled"]).tolist() == [3, 4, 5]
    assert first[-1]["left_contact"][3:6] == [None] * 3
    assert second[-1]["frames"] == list(range(30, 39))


def test_nothing_is_filled_across_a_cut_or_a_jump_back_in_time(store):
    stamps = np.array([0, 1, 2, 3, 4, 0, 1]) / 30
    files = exported(store(gliding(stamps), stamps, shots=[0, 0, 0, 1, 2, 2, 2]), "bvh")
    assert [about["frames"] for *_, about in files] == [[0, 1, 2], [3], [4], [5, 6]]


def test_stamps_that_jitter_keep_every_pose_and_the_true_rate(store, kind):
    stamps = 1.7e9 + (np.arange(90) / 30).round(3)
    ((_, rate, _, about),) = exported(store([STANDING] * 90, stamps), kind)
    assert about["frames"] == list(range(90))
    assert rate == pytest.approx(30, abs=0.01)


def test_a_rate_that_changes_is_resampled(store, kind):
    stamps = np.cumsum([0] + [1 / 30] * 20 + [1 / 22] * 15)
    ((joints, rate, _, _),) = exported(store(gliding(stamps), stamps), kind)
    assert np.abs(joints[:, 0, 0] - np.arange(len(joints)) / rate).max() <= 0.25 / rate


@pytest.mark.parametrize("turn", [0 * X, np.pi / 2 * X, -np.pi / 2 * X, np.pi * X, np.pi / 2 * Y, 2.0 * X])
@pytest.mark.parametrize("shift", [0, 3])
def test_a_person_stands_upright_however_the_world_lies(store, turn, shift):
    poses = [scenes.walker(frame).transformed(rigid(exp(turn), np.full(3, shift))) for frame in range(10)]
    ((*_, about),) = exported(store(poses), "bvh")
    assert about["R_file_world"][1] @ exp(turn) @ Z > np.cos(np.radians(8 if turn[0] == 2 else 0.01))


@pytest.mark.parametrize(
    "poses", [[LYING] * 5, [replace(LYING, position=np.array([2, 2, 0.7]))] * 5, [STANDING] * 2 + [LYING] * 10]
)
def test_someone_who_lies_down_is_not_stood_up(store, poses):
    ((*_, about),) = exported(store(poses), "bvh")
    assert about["R_file_world"] == Z_TO_Y.tolist()


def test_without_calibration_each_shot_is_levelled_by_those_who_stand(store):
    cameras = [rigid(exp(np.radians(90 + pitch) * X), 3 * Z) for pitch in (0, 30)]
    poses = [pose.transformed(camera) for camera in cameras for pose in (STANDING, LYING, LYING)]
    files = exported(store(poses, shots=[0, 0, 0, 1, 1, 1], no_calibration=True), "bvh")
    for camera, (*_, about) in zip(cameras, files, strict=True):
        assert about["R_file_world"][1] @ camera[:3, 2] > np.cos(np.radians(5))


def test_a_foot_is_in_contact_while_it_is_still_and_not_held_up(model):
    stamps = np.arange(60) / 30
    joints = np.tile(model.posed(STANDING).joints, (60, 1, 1))
    joints[:, [JOINT["left_ankle"], JOINT["left_foot"]]] += (stamps - 0.5).clip(0, 0.5)[:, None, None] * (X + Z / 2)
    assert contacts(stamps, joints, Z)[[5, 18, 50]].tolist() == [[1, 1], [0, 1], [0, 1]]
    assert np.isnan(contacts(stamps[::6], joints[::6], Z)).all()


def test_the_description_has_the_contacts(store):
    ((*_, about),) = exported(store([STANDING] * 10 + gliding(np.arange(10) / 30)), "trc")
    assert [about["right_contact"][sample] for sample in (2, 17)] == [True, False]


def test_names_stay_text_and_cannot_steer_where_we_write(write_result, tmp_path, kind):
    ids = ["=1+1", "../../x", "/x", "X", "007", 'é,"\n\t}', ""]
    folder, _ = write_result(ids)
    assert sorted(about["id"] for *_, about in exported(folder, kind)) == sorted(ids)
    assert {path.parent for path in tmp_path.rglob(f"*.{kind}")} == {folder / kind}


def test_a_result_of_the_first_release_exports(tmp_path, kind):
    folder = Path(__file__).parents[1] / "fixtures/result_1"
    ((joints, *_),) = exported(folder, kind, tmp_path / "out")
    assert np.abs(joints - np.load(folder / "bodies.npz")["joints"] @ Z_TO_Y.T).max() < MM


def test_a_result_with_nobody_in_it_is_refused(write_result, capsys, kind):
    assert main(["export", str(write_result([])[0]), "--format", kind]) == 1
    assert "Nobody was seen" in capsys.readouterr().err
