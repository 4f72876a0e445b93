"""From a calibration file, or CameraInfo and TF, to the camera of an image, for topics, bags and videos."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.rig.calibration import fitted
from hmr_ros.rig.camera_info import has_lens, lens_key, lens_of
from hmr_ros.rig.topics import info_topic, is_rectified

Mount = tuple[str, bool]  # The frame of a camera's images, and whether it is the second of a stereo pair.


def check_frame(name: str, mounts: Mapping[str, Mount]) -> None:
    """TF can place a camera only if its images have a frame that is no other camera's, but for its pair's."""
    if not mounts[name][0]:
        raise HmrError("its images have no frame_id. Set one in the driver, or give a calibration file")
    if twins := [other for other, mount in mounts.items() if mount == mounts[name] and other != name]:
        raise HmrError(
            f"it shares the frame `{mounts[name][0]}` with {', '.join(twins)}. Give each driver its own frame_id, or "
            "give a calibration file"
        )


class CameraResolver:
    """It gives the same `Camera` object for as long as nothing changes, since later stages cache by it."""

    def __init__(
        self, name: str, known: Camera | None, calibrated: bool, topic: str = "", rectified: str = "auto"
    ) -> None:
        """`known` is the camera as a file has it. Unless `calibrated`, it needs neither a lens nor a pose."""
        self._name = name
        self._known = known
        self._calibrated = calibrated
        self._topic = topic
        self._rectified = is_rectified(topic, rectified)
        self._unplaced: tuple[object, Camera] | None = None
        self._placed: Camera | None = None

    def __call__(
        self,
        size: tuple[int, int],
        info: Any = None,
        T_frame_world: Callable[[], Array] | None = None,
        first: Any = None,
    ) -> Camera:
        """The camera for an image of this size. TF is asked only if the pose is needed and no file has it.

        `first` is the CameraInfo of the stereo pair's first camera, if this one's images borrow its frame.
        """
        if self._known or not (self._calibrated or self.has_lens(info)):
            info = None
        key = size, info and lens_key(info), bool(first)
        if self._unplaced is None or self._unplaced[0] != key:
            self._unplaced = key, fitted(self._described(size, info, first), size)
        camera = self._unplaced[1]
        if not self._calibrated:
            return camera.at_origin
        if self._known:
            return camera
        assert T_frame_world
        placed = replace(camera, T_camera_world=camera.T_camera_world @ T_frame_world())
        if self._placed is None or not placed.same_as(self._placed):
            self._placed = placed
        return self._placed

    def has_lens(self, info: Any) -> bool:
        return bool(info) and has_lens(info, self._rectified)

    def from_info(self, info: Any, first: Any = None) -> Camera:
        """The camera in the frame of its own images."""
        try:
            return Camera(self._name, *lens_of(info, self._rectified, first))
        except HmrError as error:
            raise HmrError(f"cannot use {info_topic(self._topic)}: {error}") from error

    def _described(self, size: tuple[int, int], info: Any, first: Any) -> Camera:
        if self._known:
            return replace(self._known, name=self._name)
        if info:
            return self.from_info(info, first)
        if self._calibrated:
            raise HmrError(f"waiting for CameraInfo on {info_topic(self._topic)}")
        return Camera(self._name, Lens.assumed(size), np.eye(4))
