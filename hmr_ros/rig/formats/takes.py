"""Which camera a video means when its name, or the calibration's, also holds the take: walk_2024-03-01-camA."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import takewhile

from hmr_ros.geometry.cameras import Camera
from hmr_ros.rig.formats.names import matching

LABEL = re.compile(r"(?<![a-z])(?:camera|cam|port)[ _-]?(\d+|[a-z](?![a-z]))")
COUNTER = re.compile(r"\d{1,3}|[a-z]")  # On its own, such a word may as well count takes or days.
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class _Name:
    """`own` is the span of `words` that is left without the start and the end that all its fellows share."""

    def __init__(self, name: str) -> None:
        plain = unicodedata.normalize("NFC", HUMP.sub(" ", name)).casefold()
        self.words = _words(LABEL.sub(r" \1 ", plain))
        self.labels = _words(" ".join(LABEL.findall(plain)))
        self.own = range(len(self.words))

    def holds(self, words: Sequence[str]) -> bool:
        """Whether these words come in a row, and reach into what tells this name from its fellows."""
        return any(
            self.words[start : start + len(words)] == words
            for start in range(max(self.own.start - len(words) + 1, 0), self.own.stop)
        )


def _words(text: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W_]+", text)]


def _shared(names: list[list[str]]) -> int:
    """How many words all the names start with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _fellows(names: Sequence[str]) -> dict[str, _Name]:
    fellows = {name: _Name(name) for name in names}
    if len(fellows) > 1:
        start = _shared([name.words for name in fellows.values()])
        end = _shared([name.words[start:][::-1] for name in fellows.values()])
        for name in fellows.values():
            name.own = range(start, len(name.words) - end)
    return fellows


def _held(video: _Name, cameras: Mapping[str, list[str]], alone: bool) -> list[str]:
    """The cameras whose words the video's name holds. `front_left` wins over `left`."""

    def held(words: list[str]) -> bool:
        if len(words) == 1 and COUNTER.fullmatch(words[0]) and (video.labels or alone):
            return words[0] in video.labels
        return bool(words) and video.holds(words)

    found = {key: f" {' '.join(words)} " for key, words in cameras.items() if held(words)}
    return [key for key, own in found.items() if not any(own in other and own != other for other in found.values())]


def _loosely(video: _Name, cameras: Mapping[str, _Name], alone: bool) -> list[str]:
    whole = {key: name.words for key, name in cameras.items()}
    labels = {key: name.labels for key, name in cameras.items()}
    labels_differ = len({tuple(own) for own in labels.values()}) == len(cameras)
    # A name of numbers alone, such as Panoptic's 00_03, has no take to leave out.
    own = {
        key: name.words[name.own.start : name.own.stop] for key, name in cameras.items() if re.search("[^\\d_]", key)
    }
    return (
        _held(video, whole, alone)
        or [key for key in cameras if labels_differ and video.labels and labels[key] == video.labels]
        or _held(video, own, alone)
    )


def matching_takes(cameras: Mapping[str, Camera], videos: Sequence[str]) -> dict[str, list[str]]:
    """The cameras that each video of one recording may mean. One that a video names plainly is no other's."""
    plain = {video: matching(cameras, video) for video in videos}
    taken = {keys[0] for keys in plain.values() if len(keys) == 1}
    keys = _fellows(list(cameras))
    # A name that holds no camera's, such as that of a folder of notes, does not show what the take is.
    names = _fellows([video for video in videos if not plain[video] and _loosely(_Name(video), keys, alone=False)])
    return plain | {
        video: [key for key in _loosely(name, keys, alone=len(names) == 1) if key not in taken]
        for video, name in names.items()
    }
