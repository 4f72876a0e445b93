"""What a person looks like: colours that tell people apart, and whether anything has moved."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.body.landmarks import POINT
from hmr_ros.data.views import CHANGE, View
from hmr_ros.geometry import Array
from hmr_ros.tracking.scanning import box_of

# Each region's colour is taken along the lines between these points, which lie inside the silhouette.
REGIONS = (
    (("chest", "back"), ("belly", "loins"), ("left_ribs", "right_ribs"), ("left_waist", "right_waist")),
    (
        ("left_hip", "left_knee"),
        ("right_hip", "right_knee"),
        ("left_lap", "left_hamstring"),
        ("right_lap", "right_hamstring"),
    ),
    (
        ("left_knee", "left_ankle"),
        ("right_knee", "right_ankle"),
        ("left_shoulder", "left_elbow"),
        ("right_shoulder", "right_elbow"),
    ),
)
_ENDS = np.array([[[POINT[name] for name in line] for line in region] for region in REGIONS])
_ALONG = np.array([[0.65, 0.35], [0.5, 0.5], [0.35, 0.65]])

PATCH_SAMPLES = 48
MARGIN = 0.08
STILL = 0.005  # The share of a person's box that may change.


def colours(crops: Array, pixels: Array) -> Array:
    """(3, 3) from 0 to 1, from crops' bytes (V, H, W, 3) and the body's pixels in them (V, P, 2)."""
    x, y = np.moveaxis((_ALONG @ pixels[:, _ENDS]).clip(0, np.array(crops.shape[2:0:-1]) - 1).astype(int), -1, 0)
    samples = crops[np.arange(len(crops))[:, None, None, None], y, x]
    return np.median(samples.swapaxes(0, 1).reshape(len(REGIONS), -1, 3), 1) / 255


class Snapshot:
    """The pixels round a person in some views, to compare later ones with."""

    def __init__(self, views: Sequence[View], points: Array) -> None:
        self._patches = {}
        for view in views:
            left, top, right, bottom = box_of(view.camera, points, MARGIN)
            stride = max(int(np.sqrt((right - left) * (bottom - top)) / PATCH_SAMPLES), 1)
            window = slice(top, bottom, stride), slice(left, right, stride)
            self._patches[view.camera.name] = view.camera, window, view.image.grey[window].astype(np.int16)

    def matches(self, views: Sequence[View], others: Sequence[Array]) -> bool:
        """Whether those cameras are all there, unmoved, and show the same wherever no other person passes."""
        now, compared = {view.camera.name: view for view in views}, False
        for name, (camera, (rows, columns), before) in self._patches.items():
            if name not in now or not camera.same_as(now[name].camera):
                return False
            if np.count_nonzero(np.abs(now[name].image.grey[rows, columns] - before) > CHANGE) < STILL * before.size:
                compared = True
                continue
            boxes = (box_of(camera, points, MARGIN) for points in others)
            if not any(
                a < columns.stop and c > columns.start and b < rows.stop and d > rows.start for a, b, c, d in boxes
            ):
                return False
        return compared
