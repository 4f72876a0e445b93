"""The nodes' own parameters, beside the pipeline's. Launch files import this, so it needs only the standard library."""

import os
import re
from collections.abc import Mapping
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import MOST_CAMERAS
from hmr_ros.data.settings import Checked, Settings, setting
from hmr_ros.rig.topics import RECTIFIED, RECTIFIED_HELP, topic_name

BODIES, RAW_BODIES = "hmr/bodies", "hmr/bodies_raw"
SUBSCRIBERS = "subscribers"  # Of RAW_BODIES, among fusion's diagnostics.
WANTED, LOOKS_DEPTH = "hmr/wanted", 8
LARGEST_RADIUS_M = 5.0  # Of a sphere on the robot. A larger one is in other units.
LOCKSTEP = {"lockstep": "true", "sync_wait": "2"}  # So that no image is lost.
DEMO = LOCKSTEP | {"cameras": "cam01,cam02,cam03,cam04"}
LOOPBACK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"} | (
    {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
)


@dataclass(frozen=True)
class Shared(Checked):
    world_frame: str = setting("world", "The TF frame of the bodies. On a mobile robot, `odom`.")
    calibration: Path | None = setting(None, "A calibration file, in place of CameraInfo and TF.", path=True, live=True)
    calibration_unit: str = setting("", "The unit of `calibration`, if its format has none: m, cm or mm.", live=True)
    autostart: bool = setting(True, "Configure and activate the node at once. Turn it off for a lifecycle manager.")
    id_prefix: str = setting("p", "Ids are this and a number. Give each instance of the nodes its own.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.calibration_unit not in ("", "m", "cm", "mm"):
            raise HmrError(f"`calibration_unit` is {self.calibration_unit!r}. Choose one of m, cm, mm.")
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", self.id_prefix):
            raise HmrError(f"`id_prefix` is {self.id_prefix!r}. Use a letter, then letters and digits.")


@dataclass(frozen=True)
class FusionSettings(Shared):
    cameras: tuple[str, ...] = setting((), "Image topics, or namespaces with one colour image topic under each.")
    publish_cameras: bool = setting(False, "Publish the poses in `calibration` as static TF, where TF lacks them.")
    edges: bool = setting(False, "Subscribe to an `encoder` node for each camera, in place of its images.")
    rectified: str = setting("auto", RECTIFIED_HELP, choices=RECTIFIED)
    sync: str = setting(
        "quorum",
        "How images are grouped. `quorum` goes on without a missing camera. The others need them all.",
        choices=("quorum", "approximate", "exact"),
    )
    sync_wait: float = setting(
        0.25, "Seconds that a frame waits for a camera. With `approximate`, the slop.", span=(0.0, 10.0)
    )
    tf_wait: float = setting(0.1, "Seconds that a frame waits for a moving camera's transform.", span=(0.0, 10.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.cameras) <= MOST_CAMERAS:
            raise HmrError(
                f"`cameras` names {len(self.cameras)}. Give 1 to {MOST_CAMERAS}, as in cameras:=/left,/right."
            )
        if self.publish_cameras and not self.calibration:
            raise HmrError("`publish_cameras` has nothing to publish. Give `calibration` too.")
        if len(set(map(looks_topic, self.cameras) if self.edges else self.cameras)) < len(self.cameras):
            raise HmrError("`cameras` names a camera twice. Name each once.")


@dataclass(frozen=True)
class TemporalSettings(Shared):
    lag: int = setting(
        0, "How many later frames the smoother waits for. More give steadier bodies, and more delay.", span=(0, 6)
    )
    publish_tf: bool = setting(True, "Publish each body's REP-155 frames.")
    cloud_frame: str = setting(
        "",
        "The robot's base frame. `hmr/cloud` is then in this frame, and stops the robot while the cameras cannot see.",
    )
    cloud_timeout: float = setting(
        0.7,
        "With `cloud_frame`, the cloud stops the robot once the newest frame is this many seconds old.",
        span=(0.1, 60.0),
        live=True,
    )
    stop_unwatched: bool = setting(
        False,
        "While any one camera fails, the separation is zero, and the cloud in `cloud_frame` stops the robot.",
        live=True,
    )
    separation_frames: tuple[str, ...] = setting(
        ("",),  # ROS refuses an empty list in a parameter file.
        "The robot's TF frames whose distance to people is published, each with any radius in metres, as in tool0:0.1.",
        live=True,
    )

    @property
    def separation_radii(self) -> dict[str, float]:
        radii: dict[str, float] = {}
        for entry in filter(None, self.separation_frames):
            # Gazebo's frames have double colons.
            match = re.fullmatch(r"/?((?:[^\s:]|::)+)(?:\s*:\s*(\d+\.?\d*|\.\d+))?", entry)
            if not match or float(match[2] or 0) > LARGEST_RADIUS_M:
                raise HmrError(
                    f"`separation_frames` has {entry!r}. Give a frame, or a frame and a radius of 0 to "
                    f"{LARGEST_RADIUS_M:g} metres, as in tool0:0.1."
                )
            if match[1] in radii:
                raise HmrError(f"`separation_frames` names {match[1]} twice. Name each frame once.")
            radii[match[1]] = float(match[2] or 0)
        return radii


@dataclass(frozen=True)
class PlayerSettings(Shared):
    input: tuple[str, ...] = setting((), "A recording's folder, or its videos. Default: the demo footage.")
    lockstep: bool = setting(False, "Send each frame once the bodies of the last have come, so that none is dropped.")
    speed: float = setting(1.0, "How many times faster than real time to play.", span=(0.01, 100.0))
    loop: bool = setting(False, "Start again at the end.")


def _of(kind: type, *names: str, but: tuple[str, ...] = ()) -> list[Field[Any]]:
    return [item for item in fields(kind) if (not names or item.name in names) and item.name not in but]


PARAMETERS = {
    "fusion": _of(FusionSettings) + _of(Settings, but=("temporal", "stills", "forecast")),
    "temporal": _of(TemporalSettings, but=("world_frame", "calibration", "calibration_unit"))
    + _of(Settings, "body_model", "weights", "temporal", "forecast"),
    "encoder": _of(FusionSettings, but=("edges", "id_prefix")) + _of(Settings, "device", "thorough"),
    "player": _of(PlayerSettings, but=("id_prefix", "autostart")),
}


def looks_topic(camera: str) -> str:
    return f"hmr/looks/{topic_name(camera)}"


def parsed(node: str, arguments: Mapping[str, str]) -> dict[str, Any]:
    """A node's parameters from launch arguments. One left empty is left to the parameter file."""
    values: dict[str, Any] = {}
    for item in PARAMETERS[node]:
        if not (text := arguments.get(item.name, "").strip()):
            continue
        kind: type = float if "number" in item.metadata else type(item.default)
        try:
            if isinstance(item.default, tuple):
                values[item.name] = [name for part in text.strip("[]").split(",") if (name := part.strip(" '\""))]
            elif isinstance(item.default, bool) or "switch" in item.metadata:
                values[item.name] = {"true": True, "1": True, "false": False, "0": False}[text.lower()]
            else:
                values[item.name] = text if "path" in item.metadata else kind(text)
        except (KeyError, ValueError):
            wanted = "true or false" if "switch" in item.metadata else f"a value like {item.default or 0}"
            raise HmrError(f"`{item.name}` is {text!r}. Give {wanted}.") from None
    return values


def declared_default(item: Field[Any]) -> Any:
    """ROS has no parameter that is unset, and no type for an empty list."""
    return [""] if isinstance(item.default, tuple) else "" if item.default is None else item.default


def typed(item: Field[Any], value: Any) -> Any:
    """A setting from a parameter's value. YAML makes 1 of 1.0, false of off, and text of a list of one."""
    rules, start = item.metadata, declared_default(item)
    if "switch" in rules and (isinstance(value, bool) or value == ""):
        return None if value == "" else value
    if "number" in rules:
        if value != "" and type(value) not in (int, float):
            raise HmrError(f"`{item.name}` is {value!r}. Give a number, or leave it out.")
        return None if value == "" else float(value)
    if value is False and "off" in rules.get("choices", ()):
        return "off"
    if isinstance(item.default, tuple) and isinstance(value, str | list):
        parts = value.split(",") if isinstance(value, str) else map(str, value)
        return tuple(part.strip() for part in parts if part.strip())
    if "switch" in rules:
        raise HmrError(f"`{item.name}` is {value!r}. Give true or false, or leave it out.")
    if type(value) is not type(start) and (type(value), type(start)) != (int, float):
        raise HmrError(f"`{item.name}` is {value!r}. Give a value like its default, {start!r}.")
    return value


def config_file(name: str) -> Path:
    """In a checkout or in the colcon install."""
    places = (
        folder / part / name for folder in Path(__file__).parents[2:] for part in ("config", "share/hmr_ros/config")
    )
    beside = next((path for path in places if path.exists()), None)
    if beside is None:
        raise HmrError(f"config/{name} is not installed. Build the package with colcon.")
    return beside
