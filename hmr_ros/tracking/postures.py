"""Plain poses, and which of them best explains a box."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import pose_mixture
from hmr_ros.body.skeleton import FEET, JOINT
from hmr_ros.geometry import Array, Float, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import exp, look_along, unit
from hmr_ros.tracking.whereabouts import Whereabouts
from hmr_ros.vision.boxes import Detection, is_wide
from hmr_ros.vision.patches import Patch, squared_distances

STEEPEST, MOST_ROLL = np.radians([60, 15])  # A camera that is this level in its world shows that the world is upright.
SEATED_HIP, SEATED_KNEE = -1.4, 1.5  # Radians.
WAYS_TO_LIE = 12
SCALES = np.geomspace(0.6, 1.6, 15)  # The factors that are tried on the distance.
FLESH_M, NEAREST_M = 0.05, 0.2  # From the sampled points to the box, and from the camera.
BOX_M = 0.15  # One sigma of a box's width and height about those of a plain pose.
HIDDEN_M = 0.35  # One sigma of the height of someone whose head is out of view, since furniture may hide their feet.
PATCH_M = 0.04  # One sigma of the mean distance from a patch of depth to those points.
LYING_COST = 3.0  # Costs are in squared sigmas. Each way to lie is less likely than to stand or sit.
FEET_M, MOVED_COST = (
    0.3,
    3.0,
)  # Feet mostly stay this near to their place in a fall. Further off, the cost grows slowly.


def up_of(camera: Camera) -> Float[Array, " 3"]:
    """The world's z, unless the camera's pose makes that unlikely. The world's axes may lie any way."""
    right, down, _ = camera.T_camera_world[:3, :3]
    level = -down[2] > np.cos(STEEPEST) and abs(right[2]) < np.sin(MOST_ROLL)
    return np.array([0.0, 0, 1]) if level else -down


def upright(towards: Float[Array, " 3"], up: Float[Array, " 3"], betas: Array, turn: float, seated: bool) -> Pose:
    """At the origin, and turned by so many radians from facing a camera that looks along `towards`."""
    angles = np.median(pose_mixture().means, 0).reshape(-1, 3)
    for side in ("left", "right") if seated else ():
        angles[[JOINT[f"{side}_hip"] - 1, JOINT[f"{side}_knee"] - 1], 0] = SEATED_HIP, SEATED_KNEE
    facing = look_along(np.cross(up, np.cross(towards, up)), up).T * [1, -1, -1]
    return Pose(np.zeros(3), exp(turn * up) @ facing, angles.ravel(), betas)


def _choices(detection: Detection, towards: Array, betas: Array, fitted: Pose | None) -> list[tuple[Pose, float]]:
    up = up_of(detection.camera)
    standing = upright(towards, up, betas, 0, seated=False)
    choices = [(standing, 0.0)]
    if detection.cut_sides[1] and not is_wide(detection.box):  # Legs that come in from above say nothing of the rest.
        return choices
    choices += [(upright(towards, up, betas, turn, seated=True), 0.0) for turn in (0, np.pi / 2, -np.pi / 2)]
    on_back = standing.rotation @ exp(np.array([-np.pi / 2, 0, 0]))
    for turn in np.linspace(0, 2 * np.pi, WAYS_TO_LIE, endpoint=False):
        choices.append((replace(standing, rotation=exp(turn * up) @ on_back), LYING_COST))
    if fitted:
        choices.append((replace(fitted, position=np.zeros(3)), 0.0))
    return choices


def _tangents(camera: Camera, points: Float[Array, "*batch 3"]) -> Float[Array, "*batch 2"]:
    local = transforms.apply(camera.T_camera_world, points)
    return local[..., :2] / local[..., 2:].clip(NEAREST_M)


def _on_box(
    detection: Detection, offsets: Float[Array, "poses points 3"], middle: Float[Array, " 3"]
) -> tuple[Float[Array, "scales poses 3"], Float[Array, "scales poses"]]:
    """Where each pose's pelvis must be at each distance to lie on the box, and the cost of what then differs."""
    camera, (left, top, right, bottom) = detection.camera, detection.box
    x, y = (left + right) / 2, (top + bottom) / 2
    edges = _tangents(camera, camera.centre + camera.rays(np.array([[left, y], [x, top], [right, y], [x, bottom]])))
    wanted, cut = edges[range(4), [0, 1, 0, 1]].reshape(2, 2), detection.cut_sides.reshape(2, 2)
    held = ~cut | cut.all(0)  # The body goes on past an edge that is cut.
    positions = camera.centre + SCALES[:, None, None] * np.tile(middle - camera.centre, (len(offsets), 1))
    depths = transforms.apply(camera.T_camera_world, positions)[..., 2:]
    for _ in range(3):
        tangents = _tangents(camera, positions[:, :, None] + offsets)
        extents = np.stack([tangents.min(2), tangents.max(2)], 2)
        misses = (wanted - extents) * depths[..., None] + [[FLESH_M], [-FLESH_M]]
        positions = positions + (misses * held).sum(2) / held.sum(0) @ camera.T_camera_world[:2, :3]
    too_small = misses[:, :, 1] - misses[:, :, 0]
    too_small = np.where(cut.any(0), too_small.clip(0), too_small)
    return positions, ((too_small / BOX_M) ** 2).sum(-1)


def likeliest(
    points: Points, betas: Array, detection: Detection, where: Whereabouts, fitted: Pose | None, patch: Patch | None
) -> tuple[Pose, Float[Array, "24 3 3"]]:
    """The best pose on the box, and the covariance of its joints that comes of the other poses' being possible too.

    A box does not show at which end the head is. But someone who falls leaves their feet near where `fitted` has them.
    """
    camera, model = detection.camera, points.model
    betas = fitted.betas if fitted else betas
    choices, priors = zip(*_choices(detection, unit(where.middle - camera.centre), betas, fitted), strict=True)
    posed = model.posed(Pose.stack(choices))
    offsets = points.positions(posed)
    positions, costs = _on_box(detection, offsets, where.middle)
    if len(choices) == 1:
        costs = 0 * costs  # The part that is out of view may be what makes the pose too wide.
    elif fitted:
        moved = positions + posed.joints[:, FEET].mean(1) - model.posed(fitted).joints[FEET].mean(0)
        costs = costs + MOVED_COST * np.log1p((moved**2).sum(-1) / FEET_M**2)
    if patch:
        samples = patch.points[::5]
        gaps = np.sqrt(squared_distances(positions[:, :, None] + offsets, samples).min(-2))
        costs = costs + (gaps.mean(-1) / PATCH_M) ** 2
    moves = (SCALES[:, None] - 1) * (where.middle - camera.centre)
    costs = costs + (moves @ np.linalg.inv(where.covariance) * moves).sum(1)[:, None]
    positions = positions[costs.argmin(0), range(len(choices))]
    costs = costs.min(0) + priors
    joints = posed.joints + positions[:, None]
    best = int(costs.argmin())
    chances = np.exp((costs[best] - costs) / 2)
    others = joints - joints[best]
    doubt = np.einsum("p,pja,pjb->jab", chances / chances.sum(), others, others)
    if detection.cut_sides[1]:
        doubt = doubt + HIDDEN_M**2 * np.outer(up_of(camera), up_of(camera))
    return replace(choices[best], position=positions[best]), doubt
