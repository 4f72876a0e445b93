"""What it means that a camera does not see a track."""

from collections.abc import Mapping, Sequence

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.tracking.track import Track
from hmr_ros.vision.boxes import Detection

LEAST_PX_PER_M = 20  # A person who is smaller than this in an image is of no use there.
STILL_M_S, WALKING_M_S = 0.1, 1.0
NOTICED_S = 0.25  # A mesh may be lost this long before its person reaches the image's border.
UPRIGHT = np.cos(np.radians(45))


def empty_views(track: Track, cameras: Mapping[str, Camera]) -> float:
    """For someone whom one camera sees: how many others have their place in view, wherever on its ray that is."""
    estimate = track.estimate
    if estimate.origin is None:
        return 0
    along_ray = estimate.origin + np.reshape([0.8, 1, 1.25], (3, 1, 1)) * (estimate.points - estimate.origin)
    return sum(
        float(camera.sees(along_ray).mean())
        for name, camera in cameras.items()
        if name not in estimate.cameras
        if camera.lens.matrix[0, 0] > LEAST_PX_PER_M * np.linalg.norm(estimate.pose.position - camera.centre)
    )


def is_leaving(track: Track, cameras: Mapping[str, Camera]) -> bool:
    """Whether the person was on their way out of every camera's view when they were last seen."""

    def in_view(points: Array) -> float:
        return max(float(camera.sees(points).mean()) for camera in cameras.values())

    now = in_view(track.estimate.points)
    ahead = track.heading - track.up * (track.up @ track.heading)  # To fall out of the image is not to leave.
    speed = float(np.linalg.norm(ahead))
    on_their_feet = track.estimate.pose.rotation[:, 1] @ track.up > UPRIGHT
    if speed > STILL_M_S and on_their_feet:  # A box that the image's border cuts off moves more slowly than its person.
        ahead *= max(speed, WALKING_M_S) / speed
    at_the_border = min(now, in_view(track.estimate.points + track.heading * NOTICED_S)) < 1
    return at_the_border and in_view(track.estimate.points + ahead) < max(2 * now / 3, 0.2)


def is_walking_out(track: Track, detections: Sequence[Detection]) -> bool:
    """Whether these boxes are the last of someone who leaves. They stay at the border, though the person goes on."""
    at_the_side = all(own.cut_sides[::2].any() and not own.low for own in detections)
    return at_the_side and is_leaving(track, {own.camera.name: own.camera for own in detections})
