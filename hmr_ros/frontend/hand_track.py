"""One hand of one person over time: where to look for it, in which camera, and whether what is found is that hand."""

import numpy as np

from hmr_ros.body.hands import ELBOW_JOINTS, HAND_JOINTS, MIDDLE_KNUCKLE, POINTS, WRIST, WRIST_JOINTS
from hmr_ros.data.bodies import Body
from hmr_ros.data.views import elapsed_s
from hmr_ros.estimation.hand_fit import MEMORY_S, BoneLengths, HandEstimate, fit_hand
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rays import distance_to_rays
from hmr_ros.geometry.rotations import unit
from hmr_ros.vision.hand_network import Aim, HandObservation

USUAL_PALM_M = 0.09  # From the body's wrist to its hand joint. The next lengths are in these palms, so children fit.
CROP_PALMS, MIDDLE_PALMS = 3.0, 0.8  # The crop's width, and its centre's distance from the wrist.
REACH_PALMS = 1.0  # A hand whose wrist is further from the body's is not that body's.
COVER_PALMS = 0.7  # Another hand this near to the line of sight hides the one behind it.
SIZE_RATIO = 1.6  # A hand that is larger or smaller by more than this is at another distance.
LEAST_PALM_PX, AMPLE_PALM_PX = 12, 40
LEAST_CONFIDENCE = 0.5
FOREARM_HINT = 0.3  # Says which way is up where the hand points at the camera.
FAILED = 0.1  # The worth of a camera that has just failed to show the hand, against one that has shown it.


class HandTrack:
    def __init__(self, side: int, bones: BoneLengths) -> None:
        self.side = side
        self.last: HandEstimate | None = None
        self.observations: list[HandObservation] = []  # Those of this frame that show the hand.
        self._bones = bones
        self._frames = 0
        self._tried: dict[str, tuple[int, float]] = {}  # For each camera, the frame of its last crop and its worth.

    @property
    def in_doubt(self) -> bool:
        """This frame's crops have lost a hand that was just seen, or have found a new one."""
        return bool(self.last) != bool(self.observations)

    def begin(self, body: Body, stamp: float) -> None:
        """Aims at the last frame's hand, carried along by the wrist, or else at the body's own hand."""
        elbow, self.wrist, knuckle = body.joints[
            [part[self.side] for part in (ELBOW_JOINTS, WRIST_JOINTS, HAND_JOINTS)]
        ]
        self._palm = float(np.linalg.norm(knuckle - self.wrist))
        self._forearm = unit(self.wrist - elbow)
        self._stamp = stamp
        self._frames += 1
        self.observations = []
        if self.last and not 0 < elapsed_s(self.last.stamp, stamp) <= MEMORY_S:
            self.last = None
        start, along = self.wrist, knuckle - self.wrist
        if self.last:
            start, knuckle = self.wrist + self.last.offsets[[WRIST, MIDDLE_KNUCKLE]]
            along = knuckle - start
        up = unit(along) + FOREARM_HINT * self._forearm
        self.aim = Aim(self.side, start + MIDDLE_PALMS * along, up, CROP_PALMS * self._palm)

    def priority(self, camera: Camera, others: Float[Array, "hands 3"]) -> float:
        """The cameras that show the hand well take turns. It is 0 for one that cannot, as behind the `others`."""
        sight = self.aim.centre - camera.centre
        distance = float(np.linalg.norm(sight))
        palm_px = self._palm * camera.lens.matrix[0, 0] / distance
        in_front = others[np.linalg.norm(others - camera.centre, axis=-1) < distance - self._palm / 2]
        covered = (distance_to_rays(in_front, camera.centre, sight / distance) < COVER_PALMS * self._palm).any()
        if palm_px < LEAST_PALM_PX or covered or not camera.sees(np.array([self.wrist, self.aim.centre])).all():
            return 0
        frame, worth = self._tried.get(camera.name, (0, 1.0))
        return float((self._frames - frame) * worth * min(palm_px / AMPLE_PALM_PX, 1))

    def offer(self, observation: HandObservation, other_wrists: Float[Array, "hands 3"]) -> None:
        """Keeps the observation if it is of this hand."""
        mine = self._shows_this_hand(observation, other_wrists)
        self._tried[observation.camera.name] = self._frames, observation.confidence**2 if mine else FAILED
        if mine:
            self.observations.append(observation)

    def _shows_this_hand(self, observation: HandObservation, other_wrists: Array) -> bool:
        camera = observation.camera
        if observation.confidence < LEAST_CONFIDENCE:
            return False
        distance = float(np.linalg.norm(self.aim.centre - camera.centre))
        size = distance / observation.distance * USUAL_PALM_M / self._palm
        misses = distance_to_rays(np.vstack([self.wrist, other_wrists]), camera.centre, observation.rays[WRIST])
        return bool(
            1 / SIZE_RATIO < size < SIZE_RATIO
            and misses.argmin() == 0
            and misses[0] < REACH_PALMS * self._palm
            and camera.sees(observation.points(distance)).all()
        )

    def conclude(self) -> Float[Array, "21 3"]:
        """The points in the world. They are NaN unless a camera has shown the hand in this very frame."""
        if not self.observations:
            return np.full((POINTS, 3), np.nan)
        self.last = fit_hand(self.observations, self.wrist, self._stamp, self.last)
        self._bones.add(self.last, len(self.observations))
        return self.wrist + self._bones.imposed(self.last)


def both_hands() -> tuple[HandTrack, HandTrack]:
    """A person's left and right, which have the same bones."""
    bones = BoneLengths()
    return HandTrack(0, bones), HandTrack(1, bones)
