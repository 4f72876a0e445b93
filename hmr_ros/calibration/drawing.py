"""A picture of what `check` found: the rig from above, and each camera's keypoints beside their reprojections."""

from dataclasses import replace

import cv2
import numpy as np

from hmr_ros.body.landmarks import HIPS, SHOULDERS
from hmr_ros.calibration.checking import Findings
from hmr_ros.calibration.collecting import Footage
from hmr_ros.calibration.coverage_map import coverage_map
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import look_along, unit
from hmr_ros.render.overlay import label
from hmr_ros.rig.sightlines import RigEstimate, Triangulation
from hmr_ros.zones.files import Zones

SIDE_PX, COLUMNS = 520, 3
SOUND, FAULTY, PLAIN = (60, 200, 60), (240, 60, 60), (230, 230, 230)


def _point(place: Array) -> tuple[int, int]:
    x, y = np.nan_to_num(place, nan=-1e4).clip(-1e4, 1e4)
    return int(x), int(y)


def _plan(footage: Footage, findings: Findings, triangulation: Triangulation) -> Array:
    """The world need not be upright, so the person says which way is up."""
    hips = triangulation.points[triangulation.weights[:, :, SHOULDERS].any((0, 2))]
    hips, shoulders = hips[:, HIPS].mean(1), hips[:, SHOULDERS].mean(1)
    centres = np.array([camera.centre for camera in footage.cameras])
    axes = look_along(-unit(np.median(shoulders - hips, 0)), np.median(hips, 0) - centres[0])[:2]
    low, high = (extreme(np.r_[centres, np.median(hips, 0)[None]] @ axes.T, 0) for extreme in (np.min, np.max))
    scale, picture = 0.65 * SIDE_PX / (high - low).max(), np.full((SIDE_PX, SIDE_PX, 3), 30, np.uint8)

    def at(place: Array) -> Array:
        return (place @ axes.T - (low + high) / 2) * scale + SIDE_PX / 2

    for place in hips:
        cv2.circle(picture, _point(at(place)), 2, PLAIN, -1)
    for camera, faults in zip(footage.cameras, findings.faults, strict=True):
        (width, height), start = camera.lens.size, at(camera.centre)
        rays = camera.rays(np.array([[0, height / 2], [width, height / 2], [width / 2, 0], [width / 2, height]]))
        outline = cv2.convexHull(np.array([_point(p) for p in (start, *(start + 60 * rays @ axes.T))]))
        cv2.polylines(picture, [outline], True, FAULTY if faults else SOUND, 2, cv2.LINE_AA)
        label(picture, camera.name, start + np.array([-20, -10]))
    label(picture, f"From above: {SIDE_PX / scale:.1f} m across", (8, 22))
    return picture


def _view(footage: Footage, findings: Findings, triangulation: Triangulation, index: int) -> Array:
    camera, picture = footage.cameras[index], np.full((SIDE_PX, SIDE_PX, 3), 30, np.uint8)
    width, height = (max(side * SIDE_PX // max(camera.lens.size), 1) for side in camera.lens.size)
    sample, lens = int(triangulation.weights[index].sum(1).argmax()), camera.lens.scaled((width, height))
    if index in footage.pictures:
        sample, view = footage.pictures[index]
        picture[:height, :width] = view.image.rgb((width, height))
    shown, plane = triangulation.weights[index, sample] > 0, findings.lines.plane[index, sample]
    seen = lens.project(np.c_[plane, np.ones(len(plane))][shown])
    placed = lens.project(
        triangulation.points[sample, shown] @ camera.T_camera_world[:3, :3].T + camera.T_camera_world[:3, 3]
    )
    for start, end in zip(seen, placed, strict=True):
        cv2.line(picture, _point(start), _point(end), FAULTY, 2, cv2.LINE_AA)
        cv2.circle(picture, _point(start), 3, SOUND, -1, cv2.LINE_AA)
    label(picture, f"{camera.name}: {findings.faults[index][0][:44] if findings.faults[index] else 'ok'}", (8, 22))
    return picture


def drawn(footage: Footage, findings: Findings, zones: Zones) -> bytes:
    """A PNG. Green is where a camera saw a keypoint, and red leads to where the calibration puts it."""
    lines = replace(findings.lines, continuous=False)
    blamed = np.array([bool(faults) for faults in findings.faults])
    weights = lines.weights * np.where(blamed & ((~blamed).sum() > 1), 1e-3, 1)[:, None, None]
    triangulation = Triangulation.of(lines, RigEstimate.of(footage.cameras), (lines.plane, weights))
    tiles = [
        _plan(footage, findings, triangulation),
        *([coverage_map(zones, footage.cameras, SIDE_PX)] if zones.watch else []),
        *(_view(footage, findings, triangulation, i) for i in range(len(blamed))),
    ]
    tiles += [np.full_like(tiles[0], 30)] * (-len(tiles) % COLUMNS)
    sheet = np.vstack([np.hstack(tiles[first : first + COLUMNS]) for first in range(0, len(tiles), COLUMNS)])
    return cv2.imencode(".png", sheet[..., ::-1])[1].tobytes()
