"""Bags and videos as drivers and phones write them, with no ROS."""

import sqlite3
from contextlib import closing
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from hmr_ros.geometry.rotations import to_quaternion
from hmr_ros.geometry.transforms import invert
from support import encodings

START = 1_700_000_000
TF_MESSAGE = "tf2_msgs/msg/TFMessage"


@cache
def _store(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))
    return store


def _nanoseconds(seconds):
    return START * 10**9 + round(seconds * 1e9)


class Bag:
    """Times are seconds from `START`. A message arrives at its stamp, unless it is `late`."""

    def __init__(self, storage="db3"):
        self.storage, self.ros1, self.messages = storage, storage == "bag", []

    def _new(self, kind, *values, **fields):
        return _store(self.ros1).types[kind.replace("/", "/msg/")](*values, **fields)

    def _header(self, seconds, frame):
        stamp = self._new("builtin_interfaces/Time", *divmod(_nanoseconds(seconds), 10**9))
        return self._new("std_msgs/Header", *[7] * self.ros1, stamp, frame)

    def image(self, topic, seconds, frame, rgb, encoding="rgb8", late=0.0):
        header = self._header(seconds, frame)
        if encoding in ("jpeg", "png"):
            data = cv2.imencode(f".{encoding}", rgb[..., ::-1])[1].ravel()
            message = self._new("sensor_msgs/CompressedImage", header, encoding, data)
        else:
            rows = encodings.rows(rgb, "mono16" if encoding == "16UC1" else encoding)
            message = self._new("sensor_msgs/Image", header, *rgb.shape[:2], encoding, 0, rows.shape[1], rows.ravel())
        self.messages.append((seconds + late, topic, message))

    def info(self, topic, seconds, frame, lens):
        matrices = lens.distortion, lens.matrix, np.eye(3), np.c_[lens.matrix, np.zeros(3)]
        fields = [*lens.size[::-1], lens.model, *(matrix.astype(float).ravel() for matrix in matrices), 0, 0]
        whole = self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        message = self._new("sensor_msgs/CameraInfo", self._header(seconds, frame), *fields, whole)
        self.messages.append((seconds, topic, message))

    def tf(self, parent, child, T_parent_child, seconds=None, late=0.0):
        """Static if it has no time."""
        shift = self._new("geometry_msgs/Vector3", *T_parent_child[:3, 3])
        turn = self._new("geometry_msgs/Quaternion", *to_quaternion(T_parent_child[:3, :3]))
        transform, header = self._new("geometry_msgs/Transform", shift, turn), self._header(seconds or 0, parent)
        message = self._new(
            "tf2_msgs/TFMessage", [self._new("geometry_msgs/TransformStamped", header, child, transform)]
        )
        self.messages.append(((seconds or 0) + late, "/tf_static" if seconds is None else "/tf", message))

    def camera(self, camera, pictures, encoding="rgb8", parent="world", rate=30):
        """With its CameraInfo once, and its pose if it has a `parent`."""
        frame, transport = f"{camera.name}_optical", "/compressed" * (encoding in ("jpeg", "png"))
        if parent:
            self.tf(parent, frame, invert(camera.T_camera_world))
        self.info(f"/{camera.name}/camera_info", 0, frame, camera.lens)
        for number, picture in enumerate(pictures):
            self.image(f"/{camera.name}/image_raw{transport}", number / rate, frame, picture, encoding)

    def write(self, folder, compression=None):
        store, connections = _store(self.ros1), {}
        path = folder / ("take.bag" if self.ros1 else "take")
        if self.ros1:
            writer = rosbag1.Writer(path)
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
            writer.chunk_threshold = 1 << 14
        else:
            plugin = rosbag2.StoragePlugin.MCAP if self.storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
            writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
            if compression:
                writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        with writer:
            for seconds, topic, message in sorted(self.messages, key=lambda entry: entry[0]):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                data = (store.serialize_ros1 if self.ros1 else store.serialize_cdr)(message, kind)
                writer.write(connections[topic], _nanoseconds(seconds), data)
        if self.storage == "humble":
            with closing(sqlite3.connect(path / "take.db3")) as database:
                database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;")
        return path


def write_video(path, pictures, rate=30, ticks=None, turns=0, crf=18):
    """`ticks` are the frames' times in periods. A player turns the pictures anticlockwise by `turns` right angles."""
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as video:
        stream = video.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        if turns:
            stream.set_display_rotation(90 * turns)
        for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def numbered(count, size=(64, 48)):
    """Pictures whose mean gives their number, with noise so that they do not compress to nothing."""
    noise = np.random.default_rng(0).integers(-20, 21, (count, size[1], size[0], 1))
    return list((30 + 4 * np.arange(count)[:, None, None, None] + noise).astype(np.uint8).repeat(3, -1))


def number_of(view):
    return round((view.image.rgb(view.image.size).mean() - 30) / 4)


def numbers_in(recording):
    return [{view.camera.name: number_of(view) for view in views} for views in recording]


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
