"""Renders whole recordings, with the true bodies beside them."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from hmr_ros.body.landmarks import POINT, sampled_points
from hmr_ros.body.pose import Pose
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import look_along
from hmr_ros.geometry.transforms import rigid
from hmr_ros.recordings.results import LABELS_FILE
from hmr_ros.render.overlay import video_writer
from hmr_ros.rig.calibration import CALIBRATION_FILE, rig_as_toml
from hmr_ros.training.motion_files import RATE_HZ
from hmr_ros.training.photographs import over
from hmr_ros.training.postures import at_time
from hmr_ros.training.renderer import Look
from hmr_ros.training.scenes import Props, close_rig, random_rig

ROAMING_M = 1.1  # How far a person strays from their place.
APART_M = 1.3
FIELD_M = 3.0  # The height of what a camera shows, at one person.
SOLES = [POINT[f"{side}_{part}"] for side in ("left", "right") for part in ("heel", "big_toe")]


@dataclass(frozen=True)
class Script:
    """`rig` is "room", "close" (webcams that cut the body off) or "overhead" (steep, and cutting it off too)."""

    cameras: int = 4
    frames: int = 90
    rate: float = 30
    rig: str = "room"
    people: int = 1
    size: tuple[int, int] = (640, 480)
    posture: str | None = None  # One of `postures.KINDS`. By default, any.
    cluttered: bool = True


class Stage:
    """A rig, its rooms and its cast. Each take has new movements."""

    def __init__(self, props: Props, script: Script) -> None:
        self._props, self._script, rng = props, script, props.rng
        figures = [props.wardrobe.dress(props.postures.draw(2).betas[0], rng) for _ in range(script.people)]
        self._looks = [Look.random(figure, rng) for figure in figures]
        angles = 2 * np.pi * np.arange(script.people) / script.people
        self._radius = APART_M / 2 / np.sin(np.pi / script.people) if script.people > 1 else 0
        self._places = self._radius * np.c_[np.cos(angles), np.sin(angles), 0 * angles]
        self.cameras = [replace(camera, name=f"cam{number}") for number, camera in enumerate(self._rig(), 1)]
        self._rooms = [props.photographs.room(camera.lens.size) for camera in self.cameras]
        self._obstacles = [self._obstacle(camera.lens.size) for camera in self.cameras]
        self._fabric, self._lighting = props.photographs.patch((128, 128)), rng.integers(1 << 30)

    def _rig(self) -> list[Camera]:
        script, rng = self._script, self._props.rng
        if script.rig == "close":
            return close_rig(script.cameras, np.array([0, 0, 1.25]), rng)
        cameras, overhead = [], script.rig == "overhead"
        for number, centre in enumerate(random_rig(script.cameras, rng)):
            if overhead:
                azimuth = 2 * np.pi * (number + rng.normal(0, 0.1)) / script.cameras
                centre = np.array([1.5 * np.cos(azimuth), 1.5 * np.sin(azimuth), 2.0]) * rng.uniform(0.9, 1.15)
            distance = max(float(np.linalg.norm(centre)), 2.4 + 2 * self._radius)
            centre = centre * distance / np.linalg.norm(centre) + (0, 0, 0.9)
            aim = rng.normal((0, 0, 1.2 if overhead else 0.9), 0.12)
            rotation = look_along(aim - centre, rng.normal((0, 0, 1), 0.04))
            field = (1.9 if overhead else FIELD_M + self._radius) * rng.uniform(0.85, 1.15)
            lens = Lens.pinhole(script.size, script.size[1] * distance / field)
            cameras.append(Camera("", lens, rigid(rotation, -rotation @ centre)))
        return cameras

    def _obstacle(self, size: tuple[int, int]) -> Array:
        rng, mask = self._props.rng, np.zeros(size[::-1], np.uint8)
        if self._script.cluttered and rng.random() < 0.3:
            box = tuple(rng.uniform(0.25, 0.8, 2) * size), tuple(rng.uniform(0.05, 0.35, 2) * size), rng.normal(0, 10)
            cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), [1])
        return mask

    def _movement(self, person: int) -> Pose:
        script, model = self._script, self._props.model
        movement = self._props.postures.draw(int(script.frames / script.rate * RATE_HZ) + 3, script.posture)
        movement = at_time(movement, (np.arange(script.frames) / script.rate) + 1 / RATE_HZ)
        movement = replace(movement, betas=np.tile(self._looks[person].figure.betas, (script.frames, 1)))
        position = movement.position - movement.position.mean(0) * (1, 1, 0)
        roaming = ROAMING_M if script.rig == "room" and script.people == 1 else 0.3
        position[:, :2] *= roaming / max(np.linalg.norm(position[:, :2], axis=1).max(), roaming)
        soles = sampled_points(model)[np.array(SOLES)].positions(model.posed(movement))
        position[:, 2] -= np.median(soles[..., 2].min(1))
        return replace(movement, position=position + self._places[person])

    def take(self) -> tuple[Pose, Iterator[list[Array]]]:
        """The poses (frames, people), and each frame's RGB images."""
        movements = Pose.stack([self._movement(person) for person in range(self._script.people)])
        poses = Pose(*(part.swapaxes(0, 1) for part in movements.parts))
        return poses, self._images(poses)

    def _images(self, poses: Pose) -> Iterator[list[Array]]:
        renderer, rng = self._props.renderer, self._props.rng
        renderer.light(self._fabric, np.random.default_rng(self._lighting))
        sizes = np.array([camera.lens.size for camera in self.cameras])
        grain = rng.integers(0, rng.integers(3, 12), (*(sizes.max(0)[::-1] + 32), 3), np.uint8)
        for frame in range(self._script.frames):
            renderer.place([(look, look.figure.posed(poses[frame, i])) for i, look in enumerate(self._looks)])
            images = []
            for camera, room, obstacle in zip(self.cameras, self._rooms, self._obstacles, strict=True):
                image, (x, y) = over(renderer.draw(camera), room), rng.integers(32, size=2)
                cv2.copyTo(room, obstacle, image)
                noise = grain[y : y + len(image), x : x + image.shape[1]]
                images.append(cv2.add(cv2.GaussianBlur(image, (3, 3), 0.6), noise))
            yield images

    def record(self, folder: Path) -> None:
        """One take, as a video for each camera, the calibration and the labels."""
        (poses, frames), script, model = self.take(), self._script, self._props.model
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            writers = [
                stack.enter_context(video_writer(folder / f"{c.name}.mp4", 1 / script.rate)) for c in self.cameras
            ]
            for images in frames:
                for writer, image in zip(writers, images, strict=True):
                    writer.write(image)
        (folder / CALIBRATION_FILE).write_text(rig_as_toml(self.cameras), encoding="utf-8")
        rows = Pose(*(part.reshape(-1, *part.shape[2:]) for part in poses.parts))
        frame, person = np.divmod(np.arange(len(rows.position)), script.people)
        global_orient, body_pose, transl = model.to_smpl(rows)
        np.savez(
            folder / LABELS_FILE, frame=frame, id=person.astype(str), global_orient=global_orient, body_pose=body_pose,
            betas=rows.betas, transl=transl, body_model=model.name,
        )  # fmt: skip
