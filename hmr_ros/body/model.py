"""A body model in SMPL's format: forward kinematics and linear blend skinning."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINTS, MOVES, MOVING, PARENTS
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import exp, log
from hmr_ros.geometry.transforms import matvec

# Each joint's ancestor 1, 2, 4 and 8 links up, so that four products chain the whole tree.
_LEAPS = list(accumulate(range(3), lambda up, _: up[up], initial=np.append(PARENTS, -1)))


@dataclass(frozen=True, eq=False)
class Posed:
    """A skeleton in a pose."""

    pose: Pose
    local: Array  # (..., 24, 3, 3): each part's rotation against its parent.
    rotations: Array  # (..., 24, 3, 3): R_world_part.
    joints: Array  # (..., 24, 3)

    @property
    def bends(self) -> Array:
        """(..., 207): what SMPL's pose blend shapes are linear in."""
        return (self.local[..., 1:, :, :] - np.eye(3)).reshape(*self.local.shape[:-3], -1)


@dataclass(frozen=True, eq=False)
class BodyModel:
    name: str
    shapes: Array  # (V, 3, 11): the template, then each beta's direction.
    bend_shapes: Array | None  # (V, 3, 207), or None where the model has no pose blend shapes.
    weights: Array  # (V, 24)
    faces: Array  # (F, 3)
    joint_shapes: Array  # (24, 3, 11): as `shapes`, for the joints.

    @property
    def template(self) -> Array:
        return self.shapes[..., 0]

    @cached_property
    def bone_shapes(self) -> Array:
        """(24, 3, 11): from each joint's parent to it; zero for the pelvis."""
        return self.joint_shapes - self.joint_shapes[PARENTS.clip(0)]

    def rest_joints(self, betas: Array) -> Array:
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

    def vertices(self, pose: Pose) -> Array:
        """The mesh (..., V, 3) in the world."""
        posed = self.posed(pose)
        rest = shaped(self.shapes, pose.betas)
        if self.bend_shapes is not None:
            rest = rest + np.tensordot(posed.bends.astype(np.float32), self.bend_shapes, (-1, -1))
        return skin(rest, self.weights, posed, self.rest_joints(pose.betas))

    def subset(self, vertices: Array, faces: Array) -> "BodyModel":
        """The same body with only these vertices, and faces that index them."""
        bends = None if self.bend_shapes is None else self.bend_shapes[vertices]
        return replace(
            self, shapes=self.shapes[vertices], bend_shapes=bends, weights=self.weights[vertices], faces=faces
        )

    def to_smpl(self, pose: Pose) -> tuple[Array, Array, Array]:
        """SMPL's `global_orient`, `body_pose` and `transl`."""
        hands = np.zeros((*pose.angles.shape[:-1], 3 * (JOINTS - 1 - MOVING)))
        transl = pose.position - shaped(self.joint_shapes[0], pose.betas)
        return log(pose.rotation), np.concatenate([pose.angles, hands], -1), transl

    def pose_of(self, body: Body) -> Pose:
        return self.from_smpl(body.global_orient, body.body_pose, body.betas, body.transl)

    def from_smpl(self, global_orient: Array, body_pose: Array, betas: Array, transl: Array) -> Pose:
        position = transl + shaped(self.joint_shapes[0], betas)
        return Pose(position, exp(global_orient), body_pose[..., : 3 * MOVING], betas)


def shaped(shapes: Array, betas: Array) -> Array:
    """Evaluate shapes (*S, 11) at betas (..., 10), giving (..., *S)."""
    blend = np.concatenate([np.ones((*betas.shape[:-1], 1)), betas], -1).astype(shapes.dtype)
    return (blend @ shapes.reshape(-1, shapes.shape[-1]).T).reshape(*betas.shape[:-1], *shapes.shape[:-1])


def skin(rest: Array, weights: Array, posed: Posed, rest_joints: Array) -> Array:
    shifts = posed.joints - matvec(posed.rotations, rest_joints)
    parts = np.concatenate([posed.rotations, shifts[..., None]], -1).astype(weights.dtype)
    blended = (weights @ parts.reshape(*parts.shape[:-2], 12)).reshape(*rest.shape, 4)
    return np.einsum("...ab,...b->...a", blended[..., :3], rest) + blended[..., 3]
