"""The lens that a CameraInfo describes, and where it stands in the frame of its images."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Lens
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.calibration import checked_lens


def has_lens(info: Any, rectified: bool) -> bool:
    """A driver that only gives rectified images may leave K at zero."""
    return bool(info.k[0] or (rectified and info.p[0]))


def has_baseline(info: Any) -> bool:
    """Whether it is of a stereo pair's second camera."""
    return bool(info and info.p[0] and (info.p[3] or info.p[7]))


def first_of_pair(info: Any, frame: str, others: Iterable[Any]) -> Any:
    """The CameraInfo of the camera whose `frame` this one's images borrow, if they do.

    By ROS's convention both cameras of a pair have the first one's frame, and P gives the second's place in it. But
    some drivers fill in P and also give the second camera a frame of its own, which then has the baseline in it.
    """
    if not has_baseline(info):
        return None
    owners = (other for other in others if other.header.frame_id.lstrip("/") == frame.lstrip("/"))
    return next((other for other in owners if other.p[0] and not has_baseline(other)), None)


def _rectification(info: Any) -> Array:
    return np.reshape(info.r, (3, 3)) if np.any(info.r) else np.eye(3)


def _whole_lens(info: Any, rectified: bool) -> Lens:
    size = info.width, info.height
    if not has_lens(info, rectified):
        raise ValueError("its K is all zero, as for a camera that is not calibrated")
    if rectified and info.p[0]:
        return checked_lens(size, np.reshape(info.p, (3, 4))[:, :3], np.zeros(0), "plumb_bob")
    if rectified and np.any(info.d):
        raise ValueError("its images count as rectified, but its P is all zero")
    return checked_lens(size, np.reshape(info.k, (3, 3)), np.array(info.d), info.distortion_model or "plumb_bob")


def lens_of(info: Any, rectified: bool, first: Any = None) -> tuple[Lens, Array]:
    """The lens of the published image, and T_camera_frame. `first` is what `first_of_pair` gave."""
    try:
        lens = _whole_lens(info, rectified)
        T_camera_frame = rigid(_rectification(info) if rectified else np.eye(3), np.zeros(3))
        if first:
            projection = np.reshape(info.p, (3, 4))
            T_camera_frame = rigid(_rectification(first), np.linalg.solve(projection[:, :3], projection[:, 3]))
            if not rectified:
                T_camera_frame = rigid(_rectification(info).T, np.zeros(3)) @ T_camera_frame
        if not np.isfinite(T_camera_frame).all():
            raise ValueError("its R or P holds NaN")
    except ValueError as error:
        raise HmrError(f"{error}. Calibrate the camera, or give a calibration file") from error
    if info.roi.width and info.roi.height:
        lens = lens.cropped((info.roi.width, info.roi.height), info.roi.x_offset, info.roi.y_offset)
    across, down = max(info.binning_x, 1), max(info.binning_y, 1)
    size = max(lens.size[0] // across, 1), max(lens.size[1] // down, 1)
    return lens.cropped((size[0] * across, size[1] * down)).scaled(size), T_camera_frame


def lens_key(info: Any) -> object:
    """Equal for two CameraInfos that give the same lens."""
    numbers = np.concatenate([info.k, info.d, info.r, info.p]).tobytes()
    return numbers, info.width, info.height, info.roi, info.binning_x, info.binning_y, info.distortion_model
