import fcntl
import socket
from pathlib import Path

import pytest

from hmr_ros import HmrError
from hmr_ros.nodes.dds import SEGMENT_BYTES, dds_environment, enlarge_socket_buffers, free_abandoned_segments
from hmr_ros.nodes.settings import DEMO, parsed


def test_launch_arguments_become_each_nodes_typed_parameters():
    given = {
        "cameras": "/left/color/image_raw, /right,",
        "views": "2",
        "temporal": "off",
        "publish_tf": "False",
        "weights": "",
    }
    assert parsed("fusion", given) == {"cameras": ["/left/color/image_raw", "/right"], "views": 2}
    assert parsed("temporal", given) == {"publish_tf": False, "temporal": "off"}
    assert parsed("player", DEMO) == {"lockstep": True}
    with pytest.raises(HmrError, match="`views` is 'all'"):
        parsed("fusion", {"views": "all"})


@pytest.mark.parametrize(("distro", "read", "ignored"), [("humble", "RTPS", "DDS"), ("kilted", "DDS", "RTPS")])
def test_the_users_own_dds_profile_is_loaded_under_either_name(distro, read, ignored):
    read, ignored = (f"FAST{name}_DEFAULT_PROFILES_FILE" for name in (read, ignored))
    assert dds_environment({"ROS_DISTRO": distro, read: "mine.xml"}) == {}
    assert dds_environment({"ROS_DISTRO": distro, ignored: "mine.xml"}) == {read: "mine.xml"}
    edge = Path(dds_environment({"ROS_DISTRO": distro}, "encoder")[read]).read_text()
    assert ("<heartbeat_period>" if distro == "kilted" else "<heartbeatPeriod>") in edge
    assert f"<segment_size>{SEGMENT_BYTES}<" in edge


def test_only_our_segments_whose_process_is_dead_are_freed(tmp_path):
    for name, size in (("dead", SEGMENT_BYTES + 9000), ("alive", SEGMENT_BYTES + 9000), ("others", 1 << 19)):
        (tmp_path / f"fastrtps_{name}_el").touch()
        with (tmp_path / f"fastrtps_{name}").open("wb") as segment:
            segment.truncate(size)
    with (tmp_path / "fastrtps_alive_el").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        free_abandoned_segments(tmp_path)
    assert {path.name.split("_")[1] for path in tmp_path.iterdir()} == {"alive", "others"}


@pytest.mark.parametrize("node", ["fusion", "encoder"])
def test_images_come_over_udp_only_where_a_socket_can_hold_them(node):
    allowed = int(Path("/proc/sys/net/core/rmem_max").read_text())
    (profile,) = dds_environment({}, node).values()
    assert ("<udpv4/>" in Path(profile).read_text()) == (allowed >= 4 * 2**20)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
        enlarge_socket_buffers()
        assert own.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) >= min(allowed, 2**26)
