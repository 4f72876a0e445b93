"""Which topics are a camera's, as real drivers name them."""

import re
from collections.abc import Iterable, Mapping

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry.cameras import Camera
from hmr_ros.rig.formats.names import matching

NOT_COLOUR = re.compile(
    r"[dD]epth|infra|disparity|confidence|mask|overlay|/ir(/|$)|/stereo/image|_gray|/gray/|/humans/|/zstd$"
)
SAYS_COLOUR = re.compile(r"^/(?!hmr/|humans/).*(?=/(rgb|color)/)")  # What comes before that is only the device's name.
RENDITION = re.compile(r"/image(_raw|_rect|_color|_mono|_compressed)*$")
TRANSPORT = "/compressed"
RECTIFIED = ("auto", "all", "none")
RECTIFIED_HELP = "Whether the images are rectified. With `auto`, those whose topic has the word `rect` or `rectified`."


def image_topic(camera: str, topics: Iterable[str]) -> str:
    """`camera` is one of the published image `topics`, or a namespace with one colour topic under it."""
    published, camera = set(topics), camera.rstrip("/")
    if camera in published:
        return camera
    under = sorted(
        topic
        for topic in published
        if topic.startswith(f"{camera}/") and not NOT_COLOUR.search(topic[len(camera) :])
        if not (topic.endswith(TRANSPORT) and topic.removesuffix(TRANSPORT) in published)
    )
    if len(under) == 1:
        return under[0]
    if under:
        raise HmrError(f"{camera} has several image topics: {', '.join(under)}. Name one of them in `cameras`")
    raise HmrError(
        f"waiting for an image topic at or under {camera or '/'}. Start its driver, or check `ros2 topic list`"
    )


def colour_cameras(topics: Iterable[str]) -> dict[str, str]:
    """Each camera's namespace, and the best of its image topics: in colour, not rectified, not compressed."""
    cameras: dict[str, str] = {}
    for topic in sorted(topics, key=lambda topic: ("_mono" in topic, "rect" in topic, "compressed" in topic, topic)):
        if not NOT_COLOUR.search(SAYS_COLOUR.sub("", topic)):
            cameras.setdefault(RENDITION.sub("", topic.removesuffix(TRANSPORT)).strip("/") or topic[1:], topic)
    return dict(sorted(cameras.items()))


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
