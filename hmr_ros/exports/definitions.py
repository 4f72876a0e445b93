"""Our messages' types for rosbags, which needs no ROS."""

from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hmr_ros.data.assets import ASSETS

DEFINITIONS = ASSETS / "msg"  # Copies of msg/, which pip does not install. A test holds them equal.
FIRST_RELEASE = DEFINITIONS / "0.1.0"  # Those that have changed since, as they were.
BODY, BODY_ARRAY = "hmr_ros/msg/Body", "hmr_ros/msg/BodyArray"
BAG_VERSION = 8  # The last whose metadata gives QoS as Humble does.


def typestore(release: Path = DEFINITIONS) -> Typestore:
    """Humble's types and ours."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for path in (DEFINITIONS / "Evidence.msg", release / "Body.msg", release / "BodyArray.msg"):
        store.register(get_types_from_msg(path.read_text(), f"hmr_ros/msg/{path.stem}"))
    return store
