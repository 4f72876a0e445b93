"""A body model in SMPL's format: forward kinematics and linear blend skinning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINTS, MOVES, MOVING, PARENTS
from hmr_ros.data.bodies import PARAMETERS, Body
from hmr_ros.geometry import Array, Float, Int
from hmr_ros.geometry.rotations import exp, log
from hmr_ros.geometry.transforms import matvec

# Each joint's ancestor 1, 2, 4 and 8 links up, so that four products chain the whole tree.
_LEAPS = list(accumulate(range(3), lambda up, _: up[up], initial=np.append(PARENTS, -1)))


@dataclass(frozen=True, eq=False)
class Posed:
    """A skeleton in a pose."""

    pose: Pose
    local: Float[Array, "*batch 24 3 3"]  # Each part's rotation against its parent.
    rotations: Float[Array, "*batch 24 3 3"]  # R_world_part.
    joints: Float[Array, "*batch 24 3"]

    @property
    def bends(self) -> Float[Array, "*batch 207"]:
        """What SMPL's pose blend shapes are linear in."""
        return (self.local[..., 1:, :, :] - np.eye(3)).reshape(*self.local.shape[:-3], -1)


@dataclass(frozen=True, eq=False)
class BodyModel:
    name: str
    shapes: Float[Array, "vertices 3 11"]  # The template, then each beta's direction.
    bend_shapes: Float[Array, "vertices 3 207"] | None  # None where the model has no pose blend shapes.
    weights: Float[Array, "vertices 24"]
    faces: Int[Array, "faces 3"]
    joint_shapes: Float[Array, "24 3 11"]  # As `shapes`, for the joints.

    @property
    def template(self) -> Float[Array, "vertices 3"]:
        return self.shapes[..., 0]

    @cached_property
    def bone_shapes(self) -> Float[Array, "24 3 11"]:
        """The offset from each joint's parent to it; zero for the pelvis."""
        return self.joint_shapes - self.joint_shapes[PARENTS.clip(0)]

    def rest_joints(self, betas: Float[Array, "*batch 10"]) -> Float[Array, "*batch 24 3"]:
        return shaped(self.joint_shapes, betas)

    def posed(self, pose: Pose) -> Posed:
        batch = pose.position.shape[:-1]
        local = np.empty((*batch, JOINTS, 3, 3))
        local[..., 0, :, :] = pose.rotation
        local[..., 1 : MOVING + 1, :, :] = exp(pose.angles.reshape(*batch, MOVING, 3))
        local[..., MOVING + 1 :, :, :] = np.eye(3)
        rotations = np.concatenate([local, local[..., -1:, :, :]], -3)  # The identity stands above the pelvis.
        for ancestors in _LEAPS:
            rotations = rotations.take(ancestors, -3) @ rotations
        rotations = rotations[..., :-1, :, :]
        bones = matvec(rotations[..., PARENTS, :, :], shaped(self.bone_shapes, pose.betas))
        return Posed(pose, local, rotations, pose.position[..., None, :] + MOVES.T @ bones)

    def vertices(self, pose: Pose) -> Float[Array, "*batch vertices 3"]:
        """The mesh in the world."""
        posed = self.posed(pose)
        rest = shaped(self.shapes, pose.betas)
        if self.bend_shapes is not None:
            rest = rest + np.tensordot(posed.bends.astype(np.float32), self.bend_shapes, (-1, -1))
        return skin(rest, self.weights, posed, self.rest_joints(pose.betas))

    def subset(self, vertices: Int[Array, " kept"], faces: Int[Array, "faces 3"]) -> "BodyModel":
        """The same body with only these vertices, and faces that index them."""
        bends = None if self.bend_shapes is None else self.bend_shapes[vertices]
        return replace(
            self, shapes=self.shapes[vertices], bend_shapes=bends, weights=self.weights[vertices], faces=faces
        )

    def to_smpl(
        self, pose: Pose
    ) -> tuple[Float[Array, "*batch 3"], Float[Array, "*batch 69"], Float[Array, "*batch 3"]]:
        """SMPL's `global_orient`, `body_pose` and `transl`."""
        hands = np.zeros((*pose.angles.shape[:-1], 3 * (JOINTS - 1 - MOVING)))
        transl = pose.position - shaped(self.joint_shapes[0], pose.betas)
        return log(pose.rotation), np.concatenate([pose.angles, hands], -1), transl

    def pose_of(self, body: Body) -> Pose:
        return self.from_smpl(body.global_orient, body.body_pose, body.betas, body.transl)

    def poses_of(self, bodies: Sequence[Body]) -> Pose:
        return self.from_smpl(*(np.array([getattr(body, name) for body in bodies]) for name in PARAMETERS))

    def from_smpl(
        self,
        global_orient: Float[Array, "*batch 3"],
        body_pose: Float[Array, "*batch 69"],
        betas: Float[Array, "*batch 10"],
        transl: Float[Array, "*batch 3"],
    ) -> Pose:
        position = transl + shaped(self.joint_shapes[0], betas)
        return Pose(position, exp(global_orient), body_pose[..., : 3 * MOVING], betas)


def shaped(shapes: Float[Array, "*shape 11"], betas: Float[Array, "*batch 10"]) -> Float[Array, "*batch *shape"]:
    """Evaluates a template and its ten shape directions at these betas."""
    blend = np.concatenate([np.ones((*betas.shape[:-1], 1)), betas], -1).astype(shapes.dtype)
    return (blend @ shapes.reshape(-1, shapes.shape[-1]).T).reshape(*betas.shape[:-1], *shapes.shape[:-1])


def skin(
    rest: Float[Array, "*batch vertices 3"],
    weights: Float[Array, "vertices 24"],
    posed: Posed,
    rest_joints: Float[Array, "*batch 24 3"],
) -> Float[Array, "*batch vertices 3"]:
    shifts = posed.joints - matvec(posed.rotations, rest_joints)
    parts = np.concatenate([posed.rotations, shifts[..., None]], -1).astype(weights.dtype)
    blended = (weights @ parts.reshape(*parts.shape[:-2], 12)).reshape(*rest.shape, 4)
    return np.einsum("...ab,...b->...a", blended[..., :3], rest) + blended[..., 3]
