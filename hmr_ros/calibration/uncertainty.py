"""How far a found rig may be from the true one.

Most of that comes from errors that last, and that no amount of footage averages away. So such errors are drawn at
random, and each draw is followed through the adjustment to the rig that it would have given.
"""

from dataclasses import dataclass

import numpy as np

from hmr_ros.body.pose import ANGLES, MOTION, SHAPE, STEP
from hmr_ros.body.prior import prior_cost
from hmr_ros.body.size import stature_shapes
from hmr_ros.body.skeleton import BETAS
from hmr_ros.calibration.adjusting import Bundle, Rows
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import angle_between, transposed
from hmr_ros.geometry.transforms import invert, matvec, origin
from hmr_ros.rig.sightlines import MOVE, TURN, ZOOM

DRAWS = 100
LASTING = 1.2  # A keypoint's lasting error along each axis, as a share of its camera's median miss.
STRETCH_M = 1.0  # A stretch of the whole body errs as much as that at this distance from the pelvis.
OTHER_PLACE_M = 1.0
PERSPECTIVE_SPREAD = 0.25
# What an estimated lens leaves out: its principal point in focal lengths, and its first radial coefficient.
CENTRE_SPREAD, DISTORTION_SPREAD = 0.012, 0.08


@dataclass(frozen=True, eq=False)
class Sigmas:
    """Each camera's are as the other cameras see it, at the rig's own scale."""

    turns: Array  # (V,), radians.
    positions: Array  # (V,), as a share of `size_of` the rig.
    zooms: Array  # (V,), of the log of the focal length.
    proportion: float  # Of the log of the rig's size over the person's.
    draws: Array  # (DRAWS, V, 6): errors that might be, as each camera's turn and move. Moves are shares of the size.


def _lasting_errors(bundle: Bundle, rows: Rows, rng: np.random.Generator) -> Array:
    """(M, V, P, 2, DRAWS), in the image plane."""
    _, cameras, points, _ = rows.plane.shape
    # A detector errs in the same way for as long as it sees the body from the same side and in the same place.
    turns, position = bundle.guess.T_camera_world[:, :3, :3], bundle.poses.position
    forward = matvec(turns, bundle.poses.rotation[:, None, :, 2])
    place = matvec(turns, (position - position.mean(0))[:, None]) / OTHER_PLACE_M
    aspects = np.concatenate([forward, place, np.ones_like(place[..., :1])], -1) / np.sqrt(2)
    # It misplaces each point, and it stretches and shears the whole body.
    body = bundle.points.positions(bundle.points.model.posed(bundle.poses)) - position[:, None]
    patterns = np.concatenate([np.tile(np.eye(points), (len(body), 1, 1)), body / STRETCH_M], -1)
    draws = rng.normal(size=(cameras, aspects.shape[-1], patterns.shape[-1], 2, DRAWS))
    draws *= (LASTING * bundle.misses() / bundle.ranges)[:, None, None, None, None]
    errors = np.einsum("mva,vaqxk,mpq->mvpxk", aspects, draws, patterns, optimize=["einsum_path", (0, 1), (0, 1)])
    # It has learnt one perspective, so it shows a body's near and far parts as from another distance.
    local = body[:, None] @ transposed(turns)
    foreshortening = local[..., :2] * local[..., 2:] / bundle.ranges[:, None, None] ** 2
    errors += foreshortening[..., None] * rng.normal(0, PERSPECTIVE_SPREAD, (cameras, 1, 1, DRAWS))
    radial = (rows.plane * (rows.plane**2).sum(-1, keepdims=True))[..., None]
    lens = radial * rng.normal(0, DISTORTION_SPREAD, (cameras, 1, 1, DRAWS))
    lens += rng.normal(0, CENTRE_SPREAD, (cameras, 1, 2, DRAWS))
    return np.asarray(errors + lens * bundle.free[:, ZOOM, None, None, None])


def _steps(bundle: Bundle, robust: float, counting: int) -> Array:
    """(DRAWS, size): of the shape, and then the cameras' free parts."""
    rng, rows = np.random.default_rng(0), bundle.linearised(robust)
    problems = bundle.problems(rows)
    errors = _lasting_errors(bundle, rows, rng) * rows.whitening[..., None]
    gradients = transposed(rows.jacobian) @ errors.reshape(len(errors), -1, DRAWS)
    # The person's shape and their way of holding themselves differ from the prior's, alike in all the moments.
    personal = slice(ANGLES.start, STEP)
    prior = prior_cost(bundle.poses).hessian.mean(0)[personal, personal]
    gradients[:, personal] += np.linalg.cholesky(prior) @ rng.normal(size=(len(prior), DRAWS))
    follow = np.linalg.solve(problems.hessian[:, MOTION, MOTION], gradients[:, MOTION])
    shared = gradients[:, SHAPE.start :] - problems.hessian[:, SHAPE.start :, MOTION] @ follow
    hessian = bundle.shared(problems, counting).hessian
    passing = np.linalg.cholesky(hessian) @ rng.normal(size=(len(hessian), DRAWS))
    return np.linalg.solve(hessian, counting * shared.mean(0) + passing).T


def size_of(T_camera_world: Array) -> Array:
    """The root mean square of the cameras' distances from their middle."""
    centres = origin(T_camera_world)
    return np.sqrt(centres.var(-2).sum(-1))


def sigmas_of(bundle: Bundle, robust: float, counting: int) -> Sigmas:
    drawn = _steps(bundle, robust, counting)
    steps = np.zeros((DRAWS, *bundle.free.shape))
    steps[:, bundle.free] = drawn[:, BETAS:]
    nudge = 1e-3  # Small enough that everything is linear.
    poses = np.array([bundle.guess.T_camera_world, *(bundle.guess.plus(nudge * s).T_camera_world for s in steps)])
    T_other_own, sizes = poses[:, :, None] @ invert(poses)[:, None], size_of(poses)
    places = T_other_own[..., :3, 3] / sizes[:, None, None, None]

    def over_others(changes: Array) -> Array:
        return np.asarray(np.sqrt((changes**2).mean(0).sum(0) / (len(bundle.free) - 1)) / nudge)

    stature = stature_shapes(bundle.points.model)
    taller = drawn[:, :BETAS] @ stature[1:] / (stature @ np.r_[1, bundle.poses.betas[0]])
    return Sigmas(
        over_others(angle_between(T_other_own[1:, ..., :3, :3], T_other_own[0, ..., :3, :3])),
        over_others(np.linalg.norm(places[1:] - places[0], axis=-1)),
        steps[..., ZOOM].std(0),
        float(np.std(np.log(sizes[1:] / sizes[0]) / nudge - taller)),
        np.concatenate([steps[..., TURN], steps[..., MOVE] / sizes[0]], -1),
    )
