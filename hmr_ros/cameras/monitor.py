"""Decides in each frame which cameras can be used."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from hmr_ros.cameras.bumps import BumpDetector
from hmr_ros.cameras.health import Health
from hmr_ros.data.views import BaseView, View
from hmr_ros.geometry import Array

Input = TypeVar("Input", bound=BaseView)


class CameraMonitor:
    def __init__(self) -> None:
        self.bumps = BumpDetector()
        self._health = Health()

    def faults(self, views: Sequence[BaseView], bodies: Mapping[str, Array]) -> dict[str, str]:
        """What is wrong with each camera's image, if anything. An edge has judged its own."""
        self.bumps.forgive([view.camera for view in views])
        return {
            view.camera.name: self._health.fault(view, bodies) if isinstance(view, View) else getattr(view, "fault", "")
            for view in views
        }
