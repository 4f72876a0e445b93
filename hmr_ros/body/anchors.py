"""Places on a body that mean the same on every body model, whatever its mesh.

An anchor is a bone, a fraction along it, an angle round it, and how far out towards the skin. The
bones run between places that all models agree on, so not from SMPL's hip or spine joints.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.attachment import attach, vertex_areas
from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.rotations import look_along

HIP_HEIGHT = 0.426  # From the knee to the shoulder.
HEAD_HEIGHT = 0.13  # Of the stature.
SLICE_M = 0.012  # Half the thickness of the slice of skin that gives a bone's girth.
UP, FORWARD = np.array([0.0, 1, 0]), np.array([0.0, 0, 1])

# The joints whose skin belongs to each bone. "*" stands for the side.
SKIN = {
    "head": ("head",),
    "trunk": ("pelvis", "spine1", "spine2", "spine3", "left_collar", "right_collar", "left_hip", "right_hip"),
    "upper_arm": ("*_collar", "*_shoulder", "*_elbow"),
    "forearm": ("*_shoulder", "*_elbow", "*_wrist"),
    "hand": ("*_wrist", "*_hand"),
    "thigh": ("pelvis", "*_hip", "*_knee"),
    "shank": ("*_hip", "*_knee", "*_ankle"),
    "foot": ("*_ankle", "*_foot"),
}


@dataclass(frozen=True)
class Anchor:
    """Given for the left side. `degrees` is 0 at the front (the top, on a foot)."""

    bone: str
    fraction: float
    degrees: float = 0
    reach: float = 1  # 0 in the middle of the limb, 1 at the skin.
    side: str = "left"


@dataclass(frozen=True, eq=False)
class Bone:
    start: Float[Array, " 3"]
    length: float
    axes: Float[Array, "3 3"]  # Rows: at 90 degrees, at 0 degrees, along.
    skin: Bool[Array, " vertices"]

    def section(
        self, vertices: Float[Array, "vertices 3"], fraction: float
    ) -> tuple[Float[Array, " 2"], Float[Array, " 2"]]:
        """The middle and half-widths of the skin, across the bone."""
        local = (vertices[self.skin] - self.start) @ self.axes.T
        away = np.abs(local[:, 2] - fraction * self.length)
        ring = local[away <= max(SLICE_M, np.sort(away)[15]), :2]
        return (ring.max(0) + ring.min(0)) / 2, np.ptp(ring, axis=0) / 2

    def place(self, vertices: Float[Array, "vertices 3"], anchor: Anchor) -> Float[Array, " 3"]:
        middle, radii = self.section(vertices, anchor.fraction)
        angle = np.radians(anchor.degrees)
        across = middle + anchor.reach * radii * np.array([np.sin(angle), np.cos(angle)])
        return self.start + np.r_[across, anchor.fraction * self.length] @ self.axes


def bones_of(model: BodyModel, side: str) -> dict[str, Bone]:
    vertices, outward = model.template, 1 if side == "left" else -1
    skins = {
        bone: model.weights[:, [JOINT[part.replace("*", side)] for part in parts]].sum(1) > 0.5
        for bone, parts in SKIN.items()
    }
    skins["thigh"] &= outward * vertices[:, 0] > 0
    shoulder, elbow, wrist, knee, ankle = (
        model.joint_shapes[JOINT[f"{side}_{name}"], :, 0] for name in ("shoulder", "elbow", "wrist", "knee", "ankle")
    )
    hip = knee + UP * HIP_HEIGHT * (shoulder - knee)[1]
    crown, foot = UP * vertices[:, 1].max(), vertices[skins["foot"], 2]
    fingertip = np.r_[outward * np.abs(vertices[:, 0]).max(), wrist[1:]]
    ends = {
        "head": (crown - UP * HEAD_HEIGHT * np.ptp(vertices[:, 1]), crown),
        "trunk": (UP * hip, UP * shoulder),
        "upper_arm": (shoulder, elbow),
        "forearm": (elbow, wrist),
        "hand": (wrist, fingertip),
        "thigh": (hip, knee),
        "shank": (knee, ankle),
        "foot": (FORWARD * foot.min(), FORWARD * foot.max()),
    }
    bones = {}
    for name, (start, end) in ends.items():
        axes = look_along(end - start, UP if name == "foot" else FORWARD) * [[outward], [-1], [1]]
        bones[name] = Bone(start, float(np.linalg.norm(end - start)), axes, skins[name])
    return bones


def resolve(model: BodyModel, anchors: Sequence[Anchor]) -> Points:
    vertices = np.ascontiguousarray(model.template, float)
    areas = vertex_areas(vertices, model.faces)
    bones = {side: bones_of(model, side) for side in ("left", "right")}
    regressor = np.zeros((len(anchors), len(vertices)))
    for row, anchor in zip(regressor, anchors, strict=True):
        bone = bones[anchor.side][anchor.bone]
        row[bone.skin] = attach(bone.place(vertices, anchor), vertices[bone.skin], areas[bone.skin])
    return Points.blending(model, regressor)
