import csv
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import COCO
from hmr_ros.body.skeleton import JOINT, JOINT_NAMES
from hmr_ros.cli.main import main
from hmr_ros.data.assets import OPEN_BODY
from hmr_ros.exports.definitions import DEFINITIONS
from hmr_ros.recordings.results import Table
from support import smpl
from support.bodies import every_state

MM = 1e-3


def export(folder, kind, *options):
    return main(["export", str(folder), "--format", kind, *map(str, options)])


@pytest.mark.parametrize("official", [False, True])
def test_smplx_gives_our_joints_from_each_seen_stretch(write_result, tmp_path, capsys, official):
    arrays, path = (
        (smpl.official_arrays(), tmp_path / "SMPL.npz") if official else (dict(np.load(OPEN_BODY)), OPEN_BODY)
    )
    if official:
        np.savez(path, **arrays)
    folder, ours = write_result(model=load_body(path))
    if official:
        assert export(folder, "amass") == 1 and "--body-model" in capsys.readouterr().err
    assert export(folder, "amass", "--body-model", path) == 0
    assert f"belong to the body {ours['body_model']}" in capsys.readouterr().out
    files = [np.load(path) for path in sorted((folder / "amass").iterdir())]
    assert [(str(file["id"]), file["frames"].tolist()) for file in files] == [
        ("p1", [1, 2]), ("p1", [4, 5]), ("p1", [7, 8, 9]), ("p2", [1, 2, 3, 4, 5]), ("p2", [7, 8, 9])
    ]  # fmt: skip
    for file in files:
        poses, betas = file["poses"], np.tile(file["betas"][:10], (len(file["poses"]), 1))
        theirs = {"global_orient": poses[:, :3], "body_pose": poses[:, 3:72], "betas": betas, "transl": file["trans"]}
        rows = (ours["id"] == file["id"]) & np.isin(ours["frame"], file["frames"])
        assert np.abs(smpl.smplx_output(arrays, theirs)[0] - ours["joints"][rows]).max() < MM / 10
        assert poses.shape[1] == 156 and file["mocap_framerate"] == pytest.approx(30)


def test_amass_says_what_one_shape_costs(write_result, capsys):
    assert export(write_result(growth=0.2)[0], "amass") == 0
    assert "moves joints by up to" in capsys.readouterr().out


def test_the_csv_module_reads_our_joints(write_result):
    folder, ours = write_result()
    assert export(folder, "csv") == 0
    with (folder / "bodies.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    joints = [[[float(row[f"{name}_{axis}"]) for axis in "xyz"] for name in JOINT_NAMES] for row in rows]
    assert np.abs(joints - ours["joints"]).max() < MM / 10
    assert np.allclose([float(row["coco_nose_z"]) for row in rows], ours["keypoints"][:, 0, 2])
    assert [(row["id"], row["predicted"] == "1") for row in rows] == list(
        zip(ours["id"], ours["predicted"], strict=True)
    )


def test_ids_stay_text_and_cannot_steer_where_we_write(write_result, tmp_path):
    ids = ["=1+1", "../../x", "/x", "007", 'é,"\n']
    folder, _ = write_result(ids)
    assert export(folder, "csv") == export(folder, "amass") == 0
    with (folder / "bodies.csv").open(newline="", encoding="utf-8") as file:
        assert [row["id"] for row in csv.DictReader(file)][:5] == ["'=1+1", "'../../x", "'/x", "'007", 'é,"\n']
    files = list(tmp_path.rglob("*_poses.npz"))
    assert len(files) == 11 and {file.parent for file in files} == {folder / "amass"}


def read_bag(path):
    with AnyReader([path]) as reader:
        messages = [(c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()]
    return [[message for topic, message in messages if topic == name] for name in ("/hmr/bodies", "/tf")]


def assert_ours(arrays, ours):
    joints = [[(p.x, p.y, p.z) for p in body.joints] for array in arrays for body in array.bodies]
    assert np.abs(joints - ours["joints"]).max() < MM / 10
    assert [body.predicted for array in arrays for body in array.bodies] == ours["predicted"].tolist()
    assert np.allclose([array.header.stamp.nanosec / 1e9 for array in arrays], np.arange(10) / 30)


def test_a_bag_holds_the_bodies_and_the_frames_of_those_seen(write_result):
    folder, ours = write_result()
    assert export(folder, "bag") == 0
    arrays, transforms = read_bag(folder / "bag")
    assert_ours(arrays, ours)
    for frame, message in zip(np.unique(ours["frame"]), transforms, strict=True):
        placed = {"world": (Rotation.identity(), np.zeros(3))}
        for link in message.transforms:
            (turn, origin), q, t = placed[link.header.frame_id], link.transform.rotation, link.transform.translation
            own = Rotation.from_quat([q.x, q.y, q.z, q.w])
            placed[link.child_frame_id] = turn * own, origin + turn.apply([t.x, t.y, t.z])
        assert ("body_p1" in placed) == (frame != 3)
        wrist = ours["joints"][(ours["frame"] == frame) & (ours["id"] == "p2"), JOINT["left_wrist"]]
        assert np.abs(placed["l_wrist_p2"][1] - wrist).max() < MM / 10


@pytest.fixture
def states(tmp_path, model):
    table = Table()
    for frame in every_state():
        table.add(frame)
    np.savez(tmp_path / "bodies.npz", **table.arrays("world", model.name))
    return tmp_path


def test_a_bag_holds_the_very_messages_that_the_nodes_publish(states, model):
    serialization = pytest.importorskip("rclpy.serialization", reason="ROS is not sourced")
    from hmr_ros.msg import BodyArray
    from hmr_ros.nodes.messages import builder

    assert export(states, "bag") == 0
    with AnyReader([states / "bag"]) as reader:
        written = [bytes(data) for c, _, data in reader.messages() if c.topic == "/hmr/bodies"]
    frames = [frame for frame in every_state() if not frame.blind]
    live = [builder.body_array(builder.header(round(own.stamp * 1e9), "world"), own, model.name) for own in frames]
    assert len(written) == len(live) == 6
    for data, message in zip(written, live, strict=True):  # As text, since NaN does not equal itself.
        assert str(serialization.deserialize_message(data, BodyArray)) == str(message)


def test_no_export_passes_a_placeholder_off_as_a_measured_pose(states):
    assert [export(states, kind) for kind in ("bag", "amass", "csv")] == [0, 0, 0]
    assert [message.transforms[0].header.stamp.nanosec for message in read_bag(states / "bag")[1]] == [0]
    assert [np.load(path)["frames"].tolist() for path in (states / "amass").iterdir()] == [[0]]
    with (states / "bodies.csv").open(newline="") as file:
        assert [row["coarse"] + row["predicted"] for row in csv.DictReader(file)] == ["00", "10", "01"]


def test_the_forecast_and_the_hands_are_stored_only_if_some_body_has_them(states, write_result):
    assert not {"hands", "forecast_joints", "forecast_covariance"} & write_result()[1].keys()
    hands = np.load(states / "bodies.npz")["hands"]
    assert np.isnan(hands).all((2, 3)).tolist() == [[False, True], [True, True], [True, True]]


def test_the_constants_name_the_joints_and_the_keypoints():
    constants = dict(re.findall(r"^uint8 (\w+)=(\d+)", (DEFINITIONS / "Body.msg").read_text(), re.M))
    expected = JOINT | {f"coco_{name}": index for index, name in enumerate(COCO)}
    assert {name.lower(): int(index) for name, index in constants.items()} == expected


def test_ros_reads_the_bag(write_result):
    serialization = pytest.importorskip("rclpy.serialization", reason="ROS is not sourced")
    from hmr_ros.msg import BodyArray

    folder, ours = write_result()
    assert export(folder, "bag") == 0
    with closing(sqlite3.connect(folder / "bag/hmr_bodies.db3")) as database:
        query = "SELECT data FROM messages JOIN topics ON topic_id = topics.id WHERE name = '/hmr/bodies'"
        assert_ours([serialization.deserialize_message(data, BodyArray) for (data,) in database.execute(query)], ours)


def test_the_packaged_definitions_are_the_messages_own():
    for name in ("Body.msg", "BodyArray.msg", "Evidence.msg"):
        assert (DEFINITIONS / name).read_text() == (Path(__file__).parents[2] / "msg" / name).read_text()


@pytest.mark.parametrize("kind", ["amass", "bvh", "trc", "csv", "bag"])
def test_nothing_is_overwritten_unasked(write_result, tmp_path, capsys, kind):
    folder, out = write_result()[0], tmp_path / "prise n°1 #2"
    assert [export(folder, kind, "--out", out), export(folder, kind, "--out", out)] == [0, 1]
    assert "--force" in capsys.readouterr().err
    write_result(["p3"])
    assert export(folder, kind, "--out", out, "--force") == 0
    assert not list(tmp_path.rglob("p1_*")) and set(tmp_path.iterdir()) == {folder, out}
    before = (folder / "bodies.npz").read_bytes()
    for target in (folder, folder / "bodies.npz"):
        assert export(folder, kind, "--out", target, "--force") == 1
    assert (folder / "bodies.npz").read_bytes() == before


def test_a_result_with_nobody_in_it(write_result, capsys):
    folder, _ = write_result([])
    assert [export(folder, kind) for kind in ("csv", "bag", "amass")] == [0, 0, 1]
    assert "Nobody was seen" in capsys.readouterr().err


def test_a_damaged_result_names_the_array(write_result, capsys):
    folder, ours = write_result()
    np.savez(folder / "bodies.npz", **ours | {"betas": ours["betas"][:, :3]})
    assert export(folder, "csv") == 1 and "`betas` is not" in capsys.readouterr().err
    np.savez(folder / "bodies.npz", **ours | {"frame_watched": ours["frame_watched"][:3]})
    assert export(folder, "csv") == 1 and "`frame_watched` is not" in capsys.readouterr().err
