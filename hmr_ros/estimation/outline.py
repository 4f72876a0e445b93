"""What a person's outline in one crop says of their shape. Landmarks give the bones' lengths, but not the girth."""

import cv2
import numpy as np

from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import BETAS, JOINT_NAMES
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import unit
from hmr_ros.vision.crops import HEIGHT, WIDTH
from hmr_ros.vision.observations import Silhouette
from hmr_ros.vision.relief import CLOTHES_M

CELL_M = 0.035
# The parts whose width tells, in groups that may each lie a little to one side of where the pose has them.
GROUPS = ["pelvis spine1 spine2 spine3"]
GROUPS += [f"{side}_{part}" for side in ("left", "right") for part in ("hip", "knee", "shoulder")]
GROUP_OF_PART = np.array([next((n for n, own in enumerate(GROUPS) if name in own.split()), -1) for name in JOINT_NAMES])
SHIFT_M = 0.03  # One sigma of that.
CLOTHES_SPREAD_M = 0.009  # One sigma of how far the outline lies outside the skin, on renders of dressed people.
NOISE_M = 0.025  # One sigma at a vertex, widened since neighbours err alike.
STRAY_M = 0.04  # Further than this from the body's, the outline is more likely of something else.
RIM_PX = 1.0


def _signed_distances(inside: Array) -> Array:
    """In pixels from the outline, and negative inside it."""
    outer, inner = (cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 5) for side in (~inside, inside))
    return np.where(inside, 0.5 - inner, outer - 0.5)


def _at(image: Array, pixels: Float[Array, "points 2"]) -> Float[Array, " points"]:
    return cv2.remap(image.astype(np.float32), pixels[None].astype(np.float32), None, cv2.INTER_LINEAR)[0]  # type: ignore[call-overload]


class Outlines:
    def __init__(self, model: BodyModel) -> None:
        self._mesh = mesh = coarse(model, CELL_M)
        self._parts = mesh.weights.argmax(1)
        # How each beta moves a vertex about its own part's joint, which the pose holds in place.
        self._swells = (mesh.shapes - mesh.joint_shapes[self._parts])[..., 1:]

    def cost(self, pose: Pose, silhouette: Silhouette) -> Quadratic:
        """The cost of the betas, about zero."""
        crop, mask, usable = silhouette.crop, silhouette.mask, silhouette.usable
        vertices = self._mesh.vertices(pose).astype(float)
        pixels = crop.project(vertices)
        drawn = np.zeros((HEIGHT, WIDTH), np.uint8)
        # The triangles are so small that their edges nearly fill them, and one call draws all of those.
        edges = np.rint(pixels[self._mesh.faces].clip(-1e4, 1e4) * 16).astype(np.int32)
        cv2.polylines(drawn, edges, True, [1], shift=4)  # type: ignore[call-overload]
        drawn = cv2.morphologyEx(drawn, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))  # type: ignore[assignment]
        ours, theirs = _signed_distances(drawn > 0), _signed_distances(mask)
        groups = GROUP_OF_PART[self._parts]
        rim = np.flatnonzero((_at(ours, pixels) > -RIM_PX - 0.5) & (groups >= 0) & (_at(usable, pixels) > 0.99))
        if not len(rim):
            return Quadratic(np.zeros((BETAS, BETAS)), np.zeros(BETAS))
        pixels, groups = pixels[rim], groups[rim]
        smooth = cv2.blur(ours, (5, 5))
        outward = unit(np.stack([_at(smooth, pixels + step) - _at(smooth, pixels - step) for step in np.eye(2)], -1))
        metres_per_px = (vertices[rim] @ crop.T_crop_world[2, :3] + crop.T_crop_world[2, 3]) / crop.focal
        # Drawing puts our outline half a pixel further out than it is.
        gaps = (_at(theirs, pixels) - _at(ours, pixels) - 0.5) * metres_per_px + CLOTHES_M
        turns = crop.T_crop_world[:2, :3] @ self._mesh.posed(pose).rotations[self._parts[rim]]
        by_shape = (outward[:, None] @ turns @ self._swells[rim])[:, 0]
        by_shift = (np.eye(len(GROUPS))[groups, :, None] * outward[:, None]).reshape(len(rim), -1)
        weights = geman_mcclure(gaps**2, STRAY_M) / NOISE_M
        cost = Quadratic.of(gaps * weights, np.c_[by_shape, by_shift, np.ones(len(rim))] * weights[:, None])
        sigmas = np.r_[np.full(by_shift.shape[1], SHIFT_M), CLOTHES_SPREAD_M]
        loose = Quadratic(np.diag(sigmas**-2), 0 * sigmas)
        return cost.with_cost(slice(BETAS, None), loose).marginal(slice(BETAS)).after(-pose.betas)
