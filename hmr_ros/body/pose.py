"""A body's parameters, and the steps that an optimiser takes in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmr_ros.body.skeleton import BETAS, MOVING
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import exp, log, transposed
from hmr_ros.geometry.transforms import matvec

# A step's parts. The shift and the turn are about the pelvis, along the world's axes.
SHIFT, TURN = slice(0, 3), slice(3, 6)
ROOT = slice(0, 6)
ANGLES = slice(6, 6 + 3 * MOVING)
MOTION = slice(0, ANGLES.stop)
SHAPE = slice(ANGLES.stop, ANGLES.stop + BETAS)
STEP = SHAPE.stop


@dataclass(frozen=True, eq=False)
class Pose:
    position: Float[Array, "*batch 3"]  # The pelvis in the world.
    rotation: Float[Array, "*batch 3 3"]  # R_world_body.
    angles: Float[Array, "*batch 63"]  # Each moving joint's rotation vector.
    betas: Float[Array, "*batch 10"]

    @classmethod
    def at_rest(cls) -> "Pose":
        return cls(np.zeros(3), np.eye(3), np.zeros(3 * MOVING), np.zeros(BETAS))

    @classmethod
    def stack(cls, poses: Sequence["Pose"]) -> "Pose":
        return cls(*map(np.array, zip(*(pose.parts for pose in poses), strict=True)))

    @property
    def parts(self) -> tuple[Array, Array, Array, Array]:
        return self.position, self.rotation, self.angles, self.betas

    def __getitem__(self, index: Any) -> "Pose":
        return Pose(*(part[index] for part in self.parts))

    def plus(self, step: Float[Array, "*batch 79"]) -> "Pose":
        return Pose(
            self.position + step[..., SHIFT],
            exp(step[..., TURN]) @ self.rotation,
            self.angles + step[..., ANGLES],
            self.betas + step[..., SHAPE],
        )

    def minus(self, other: "Pose") -> Float[Array, "*batch 79"]:
        """The step that leads from `other` to this."""
        turn = log(self.rotation @ transposed(other.rotation))
        return np.concatenate(
            [self.position - other.position, turn, self.angles - other.angles, self.betas - other.betas], -1
        )

    def transformed(self, T_new_world: Float[Array, "*batch 4 4"]) -> "Pose":
        turn = T_new_world[..., :3, :3]
        position = matvec(turn, self.position) + T_new_world[..., :3, 3]
        return Pose(position, turn @ self.rotation, self.angles, self.betas)
