"""Reads a zones file. docs/zones.md has its format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.rig.formats.documents import parsed
from hmr_ros.rig.formats.fields import numbers, text
from hmr_ros.rig.topics import topic_name
from hmr_ros.zones.volumes import Volume

MOST_ZONES, MOST_CORNERS = 64, 256
FARTHEST_M = 200  # A larger number is in other units.
CIRCLE_CORNERS = 32
SHAPES = ({"min", "max"}, {"centre", "radius", "z"}, {"polygon", "z"})


@dataclass(frozen=True, eq=False)
class Zones:
    watch: tuple[Volume, ...] = ()
    ignore: tuple[Volume, ...] = ()
    masks: Mapping[str, list[Array]] = field(default_factory=dict)  # Polygons in pixels, by the file's camera names.

    @property
    def frames(self) -> set[str]:
        return {volume.frame for volume in self.watch + self.ignore} - {""}

    def masks_of(self, camera: str) -> list[Array]:
        return [polygon for name, own in self.masks.items() if _means(name, camera) for polygon in own]

    def check_cameras(self, cameras: Collection[str]) -> None:
        for name in self.masks:
            if sum(_means(name, camera) for camera in cameras) != 1:
                raise HmrError(f"The zones have a mask for `{name}`. Name exactly one of {', '.join(cameras)}.")


def _means(name: str, camera: str) -> bool:
    """One file serves a recording's `left`, and a node's `/left/image_raw`."""
    parts = [topic_name(part).casefold() for part in camera.split("/") if part]
    wanted = [topic_name(part).casefold() for part in name.split("/") if part]
    return any(parts[start : start + len(wanted)] == wanted for start in range(len(parts)))


def _table(value: Any, what: str, keys: Collection[str] = ()) -> dict[str, Any]:
    """A mistyped key would silently leave a place unwatched, so none is passed over."""
    if not isinstance(value := value or {}, dict):
        raise ValueError(f"{what} is not a list of `name: value`")
    if not keys:
        return value
    table = {key.lower().replace("center", "centre"): own for key, own in value.items()}
    if unknown := [key for key in table if key not in keys]:
        raise ValueError(f"{what} has `{unknown[0]}`, and takes only {', '.join(keys)}")
    return table


def _polygon(corners: Any) -> Array:
    if not isinstance(corners, list) or not 3 <= len(corners) <= MOST_CORNERS:
        raise ValueError(f"a polygon is not a list of 3 to {MOST_CORNERS} corners, each as [x, y]")
    polygon = np.array([numbers({"a corner": corner}, "a corner", 2) for corner in corners])
    if np.linalg.matrix_rank(polygon - polygon[0]) < 2:
        raise ValueError("a polygon has no area")
    return polygon


def _shape(entry: Mapping[str, Any]) -> tuple[Array, Array]:
    """The outline, and the heights of the bottom and the top."""
    if entry.keys() - {"frame"} not in SHAPES:
        raise ValueError("it needs `min` and `max`, or `centre`, `radius` and `z`, or `polygon` and `z`")
    if "min" in entry:
        (left, near, bottom), (right, far, top) = numbers(entry, "min", 3), numbers(entry, "max", 3)
        if left >= right or near >= far:
            raise ValueError("`min` is not below `max` on each axis")
        return np.array([[left, near], [right, near], [right, far], [left, far]]), np.array([bottom, top])
    if "polygon" in entry:
        return _polygon(entry["polygon"]), numbers(entry, "z", 2)
    if (radius := numbers(entry, "radius", 1)) <= 0:
        raise ValueError("`radius` is not above zero")
    turns = np.linspace(0, 2 * np.pi, CIRCLE_CORNERS, endpoint=False)
    return numbers(entry, "centre", 2) + radius * np.c_[np.cos(turns), np.sin(turns)], numbers(entry, "z", 2)


def _volume(name: str, entry: Any, frame: str) -> Volume:
    try:
        entry = _table(entry, "it", ("frame", "min", "max", "centre", "radius", "polygon", "z"))
        outline, heights = _shape(entry)
        if heights[0] >= heights[1]:
            raise ValueError("its bottom is not below its top")
        if max(np.abs(outline).max(), np.abs(heights).max()) > FARTHEST_M:
            raise ValueError(f"it reaches past {FARTHEST_M} m, so it is not in metres")
        return Volume(name, text(entry, "frame", frame).lstrip("/"), outline, *heights.tolist())
    except ValueError as error:
        raise ValueError(f"zone `{name}`: {error}") from error


def load_zones(path: Path | None, calibrated: bool = True) -> Zones:
    if path is None:
        return Zones()
    try:
        document = _table(parsed(path, "zones file", "yaml"), "the file", ("frame", "watch", "ignore", "masks"))
        tables = {key: _table(document.get(key), f"`{key}`") for key in ("watch", "ignore", "masks")}
        if not 0 < sum(map(len, tables.values())) <= MOST_ZONES:
            raise ValueError(f"`watch`, `ignore` and `masks` must hold 1 to {MOST_ZONES} entries in all")
        watch, ignore = (
            tuple(_volume(name, entry, text(document, "frame")) for name, entry in tables[key].items())
            for key in ("watch", "ignore")
        )
        if (watch or ignore) and not calibrated:
            raise ValueError("zones to watch or to ignore need a calibration, and only masks do without")
        if not all(isinstance(own, list) for own in tables["masks"].values()):
            raise ValueError("a camera's masks are not a list of polygons")
        return Zones(watch, ignore, {name: list(map(_polygon, own)) for name, own in tables["masks"].items()})
    except ValueError as error:
        raise HmrError(f"In {path}, {error}. See docs/zones.md.") from error
