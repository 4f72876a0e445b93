"""Where each camera saw the marker, and when."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hmr_ros.calibration.marker import CORNERS
from hmr_ros.calibration.marker_corners import markers_in
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import View
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.inference.threads import one_blas_thread, parallel_map

LYING_SAMPLES, CARRIED_SAMPLES = 30, 200  # Of each camera, spread over the recording.
MOVED_PX = 1.0


def _poses(rays: Float[Array, "4 3"]) -> Float[Array, "2 4 4"]:
    """A flat square looks almost the same in two poses. The likelier is first."""
    _, turns, shifts, _ = cv2.solvePnPGeneric(
        CORNERS, rays[:, :2] / rays[:, 2:], np.eye(3), None, flags=cv2.SOLVEPNP_IPPE
    )
    return rigid(exp(np.array(turns)[..., 0]), np.array(shifts)[..., 0])


@dataclass(frozen=True, eq=False)
class Sightings:
    """Of one camera."""

    camera: Camera
    stamps: Float[Array, " sightings"]
    rays: Float[Array, "sightings 4 3"]
    poses: Float[Array, "sightings 2 4 4"]  # T_camera_marker for a side of 1.

    @classmethod
    def of(cls, camera: Camera, stamps: Array, rays: Array) -> "Sightings":
        return cls(camera, stamps, rays, np.reshape([_poses(own) for own in rays], (-1, 2, 4, 4)))

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, index: Array) -> "Sightings":
        return Sightings(self.camera, self.stamps[index], self.rays[index], self.poses[index])

    @property
    def focal(self) -> float:
        return float(self.camera.lens.matrix[0, 0])

    @property
    def plane(self) -> Float[Array, "sightings 4 2"]:
        return self.rays[..., :2] / self.rays[..., 2:]

    @property
    def sides(self) -> Float[Array, " sightings"]:
        """The longest side of each, in radians."""
        return np.linalg.norm(self.rays - np.roll(self.rays, 1, 1), axis=-1).max(1)

    def at_rest(self) -> "Sightings":
        """One sighting that stands for all those of a marker that lies still."""
        if not len(self):
            return self
        rays = np.median(self.rays, 0)
        away = np.linalg.norm((self.rays - rays).mean(1), axis=-1) * self.focal
        if away.max() > MOVED_PX and np.sort(away)[-2:].min() > MOVED_PX:  # One stray sighting proves nothing.
            raise HmrError(
                f"The marker or {self.camera.name} moves during the recording, by {away.max():.0f} pixels. Put the "
                "marker in its place before you record. If the arm carries it, give --marker-on."
            )
        return Sightings.of(self.camera, self.stamps[:1], rays[None])


def _marker_in(view: View) -> Array | None:
    found = markers_in(view.image.grey, view.camera.lens)
    if len(found) > 1:
        raise HmrError(
            f"{view.camera.name} sees {len(found)} copies of the marker. Record again with only one in view."
        )
    return found[0] if found else None


def sightings_in(frames: Iterable[Sequence[View]], names: Sequence[str], every: int) -> list[Sightings]:
    """Looks at one in `every` of each camera's images."""
    cameras: dict[str, Camera] = {}
    counts = dict.fromkeys(names, 0)
    stamps: dict[str, list[float]] = {name: [] for name in names}
    rays: dict[str, list[Array]] = {name: [] for name in names}
    with one_blas_thread():
        for views in frames:
            due = [view for view in views if counts[view.camera.name] % every == 0]
            for view in views:
                counts[view.camera.name] += 1
                cameras[view.camera.name] = view.camera
            for view, found in zip(due, parallel_map(_marker_in, due), strict=True):
                if found is not None:
                    stamps[view.camera.name].append(view.stamp)
                    rays[view.camera.name].append(found)
    if lacking := [name for name in names if name not in cameras]:
        raise HmrError(f"{lacking[0]} has no image that can be used. Leave it out with --cameras.")
    return [Sightings.of(cameras[name], np.array(stamps[name]), np.reshape(rays[name], (-1, 4, 3))) for name in names]
