"""A printed marker in rendered pictures, and an arm that carries it."""

from functools import cache

import cv2
import numpy as np

from hmr_ros.calibration.marker import SIZE_M, black_cells
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import apply, invert, rigid
from support import scenes

FINE = 4  # Samples along each side of a pixel.
HALF_SHEET = np.array([105, 148]) / 160  # In sides of the marker.


@cache
def _empty(camera):
    return scenes.photograph(camera, {})


@cache
def _grain(shape):
    return np.random.default_rng(0).normal(size=(2 * shape[0], shape[1], 1)).astype(np.float32)


def with_sheet(image, camera, T_world_marker, size, blur_px, gamma):
    """The sheet is traced through the lens, and blurred in linear light. People hide it."""
    T = camera.T_camera_world @ T_world_marker
    outline = camera.lens.project(
        apply(T, size * np.array([[x, y, 0] for x in (-1, 1) for y in (-1, 1)]) * [*HALF_SHEET, 0])
    )
    if T[:3, 2] @ T[:3, 3] > 0 or not camera.lens.holds(outline).all():
        return image
    left, top = np.maximum(outline.min(0).astype(int) - 6, 0)
    right, bottom = np.minimum(outline.max(0).astype(int) + 7, camera.lens.size)
    # Rays are smooth, so those between the pixels' centres are interpolated.
    rays = camera.lens.rays(np.dstack(np.meshgrid(np.arange(left, right), np.arange(top, bottom))))
    rays = cv2.resize((rays @ T[:3, :3]).astype(np.float32), None, fx=FINE, fy=FINE)
    eye = invert(T)[:3, 3].astype(np.float32)
    places = (eye[:2] - eye[2] * rays[..., :2] / rays[..., 2:]) / size
    column, row = (
        np.floor(6 * sign * places[..., axis] + 4).clip(0, 7).astype(int) for axis, sign in enumerate((1, -1))
    )
    paper = (0.75 - 0.71 * np.pad(black_cells(), 1)[row, column]) * (1 + 0.08 * places[..., 0])
    covered = (np.abs(places) < HALF_SHEET).all(-1)
    layers = cv2.GaussianBlur(np.dstack([paper * covered, covered]).astype(np.float32), (0, 0), FINE * blur_px)
    layers = cv2.resize(layers, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    image = image.copy()
    patch = image[top:bottom, left:right]
    light = layers[..., :1] + (1 - layers[..., 1:]) * (patch / 255) ** gamma
    clear = (patch == _empty(camera)[top:bottom, left:right]).all(-1)
    patch[clear] = np.rint(255 * light.clip(0, 1) ** (1 / gamma))[clear]
    return image


def photograph(camera, T_world_marker, rng, people=None, size=SIZE_M, blur_px=0.8, noise=2.0, gamma=2.2):
    image = scenes.photograph(camera, people) if people else _empty(camera)
    image = with_sheet(image, camera, T_world_marker, size, blur_px, gamma)
    grain = _grain(image.shape)[rng.integers(len(image)) :][: len(image)]
    return (image + (noise * grain + 0.5)).clip(0, 255).astype(np.uint8)


def flange_at(seconds):
    """T_world_flange of an arm that sweeps about half a metre each way, with z upwards, and leans to every side."""
    place = np.array([0.45, 0.45, 0.25]) * np.sin(np.array([0.5, 0.37, 0.8]) * seconds + [0, 1, 2]) + [0, 0, 0.9]
    lean = (0.55 + 0.25 * np.sin(1.1 * seconds)) * np.array([np.cos(0.7 * seconds), np.sin(0.7 * seconds), 0])
    return rigid(exp(lean) @ exp(np.array([0, 0, 0.8 * np.sin(0.6 * seconds)])), place)
