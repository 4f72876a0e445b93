"""A result as a Rerun recording: the meshes, the cameras and their video on one time line."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rerun as rr
import rerun.blueprint as layout

from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.skeleton import JOINT
from hmr_ros.data.bodies import Body
from hmr_ros.data.views import KeypointView, View
from hmr_ros.exports.result import Result
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import unit
from hmr_ros.render.mesh import UNMEASURED, colour_of

CELL_M = 0.03
PICTURE_PX, JPEG_QUALITY = 640, 75
FRUSTUM_M = 0.4
PEOPLE = "/world/people"


def _upright(result: Result) -> Any:
    """The world need not have z up, so the people say which axis is."""
    joints = result.arrays["joints"]
    up = (joints[:, JOINT["neck"]] - joints[:, JOINT["pelvis"]]).sum(0) + np.array([0, 0, 1e-9])
    axis = int(np.abs(up).argmax())
    return getattr(rr.ViewCoordinates, f"RIGHT_HAND_{'XYZ'[axis]}_{'UP' if up[axis] > 0 else 'DOWN'}")


class _People:
    def __init__(self, stream: rr.RecordingStream, model: BodyModel) -> None:
        self._stream, self._model = stream, coarse(model, CELL_M)
        self._shown: set[str] = set()

    def show(self, bodies: Sequence[Body]) -> None:
        before, self._shown, faces = self._shown, set(), self._model.faces
        for body in bodies:
            path = f"{PEOPLE}/{rr.escape_entity_path_part(body.id)}"
            colour = colour_of(body.id) if body.fitted else UNMEASURED
            vertices = self._model.vertices(self._model.pose_of(body))
            corners, normals = vertices[faces], np.zeros_like(vertices)
            np.add.at(normals, faces, np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None])
            mesh = rr.Mesh3D(
                vertex_positions=vertices,
                vertex_normals=unit(normals),
                triangle_indices=None if path in before else faces,
                albedo_factor=[*colour, 1.0],
            )
            head = body.joints[[JOINT["head"]]]
            self._stream.log(f"{path}/mesh", mesh)
            self._stream.log(f"{path}/id", rr.Points3D(head, labels=[body.label]))
            self._shown.add(path)
        for path in before - self._shown:
            for part in ("mesh", "id"):
                self._stream.log(f"{path}/{part}", rr.Clear(recursive=False))


class _Camera:
    """Rerun's cameras are pinholes, so the pictures are undistorted to lie under the meshes."""

    def __init__(self, stream: rr.RecordingStream, name: str, placed: bool) -> None:
        self.name, self.path = name, f"{'/world' * placed}/cameras/{rr.escape_entity_path_part(name)}"
        self._stream, self._placed = stream, placed
        self._last: Camera | None = None

    def _set_lens(self, lens: Lens) -> None:
        scale = min(PICTURE_PX / max(lens.size), 1)
        width, height = (max(round(side * scale), 1) for side in lens.size)
        self._lens = lens.scaled((width, height))
        pixels = np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), np.ones((height, width))])
        rays = pixels @ np.linalg.inv(self._lens.matrix).T
        self._map = np.nan_to_num(self._lens.project(rays), nan=-1).astype(np.float32)
        matrix = self._lens.matrix + np.outer([0.5, 0.5, 0], [0, 0, 1])  # Rerun counts from a pixel's corner.
        if self._placed:
            pinhole = rr.Pinhole(image_from_camera=matrix, resolution=self._lens.size, image_plane_distance=FRUSTUM_M)
            self._stream.log(self.path, pinhole)

    def show(self, view: View | KeypointView) -> None:
        camera, last, self._last = view.camera, self._last, view.camera
        if last is None or last.lens is not camera.lens:
            self._set_lens(camera.lens)
        if self._placed and not (last and last.same_as(camera)):
            self._stream.log(
                self.path, rr.Transform3D(translation=camera.centre, mat3x3=camera.T_camera_world[:3, :3].T)
            )
        if isinstance(view, View):
            picture = cv2.remap(view.image.rgb(self._lens.size), self._map[..., 0], self._map[..., 1], cv2.INTER_LINEAR)
            jpeg = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
            self._stream.log(f"{self.path}/image", rr.EncodedImage(contents=jpeg, media_type="image/jpeg"))
        elif len(pixels := view.people[view.people[..., 2] > 0][:, :2]):
            seen = camera.lens.rays(pixels) @ self._lens.matrix.T
            self._stream.log(f"{self.path}/keypoints", rr.Points2D(seen[:, :2] / seen[:, 2:] + 0.5))
        else:
            self._stream.log(f"{self.path}/keypoints", rr.Clear(recursive=False))

    def panel(self) -> layout.Spatial2DView:
        contents = [f"{self.path}/**", *[f"{PEOPLE}/**"] * self._placed]
        return layout.Spatial2DView(origin=self.path, contents=contents, name=self.name)


def write_scene(
    result: Result, model: BodyModel, names: Sequence[str], frames: Iterable[Sequence[View | KeypointView]], path: Path
) -> None:
    """`frames` are the views of the cameras with these `names`, as far as there are any."""
    stream = rr.RecordingStream("hmr_ros")
    # Without calibration the world is the first camera's frame, and a result keeps no other's pose.
    cameras = {name: _Camera(stream, name, result.calibrated or name == names[0]) for name in names}
    panels = [layout.Grid(*(camera.panel() for camera in cameras.values()))] if cameras else []
    space = layout.Spatial3DView(origin="/world", name=result.frame_id)
    stream.save(path, default_blueprint=layout.Blueprint(layout.Horizontal(space, *panels)))
    try:
        stream.log("/world", _upright(result), static=True)
        people, start = _People(stream, model), None
        for views, frame in zip(chain(frames, repeat(())), result.frames(), strict=False):
            stamp = max((view.stamp for view in views), default=frame.stamp)
            start = stamp if start is None else start
            stream.set_time("time", duration=stamp - start)
            people.show(frame.bodies)
            for view in views:
                cameras[view.camera.name].show(view)
    finally:
        stream.disconnect()
