import sqlite3
from contextlib import closing

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import get_types_from_msg

from hmr_ros.cli.main import main
from hmr_ros.exports.definitions import BODY, BODY_ARRAY, FIRST_RELEASE, typestore
from support.bags import cut

NEVER = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST, 7, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL, NEVER, NEVER,
    QosLiveliness.AUTOMATIC, NEVER, False,
)  # fmt: skip
CUSTOM = "their_msgs/msg/Note"
JOINTS = np.arange(72.0).reshape(24, 3)


def released_body(types, predicted):
    points = [types["geometry_msgs/msg/Point"](*row) for row in JOINTS]
    vectors = [types["geometry_msgs/msg/Vector3"](*row) for row in JOINTS]
    stamps = np.array([] if predicted else [0.75, 0.5])
    evidence = types["hmr_ros/msg/Evidence"](stamps, *[np.ones(2)] * 3, np.ones(5, np.float32))
    smpl = [np.ones(size) for size in (3, 69, 10, 3)]
    cameras = [] if predicted else ["/left", "/right"]
    return types[BODY]("p1", *smpl, points, points[:17], vectors, np.ones(216), predicted, 0.5, cameras, evidence)


def released_bag(path, storage="db3", compression=None):
    """A person, their prediction and an empty room, beside a topic of a type that only the bag defines."""
    store = typestore(FIRST_RELEASE)
    store.register(get_types_from_msg("string text", CUSTOM))
    types = store.types
    plugin = StoragePlugin.MCAP if storage == "mcap" else StoragePlugin.SQLITE3
    writer = Writer(path, version=9 if storage == "mcap" else 8, storage_plugin=plugin)
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        bodies, notes = (
            writer.add_connection(topic, kind, typestore=store, offered_qos_profiles=[LATCHED])
            for topic, kind in (("/r1/hmr/bodies_raw", BODY_ARRAY), ("/notes", CUSTOM))
        )
        for second, people in enumerate([[released_body(types, False)], [released_body(types, True)], []], 1):
            header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](second, 0), "world")
            data = store.serialize_cdr(types[BODY_ARRAY](header, "open", "abc", 3, True, people), BODY_ARRAY)
            writer.write(bodies, second * 10**9, bytes(data) + bytes(-len(data) % 4))  # DDS pads to four bytes.
            writer.write(notes, second * 10**9 + 1, store.serialize_cdr(types[CUSTOM](str(second)), CUSTOM))
    if storage == "humble":
        with closing(sqlite3.connect(path / f"{path.name}.db3")) as database:
            database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;")
        lines = (path / "metadata.yaml").read_text().replace("version: 8", "version: 5").splitlines(keepends=True)
        (path / "metadata.yaml").write_text(
            "".join(line for line in lines if "hash" not in line and "RIHS" not in line)
        )
    return path


def upgrade(bag, out):
    return main(["upgrade-bag", str(bag), "--out", str(out)])


def records(bag, topic):
    with Reader(bag) as reader:
        return [(c.ext, stamp, bytes(data)) for c, stamp, data in reader.messages() if c.topic == topic]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("storage", "compression"), [("db3", None), ("humble", None), ("mcap", None), ("db3", "FILE"), ("mcap", "MESSAGE")]
)
def test_the_bodies_are_rewritten_and_all_else_is_kept(tmp_path, storage, compression):
    old, new = released_bag(tmp_path / "old", storage, compression), tmp_path / "new"
    before = contents(old)
    assert upgrade(old, new) == 0
    assert contents(old) == before
    assert {name.partition(".")[2] for name in contents(new)} == {name.partition(".")[2] for name in before}
    assert len(notes := records(new, "/notes")) == 3 and notes == records(old, "/notes")
    written = records(new, "/r1/hmr/bodies_raw")
    assert [(ext.offered_qos_profiles, stamp) for ext, stamp, _ in written] == [
        ([LATCHED], n * 10**9) for n in (1, 2, 3)
    ]
    seen, predicted, empty = (typestore().deserialize_cdr(data, BODY_ARRAY) for _, _, data in written)
    assert np.array_equal([(point.x, point.y, point.z) for point in seen.bodies[0].joints], JOINTS)
    assert (seen.cameras, seen.shot, len(seen.bodies[0].evidence.feature)) == (["/left", "/right"], 3, 5)
    assert (predicted.bodies[0].predicted, predicted.bodies[0].measured) == (True, 0.75)
    assert (empty.bodies, empty.watched) == ([], False)


@pytest.mark.parametrize("storage", ["db3", "mcap"])
def test_a_lone_file_with_an_odd_name_gives_a_bag_that_describes_itself(tmp_path, storage):
    lone = next(released_bag(tmp_path / "old", storage).glob(f"*.{storage}")).rename(tmp_path / f"take #1?.{storage}")
    assert upgrade(lone, tmp_path / "new #2" / "bag") == 0
    assert len(list(tmp_path.iterdir())) == 3
    with AnyReader([(tmp_path / "new #2" / "bag").rename(tmp_path / "new")]) as reader:
        first, note, *_ = (reader.deserialize(data, c.msgtype) for c, _, data in reader.messages())
    assert (first.bodies[0].coarse, note.text) == (False, "1")


def test_ros_reads_the_rewritten_messages(tmp_path):
    serialization = pytest.importorskip("rclpy.serialization", reason="ROS is not sourced")
    from hmr_ros.msg import BodyArray

    assert upgrade(released_bag(tmp_path / "old", "humble"), tmp_path / "new") == 0
    written = records(tmp_path / "new", "/r1/hmr/bodies_raw")
    arrays = [serialization.deserialize_message(data, BodyArray) for _, _, data in written]
    assert [[body.measured for body in array.bodies] for array in arrays] == [[0.75], [0.75], []]


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path, capsys):
    old, new = released_bag(tmp_path / "old"), tmp_path / "new"
    before = contents(old)
    assert [upgrade(old, out) for out in (old, old / "inside", new, new)] == [1, 1, 0, 1]
    assert contents(old) == before
    assert upgrade(new, tmp_path / "again") == 1 and "Use it as it is" in capsys.readouterr().err
    with closing(sqlite3.connect(old / "old.db3")) as database:
        database.executescript("UPDATE messages SET data = substr(data, 1, 100) WHERE id = 3;")
    assert upgrade(old, tmp_path / "again") == 1 and "of any release" in capsys.readouterr().err
    cut(old / "old.db3", 0.5)
    assert upgrade(old, tmp_path / "again") == 1 and "Cannot rewrite" in capsys.readouterr().err
    assert set(tmp_path.iterdir()) == {old, new}
