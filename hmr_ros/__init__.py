"""Metric SMPL bodies from a rig of ordinary cameras. See docs/python.md."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

# Finds the generated `hmr_ros.msg` when a checkout stands ahead of the colcon install.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from hmr_ros.cameras.coverage import Coverage
    from hmr_ros.data.bodies import Body, Frame
    from hmr_ros.data.errors import HmrError
    from hmr_ros.data.settings import Settings
    from hmr_ros.data.views import Depth, Image, KeypointView, View
    from hmr_ros.pipeline.pipeline import Pipeline
    from hmr_ros.recordings.recording import Recording
    from hmr_ros.rig.calibration import fitted, load_rig

__all__ = [
    "Body", "Coverage", "Depth", "Frame", "HmrError", "Image", "KeypointView", "Pipeline", "Recording", "Settings",
    "View", "fitted", "load_rig",
]  # fmt: skip
_HOMES = (
    "data.errors",
    "data.settings",
    "data.bodies",
    "data.views",
    "cameras.coverage",
    "rig.calibration",
    "recordings.recording",
    "pipeline.pipeline",
)


def __getattr__(name: str) -> Any:
    """On first use, so that a subscriber to our messages needs none of our dependencies."""
    if name in __all__:
        modules = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
