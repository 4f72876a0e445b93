"""Points that move with a body, and their analytic Jacobians.

Any fixed blend of skinned vertices is a sum over the 24 parts, so a point costs the same however
many vertices it blends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmr_ros.body.model import BodyModel, Posed, shaped
from hmr_ros.body.pose import ANGLES, SHAPE, SHIFT, STEP, TURN
from hmr_ros.body.skeleton import BETAS, JOINTS, MOVES, MOVING, PARENTS
from hmr_ros.geometry import Array, Float, Int
from hmr_ros.geometry.rotations import left_jacobian, skew, transposed

TURNING = MOVING + 1


@dataclass(frozen=True, eq=False)
class Points:
    model: BodyModel
    shares: Float[Array, "points 24"]  # How much of each point each part carries.
    offsets: Float[Array, "24 points 3 11"]  # That share's place from the part's joint, by shape.
    bend_offsets: Float[Array, "24 points 3 207"] | None

    @classmethod
    def blending(cls, model: BodyModel, regressor: Float[Array, "points vertices"]) -> "Points":
        """The points `regressor @ vertices`."""
        shares = regressor @ model.weights.astype(float)

        def by_part(per_vertex: Float[Array, "vertices 3 columns"]) -> Float[Array, "24 points 3 columns"]:
            used = [np.flatnonzero(row) for row in regressor]
            blends = [
                np.tensordot(row[near] * model.weights[near].T, per_vertex[near], 1)
                for row, near in zip(regressor, used, strict=True)
            ]
            return np.stack(blends, 1)

        offsets = by_part(model.shapes) - shares.T[..., None, None] * model.joint_shapes[:, None]
        bends = None if model.bend_shapes is None else by_part(model.bend_shapes).astype(np.float32)
        return cls(model, shares, offsets, bends)

    @classmethod
    def joints(cls, model: BodyModel) -> "Points":
        return cls(model, np.eye(JOINTS), np.zeros((JOINTS, JOINTS, 3, BETAS + 1)), None)

    def __add__(self, other: "Points") -> "Points":
        """These, then points with no pose blend shapes."""
        bends = self.bend_offsets
        bends = None if bends is None else np.pad(bends, ((0, 0), (0, len(other)), (0, 0), (0, 0)))
        offsets = np.concatenate([self.offsets, other.offsets], 1)
        return Points(self.model, np.concatenate([self.shares, other.shares]), offsets, bends)

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, index: Array | slice) -> "Points":
        bends = None if self.bend_offsets is None else np.ascontiguousarray(self.bend_offsets[:, index])
        return Points(self.model, self.shares[index], np.ascontiguousarray(self.offsets[:, index]), bends)

    @cached_property
    def parts(self) -> Int[Array, " points"]:
        """The part that carries most of each point."""
        return self.shares.argmax(1)

    @cached_property
    def _homogeneous(self) -> Float[Array, "24 points 4 11"]:
        """`offsets`, with each share as a fourth coordinate, so that one product turns and shifts them."""
        return np.concatenate([self.offsets, self.shares.T[..., None, None] * np.eye(1, BETAS + 1)], 2)

    @cached_property
    def _shape_offsets(self) -> Float[Array, "10*points 72"]:
        return self.offsets[..., 1:].transpose(3, 1, 0, 2).reshape(-1, 3 * JOINTS)

    @cached_property
    def _bone_shares(self) -> Float[Array, "points 24"]:
        """How much of each point each bone carries."""
        return self.shares @ MOVES.T

    def by_part(self, posed: Posed) -> Float[Array, "*batch 24 points 4"]:
        """Each part's term of each point, in homogeneous coordinates."""
        local = shaped(self._homogeneous, posed.pose.betas)
        if self.bend_offsets is not None:
            local[..., :3] += np.tensordot(posed.bends.astype(np.float32), self.bend_offsets, (-1, -1))
        frames = np.zeros((*posed.joints.shape[:-1], 4, 4))
        frames[..., :3, :3] = transposed(posed.rotations)
        frames[..., 3, :3] = posed.joints
        frames[..., 3, 3] = 1
        return local @ frames

    def positions(self, posed: Posed) -> Float[Array, "*batch points 3"]:
        return summed(self.by_part(posed))

    def linearised(self, posed: Posed) -> tuple[Float[Array, "*batch points 3"], Float[Array, "*batch points 3 79"]]:
        by_part = self.by_part(posed)
        return summed(by_part), self.jacobian(posed, by_part)

    def jacobian(self, posed: Posed, by_part: Float[Array, "*batch 24 points 4"]) -> Float[Array, "*batch points 3 79"]:
        """The derivative with respect to a `Pose`'s step. Pose blend shapes count as constant."""
        batch, count = posed.joints.shape[:-2], len(self)
        columns = np.empty((*batch, STEP, count, 3))
        columns[..., SHIFT, :, :] = np.eye(3)[:, None]

        # Turning a joint swings the share of each point that it carries, about the joint's own position.
        carried = (MOVES[:TURNING] @ by_part.reshape(*batch, JOINTS, -1)).reshape(*batch, TURNING, 1, count, 4)
        parents = posed.rotations[..., PARENTS, :, :]
        axes = np.empty((*batch, TURNING, 3, 3))
        axes[..., 0, :, :] = np.eye(3)
        turning = left_jacobian(posed.pose.angles.reshape(*batch, MOVING, 3))
        axes[..., 1:, :, :] = transposed(parents[..., 1:TURNING, :, :] @ turning)
        crossing = skew(-axes)
        swings = np.concatenate([crossing, -posed.joints[..., :TURNING, None, None, :] @ crossing], -2)
        columns[..., TURN.start : ANGLES.stop, :, :] = (carried @ swings).reshape(*batch, -1, count, 3)

        # A beta stretches the bones, and swells the body round them.
        stretches = np.moveaxis(parents @ self.model.bone_shapes[..., 1:], -1, -3)
        swells = self._shape_offsets @ transposed(posed.rotations).reshape(*batch, -1, 3)
        columns[..., SHAPE, :, :] = self._bone_shares @ stretches + swells.reshape(*batch, BETAS, count, 3)
        return np.moveaxis(columns, -3, -1)


def summed(by_part: Float[Array, "*batch 24 points 4"]) -> Float[Array, "*batch points 3"]:
    return np.ascontiguousarray(by_part.sum(-3)[..., :3])
