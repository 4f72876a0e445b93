"""Which topics are a camera's, as real drivers name them."""

import re
from collections.abc import Iterable

from hmr_ros.data.errors import HmrError

NOT_COLOUR = re.compile(r"depth|infra|disparity|confidence|mask|overlay|/ir(/|$)|/stereo/|_gray|/gray/|/humans/")
TRANSPORT = "/compressed"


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


def info_topic(image: str) -> str:
    return image.removesuffix(TRANSPORT).rpartition("/")[0] + "/camera_info"


def topic_name(camera: str) -> str:
    """A file's name as one part of a topic's or a frame's."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", camera).strip("_")
    return name if name[:1].isalpha() else f"cam_{name}".rstrip("_")
