"""One camera's folder of OpenPose's JSON, a file for each frame."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.recordings.numbering import Timeline
from hmr_ros.recordings.sources import Source

LARGEST_JSON_BYTES = 1 << 22

# The extended layouts follow the table in Pose2Sim's skeletons.py.
# Where COCO's 17 keypoints, the big toes and the heels stand in each layout; -1 where it lacks one.
LAYOUTS = {
    "COCO_17": (17, [*range(17), -1, -1, -1, -1]),
    "COCO_18": (18, [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10, -1, -1, -1, -1]),
    "BODY_25": (25, [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11, 19, 22, 21, 24]),
    "BODY_25B": (25, [*range(17), 19, 22, 21, 24]),
    "HALPE_26": (26, [*range(17), 20, 21, 24, 25]),
    "BLAZEPOSE": (33, [0, 2, 5, 7, 8, *range(11, 17), *range(23, 29), 31, 32, 29, 30]),
    "HALPE_68": (68, [*range(17), 20, 21, 24, 25]),
    "COCO_133": (133, [*range(17), 17, 20, 19, 22]),
    "BODY_135": (135, [*range(17), 19, 22, 21, 24]),
    "HALPE_136": (136, [*range(17), 20, 21, 24, 25]),
}
MID_HIP, HIPS_OF_BODY_25 = 8, [9, 12]
SNIFFED_PEOPLE = 30


def _people(path: Path) -> list[Array]:
    try:
        if path.stat().st_size > LARGEST_JSON_BYTES:
            raise ValueError("it is larger than 4 MiB")
        people = [person["pose_keypoints_2d"] for person in json.loads(path.read_bytes())["people"] if person]
        arrays = [np.array(person, float).reshape(-1, 3) for person in people if len(person)]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise HmrError(
            f"Cannot read the keypoints in {path} ({error}). Expected OpenPose's `people` with `pose_keypoints_2d`."
        ) from error
    return [np.where(np.isfinite(person).all(1, keepdims=True), person, 0) for person in arrays]


def _layout(files: Sequence[Path]) -> str:
    """By the number of keypoints. Of the two with 25, only BODY_25 has one midway between two others."""
    people: list[Array] = []
    for path in files:
        people += _people(path)
        if len(people) >= SNIFFED_PEOPLE:
            break
    count = len(people[0]) if people else 17
    if count == 25:
        trios = np.array([person[[MID_HIP, *HIPS_OF_BODY_25]] for person in people if len(person) == count])
        middle, right, left = trios[(trios[..., 2] > 0).all(1), :, :2].swapaxes(0, 1)
        off, width = np.linalg.norm([middle - (left + right) / 2, left - right], axis=-1)
        return "BODY_25" if off.sum() <= 0.2 * width.sum() else "BODY_25B"
    for name, (size, _) in LAYOUTS.items():
        if size == count:
            return name
    raise HmrError(f"The people in {files[0].parent} have {count} keypoints. Use one of {', '.join(LAYOUTS)}.")


def keypoint_folder(name: str, timeline: Timeline) -> Source:
    layout = _layout(timeline.files)
    size, order = LAYOUTS[layout]

    def read() -> Iterator[tuple[float, Array]]:
        for stamp, path in zip(timeline.stamps, timeline.files, strict=True):
            people = _people(path)
            if any(len(person) != size for person in people):
                raise HmrError(f"{path} is not in {layout}, as the files before it are. Use one layout for a camera.")
            yield stamp, np.pad(np.reshape(people, (-1, size, 3)), ((0, 0), (0, 1), (0, 0)))[:, order]

    return Source(name, timeline.period, timeline.frames, read, keypoints=True)
