"""Makes a render look like a photograph: a background, things in the way, and a camera's flaws."""

from pathlib import Path

import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array

HELD_OUT_EVERY = 5
LONGEST_SIDE_PX = 900


class Photographs:
    def __init__(self, images: list[Array], rng: np.random.Generator) -> None:
        self._images, self._rng = images, rng

    @classmethod
    def load(cls, folders: tuple[Path, ...], held_out: bool) -> "Photographs":
        paths = sorted(path for folder in folders for path in folder.rglob("*") if path.suffix.lower() == ".jpg")
        images = []
        for number, path in enumerate(paths):
            if (number % HELD_OUT_EVERY == 0) == held_out and (image := cv2.imread(str(path))) is not None:
                scale = min(LONGEST_SIDE_PX / max(image.shape), 1)
                images.append(cv2.resize(image[..., ::-1], None, None, scale, scale, cv2.INTER_AREA))
        if not images:
            raise HmrError(f"Too few .jpg photographs under {', '.join(map(str, folders))}. Give at least two.")
        return cls(images, np.random.default_rng(0))

    def drawn_by(self, rng: np.random.Generator) -> "Photographs":
        return Photographs(self._images, rng)

    def patch(self, size: tuple[int, int]) -> Array:
        """A random piece of a photograph, turned and recoloured."""
        rng = self._rng
        image = self._images[rng.integers(len(self._images))]
        scale = min(image.shape[:2]) / max(size) * rng.uniform(0.25, 1.2)
        warp = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 15) + 90 * rng.integers(4), scale)
        warp[:, 2] = rng.random(2) * image.shape[1::-1]
        piece = cv2.warpAffine(image, warp, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT)
        saturation = rng.uniform(0.15, 1)
        colours = saturation * np.eye(3)[rng.permutation(3)] + (1 - saturation) / 3
        return cv2.transform(piece, np.c_[colours * rng.uniform(0.5, 1.2), np.full(3, rng.uniform(0, 50))])

    def room(self, size: tuple[int, int]) -> Array:
        """A photograph with the plain faces, poles and edges of furniture over it."""
        rng, image = self._rng, self.patch(size)
        for _ in range(rng.integers(12)):
            box = tuple(rng.random(2) * size), tuple(np.exp(rng.uniform(0.5, 5.3, 2))), rng.normal(0, 12)
            colour = (rng.uniform(10, 240) + rng.normal(0, 18, 3)).tolist()
            cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA)
        return image

    def cover(self, image: Array, box: tuple[tuple[float, float], tuple[float, float], float], black: bool) -> None:
        """Hide a box (centre, size, degrees) behind an object, or behind the image's edge."""
        mask = np.zeros(image.shape[:2], np.uint8)
        cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), [1])
        cv2.copyTo(np.zeros_like(image) if black else self.room((image.shape[1], image.shape[0])), mask, image)


def over(rgba: Array, background: Array) -> Array:
    """Composite a render whose colours are already multiplied by their alpha."""
    clear = cv2.cvtColor(255 - rgba[..., 3], cv2.COLOR_GRAY2RGB)
    return cv2.add(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.multiply(background, clear, scale=1 / 255))


def pixelate(image: Array, centre: Array, radius: float) -> None:
    """As faces are made anonymous, after which the encoder may swap left and right."""
    (left, top), (right, bottom) = np.clip([centre - radius, centre + radius], 0, None).astype(int)
    if (face := image[top:bottom, left:right]).size:
        blocks = cv2.resize(face, (3, 3), interpolation=cv2.INTER_AREA)
        face[:] = cv2.resize(blocks, face.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def degrade(image: Array, rng: np.random.Generator, detail: float = 1, light: float = 1) -> Array:
    """`detail` is the camera's pixels for each of the image's, and `light` a factor on the brightness."""
    size = image.shape[1::-1]
    image = cv2.convertScaleAbs(cv2.resize(image, None, None, detail, detail, cv2.INTER_AREA), alpha=light)
    if rng.random() < 0.3:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.3))
    if rng.random() < 0.1:
        streak = np.zeros((7, 7), np.float32)
        x, y = rng.integers(7, size=2).tolist()
        cv2.line(streak, (x, y), (6 - x, 6 - y), [1])
        image = cv2.filter2D(image, -1, streak / streak.sum())
    curve = (np.linspace(0, 1, 256)[:, None] * rng.normal(1, 0.05, 3) * rng.uniform(0.7, 1.25)) ** rng.uniform(0.7, 1.3)
    image = cv2.LUT(image, (255 * curve.clip(0, 1)).astype(np.uint8)[None])
    noise = rng.integers(0, 256, image.shape, np.uint8)
    grain = rng.uniform(0, 0.06)
    image = cv2.addWeighted(image, 1, noise, grain, -127.5 * grain)
    if rng.random() < 0.05:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.3:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return cv2.resize(image, size)
