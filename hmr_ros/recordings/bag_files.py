"""The messages in bags of either ROS, whole or cut short. rosbags is imported only once a bag is opened."""

import heapq
import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from hmr_ros.data.errors import HmrError
from hmr_ros.recordings.bag_salvage import Record, salvaged
from hmr_ros.recordings.sources import visible

ROS1, ROS2 = (".bag", ".bag.active"), (".db3", ".mcap")
CAMERA_INFO, TF_MESSAGE = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
ZSTD, ZSTD_MAGIC = ".zstd", b"\x28\xb5\x2f\xfd"

log = logging.getLogger(__name__)


class Message(NamedTuple):
    arrival: float  # Seconds, on the recorder's clock.
    topic: str
    data: bytes


class Part(NamedTuple):
    path: Path  # As the user knows it.
    unpacked: Path
    reader: Any  # That of rosbags, or the reason that there is none.


def _storage(path: Path) -> list[Path]:
    """`ros2 bag play` leaves an unpacked copy beside a compressed file. Only that copy is then taken."""
    files = visible(path) if path.is_dir() else [path]
    files = [file for file in files if file.name.removesuffix(ZSTD).endswith(ROS1 + ROS2)]
    return [file for file in files if not (file.suffix == ZSTD and file.with_suffix("") in files)]


def is_bag(path: Path) -> bool:
    return bool(_storage(path))


def _unpacked(path: Path, stack: ExitStack) -> Path:
    """A copy in the temporary folder. Of a file that is cut short, it has what comes before the cut."""
    from rosbags.rosbag2.reader import zstd  # type: ignore[attr-defined]

    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / path.stem
    try:
        with zstd.open(path) as source, copy.open("wb") as target, suppress(EOFError, zstd.ZstdError):
            target.writelines(iter(source.read1, b""))
    except OSError as error:
        raise HmrError(
            f"Cannot unpack {path} into {copy.parent.parent} ({error.strerror}). Set TMPDIR to another folder."
        ) from error
    return copy


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


@cache
def _types(ros1: bool) -> Any:
    """Our own definitions: Humble's bags have none, and rosbags would make code from a bag's."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))
    return store


class BagFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.name, self.warn = ", ".join(map(str, paths)), cache(log.warning)
        self._paths = paths
        kinds = {file.name.removesuffix(ZSTD).endswith(ROS1) for path in paths for file in _storage(path)}
        if len(kinds) > 1:
            raise HmrError(f"{self.name}: there are bags of both ROS 1 and ROS 2. Give those of one recording.")
        self.ros1 = True in kinds

    def parsed(self, message: Message, kind: str) -> Any:
        """With the names that ROS 2 gives its fields."""
        types = _types(self.ros1)
        try:
            found = (types.deserialize_ros1 if self.ros1 else types.deserialize_cdr)(message.data, kind)
        except Exception as error:  # Damaged bytes can raise almost anything.
            raise HmrError(f"In {self.name}, a message on {message.topic} is no {kind}. Record it again.") from error
        return SimpleNamespace(**{name.lower(): value for name, value in vars(found).items()})

    @contextmanager
    def opened(self) -> Iterator["OpenBag"]:
        with ExitStack() as stack:
            yield OpenBag(self, [part for path in self._paths for part in self._parts(path, stack)], stack)

    def _parts(self, path: Path, stack: ExitStack) -> list[Part]:
        from rosbags import rosbag1, rosbag2

        unpacked = _unpacked(path, stack) if path.suffix == ZSTD and path.is_file() else path
        try:
            reader = (rosbag1.Reader if self.ros1 else rosbag2.Reader)(unpacked)
            return [Part(path, unpacked, stack.enter_context(reader))]
        except Exception as error:  # As above.
            if path.is_dir() and (files := _storage(path)):  # A recorder that is killed writes no metadata.yaml.
                return [part for file in files for part in self._parts(file, stack)]
            return [Part(path, unpacked, error)]


class OpenBag:
    def __init__(self, files: BagFiles, parts: list[Part], stack: ExitStack) -> None:
        self._files, self._parts, self._stack = files, parts, stack

    def topics(self) -> Counter[tuple[str, str]]:
        """The number of messages of each topic and type, for those that have any."""
        counts = Counter[tuple[str, str]]()
        for part in self._parts:
            if isinstance(part.reader, Exception):
                counts.update((_absolute(topic), kind) for topic, kind, _, _ in self._records(part, None))
            else:
                for connection in part.reader.connections:
                    counts[_absolute(connection.topic), connection.msgtype] += connection.msgcount
        if not +counts:
            reason = next(
                (str(why).rstrip(".") for *_, why in self._parts if isinstance(why, Exception)), "it is empty"
            )
            raise HmrError(f"Cannot read the bag {self._files.name}: {reason}. Copy it or record it again.")
        return +counts

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """In the order of their arrival. Read only one such iterator at a time."""
        # SQLite cannot close a file in the middle of a query.
        parts = [self._stack.enter_context(closing(self._messages(topics, part))) for part in self._parts]
        return heapq.merge(*parts, key=lambda message: message.arrival)

    def _messages(self, topics: Collection[str], part: Part) -> Generator[Message, None, None]:
        for topic, _, nanoseconds, data in self._records(part, topics):
            if _absolute(topic) in topics:
                yield Message(nanoseconds / 1e9, _absolute(topic), data)

    def _records(self, part: Part, topics: Collection[str] | None) -> Iterator[Record]:
        from rosbags.rosbag2.storage_mcap import DECOMPRESSORS

        path, unpacked, reader = part
        found = False
        try:
            if isinstance(reader, Exception):
                records = salvaged(unpacked)
            else:
                wanted = [c for c in reader.connections if topics is None or _absolute(c.topic) in topics]
                records = ((c.topic, c.msgtype, *rest) for c, *rest in (reader.messages(wanted) if wanted else ()))
            for topic, kind, nanoseconds, data in records:
                found = True
                # Only metadata.yaml says that each message is compressed, and that may be missing.
                yield topic, kind, nanoseconds, DECOMPRESSORS["zstd"](data, 0) if data[:4] == ZSTD_MAGIC else data
        except Exception:  # As above.
            if found or len(self._parts) > 1 or not isinstance(reader, Exception):
                self._files.warn(f"{path} is cut short or damaged. Going on with the messages that it has.")
