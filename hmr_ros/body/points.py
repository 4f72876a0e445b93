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
class _Terms:
    """The pairs of a point and a part that carries some of it, which are a tenth of all pairs."""

    part: Int[Array, " terms"]
    point: Int[Array, " terms"]
    sums: Float[Array, "points terms"]  # Adds up each point's terms.
    homogeneous: Float[Array, "terms 4 11"]  # The offset, and the share as a fourth coordinate.
    bends: Float[Array, "terms 3 207"] | None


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
    def _terms(self) -> _Terms:
        point, part = np.nonzero((self.shares != 0) | self.offsets.any((2, 3)).T)
        shares = self.shares[point, part, None, None]
        homogeneous = np.concatenate([self.offsets[part, point], shares * np.eye(1, BETAS + 1)], 1)
        bends = None if self.bend_offsets is None else self.bend_offsets[part, point]
        return _Terms(part, point, np.eye(len(self))[:, point].copy(), homogeneous, bends)

    @cached_property
    def _bone_shares(self) -> Float[Array, "points 24"]:
        """How much of each point each bone carries."""
        return self.shares @ MOVES.T

    def by_part(self, posed: Posed) -> Float[Array, "*batch terms 4"]:
        """Each part's term of each point that it carries, in homogeneous coordinates."""
        terms = self._terms
        local = shaped(terms.homogeneous, posed.pose.betas)
        if terms.bends is not None:
            local[..., :3] += np.tensordot(posed.bends.astype(np.float32), terms.bends, (-1, -1))
        frames = np.concatenate([posed.rotations, posed.joints[..., None]], -1)
        local[..., :3] = np.einsum("...ab,...b->...a", frames.take(terms.part, -3), local)
        return local

    def summed(self, by_part: Float[Array, "*batch terms 4"]) -> Float[Array, "*batch points 3"]:
        return self._terms.sums @ by_part[..., :3]

    def positions(self, posed: Posed) -> Float[Array, "*batch points 3"]:
        return self.summed(self.by_part(posed))

    def linearised(self, posed: Posed) -> tuple[Float[Array, "*batch points 3"], Float[Array, "*batch points 3 79"]]:
        by_part = self.by_part(posed)
        return self.summed(by_part), self.jacobian(posed, by_part)

    def jacobian(self, posed: Posed, by_part: Float[Array, "*batch terms 4"]) -> Float[Array, "*batch points 3 79"]:
        """The derivative with respect to a `Pose`'s step. Pose blend shapes count as constant."""
        batch, count, terms = posed.joints.shape[:-2], len(self), self._terms
        columns = np.empty((*batch, STEP, 3, count))
        columns[..., SHIFT, :, :] = np.eye(3)[..., None]

        # Turning a joint swings the share of each point that it carries, about the joint's own position.
        dense = np.zeros((*batch, JOINTS, count, 4))
        dense[..., terms.part, terms.point, :] = by_part
        carried = (MOVES[:TURNING] @ dense.reshape(*batch, JOINTS, -1)).reshape(*batch, TURNING, count, 4)
        parents = posed.rotations.take(PARENTS, -3)
        axes = np.empty((*batch, TURNING, 3, 3))
        axes[..., 0, :, :] = np.eye(3)
        turning = left_jacobian(posed.pose.angles.reshape(*batch, MOVING, 3))
        axes[..., 1:, :, :] = transposed(parents[..., 1:TURNING, :, :] @ turning)
        crossing = skew(axes).reshape(*batch, TURNING, 9, 3)
        swings = np.concatenate([crossing, -crossing @ posed.joints[..., :TURNING, :, None]], -1)
        columns[..., TURN.start : ANGLES.stop, :, :] = (swings @ transposed(carried)).reshape(*batch, -1, 3, count)

        # A beta stretches the bones, and swells the body round them.
        stretches = (parents @ self.model.bone_shapes)[..., 1:].reshape(*batch, JOINTS, -1)
        swells = (posed.rotations.take(terms.part, -3) @ terms.homogeneous[:, :3, 1:]).reshape(*batch, -1, 3 * BETAS)
        jacobian = np.ascontiguousarray(columns.swapaxes(-3, -1))
        jacobian[..., SHAPE] = (self._bone_shares @ stretches + terms.sums @ swells).reshape(*batch, count, 3, BETAS)
        return jacobian
