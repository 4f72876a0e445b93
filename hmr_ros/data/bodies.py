"""What comes out: the bodies in one frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array, Bool, Float

PARAMETERS = ("global_orient", "body_pose", "betas", "transl")  # SMPL's.


@dataclass(frozen=True, eq=False)
class Evidence:
    """What fusion saw of a person, so that the temporal stage needs no images."""

    measurements: Measurements  # One view for each of the body's `cameras`.
    stamps: Float[Array, " views"]  # Seconds.
    feature: Array  # PaFF's fused feature.


@dataclass(frozen=True, eq=False)
class Body:
    """Metres in the world frame. The first four arrays are what `smplx.SMPL` takes."""

    id: str
    global_orient: Float[Array, " 3"]
    body_pose: Float[Array, " 69"]
    betas: Float[Array, " 10"]
    transl: Float[Array, " 3"]
    joints: Float[Array, "24 3"]  # SMPL's.
    keypoints: Float[Array, "17 3"]  # COCO's.
    covariance: Float[Array, "24 3 3"]  # Of each joint.
    velocities: Float[Array, "24 3"]  # Of each joint. Zero in a track's first frame.
    confidence: float = 0  # The probability that this is a real person.
    cameras: tuple[str, ...] = ()  # Those that saw the person in this frame.
    evidence: Evidence | None = None
    placements: dict[str, Array] = field(default_factory=dict)  # Without calibration: each T_camera_world.
    measured: float = 0  # The stamp of the last image from which the pose was measured.
    predicted: bool = False  # No camera saw the person in this frame.
    coarse: bool = False  # A person is there, but the pose is a placeholder.
    seen: Bool[Array, " 24"] = field(default_factory=lambda: np.zeros(24, bool))  # Some camera sees this joint.

    def at_rest(self) -> "Body":
        return replace(self, velocities=0 * self.velocities)


@dataclass(frozen=True)
class CameraReport:
    name: str
    fault: str = ""  # Why it was set aside.
    reprojection_px: float | None = None  # The median over the keypoints that it saw in this frame.
    doubt: str = ""  # A fault that may be its own or another camera's, so that it is still used.


@dataclass(frozen=True, eq=False)
class Frame:
    stamp: float  # Seconds: the newest of the views' stamps.
    bodies: tuple[Body, ...]
    shot: int = 0  # Counts the cuts and breaks, across which positions do not compare.
    cameras: tuple[CameraReport, ...] = ()
    calibrated: bool = True  # If not, the world is the first camera's frame.
    crowded: bool = False  # There are more people than the limit, and some are left out.
    weights: str = ""  # The digest of PaFF's weights.
    rig_fault: str = ""  # What is wrong with the calibration as a whole, if anything.

    @property
    def blind(self) -> bool:
        """Every camera was set aside, so the lack of bodies says nothing about the room."""
        return bool(self.cameras) and all(camera.fault for camera in self.cameras)
