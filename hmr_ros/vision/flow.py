"""Follows encoded crops' landmarks into later images, at a small part of the cost of encoding them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import matvec
from hmr_ros.vision.crops import HEIGHT, Crops

UNLIKE = 0.8  # A window that differs by this share of its contrast is trusted half.
SURPRISING_PX = 16  # So is a window that lies this far from where its velocity would have taken it.
LEAST_CONTRAST = 6  # Grey levels.
LONGEST_GUESS_S = 0.2  # A landmark's velocity is extrapolated for at most this long.
MARGIN_PX = 48  # A region reaches this far past its outermost landmarks.
_WINDOW = np.mgrid[-4:5:2, -4:5:2].reshape(2, -1).T.astype(np.float32)
_NEIGHBOURS = np.array([[0, 0], [1, 0], [0, 1]])


@dataclass(frozen=True, eq=False)
class Flow:
    shifts: Float[Array, "points 2"]  # Pixels of the crop.
    trust: Float[Array, " points"]  # From 0, for a point that is lost, to 1.

    @classmethod
    def still(cls, count: int) -> "Flow":
        return cls(np.zeros((count, 2)), np.ones(count))

    def __add__(self, later: "Flow") -> "Flow":
        return Flow(self.shifts + later.shifts, 1 / (1 / self.trust + 1 / later.trust - 1))


@dataclass(frozen=True, eq=False)
class Region:
    """The part of a camera's images that lies round a crop's landmarks, at about the crop's scale.

    It runs along the image's own rows, which makes it four times as quick to read as the crop.
    """

    window: tuple[slice, slice]
    size: tuple[int, int]
    landmarks: Float[Array, "points 2"]  # Where they were in the region when the crop was encoded.
    from_crop: Float[Array, "points 2 2"]  # At each, from a shift in the crop to one in the region.
    to_crop: Float[Array, "points 2 2"]

    @classmethod
    def round(cls, camera: Camera, crop: Crops, landmarks: Float[Array, "points 2"]) -> "Region":
        rays = crop.rays(landmarks[:, None] + _NEIGHBOURS) @ camera.T_camera_world[:3, :3].T
        pixels = camera.lens.project(rays)
        pixels[np.isnan(pixels).any((1, 2))] = _NEIGHBOURS - 1e6  # The lens cannot see these, so they are lost.
        places, slopes = pixels[:, 0], (pixels[:, 1:] - pixels[:, :1]).swapaxes(1, 2)
        seen = camera.lens.holds(places)
        seen |= not seen.any()
        scale = np.sqrt((slopes[seen] ** 2).sum(1).mean())
        limit = np.array(camera.lens.size)
        low = np.clip(places[seen].min(0) - MARGIN_PX * scale, 0, limit - 1).astype(int)
        high = np.clip(places[seen].max(0) + MARGIN_PX * scale, low + 1, limit).astype(int)
        size = np.clip((high - low) / scale, MARGIN_PX, 2 * HEIGHT).astype(int)
        stride = max(int(scale), 1)
        window = slice(low[1], high[1], stride), slice(low[0], high[0])
        zoom = size / (high[0] - low[0], len(range(low[1], high[1], stride)) * stride)
        from_crop = slopes * zoom[:, None]
        inside = (places - low + (0.5, stride / 2)) * zoom - 0.5
        return cls(window, tuple(size), inside, from_crop, np.linalg.inv(from_crop))

    def cut(self, image: Image) -> Array:
        rows = image.planes[0][self.window].copy()  # Whole rows come out of memory faster than samples.
        return np.ascontiguousarray(Image((cv2.resize(rows, self.size),), image.colours).grey)


@dataclass(frozen=True, eq=False)
class Trail:
    """What is kept of a crop in order to follow it into the camera's next image."""

    region: Region
    grey: Array  # The region in the last image.
    velocities: Float[Array, "points 2"]  # Of the landmarks, in the crop's pixels a second.


def _lucas_kanade(before: Array, after: Array, start: Array, guess: Array) -> tuple[Array, ...]:
    """Where the points end, whether they were found, how unlike their windows are, and samples of the windows."""
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        start,
        guess,
        winSize=(9, 9),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-5,
    )
    return ends, found, errors, cv2.remap(before, start[:, None] + _WINDOW, None, cv2.INTER_NEAREST)  # type: ignore[call-overload]


def follow(
    trails: Sequence[Trail],
    images: Sequence[Image],
    shifts: Float[Array, "crops points 2"],
    elapsed: Float[Array, " crops"],
) -> list[tuple[Trail, Flow]]:
    """Follows each trail's landmarks into its image, from where their `shifts` so far have left them.

    A landmark that is lost goes on at the velocity that it had.
    """
    regions = [trail.region for trail in trails]
    from_crop = np.array([region.from_crop for region in regions])
    start = np.array([region.landmarks for region in regions]) + matvec(from_crop, shifts)
    guess = np.array([trail.velocities for trail in trails]) * np.minimum(elapsed, LONGEST_GUESS_S)[:, None, None]
    expected = start + matvec(from_crop, guess)
    greys = list(map(Region.cut, regions, images))
    results = map(_lucas_kanade, [trail.grey for trail in trails], greys, start.astype("f4"), expected.astype("f4"))
    ends, found, errors, samples = map(np.array, zip(*results, strict=True))

    unlike = np.where(found, errors, 255)[..., 0] / (samples.std(-1, np.float32) + LEAST_CONTRAST)
    surprise = matvec(np.array([region.to_crop for region in regions]), np.where(found, ends - expected, 0))
    doubt = (unlike / UNLIKE) ** 2 + (surprise * surprise).sum(-1) / SURPRISING_PX**2
    steps = guess + surprise / (1 + doubt[..., None] ** 2)
    velocities = steps / np.maximum(elapsed, 1e-3)[:, None, None]
    trust = 1 / (1 + doubt)
    return [
        (Trail(region, greys[row], velocities[row]), Flow(steps[row], trust[row])) for row, region in enumerate(regions)
    ]
