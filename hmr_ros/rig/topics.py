"""Which topics are a camera's, as real drivers name them."""

import re
from collections.abc import Collection, Iterable, Mapping

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry.cameras import Camera
from hmr_ros.rig.formats.names import matching

NOT_COLOUR = {"depth", "infra", "infrared", "ir", "disparity", "confidence", "mask", "overlay", "gray", "grey", "zstd"}
RENDITION_WORDS = {"image", "raw", "rect", "rectified", "color", "mono", "compressed"}
EYES = {"left", "right"}
# What comes before this is only the device's name.
SAYS_COLOUR = re.compile(r"^/(?!hmr/|humans/).*(?=/(rgb|color)/)")
RENDITION = re.compile(r"/image(_raw|_rect|_color|_mono|_compressed)*$")
TRANSPORT = "/compressed"
RECTIFIED = ("auto", "all", "none")
RECTIFIED_HELP = "Whether the images are rectified. With `auto`, those whose topic has the word `rect` or `rectified`."


def words(topic: str) -> list[str]:
    """Those of `/cam2/compressedDepth` are cam, 2, compressed and depth."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", topic)]


def is_rectified(topic: str, setting: str = "auto") -> bool:
    return setting == "all" or (setting == "auto" and not {"rect", "rectified"}.isdisjoint(words(topic)))


def _is_colour(topic: str) -> bool:
    own = words(SAYS_COLOUR.sub("", topic))
    return NOT_COLOUR.isdisjoint(own) and "/humans/" not in topic and not is_of_a_pair(topic)


def is_of_a_pair(topic: str) -> bool:
    """A stream that is called `stereo` holds both eyes side by side, or their depth."""
    return _stream(topic)[-1:] == ("stereo",)


def _stream(topic: str) -> tuple[str, ...]:
    """The same for a camera's raw, rectified and compressed images."""
    return tuple(word for word in words(topic.removesuffix("/camera_info")) if word not in RENDITION_WORDS)


def _best_renditions(topics: Iterable[str]) -> list[str]:
    """One topic for each camera: in colour, not rectified, not compressed. A device's `rgb` goes before its eyes."""
    best: dict[tuple[str, ...], str] = {}
    for topic in sorted(topics, key=lambda t: ("mono" in words(t), is_rectified(t), "compressed" in words(t), t)):
        best.setdefault(_stream(topic), topic)
    return sorted(
        topic
        for stream, topic in best.items()
        if not (len(stream) > 1 and stream[-1] in EYES and (*stream[:-1], "rgb") in best)
    )


def image_topic(camera: str, topics: Iterable[str]) -> str:
    """`camera` is one of the published image `topics`, or a namespace with one colour camera under it."""
    published, camera = set(topics), camera.rstrip("/")
    if camera in published:
        return camera
    under = _best_renditions(
        topic for topic in published if topic.startswith(f"{camera}/") and _is_colour(topic[len(camera) :])
    )
    if len(under) == 1:
        return under[0]
    if under:
        raise HmrError(f"{camera} has several cameras: {', '.join(under)}. Name one of them in `cameras`")
    raise HmrError(
        f"waiting for an image topic at or under {camera or '/'}. Start its driver, or check `ros2 topic list`"
    )


def colour_cameras(topics: Iterable[str]) -> dict[str, str]:
    """Each camera's namespace, and the best of its image topics."""
    best = _best_renditions(filter(_is_colour, topics))
    return dict(sorted((RENDITION.sub("", t.removesuffix(TRANSPORT)).strip("/") or t[1:], t) for t in best))


def depth_topic(colour: str, topics: Collection[str]) -> str:
    """The depth of the same device that is likeliest to be aligned with this image, if any. Its frame will tell."""

    def device(topic: str) -> str | None:
        parts = topic.split("/")
        for index, part in reversed(list(enumerate(parts))):
            if "depth" in words(part) or (part == "stereo" and parts[index + 1 : index + 2] == ["image_raw"]):
                if index and ("depth" in words(parts[index - 1]) or part == "compressedDepth"):
                    continue
                return "/".join(parts[:index])
        return None

    def rank(topic: str) -> tuple[int, bool, bool, str]:
        own = words(topic)
        return -len(device(topic) or ""), {"aligned", "registered"}.isdisjoint(own), "compressed" in own, topic

    found = [
        topic
        for topic in topics
        if (name := device(topic)) is not None and colour.startswith(f"{name}/") and topic != colour
        if {"infra", "ir", "confidence", "disparity", "zstd", "theora"}.isdisjoint(words(topic[len(name) :]))
        if not (topic.endswith(TRANSPORT) and f"{topic}Depth" in topics)
    ]
    return min(found, key=rank, default="")


def may_be_an_eye(info_topic: str) -> bool:
    """Whether this CameraInfo may be that of a stereo pair's first camera. Depth has one in that frame too."""
    return not is_of_a_pair(info_topic) and {"depth", "disparity", "confidence"}.isdisjoint(_stream(info_topic)[-3:])


def calibrated_as(rig: Mapping[str, Camera], camera: str) -> Camera:
    """The file's camera whose name is a part of the topic's, or several parts in a row."""
    path = f"/{camera.casefold().strip('/')}/"
    spellings = {name: {topic_name(name).casefold(), name.casefold().strip("/")} for name in rig}
    matches = [rig[name] for name in rig if any(f"/{spelling}/" in path for spelling in spellings[name])]
    if not matches:  # As a file's name would: `/camera2/image_raw` is a file's "02".
        parts = (camera, *camera.split("/"))
        matches = [rig[name] for name in {name for part in parts if part for name in matching(rig, part)}]
    if len(matches) != 1:
        raise HmrError(
            f"The calibration's cameras are {', '.join(rig)}. Exactly one of those must be a part of {camera}."
        )
    return matches[0]


def info_topic(image: str) -> str:
    return image.removesuffix(TRANSPORT).rpartition("/")[0] + "/camera_info"


def topic_name(camera: str) -> str:
    """A file's name as one part of a topic's or a frame's."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", camera).strip("_")
    return name if name[:1].isalpha() else f"cam_{name}".rstrip("_")
