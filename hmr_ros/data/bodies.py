"""What comes out: the bodies in one frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from hmr_ros.data.measurements import Measurements
from hmr_ros.data.zones import ZoneReport
from hmr_ros.geometry import Array, Bool, Float

PARAMETERS = ("global_orient", "body_pose", "betas", "transl")  # SMPL's.
POSE_FIELDS = (*PARAMETERS, "joints", "keypoints")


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
    forecast_joints: Float[Array, "24 3"] | None = None  # As expected the frame's `forecast` seconds on.
    forecast_covariance: Float[Array, "24 3 3"] | None = None
    hands: Float[Array, "2 21 3"] | None = None  # Left and right, in MediaPipe's order. NaN where unseen.

    @property
    def fitted(self) -> bool:
        """The pose comes from images, and is neither a placeholder nor a prediction."""
        return not (self.coarse or self.predicted)

    @property
    def label(self) -> str:
        """The id, and what a picture must say about the pose."""
        return " ".join([self.id, *(state for state in ("coarse", "predicted") if getattr(self, state))])

    def held_as(self, earlier: "Body") -> "Body":
        """At rest in an earlier body's pose, with everything else as it is now, and without the evidence."""
        pose = {name: getattr(earlier, name) for name in POSE_FIELDS}
        return replace(self, **pose, velocities=0 * earlier.velocities, evidence=None)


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
    seeing: tuple[str, ...] = ()  # The cameras that could see. `Coverage` knows the rig, and fills this and the next.
    watched: bool = False  # Every camera works and the calibration holds, so a lack of bodies can be believed.
    forecast: float = 0  # The seconds ahead of each body's forecast, if it has one.
    zones: tuple[ZoneReport, ...] = ()  # One for each zone to watch.

    @property
    def blind(self) -> bool:
        """Every camera was set aside, so the lack of bodies says nothing about the room."""
        return bool(self.cameras) and all(camera.fault for camera in self.cameras)
