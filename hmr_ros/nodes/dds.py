"""Fast DDS's profile, sockets and shared memory. Launch files import this, so it needs only the standard library."""

import fcntl
import socket
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from hmr_ros.nodes.settings import config_file

# Fast DDS 3, which ROS has from Kilted on, renamed the variable, the default file and some of the XML's elements.
PROFILE_VARIABLES = {2: "FASTRTPS_DEFAULT_PROFILES_FILE", 3: "FASTDDS_DEFAULT_PROFILES_FILE"}
DEFAULT_FILES = {2: "DEFAULT_FASTRTPS_PROFILES.xml", 3: "DEFAULT_FASTDDS_PROFILES.xml"}
EDGE_PROFILES = {2: "fastdds_edge.xml", 3: "fastdds3_edge.xml"}
SEGMENT_BYTES = 1 << 27  # As our profiles have it.
SHARED_MEMORY = Path("/dev/shm")
LEAST_BUFFER_BYTES, BUFFER_BYTES = 1 << 22, 1 << 26  # Of a socket: enough for raw 720p, and for 4K.
IMAGE_NODES = "fusion", "encoder"
# A driver without a profile has too little shared memory for a raw image, whereas the size of a socket's buffer is ours
# to choose. ROS gives its own topic a port apart, and Fast DDS logs an error if that also has a locator.
UDP_READERS = """
  <data_reader profile_name="hmr" is_default_profile="true">
    <unicastLocatorList><locator><udpv4/></locator></unicastLocatorList>
  </data_reader>
  <data_reader profile_name="ros_discovery_info"/>
"""


def _version(environment: Mapping[str, str]) -> int:
    return 3 if environment.get("ROS_DISTRO", "jazzy") >= "kilted" else 2


def profile_variable(environment: Mapping[str, str]) -> str:
    """The one that this release of ROS reads."""
    return PROFILE_VARIABLES[_version(environment)]


def _buffer_bytes() -> int:
    """What the kernel grants of our wish. It caps that at net.core.rmem_max, and then doubles it."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2


@cache
def _over_udp(profile: Path) -> IO[str]:
    """A copy that asks for messages over UDP. It is deleted when this process ends."""
    copy = tempfile.NamedTemporaryFile("w", prefix="hmr_ros-", suffix=".xml")  # noqa: SIM115
    copy.write(profile.read_text().replace("</profiles>", f"{UDP_READERS}</profiles>"))
    copy.flush()
    return copy


def _our_profile(node: str, version: int) -> Path:
    profile = config_file(EDGE_PROFILES[version] if node == "encoder" else "fastdds.xml")
    if node in IMAGE_NODES and _buffer_bytes() >= LEAST_BUFFER_BYTES:
        with suppress(OSError):  # There is nowhere to write.
            return Path(_over_udp(profile).name)
    return profile


def enlarge_socket_buffers() -> None:
    """Of this process's UDP sockets. No profile reaches those that ROS opens when it keeps to localhost."""
    for descriptor in filter(Path.is_socket, Path("/proc/self/fd").iterdir()):
        with suppress(OSError), socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_DGRAM) as own:
            if own.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_DGRAM:
                own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)


def dds_environment(environment: Mapping[str, str], node: str = "") -> dict[str, str]:
    """What to add so that Fast DDS loads a profile: the user's, under whichever name they gave it, or else ours."""
    version, variable = _version(environment), profile_variable(environment)
    if environment.get(variable) or Path(DEFAULT_FILES[version]).exists():
        return {}
    ours = _our_profile(node, version)
    return {variable: next(filter(None, map(environment.get, PROFILE_VARIABLES.values())), str(ours))}


def free_abandoned_segments(folder: Path = SHARED_MEMORY) -> None:
    """A process that is killed leaves its segment behind. One that lives holds a lock on the file beside it."""
    for lock in folder.glob("fast*_el"):
        segment = lock.with_name(lock.name.removesuffix("_el"))
        with suppress(OSError), lock.open() as file:
            if SEGMENT_BYTES <= segment.stat().st_size < 1.1 * SEGMENT_BYTES:  # Its bookkeeping adds some.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                segment.unlink()
                lock.unlink()
