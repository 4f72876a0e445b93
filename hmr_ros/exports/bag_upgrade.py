"""Copies a ROS 2 bag, and rewrites the messages of release 0.1.0 in it as the current ones."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer

from hmr_ros.data.errors import HmrError
from hmr_ros.exports.definitions import BAG_VERSION
from hmr_ros.exports.message_upgrade import MessageUpgrader
from hmr_ros.recordings.results import scratch_in

STORAGE = "upgraded"
UNKNOWN_HASH = "RIHS01_" + 64 * "0"  # rosbags insists on a type's hash, which Humble's bags and lone MCAP files lack.


@contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    """rosbags takes a path for a URI, so a `#` or `?` in the user's would lead it to another file."""
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "bag" if path.is_dir() else f"bag{path.suffix}")
        link.symlink_to(path.resolve())
        yield link


def _writer_like(reader: Reader, bag: Path, path: Path) -> Writer:
    files = list(bag.iterdir()) if bag.is_dir() else [bag]
    mcap = any(file.name.removesuffix(".zstd").endswith(".mcap") for file in files)
    plugin = StoragePlugin.MCAP if mcap else StoragePlugin.SQLITE3
    writer = Writer(path, version=BAG_VERSION, storage_plugin=plugin)  # type: ignore[arg-type]
    if reader.compression_mode:
        writer.set_compression(CompressionMode[reader.compression_mode.upper()], CompressionFormat.ZSTD)
    writer.custom_data.update(reader.storage.metadata.custom or {})
    return writer


def _connect(writer: Writer, source: Connection, upgrader: MessageUpgrader) -> Connection:
    options: dict[str, Any] = {"offered_qos_profiles": source.ext.offered_qos_profiles}  # type: ignore[union-attr]
    known = source.msgtype in upgrader.store.types
    if source.msgtype in upgrader.TYPES or (known and not source.msgdef.data):
        return writer.add_connection(source.topic, source.msgtype, typestore=upgrader.store, **options)
    options |= {"msgdef": source.msgdef.data, "rihs01": source.digest or UNKNOWN_HASH}
    writer.add_connection(source.topic, source.msgtype, **options)
    writer.connections[-1] = writer.connections[-1]._replace(digest=source.digest)  # The metadata gets no false hash.
    return writer.connections[-1]


def _copy(reader: Reader, writer: Writer) -> Counter[str]:
    upgrader, rewritten = MessageUpgrader(), Counter[str]()
    connections = {source.id: _connect(writer, source, upgrader) for source in reader.connections}
    for source, nanoseconds, data in reader.messages():
        if source.msgtype in upgrader.TYPES and (upgraded := upgrader.upgraded(source.topic, source.msgtype, data)):
            data = upgraded
            rewritten[source.topic] += 1
        writer.write(connections[source.id], nanoseconds, data)
    if (copied := sum(writer.counts.values())) < reader.message_count:
        raise ValueError(f"only {copied} of its {reader.message_count} messages can be read")
    return rewritten


def upgrade_bag(bag: Path, out: Path) -> Counter[str]:
    """Returns the number of messages rewritten on each topic. `out` appears only once it is whole."""
    if not bag.exists():
        raise HmrError(f"{bag} does not exist. Give a ROS 2 bag's folder, or its .db3 or .mcap file.")
    if os.path.lexists(out) or bag.resolve() in out.resolve().parents:
        raise HmrError(f"{out} exists, or lies inside the bag. Give --out a new folder beside it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_in(out.parent))
        source, target = (stack.enter_context(_plainly_named(path)) for path in (bag, scratch))
        try:
            with Reader(source) as reader, _writer_like(reader, bag, target / STORAGE) as writer:
                rewritten = _copy(reader, writer)
        except Exception as error:  # Damaged bytes can raise almost anything.
            reason = str(error).replace(str(source), str(bag)).rstrip(".")
            raise HmrError(
                f"Cannot rewrite {bag}: {reason}. Give a whole ROS 2 bag. `ros2 bag reindex` restores its metadata."
            ) from error
        if not rewritten:
            raise HmrError(f"{bag} holds no bodies of release 0.1.0. Use it as it is.")
        (scratch / STORAGE).rename(out)
    return rewritten
