"""How far spheres on a robot are from people's skin, and how much nearer the skin may be by now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.skeleton import JOINT_NAMES
from hmr_ros.body.volumes import SIGMAS_95
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.geometry import Array, Float, Int

CELL_M = 0.03  # The spacing of the vertices that stand for the skin.
SKIN_M = 0.03  # What the joints' covariance leaves out: the body's girth, the fingers, and the gaps between vertices.
ACCELERATION_M_S2 = 10.0  # Of a hand that sets off quickly.
REACHING_M_S = 2.0  # ISO 13855's speed of a hand.
CREEP_M_S = 0.1  # Movement that may pass for stillness in the images.


@dataclass(frozen=True, eq=False)
class Sphere:
    """A part of the robot, in the bodies' frame."""

    centre: Float[Array, " 3"]
    radius: float
    velocity: Float[Array, " 3"]
    age: float = 0  # Seconds since it was at `centre`.


@dataclass(frozen=True)
class Separation:
    """The fields of msg/Separation.msg."""

    distance: float
    least_distance: float
    person: str = ""
    part: str = ""
    closing_speed: float = 0.0


NOBODY = Separation(np.inf, np.inf)
UNKNOWN = Separation(0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Skin:
    body: Body
    vertices: Float[Array, "vertices 3"]
    joints: Int[Array, " vertices"]  # The joint whose covariance and velocity each vertex shares.
    held: float  # Seconds by which the pose's images are older than its frame.


class Skinner:
    def __init__(self, mesh: BodyModel) -> None:
        self._mesh = mesh
        # At rest the limbs are apart, so the nearest joint is one of the vertex's own limb.
        offsets = mesh.template[:, None] - mesh.joint_shapes[..., 0]
        self._joints = np.linalg.norm(offsets, axis=2).argmin(1)

    def skins(self, frame: Frame) -> list[Skin]:
        return [
            Skin(body, self._mesh.vertices(self._mesh.pose_of(body)), self._joints, max(frame.stamp - body.measured, 0))
            for body in frame.bodies
        ]


def separation(sphere: Sphere, skins: Sequence[Skin], age: float) -> Separation:
    """`age` is the seconds since the bodies' frame was taken."""
    each = [_from_skin(sphere, skin, age) for skin in skins]
    if not each:
        return NOBODY
    nearest = min(each, key=lambda own: own.distance)
    return replace(nearest, least_distance=min(own.least_distance for own in each))


def _from_skin(sphere: Sphere, skin: Skin, age: float) -> Separation:
    offsets = sphere.centre - skin.vertices
    lengths = np.linalg.norm(offsets, axis=1)
    towards = offsets / lengths.clip(1e-9)[:, None]
    distances = lengths - sphere.radius
    # Only the error and the motion along the line to the sphere bring the skin nearer.
    variances = np.einsum("va,vab,vb->v", towards, skin.body.covariance[skin.joints], towards)
    approach = (towards * skin.body.velocities[skin.joints]).sum(1)
    if skin.body.coarse:
        travel = _travel(approach.clip(0), age + skin.held)
    else:  # A fitted pose is held only while its pixels keep still, and a predicted one's covariance grows instead.
        travel = _travel(approach.clip(0), age) + CREEP_M_S * skin.held
    margins = SKIN_M + SIGMAS_95 * np.sqrt(variances.clip(0)) + travel
    least = (distances - margins).min() - np.linalg.norm(sphere.velocity) * sphere.age
    if not np.isfinite(least):
        return UNKNOWN
    index = distances.argmin()
    return Separation(
        distance=max(float(distances[index]), 0.0),
        least_distance=max(float(least), 0.0),
        person=skin.body.id,
        part=JOINT_NAMES[skin.joints[index]],
        closing_speed=float(approach[index] - towards[index] @ sphere.velocity),
    )


def _travel(speeds: Float[Array, " vertices"], seconds: float) -> Float[Array, " vertices"]:
    """The way covered from these speeds, when speeding up to that of a reaching hand."""
    speeding = ((REACHING_M_S - speeds) / ACCELERATION_M_S2).clip(0, seconds)
    return speeds * seconds + ACCELERATION_M_S2 * speeding * (seconds - speeding / 2)
