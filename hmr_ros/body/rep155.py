"""A body as REP-155's links, with the joints, names and axes of ROS4HRI's `human_description`.

Links have x forward, y left and z up when the person stands with hanging arms, so limbs run along -z.
Their poses are the SMPL body's own. The URDF has fewer freedoms, and follows them as closely as it can.
"""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from hmr_ros.body.model import Posed
from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import exp, look_along, unit
from hmr_ros.geometry.transforms import invert, rigid

X, Y, Z = np.eye(3)
R_SMPL_ROS = np.array([Z, X, Y]).T
HEAD_M = np.array([0.04, 0, 0.08])  # From the head's joint to its middle.
HINGE_HINT = 0.2  # How much SMPL's own twist counts, beside the plane that the limb bends in.
LIMB_RADIUS_M, HEAD_RADIUS_M = 0.04, 0.1
SHOULDER_LIMITS = np.array([[-1.1, -0.4, -1.7], [1.9, 3.3, 1.5]])  # `human_description`'s, on y, p and r.
URDF_LIMIT = 4.6  # Radians. Ours are wider, since people reach past those: half a turn beyond any joint's middle.


@dataclass(frozen=True, eq=False)
class Link:
    name: str
    parent: str  # Empty for the body's own link, which hangs from the world.
    T_world_link: Float[Array, "4 4"]
    joint: str = ""  # That of the URDF. By default the link's name.
    axis: Float[Array, " 3"] | None = None  # None for a fixed joint.
    angle: float = 0


def _frame(up: Float[Array, " 3"], forward: Float[Array, " 3"]) -> Float[Array, "3 3"]:
    right, back, z = look_along(up, forward)
    return np.stack([-back, right, z], 1)


def _turn(axis: Float[Array, " 3"], start: Float[Array, " 3"], end: Float[Array, " 3"]) -> float:
    """The angle about `axis` that brings `start` nearest to `end`."""
    return float(np.arctan2(axis @ np.cross(start, end), start @ end - (axis @ start) * (axis @ end)))


def _euler(parent: Link, axes: list[Array], rotation: Float[Array, "3 3"]) -> list[float]:
    """The angles about three axes that together turn from `parent` to `rotation`."""
    first, second, third = axes
    local = parent.T_world_link[:3, :3].T @ rotation
    # The second axis is at right angles to both others, wherever they point.
    across = np.cross(first, local @ third)
    angles = [_turn(first, second, across * (np.cross(first, third) @ second or 1))]
    angles.append(_turn(second, third, exp(-angles[0] * first) @ local @ third))
    angles.append(_turn(third, second, exp(-angles[1] * second) @ exp(-angles[0] * first) @ local @ second))
    return angles


def _within_shoulder_limits(angles: list[float]) -> list[float]:
    """A shoulder's first and last axes are parallel, so (y + pi, -p, r + pi) is the same turn as (y, p, r)."""
    y, p, r = angles
    middle = SHOULDER_LIMITS.mean(0)
    branches = np.array([(y, p, r), (y + np.pi, -p, r + np.pi)])
    branches = (branches - middle + np.pi) % (2 * np.pi) + middle - np.pi
    excess = np.abs(branches - branches.clip(*SHOULDER_LIMITS)).sum(1)
    return list(branches[excess.argmin()].tolist())


def _ball(
    parent: Link, names: list[str], joints: list[str], axes: list[Array], angles: list[float], place: Float[Array, " 3"]
) -> list[Link]:
    """Three hinges at one place."""
    links = [parent]
    for name, joint, axis, angle in zip(names, joints, axes, angles, strict=True):
        turned = links[-1].T_world_link[:3, :3] @ exp(angle * axis)
        links.append(Link(name, links[-1].name, rigid(turned, place), joint, axis, angle))
    return links[1:]


def _limb(posed: Posed, parent: Link, side: str, parts: tuple[str, str, str]) -> list[Link]:
    leg, outward = parts[0] == "hip", 1 if side == "left" else -1
    indices, names = [JOINT[f"{side}_{part}"] for part in parts], [f"{side[0]}_{part}" for part in parts]
    top, middle, end = posed.joints[indices]
    upper, lower = unit(top - middle), unit(middle - end)
    bend = (lower - (lower @ upper) * upper) * (1 if leg else -1)
    rotation = _frame(upper, bend + HINGE_HINT * posed.rotations[indices[0]] @ Z)
    stages = [f"{side[0]}_{stage}_{parts[0]}" for stage in "ypr"]
    axes = [-Z, outward * X, -Y] if leg else [-outward * Z, outward * X, outward * Z]
    angles = _euler(parent, axes, rotation)
    if not leg:
        angles = _within_shoulder_limits(angles)
    links = _ball(parent, [*stages[:2], names[0]], stages, axes, angles, top)
    bent = _frame(lower, np.cross(rotation @ Y, lower))
    hinge = Link(names[1], names[0], rigid(bent, middle), axis=-Y, angle=_turn(-Y, Z, rotation.T @ lower))
    return [*links, hinge, Link(names[2], names[1], rigid(bent, end))]


def links(posed: Posed) -> list[Link]:
    """Parents before their children."""
    pelvis, chest, head = posed.rotations[[JOINT["pelvis"], JOINT["spine3"], JOINT["head"]]] @ R_SMPL_ROS
    hips, shoulders = (
        posed.joints[[JOINT[f"left_{part}"], JOINT[f"right_{part}"]]].mean(0) for part in ("hip", "shoulder")
    )
    body = Link("body", "", rigid(pelvis, hips))
    bow = _turn(Y, Z, pelvis.T @ (shoulders - hips))
    waist = Link("waist", "body", rigid(pelvis @ exp(bow * Y), hips), axis=Y, angle=bow)
    torso = Link("torso", "waist", rigid(_frame(shoulders - hips, chest @ X), shoulders))
    stages, neck = ["r_head", "y_head", "p_head"], posed.joints[JOINT["head"]]
    axes = [X, Z, -Y]
    found = [body, waist, torso, *_ball(torso, stages, stages, axes, _euler(torso, axes, head), neck)]
    found.append(Link("head", "p_head", rigid(head, neck + head @ HEAD_M)))
    for side in ("left", "right"):
        found += _limb(posed, torso, side, ("shoulder", "elbow", "wrist")) + _limb(
            posed, body, side, ("hip", "knee", "ankle")
        )
    return found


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
