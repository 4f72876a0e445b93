"""Applies the zones to each frame: whom to leave out, who is in each zone, and how many cameras watch it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from hmr_ros.body.volumes import shell
from hmr_ros.data.bodies import Body
from hmr_ros.data.errors import HmrError
from hmr_ros.data.zones import ZoneReport
from hmr_ros.geometry import Array, Float, Int, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.vision.boxes import Detection
from hmr_ros.vision.observations import Observation
from hmr_ros.zones.files import Zones
from hmr_ros.zones.volumes import Volume, in_polygon

MASKED_SHARE = 0.8  # A new person of whom this much lies in a mask is taken for what the mask hides.
SMALLEST_SHARE = 0.1  # Of the image's height. The search may miss someone who is smaller.
STATURE_M = 1.7

Locator = Callable[[str, float], Array]  # From a frame's name and a stamp to T_frame_world. It may raise an HmrError.


def _masked(masks: Sequence[Array], pixels: Float[Array, "*batch 2"]) -> Array:
    return np.any([np.zeros(pixels.shape[:-1], bool), *(in_polygon(mask, pixels) for mask in masks)], 0)


def cameras_at(
    columns: Float[Array, "places heights 3"], cameras: Iterable[Camera], zones: Zones
) -> Int[Array, " places"]:
    """How many cameras would find someone at each place in the world. Furniture is not known."""
    counts = np.zeros(len(columns), int)
    for camera in cameras:
        pixels = camera.project(columns)
        shown = camera.lens.holds(pixels) & ~_masked(zones.masks_of(camera.name), pixels)
        stature_px = (
            camera.lens.matrix[1, 1] * STATURE_M / np.linalg.norm(columns[:, 0] - camera.centre, axis=1).clip(0.1)
        )
        counts += (shown.mean(1) > 0.5) & (stature_px > SMALLEST_SHARE * camera.lens.size[1])
    return counts


@lru_cache(maxsize=128)
def _coverage(volume: Volume, T_zone_world: bytes, cameras: tuple[Camera, ...], zones: Zones) -> tuple[int, float]:
    T_world_zone = transforms.invert(np.frombuffer(T_zone_world).reshape(4, 4))
    counts = cameras_at(transforms.apply(T_world_zone, volume.columns), cameras, zones)
    return int(counts.min()), float((counts > 0).mean())


class ZoneKeeper:
    def __init__(self, zones: Zones, locate: Locator = lambda frame, stamp: np.eye(4)) -> None:
        """By default, the zones' frames are all taken for the world."""
        self.zones = zones
        self._locate = locate

    def place(self, volume: Volume, stamp: float) -> Array:
        """T_zone_world."""
        return self._locate(volume.frame, stamp) if volume.frame else np.eye(4)

    def hides(self, found: Observation | Detection) -> bool:
        """Only newcomers are asked about, so someone who walks in front of a screen is still followed."""
        if not (masks := self.zones.masks_of(found.camera.name)):
            return False
        if isinstance(found, Detection):
            pixels = np.dstack(np.meshgrid(*np.linspace(found.box[:2], found.box[2:], 12)[1:-1].T))
            return bool(_masked(masks, pixels).mean() > MASKED_SHARE)
        masked = _masked(masks, found.camera.project(found.camera.centre + found.rays))
        return bool(masked @ found.scores > MASKED_SHARE * found.scores.sum())

    def kept(self, bodies: tuple[Body, ...], stamp: float) -> tuple[Body, ...]:
        """Without those who are wholly in a zone to ignore, unless they also reach into one to watch."""
        if not self.zones.ignore:
            return bodies
        return tuple(body for body in bodies if not self._is_ignored(body, stamp))

    def _is_ignored(self, body: Body, stamp: float) -> bool:
        with suppress(HmrError):  # Where a zone cannot be placed, nobody is left out.
            inside = [own.holds(transforms.apply(self.place(own, stamp), body.joints)) for own in self.zones.ignore]
            return bool(np.any(inside, 0).all()) and not any(
                own.holds(transforms.apply(self.place(own, stamp), shell(body))).any() for own in self.zones.watch
            )
        return False

    def reports(self, bodies: Sequence[Body], cameras: Mapping[str, Camera], stamp: float) -> tuple[ZoneReport, ...]:
        """`cameras` are those that work. A person is in a zone if their skin may be, within the joints' uncertainty."""
        skins = {body.id: np.concatenate([body.joints, shell(body)]) for body in bodies if self.zones.watch}
        reports = []
        for volume in self.zones.watch:
            try:
                T_zone_world = self.place(volume, stamp)
            except HmrError as error:
                reports.append(ZoneReport(volume.name, fault=str(error)))
                continue
            people = tuple(id for id, skin in skins.items() if volume.holds(transforms.apply(T_zone_world, skin)).any())
            coverage = _coverage(volume, T_zone_world.round(4).tobytes(), tuple(cameras.values()), self.zones)
            reports.append(ZoneReport(volume.name, people, *coverage))
        return tuple(reports)
