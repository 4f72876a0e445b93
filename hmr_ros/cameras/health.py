"""Tells which cameras are black, fogged or frozen, from their pixels alone."""

from collections import defaultdict
from collections.abc import Sequence

from hmr_ros.cameras.blindness import blindness
from hmr_ros.cameras.freezing import FreezeDetector
from hmr_ros.data.views import View


class Health:
    """Our own estimates play no part. If they did, each camera set aside would make the next more likely."""

    def __init__(self) -> None:
        self._detectors: dict[str, FreezeDetector] = defaultdict(FreezeDetector)

    def faults(self, views: Sequence[View], stills: bool = False) -> dict[str, str]:
        """For each camera of one frame: "black", "fogged", "frozen" or nothing."""
        detectors = [self._detectors[view.camera.name] for view in views]
        for view, detector in zip(views, detectors, strict=True):
            detector.add(view.image.thumbnail)
        faults = {}
        for view, detector in zip(views, detectors, strict=True):
            frozen = detector.frozen([other for other in detectors if other is not detector])
            faults[view.camera.name] = blindness(view.image, stills) or ("frozen" if frozen else "")
        return faults

    def fault(self, view: View) -> str:
        """For a camera that is judged with no others beside it."""
        return self.faults([view])[view.camera.name]
