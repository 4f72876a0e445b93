"""Renders one person as the crops of a random rig, with what goes wrong on real rigs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from hmr_ros.body.landmarks import HIPS, POINT, SHOULDERS, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.size import excess_volume, shape_of_stature
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import look_along, unit
from hmr_ros.geometry.transforms import rigid
from hmr_ros.training.batches import misaimed
from hmr_ros.training.photographs import Photographs, degrade, over, pixelate
from hmr_ros.training.postures import RARE_KINDS, Postures, at_time
from hmr_ros.training.renderer import Look, Renderer
from hmr_ros.training.wardrobe import Wardrobe
from hmr_ros.vision.crops import CENTRE, HEIGHT, WIDTH, Crops, cut

FRAMES, NOW_S = 13, 0.2  # The movement round the rendered moment.
KNEES = [POINT["left_knee"], POINT["right_knee"]]
OVERSAMPLING = 1.5
SCENES_PER_FIGURE = 2
LATEST_VIEW_S = 0.05
# Shares of the scenes.
HEAVY, SHORT, LOOSELY_DRESSED, RARE_POSTURE, LEGS_ALONE, FAR, DIM = 0.3, 0.1, 0.15, 0.15, 0.12, 0.2, 0.1


@dataclass(frozen=True, eq=False)
class Scene:
    pose: Pose
    before: Pose  # A frame earlier, at 6 to 60 Hz: where a tracker would start from.
    crops: Crops  # (V,)
    images: Array  # (V, HEIGHT, WIDTH, 3)


def random_rig(views: int, rng: np.random.Generator) -> Array:
    """Cameras' centres (V, 3) round a person at the origin: all round, or on one side."""
    arc = rng.choice([2 * np.pi, rng.uniform(1.2, np.pi)], p=[0.7, 0.3])
    azimuth = rng.uniform(0, 2 * np.pi) + arc * (rng.permutation(views) + rng.normal(0, 0.3, views)) / views
    elevation = np.where(rng.random(views) < 0.1, rng.uniform(0.5, 1.2, views), rng.normal(0.2, 0.2, views))
    distance = np.exp(rng.normal(1.2, 0.35) + rng.normal(0, 0.2, views)).clip(1.3, 10)
    around = np.c_[np.cos(azimuth), np.sin(azimuth)] * np.cos(elevation)[:, None]
    return np.c_[around, np.sin(elevation)] * distance[:, None]


def close_rig(views: int, target: Array, rng: np.random.Generator) -> list[Camera]:
    """Webcams on a desk, or a robot's head: near the `target`, and seeing only part of the person."""
    cameras = []
    for centre in random_rig(views, rng):
        direction = unit(centre * [1, 1, 0]) + np.array([0, 0, rng.normal(0, 0.25)])
        centre = target + direction * np.exp(rng.uniform(np.log(0.6), np.log(2.2)))
        rotation = look_along(target + rng.normal((0, 0, -0.08), 0.14) - centre, rng.normal((0, 0, 1), 0.05))
        lens = Lens.pinhole((640, int(rng.choice([360, 480]))), rng.uniform(330, 620))
        cameras.append(Camera("close", lens, rigid(rotation, -rotation @ centre)))
    return cameras


def any_build(model: BodyModel, betas: Array, rng: np.random.Generator) -> Array:
    """The body model's own spread has too few heavy people, and no children."""
    if rng.random() < HEAVY:
        return betas + unit(excess_volume(model)) * rng.uniform(1, 4.5)
    if rng.random() < SHORT:
        return 0.5 * betas + shape_of_stature(model, np.array(rng.uniform(1.1, 1.55)))
    return betas


class Props(NamedTuple):
    model: BodyModel
    postures: Postures
    wardrobe: Wardrobe
    photographs: Photographs
    renderer: Renderer
    rng: np.random.Generator


class Studio:
    def __init__(self, props: Props) -> None:
        model, postures, wardrobe, photographs, renderer, rng = props
        self._model, self._postures, self._wardrobe, self._photographs = model, postures, wardrobe, photographs
        self._rng, self._renderer, self._count = rng, renderer, 0
        self._figure = self._other = wardrobe.dress(postures.draw(2).betas[0], rng)

    def scene(self, views: int, close: bool = False) -> Scene:
        rng, renderer = self._rng, self._renderer
        movement = self._postures.draw(FRAMES, rng.choice(RARE_KINDS) if rng.random() < RARE_POSTURE else None)
        if self._count % SCENES_PER_FIGURE == 0:
            betas = any_build(self._model, movement.betas[0], rng)
            slack_m = 0.05 if rng.random() < LOOSELY_DRESSED else 0.02
            self._other, self._figure = self._figure, self._wardrobe.dress(betas, rng, slack_m)
        self._count += 1
        movement = replace(movement, betas=np.tile(self._figure.betas, (FRAMES, 1)))
        pose, look = at_time(movement, NOW_S), Look.random(self._figure, rng)
        points = sampled_points(self._model).positions(self._model.posed(pose))
        target = points[KNEES if rng.random() < LEGS_ALONE else SHOULDERS].mean(0)
        cameras = close_rig(views, target, rng) if close else []
        if close:
            visible = np.array([camera.sees(points) for camera in cameras])
            crops = misaimed(Crops.aimed(np.array([camera.centre for camera in cameras]), points, visible), rng)
        else:
            crops = misaimed(Crops.aimed(random_rig(views, rng), points), rng)
        others = [self._bystander()] if rng.random() < 0.2 else []
        late = rng.uniform(-LATEST_VIEW_S, LATEST_VIEW_S) if rng.random() < 0.3 else 0
        delays = np.where(np.arange(views) < views // 4, late, 0)
        hidden_below = rng.uniform(-0.4, 0.3) if rng.random() < 0.1 else None
        anonymous = rng.random() < 0.2
        detail = rng.uniform(0.3, 0.8) if rng.random() < FAR else 1
        light = rng.uniform(0.15, 0.5) if rng.random() < DIM else 1

        renderer.light(self._photographs.patch((128, 128)), rng)
        images = []
        for view, delay in enumerate(delays):
            if view == 0 or delay != delays[view - 1]:
                renderer.place([(look, self._figure.posed(at_time(movement, NOW_S + delay))), *others])
            images.append(self._photograph(crops[view], points, hidden_below, anonymous, detail, light))
        for view, camera in enumerate(cameras):
            images[view] &= cut(Image.packed(np.full(camera.lens.size[::-1], 255, np.uint8)), camera, crops[view])
        order = rng.permutation(views)
        before = at_time(movement, NOW_S - 1 / rng.choice([60, 30, 30, 15, 10, 6]))
        return Scene(pose, before, crops[order], np.array(images)[order])

    def _bystander(self) -> tuple[Look, Array]:
        angle, distance = self._rng.uniform(0, 2 * np.pi), self._rng.uniform(0.55, 1.5)
        place = distance * np.array([np.cos(angle), np.sin(angle), 0])
        pose = replace(self._postures.draw(2)[0], position=place, betas=self._other.betas)
        return Look.random(self._other, self._rng), self._other.posed(pose)

    def _photograph(
        self, crop: Crops, points: Array, hidden_below: float | None, anonymous: bool, detail: float, light: float
    ) -> Array:
        """`hidden_below` is the height above the hips, in metres, of a desk's or the image's edge."""
        rng, photographs = self._rng, self._photographs
        size = int(WIDTH * OVERSAMPLING), int(HEIGHT * OVERSAMPLING)
        matrix = np.array([[crop.focal, 0, crop.principal[0]], [0, crop.focal, crop.principal[1]], [0, 0, 1]])
        camera = Camera("crop", Lens((WIDTH, HEIGHT), matrix, np.zeros(0)).scaled(size), crop.T_crop_world)
        image = over(cv2.resize(self._renderer.draw(camera), (WIDTH, HEIGHT)), photographs.room((WIDTH, HEIGHT)))
        pixels = crop.project(points)
        pixels_per_m = float(crop.focal) / (crop.T_crop_world[2] @ np.r_[points[HIPS].mean(0), 1])
        if anonymous and rng.random() < 0.7:
            pixelate(image, pixels[POINT["nose"]], pixels_per_m * rng.uniform(0.07, 0.14))
        for _ in range(rng.choice(3, p=[0.8, 0.15, 0.05])):
            centre = pixels[rng.integers(len(pixels))] + rng.normal(0, 10, 2)
            photographs.cover(image, (tuple(centre), tuple(rng.uniform(12, 75, 2)), rng.uniform(0, 180)), False)
        image = degrade(image, rng, detail, light)
        if hidden_below is not None:
            edge = CENTRE[1] - pixels_per_m * (hidden_below + rng.normal(0, 0.08))
            photographs.cover(image, ((CENTRE[0], edge + 250), (900, 500), rng.normal(0, 8)), rng.random() < 0.6)
        if rng.random() < 0.25:
            angle = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.2)
            centre = CENTRE + (250 + rng.uniform(25, 110)) * np.array([np.cos(angle), np.sin(angle)])
            photographs.cover(image, (tuple(centre), (500, 900), np.degrees(angle)), True)
        return image
