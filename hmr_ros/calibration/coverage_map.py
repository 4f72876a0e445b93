"""A map of how many cameras see each place in the zones, so that a blind corner shows before anyone stands in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.render.overlay import label
from hmr_ros.zones.files import Zones
from hmr_ros.zones.keeper import cameras_at

CELL_PX = 4
COLOURS = np.array([(190, 40, 40), (200, 150, 30), (70, 140, 70), (40, 170, 110)], np.uint8)  # By the count.
LEGEND = "Cameras: red 0, amber 1, green 2 or more"


def coverage_map(zones: Zones, cameras: Sequence[Camera], side_px: int) -> Array:
    """From above, with x to the right. A place outside the watched zones is judged at the first one's heights."""
    places = np.concatenate([own.outline for own in zones.watch + zones.ignore] + [c.centre[None, :2] for c in cameras])
    middle, span = (places.min(0) + places.max(0)) / 2, 1.25 * np.ptp(places, axis=0).max()
    steps = ((np.arange(side_px // CELL_PX) + 0.5) * CELL_PX / side_px - 0.5) * span
    grid = (np.dstack(np.meshgrid(steps, -steps)) + middle).reshape(-1, 2)

    def colours(heights: Array, wanted: Array) -> Array:
        columns = np.stack(np.broadcast_arrays(wanted[:, :1], wanted[:, 1:], heights), -1)
        return COLOURS[cameras_at(columns, cameras, zones).clip(max=len(COLOURS) - 1)]

    def pixels(points: Array) -> Array:
        return np.rint(((points - middle) * (1, -1) / span + 0.5) * side_px).astype(np.int32)

    cells = colours(zones.watch[0].columns[0, :, 2], grid) // 3
    for volume in reversed(zones.watch):
        inside = volume.holds(np.c_[grid, np.full(len(grid), volume.bottom)])
        cells[inside] = colours(volume.columns[0, :, 2], grid[inside])
    picture = cv2.resize(cells.reshape(len(steps), -1, 3), (side_px, side_px), interpolation=cv2.INTER_NEAREST)
    for volume in zones.watch + zones.ignore:
        cv2.polylines(
            picture, [pixels(volume.outline)], True, [255 if volume in zones.watch else 140] * 3, 1, cv2.LINE_AA
        )
        label(picture, volume.name, pixels(volume.outline).min(0) + np.array([4, 18]))
    for camera in cameras:
        cv2.circle(picture, pixels(camera.centre[:2]).tolist(), 5, (255, 255, 255), -1, cv2.LINE_AA)
        label(picture, camera.name, pixels(camera.centre[:2]) + np.array([-20, -10]))
    label(picture, LEGEND, (8, 22))
    label(picture, f"From above: {span:.1f} m across", (8, side_px - 10))
    return picture
