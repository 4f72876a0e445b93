"""A ROS 2 bag of /hmr/bodies and REP-155's /tf, written with no ROS installed."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Writer

from hmr_ros.body import rep155
from hmr_ros.body.hands import palm_links
from hmr_ros.body.model import BodyModel
from hmr_ros.exports.definitions import BAG_VERSION, BODY_ARRAY, typestore
from hmr_ros.exports.result import Result
from hmr_ros.messages.builder import MessageBuilder
from hmr_ros.recordings.bag_files import TF_MESSAGE
from hmr_ros.recordings.bag_poses import TF

STORAGE = "hmr_bodies"
FILES = re.compile(rf"metadata\.yaml|{STORAGE}\.db3")
BODIES = "/hmr/bodies"


def _write(result: Result, model: BodyModel, path: Path) -> None:
    store = typestore()
    builder = MessageBuilder(store.types.__getitem__, lambda values, code: values.astype(code).ravel())
    recorded = 0
    with Writer(path, version=BAG_VERSION) as writer:  # type: ignore[arg-type]
        bodies = writer.add_connection(BODIES, BODY_ARRAY, typestore=store)
        tf = writer.add_connection(TF, TF_MESSAGE, typestore=store)

        def write(connection: Any, message: Any) -> None:
            writer.write(connection, recorded, store.serialize_cdr(message, connection.msgtype))

        for frame in result.frames():
            if frame.blind:  # The nodes publish nothing then.
                continue
            nanoseconds = max(round(frame.stamp * 1e9), 0)
            recorded = max(nanoseconds, recorded + 1) if recorded else nanoseconds  # Stamps may jump back.
            header = builder.header(nanoseconds, result.frame_id)
            write(bodies, builder.body_array(header, frame, result.body_model))
            transforms = [
                link
                for body in frame.bodies
                if body.fitted  # TF cannot say that a pose is only a prediction or a placeholder.
                for link in builder.body_transforms(
                    header, body.id, rep155.links(model.posed(model.pose_of(body))) + palm_links(body)
                )
            ]
            if transforms:
                write(tf, store.types[TF_MESSAGE](transforms))


def write_bag(result: Result, model: BodyModel, folder: Path) -> None:
    # rosbags takes its path for a URI, so a `#` or `?` in the user's would make it write elsewhere.
    with tempfile.TemporaryDirectory() as scratch:
        _write(result, model, path := Path(scratch, STORAGE))
        shutil.copytree(path, folder, dirs_exist_ok=True)
