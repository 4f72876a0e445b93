"""Decides in each frame which cameras can be used."""

from collections.abc import Sequence
from typing import TypeVar

from hmr_ros.cameras.bumps import BumpDetector
from hmr_ros.cameras.health import Health
from hmr_ros.cameras.rig_watch import RigWatch
from hmr_ros.data.views import BaseView, View

Input = TypeVar("Input", bound=BaseView)


class CameraMonitor:
    def __init__(self) -> None:
        self.bumps = BumpDetector()
        self.rig = RigWatch()
        self._health = Health()

    def faults(self, views: Sequence[BaseView], stills: bool = False) -> dict[str, str]:
        """What is wrong with each camera's image, if anything. An edge has judged its own."""
        self.bumps.forgive([view.camera for view in views])
        judged = self._health.faults([view for view in views if isinstance(view, View)], stills)
        return {view.camera.name: judged.get(view.camera.name, getattr(view, "fault", "")) for view in views}
