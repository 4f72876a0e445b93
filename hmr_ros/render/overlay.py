"""The shaded mesh over each view, and a video of all the views side by side."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import cv2
import numpy as np

from hmr_ros.body.hands import BONES, seen_hands
from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.skeleton import JOINT
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.data.views import KeypointView, View
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.render.mesh import UNMEASURED, colour_of, paint

CELL_M = 0.022
OPACITY = 0.72
MOST_MESHES = 32
VIEW_PX, MOSAIC_PX = 800, 1920  # The longest side of one view, and the width of them all.
HAND_COLOURS = (255, 220, 0), (0, 255, 255)  # Left and right.
FONT = cv2.FONT_HERSHEY_SIMPLEX


def label(image: Array, text: str, place: Sequence[float]) -> None:
    for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)):
        cv2.putText(image, text, (int(place[0]), int(place[1])), FONT, 0.6, colour, thickness, cv2.LINE_AA)


def _backdrop(view: View | KeypointView, size: tuple[int, int]) -> Array:
    if isinstance(view, View):
        return view.image.rgb(size)
    image = np.full((size[1], size[0], 3), 40, np.uint8)
    for x, y, _ in view.people[view.people[..., 2] > 0] * size[0] / view.camera.lens.size[0]:
        cv2.circle(image, (int(x), int(y)), 3, (255, 255, 255), -1)
    return image


def _draw_hands(image: Array, camera: Camera, body: Body) -> None:
    for side, hand in seen_hands(body).items():
        bones = camera.project(hand)[BONES]
        lines = list(bones[camera.lens.holds(bones).all(1)].round().astype(np.int32))
        for colour, thickness in (((0, 0, 0), 2), (HAND_COLOURS[side], 1)):
            cv2.polylines(image, lines, False, colour, thickness, cv2.LINE_AA)


class Overlay:
    def __init__(self, model: BodyModel) -> None:
        self._model = coarse(model, CELL_M)
        self._mesh = lru_cache(MOST_MESHES)(self._skinned)  # Each view of a frame draws the same ones.

    def draw(self, view: View | KeypointView, frame: Frame, longest: int = VIEW_PX) -> Array:
        """RGB bytes, of at most `longest` a side."""
        scale = min(longest / max(view.camera.lens.size), 1)
        width, height = (max(round(side * scale), 1) for side in view.camera.lens.size)
        image, name = _backdrop(view, (width, height)), view.camera.name
        camera = replace(view.camera, lens=view.camera.lens.scaled((width, height)))
        painted, shown = image.copy(), [(b, c) for b in frame.bodies if (c := camera_for(b, camera, frame))]
        for seer in {id(c): c for _, c in shown}.values():
            paint(painted, seer, [self._mesh(body) for body, c in shown if c is seer])
        image = cv2.addWeighted(painted, OPACITY, image, 1 - OPACITY, 0)
        for body, seer in shown:
            _draw_hands(image, seer, body)
            if seer.lens.holds(head := seer.project(body.joints[[JOINT["head"]]])[0]):
                label(image, body.label, head + np.array([25, -25]))
        fault = next((report.fault for report in frame.cameras if report.name == name), "")
        label(image, f"{name} {fault}", (8, 22))
        return image

    def _skinned(self, body: Body) -> tuple[Array, Array, Array]:
        pose = self._model.pose_of(body)
        return self._model.vertices(pose), self._model.faces, UNMEASURED if body.coarse else colour_of(body.id)


def camera_for(body: Body, camera: Camera, frame: Frame) -> Camera | None:
    """Without calibration, each person has their own idea of where a camera is, or none."""
    if frame.calibrated:
        return camera
    T_camera_world = body.placements.get(camera.name)
    if body.coarse and camera.name in body.cameras:  # Only the first camera gives such bodies, and it is the world.
        return camera.at_origin
    return None if T_camera_world is None else replace(camera, T_camera_world=T_camera_world)


class Mosaic:
    """Each camera keeps its place, and its last picture through a frame that it lacks."""

    def __init__(self, model: BodyModel, cameras: Sequence[str]) -> None:
        self._overlay, self._cameras = Overlay(model), list(cameras)
        self._canvas = np.zeros((0, 0, 3), np.uint8)

    def draw(self, views: Sequence[View | KeypointView], frame: Frame) -> Array:
        if not self._canvas.size:
            size, count = np.array(views[0].camera.lens.size), len(self._cameras)
            self._columns = min(int(np.ceil(np.sqrt(count * 16 / 9 * size[1] / size[0]) - 0.01)), count)
            scale = min(VIEW_PX / size.max(), MOSAIC_PX / self._columns / size[0], 1)
            self._cell = (size * scale / 2).astype(int) * 2
            self._canvas = np.zeros((*(self._cell * (self._columns, -(-count // self._columns)))[::-1], 3), np.uint8)
        for view in views:
            size = np.array(view.camera.lens.size)
            picture = self._overlay.draw(view, frame, int((self._cell / size).min() * size.max()))[
                : self._cell[1], : self._cell[0]
            ]
            left, top = self._cell * divmod(self._cameras.index(view.camera.name), self._columns)[::-1]
            self._canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        return self._canvas


@contextmanager
def video_writer(path: Path, period: float) -> Iterator["_Writer"]:
    with av.open(str(path), "w") as container:
        writer = _Writer(container, period)
        yield writer
        writer.flush()


class _Writer:
    def __init__(self, container: av.container.OutputContainer, period: float) -> None:
        self._container, self._started = container, False
        self._stream = container.add_stream(
            "libx264", Fraction(1 / period).limit_denominator(1001), {"preset": "veryfast"}
        )

    def write(self, picture: Array) -> None:
        if not self._started:
            self._stream.codec_context.height, self._stream.codec_context.width = picture.shape[:2]
            self._started = True
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))

    def flush(self) -> None:
        if self._started:
            self._container.mux(self._stream.encode())
