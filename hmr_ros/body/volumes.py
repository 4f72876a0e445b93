"""Capsules and points that hold a body, for a planner to keep clear of."""

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.skeleton import JOINT, JOINT_NAMES
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, Float

SIGMAS_95 = 2.8
LARGEST_MARGIN_M = 1.5  # Someone who has been lost for seconds would otherwise fill the building.
FLESH_M = 0.1  # From a joint to the skin.
SHELL_POINTS = 64  # On each joint's ellipsoid.
SWEEP_STEP_M = 0.25  # A forecast's sweep is cut into steps in which no joint goes farther than this,
MOST_SWEEP_STEPS = 4  # unless that would take more steps than these.
_LIMBS = {
    ("hip", "knee"): ["hip"],
    ("knee", "ankle"): ["knee"],
    ("ankle", "foot"): ["ankle", "foot"],
    ("shoulder", "elbow"): ["shoulder"],
    ("elbow", "wrist"): ["elbow"],
    ("wrist", "hand"): ["wrist", "hand"],
}
# Each capsule's two joints, and the parts whose skin it holds.
CAPSULES = {
    ("pelvis", "spine2"): ["pelvis", "spine1"],
    ("spine2", "neck"): ["spine2", "spine3"],
    ("left_collar", "right_collar"): ["left_collar", "right_collar"],
    ("neck", "head"): ["neck", "head"],
} | {
    (f"{side}_{a}", f"{side}_{b}"): [f"{side}_{part}" for part in parts]
    for side in ("left", "right")
    for (a, b), parts in _LIMBS.items()
}
ENDS = np.array([[JOINT[name] for name in ends] for ends in CAPSULES])
HOLDER = np.array([next(i for i, parts in enumerate(CAPSULES.values()) if name in parts) for name in JOINT_NAMES])
OUTERMOST = np.array([ends[1].endswith(("head", "hand", "foot")) for ends in CAPSULES])


def _margins(variances: Array) -> Array:
    return np.minimum(SIGMAS_95 * np.sqrt(variances.clip(0)), LARGEST_MARGIN_M)


def _fibonacci_sphere(count: int) -> Float[Array, "count 3"]:
    heights = np.linspace(-1, 1, count)
    turns = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    radii = np.sqrt(1 - heights**2)
    return np.c_[radii * np.cos(turns), radii * np.sin(turns), heights]


def shell(body: Body) -> Float[Array, "points 3"]:
    """Points on the joints' 95% ellipsoids, as far out as the skin may be."""
    variances, axes = np.linalg.eigh(body.covariance)
    offsets = _fibonacci_sphere(SHELL_POINTS) * (_margins(variances) + FLESH_M)[:, None]
    return (body.joints[:, None] + offsets @ axes.swapaxes(1, 2)).reshape(-1, 3)


def _ends(joints: Float[Array, "24 3"]) -> Float[Array, "capsules 2 3"]:
    ends = joints[ENDS]
    ends[OUTERMOST, 1] += 0.8 * (ends[:, 1] - ends[:, 0])[OUTERMOST]  # These reach on past their last joint.
    return ends


def _capsule_margins(covariance: Float[Array, "24 3 3"]) -> Float[Array, " capsules"]:
    return _margins(np.linalg.eigvalsh(covariance)[ENDS, -1].max(1))


def _swept(ends: Array, radii: Array, later_ends: Array, later_radii: Array) -> tuple[Array, Array]:
    """Capsules that hold the first ones all along their straight way to the later ones."""
    travels = np.linalg.norm(later_ends - ends, axis=-1).max(1)
    steps = int(np.clip(np.ceil(travels.max() / SWEEP_STEP_M), 1, MOST_SWEEP_STEPS))
    bounds = np.linspace(ends, later_ends, steps + 1)
    bound_radii = np.linspace(radii, later_radii, steps + 1)
    middles = (bounds[:-1] + bounds[1:]) / 2
    widths = np.maximum(bound_radii[:-1], bound_radii[1:]) + travels / (2 * steps)
    return middles.reshape(-1, 2, 3), widths.ravel()


def capsules(mesh: BodyModel, body: Body) -> tuple[Float[Array, "capsules 2 3"], Float[Array, " capsules"]]:
    """The ends and radii of capsules that hold the mesh and the joints' 95% ellipsoids, up to any forecast."""
    ends = _ends(body.joints)
    holders = HOLDER[mesh.weights.argmax(1)]
    vertices = mesh.vertices(mesh.pose_of(body))
    offsets, spans = vertices - ends[holders, 0], (ends[:, 1] - ends[:, 0])[holders]
    along = ((offsets * spans).sum(1) / (spans * spans).sum(1)).clip(0, 1)
    flesh = np.zeros(len(ends))
    np.maximum.at(flesh, holders, np.linalg.norm(offsets - along[:, None] * spans, axis=1))
    radii = flesh + _capsule_margins(body.covariance)
    if body.forecast_joints is None or body.forecast_covariance is None:
        return ends, radii
    return _swept(ends, radii, _ends(body.forecast_joints), flesh + _capsule_margins(body.forecast_covariance))
