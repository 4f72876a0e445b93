"""A body as REP-155's links, with the joints, names and axes of ROS4HRI's `human_description`.

Links have x forward, y left and z up when the person stands with hanging arms, so limbs run along -z.
Their poses are the SMPL body's own. The URDF has fewer freedoms, and follows them as closely as it can.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from hmr_ros.body.model import BodyModel, Posed
from hmr_ros.body.skeleton import JOINT
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import exp, look_along, skew, transposed, unit
from hmr_ros.geometry.transforms import invert, matvec, rigid

X, Y, Z = np.eye(3)
R_SMPL_ROS = np.array([Z, X, Y]).T
HEAD_M = np.array([0.04, 0, 0.08])  # From the head's joint to its middle.
HINGE_HINT = 0.2  # How much SMPL's own twist counts, beside the plane that the limb bends in.
LIMB_RADIUS_M, HEAD_RADIUS_M = 0.04, 0.1
SHOULDER_LIMITS = np.array([[-1.1, -0.4, -1.7], [1.9, 3.3, 1.5]])  # `human_description`'s, on y, p and r.
URDF_LIMIT = 4.6  # Radians. Ours are wider, since people reach past those: half a turn beyond any joint's middle.
ARM, LEG = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")
LIMBS = [(side, *parts) for side in ("left", "right") for parts in (ARM, LEG)]
LIMB_JOINTS = np.array([[JOINT[f"{side}_{part}"] for part in parts] for side, *parts in LIMBS])
LIMB_AXES = np.array([[-Z, X, Z], [-Z, X, -Y], [Z, -X, -Z], [-Z, -X, -Y]])  # Of each one's y, p and r.
IS_LEG = np.array([[top == LEG[0]] for _, top, _, _ in LIMBS])
HEAD_AXES = np.array([X, Z, -Y])

Vectors = Float[Array, "*batch 3"]
Rotations = Float[Array, "*batch 3 3"]


@dataclass(frozen=True, eq=False)
class Link:
    """Of one person, or the same link of a batch of people."""

    name: str
    parent: str  # Empty for the body's own link, which hangs from the world.
    T_world_link: Float[Array, "*batch 4 4"]
    joint: str = ""  # That of the URDF. By default the link's name.
    axis: Float[Array, " 3"] | None = None  # None for a fixed joint.
    angle: Any = 0  # Radians, for each person if the joint turns.

    def of_person(self, row: int) -> "Link":
        angle = 0 if self.axis is None else float(self.angle[row])
        return Link(self.name, self.parent, self.T_world_link[row], self.joint, self.axis, angle)


def _dot(a: Vectors, b: Vectors) -> Float[Array, "*batch"]:
    return (a * b).sum(-1)


def _cross(a: Vectors, b: Vectors) -> Vectors:
    return matvec(skew(a), b)


def _frame(up: Vectors, forward: Vectors) -> Rotations:
    right, back, z = np.moveaxis(look_along(up, forward), -2, 0)
    return np.stack([-back, right, z], -1)


def _turn(axis: Vectors, start: Vectors, end: Vectors) -> Float[Array, "*batch"]:
    """The angle about `axis` that brings `start` nearest to `end`."""
    return np.arctan2(_dot(axis, _cross(start, end)), _dot(start, end) - _dot(axis, start) * _dot(axis, end))


def _euler(axes: Float[Array, "*batch 3 3"], rotation: Rotations) -> Float[Array, "*batch 3"]:
    """The angles about three axes that together give this rotation."""
    first, second, third = np.moveaxis(axes, -2, 0)
    # The second axis is at right angles to both others, wherever they point.
    handedness = np.where(_dot(_cross(first, third), second) < 0, -1, 1)[..., None]
    a = _turn(first, second, _cross(first, matvec(rotation, third)) * handedness)
    rotation = exp(-a[..., None] * first) @ rotation
    b = _turn(second, third, matvec(rotation, third))
    rotation = exp(-b[..., None] * second) @ rotation
    return np.stack([a, b, _turn(third, second, matvec(rotation, second))], -1)


def _within_shoulder_limits(angles: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
    """A shoulder's first and last axes are parallel, so (y + pi, -p, r + pi) is the same turn as (y, p, r)."""
    middle = SHOULDER_LIMITS.mean(0)
    branches = np.array([angles, angles * (1, -1, 1) + (np.pi, 0, np.pi)])
    branches = (branches - middle + np.pi) % (2 * np.pi) + middle - np.pi
    excess = np.abs(branches - branches.clip(*SHOULDER_LIMITS)).sum(-1, keepdims=True)
    return np.where(excess[0] <= excess[1], *branches)


def _ball(parent: Rotations, axes: Array, angles: Vectors, place: Vectors) -> Float[Array, "*batch 3 4 4"]:
    """The poses of three hinges at one place."""
    turns = np.moveaxis(exp(angles[..., None] * axes), -3, 0)
    return rigid(np.stack(list(accumulate([parent, *turns], np.matmul))[1:], -3), place[..., None, :])


def _hinges(parent: str, names: list[str], joints: list[str], axes: Array, angles: Array, poses: Array) -> list[Link]:
    return [
        Link(names[n], [parent, *names][n], poses[..., n, :, :], joints[n], axes[n], angles[..., n]) for n in range(3)
    ]


def _limbs(posed: Posed, pelvis: Rotations, torso: Rotations) -> list[Link]:
    """All four are worked out together."""
    top, middle, end = np.moveaxis(posed.joints[..., LIMB_JOINTS, :], -2, 0)
    upper, lower = unit(top - middle), unit(middle - end)
    bend = (lower - _dot(lower, upper)[..., None] * upper) * np.where(IS_LEG, 1, -1)
    rotation = _frame(upper, bend + HINGE_HINT * posed.rotations[..., LIMB_JOINTS[:, 0], :, :] @ Z)
    parents = np.where(IS_LEG[..., None], pelvis[..., None, :, :], torso[..., None, :, :])
    angles = _euler(LIMB_AXES, transposed(parents) @ rotation)
    angles = np.where(IS_LEG, angles, _within_shoulder_limits(angles))
    balls, bent = _ball(parents, LIMB_AXES, angles, top), _frame(lower, _cross(rotation @ Y, lower))
    hinges, ends, bends = rigid(bent, middle), rigid(bent, end), _turn(-Y, Z, matvec(transposed(rotation), lower))
    found = []
    for n, (side, *parts) in enumerate(LIMBS):
        names, stages = [f"{side[0]}_{part}" for part in parts], [f"{side[0]}_{stage}_{parts[0]}" for stage in "ypr"]
        parent = "body" if IS_LEG[n] else "torso"
        found += _hinges(
            parent, [*stages[:2], names[0]], stages, LIMB_AXES[n], angles[..., n, :], balls[..., n, :, :, :]
        )
        found.append(Link(names[1], names[0], hinges[..., n, :, :], axis=-Y, angle=bends[..., n]))
        found.append(Link(names[2], names[1], ends[..., n, :, :]))
    return found


def links(posed: Posed) -> list[Link]:
    """Parents before their children."""
    pelvis, chest, head = (
        posed.rotations[..., JOINT[name], :, :] @ R_SMPL_ROS for name in ("pelvis", "spine3", "head")
    )
    hips, shoulders = (
        posed.joints[..., [JOINT[f"left_{part}"], JOINT[f"right_{part}"]], :].mean(-2) for part in ("hip", "shoulder")
    )
    bow, torso = _turn(Y, Z, matvec(transposed(pelvis), shoulders - hips)), _frame(shoulders - hips, chest @ X)
    stages, neck = ["r_head", "y_head", "p_head"], posed.joints[..., JOINT["head"], :]
    angles = _euler(HEAD_AXES, transposed(torso) @ head)
    return [
        Link("body", "", rigid(pelvis, hips)),
        Link("waist", "body", rigid(pelvis @ exp(bow[..., None] * Y), hips), axis=Y, angle=bow),
        Link("torso", "waist", rigid(torso, shoulders)),
        *_hinges("torso", stages, stages, HEAD_AXES, angles, _ball(torso, HEAD_AXES, angles, neck)),
        Link("head", "p_head", rigid(head, neck + head @ HEAD_M)),
        *_limbs(posed, pelvis, torso),
    ]


def links_of(model: BodyModel, bodies: Sequence[Body]) -> list[list[Link]]:
    """Each body's links."""
    batch = links(model.posed(model.poses_of(bodies))) if bodies else []
    return [[link.of_person(row) for link in batch] for row in range(len(bodies))]


def in_parents(chain: list[Link]) -> Float[Array, "links 4 4"]:
    """Each link's T_parent_link."""
    world = {"": np.eye(4)} | {link.name: link.T_world_link for link in chain}
    return invert(np.array([world[link.parent] for link in chain])) @ np.array([link.T_world_link for link in chain])


def urdf(chain: list[Link], id: str) -> str:
    """With the lengths that the links have in `chain`."""

    def numbers(values: Array) -> str:
        return " ".join(f"{value:.4f}" for value in values)

    robot = Element("robot", name=f"human_{id}")
    elements = {link.name: SubElement(robot, "link", name=f"{link.name}_{id}") for link in chain}

    def shape(link: str, kind: str, place: Array, **sizes: float) -> None:
        visual = SubElement(elements[link], "visual")
        SubElement(visual, "origin", xyz=numbers(place))
        SubElement(SubElement(visual, "geometry"), kind, {name: f"{size:.4f}" for name, size in sizes.items()})

    shape("head", "sphere", 0 * Z, radius=HEAD_RADIUS_M)
    for link, T in list(zip(chain, in_parents(chain), strict=True))[1:]:
        offset = T[:3, 3]
        joint = SubElement(
            robot, "joint", name=f"{link.joint or link.name}_{id}", type="fixed" if link.axis is None else "revolute"
        )
        SubElement(joint, "parent", link=f"{link.parent}_{id}")
        SubElement(joint, "child", link=f"{link.name}_{id}")
        SubElement(joint, "origin", xyz=numbers(offset))
        if link.axis is not None:
            SubElement(joint, "axis", xyz=numbers(link.axis))
            SubElement(joint, "limit", lower=str(-URDF_LIMIT), upper=str(URDF_LIMIT), effort="1000", velocity="20")
        if link.name.endswith(("torso", "elbow", "wrist", "knee", "ankle")):
            shape(link.parent, "cylinder", offset / 2, radius=LIMB_RADIUS_M, length=float(np.linalg.norm(offset)))
    return tostring(robot, "unicode")
