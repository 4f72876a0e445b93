"""A file's cameras by name, and which of them a video's name means."""

import re
import unicodedata
from collections.abc import Collection, Mapping

from hmr_ros.data.limits import MOST_CAMERAS
from hmr_ros.geometry.cameras import Camera

ONLY_A_NUMBER = re.compile(r"(?:(?:camera|cam|port)[ _-]?)?0*(\d+)(?:_json)?")
NUMBER_AMONG_WORDS = re.compile(r"(?<![a-z])(?:camera|cam|port)[ _-]?0*(\d+)")
LONGEST_NAME = 255
UNREAD = "\ufffd"  # Stands for a letter in a file that is not Unicode.


class Rig(dict[str, Camera]):
    """`unit` is that of the poses, where the format tells. `aliases` lead from a camera's second name to its first."""

    def __init__(self, unit: str | None = None) -> None:
        super().__init__()
        self.unit = unit
        self.aliases: dict[str, list[str]] = {}

    def add(self, camera: Camera, alias: str = "") -> None:
        if camera.name in self:
            raise ValueError("another camera has that name")
        if max(len(camera.name), len(alias)) > LONGEST_NAME:
            raise ValueError(f"its name is longer than {LONGEST_NAME} characters")
        if len(self) == MOST_CAMERAS:
            raise ValueError(f"a file may have at most {MOST_CAMERAS} cameras")
        self[camera.name] = camera
        if alias:
            self.aliases.setdefault(alias, []).append(camera.name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _ascii(name: str) -> str:
    return re.sub(r"[^ -~]+", UNREAD, _folded(name))


def _same_number(a: str, b: str) -> bool:
    """One must be no more than a number, so that left_cam1 is never taken for right_cam1."""
    for plain, other in ((a, b), (b, a)):
        if found := ONLY_A_NUMBER.fullmatch(plain):
            return [found[1]] == (
                [twin[1]] if (twin := ONLY_A_NUMBER.fullmatch(other)) else NUMBER_AMONG_WORDS.findall(other)
            )
    return False


def _closest(names: Collection[str], name: str) -> list[str]:
    folded = _folded(name)
    return (
        [key for key in names if key == name]
        or [key for key in names if _folded(key) == folded]
        or [key for key in names if _folded(key) + "_json" == folded]
        or [key for key in names if UNREAD in key and _ascii(key) == _ascii(name)]
        or [key for key in names if _same_number(_folded(key), folded)]
    )


def matching(cameras: Mapping[str, Camera], name: str) -> list[str]:
    """The cameras that `name` may mean: as it is written, or else in another case, by number, or by an alias."""
    aliases = cameras.aliases if isinstance(cameras, Rig) else {}
    if any(set(_closest(cameras, alias)) - set(owners) for alias, owners in aliases.items()):
        aliases = {}  # Where one camera's alias is another's name, the two ways of counting would get mixed.
    return _closest(cameras, name) or [owner for alias in _closest(aliases, name) for owner in aliases[alias]]
