"""A ROS 2 bag of /hmr/bodies and REP-155's /tf, written with no ROS installed."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hmr_ros.body import rep155
from hmr_ros.body.model import BodyModel
from hmr_ros.data.assets import ASSETS
from hmr_ros.data.bodies import Frame
from hmr_ros.exports.result import Result
from hmr_ros.geometry import Array
from hmr_ros.messages.builder import MessageBuilder
from hmr_ros.recordings.bag_files import TF_MESSAGE
from hmr_ros.recordings.bag_poses import TF

DEFINITIONS = ASSETS / "msg"  # Copies of msg/, which pip does not install. A test holds them equal.
STORAGE = "hmr_bodies"
FILES = re.compile(rf"metadata\.yaml|{STORAGE}\.db3")
BODIES, BODY_ARRAY = "/hmr/bodies", "hmr_ros/msg/BodyArray"
BAG_VERSION = 8  # The last whose metadata gives QoS as Humble does.


def _frame(result: Result, stamp: float, rows: Array, shot: int) -> Frame:
    bodies = tuple(result.body(row) for row in rows)
    return Frame(stamp, bodies, shot, calibrated=result.calibrated, weights=str(result.summary.get("weights", "")))


def _write(result: Result, model: BodyModel, path: Path) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name in ("Evidence", "Body", "BodyArray"):
        store.register(get_types_from_msg((DEFINITIONS / f"{name}.msg").read_text(), f"hmr_ros/msg/{name}"))
    builder = MessageBuilder(store.types.__getitem__, lambda values, code: values.astype(code).ravel())
    recorded = shot = 0
    # An empty array says that the cameras looked, which a result with faults cannot vouch for.
    looked = not result.summary.get("faults")
    with Writer(path, version=BAG_VERSION) as writer:  # type: ignore[arg-type]
        bodies = writer.add_connection(BODIES, BODY_ARRAY, typestore=store)
        tf = writer.add_connection(TF, TF_MESSAGE, typestore=store)

        def write(connection: Any, message: Any) -> None:
            writer.write(connection, recorded, store.serialize_cdr(message, connection.msgtype))

        for stamp, rows in result.frames():
            nanoseconds = round(stamp * 1e9)
            shot = int(result.rows["shot"][rows].max(initial=shot))
            recorded = max(nanoseconds, recorded + 1) if recorded else nanoseconds  # Stamps may jump back.
            frame, header = _frame(result, stamp, rows, shot), builder.header(nanoseconds, result.frame_id)
            if frame.bodies or looked:
                write(bodies, builder.body_array(header, frame, result.body_model))
            transforms = [
                link
                for body in frame.bodies
                if not body.predicted  # TF cannot say that it is only a prediction.
                for link in builder.body_transforms(header, body.id, rep155.links(model.posed(model.pose_of(body))))
            ]
            if transforms:
                write(tf, store.types[TF_MESSAGE](transforms))


def write_bag(result: Result, model: BodyModel, folder: Path) -> None:
    # rosbags takes its path for a URI, so a `#` or `?` in the user's would make it write elsewhere.
    with tempfile.TemporaryDirectory() as scratch:
        _write(result, model, path := Path(scratch, STORAGE))
        shutil.copytree(path, folder, dirs_exist_ok=True)
