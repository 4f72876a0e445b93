"""Adds depth and the floor to an estimate's least-squares problem. With one camera, they give the distance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import Linearised
from hmr_ros.body.landmarks import ANKLES, POINT, SEEN_THROUGH, SHOULDERS, sampled_points
from hmr_ros.body.meshes import surface
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.size import stature
from hmr_ros.body.skeleton import FEET
from hmr_ros.data.views import BaseView, View
from hmr_ros.estimation.floor import Floor, Plane
from hmr_ros.geometry import Array, Float, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import unit
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.tracking.track import Estimate, State
from hmr_ros.vision.relief import CLOTHES_M, noise_m

SCALE_SIGMAS = {False: 0.12, True: 0.03}  # Of the log of one camera's distance, by whether the size is known.

FACING = 0.4  # The cosine to the ray. Depth nearer to the outline than this has flying pixels and background.
SURFACE_M, ON_SURFACE_M = 0.02, 0.08  # One sigma of the mesh's surface, and the most that still counts as on it.
FEWEST_ON_SURFACE = 8
INDEPENDENT = 6  # The points' errors go together, so all of them count as so many.
SEEN_THROUGH_COST = 0.7  # Depth from behind the body speaks against it. Depth from in front may be of a table.
HEADROOM_M = 0.15  # A head that is nearer than this to the image's edge may be imagined,
SHORTEST_HEADLESS_M = 1.35  # and is, if the depth then makes the person shorter than this.

RESTING_M, FOOT_M = 0.01, 0.035  # One sigma of the lowest point: in the problem, and as the images place it.
RESTING_SIGMAS = 2.6  # Someone who is further above the floor than this more likely jumps, climbs or sits high.
# The middle of the body is this far ahead of the ankles. Then one sigma of that, and a lean that is no error.
AHEAD_M, BALANCE_M, LEANING_M = 0.04, 0.01, 0.3
STANDING = 0.48  # The pelvis of someone who sits is below this share of their highest point.
LOWEST_CAMERA_M = 0.4  # From lower down, the floor says too little of the distance.


@dataclass(frozen=True, eq=False)
class _Cue:
    cost: Quadratic
    scale: float | None  # The factor on the distance from its camera that it asks for, if it measures that.


class Grounding:
    def __init__(self, model: BodyModel, floor: Floor | None) -> None:
        self._model = model
        self.floor = floor
        self._ankles = sampled_points(model)[ANKLES]
        at_rest = replace(Pose.at_rest(), position=model.joint_shapes[0, :, 0])
        ankle_m = self._ankles.positions(model.posed(at_rest))[0, 1] - model.template[:, 1].min()
        self._ankle_share = ankle_m / stature(model, at_rest.betas)

    def __call__(
        self, estimate: Estimate, prediction: Prediction | None, views: Mapping[str, BaseView], stamp: float
    ) -> Estimate | None:
        """None for a new mesh of someone who is better placed by depth alone, as a coarse body."""
        alone, sized = estimate.origin is not None, bool(prediction and prediction.sized)
        # Without a calibration, only the first camera is known to be in the world.
        seeing = [views[name] for name in estimate.cameras[: 1 if estimate.placements else None]]
        with_depth = [view for view in seeing if isinstance(view, View) and view.depth]
        plane = self.floor and (self.floor.near(estimate.pose.position) if alone else self.floor.given)
        cues: list[_Cue] = []
        if with_depth or plane:
            body = Linearised.at(surface(self._model)[0], estimate.pose)
            spread = SCALE_SIGMAS[sized] * alone
            velocity = np.mean(np.atleast_2d(prediction.velocities), 0) if prediction else 0
            found = (self._depth(body, estimate, view, velocity, 2 * spread) for view in with_depth)
            cues = [cue for cue in found if cue]
            if plane and (cue := self._floor(body, estimate, plane, 0 if cues else spread)):
                cues.append(cue)
        measured = not alone or bool(with_depth and cues and cues[0].scale)
        estimate = self._with(estimate, cues) if cues else estimate
        new = prediction is None or prediction.state is State.TENTATIVE
        if new and alone and with_depth and _is_imagined(estimate, with_depth[0].camera):
            return None
        if self.floor and measured and estimate.visible[ANKLES].all():
            self.floor.add(estimate.points, stamp)
        return estimate

    def _with(self, estimate: Estimate, cues: list[_Cue]) -> Estimate:
        problem = sum((cue.cost for cue in cues), estimate.problem)
        step = problem.minimum()
        pose = estimate.pose.plus(step)
        scale = cues[0].scale if estimate.origin is not None else None
        return replace(
            estimate,
            pose=pose,
            points=sampled_points(self._model).positions(self._model.posed(pose)),
            problem=problem.after(step),
            stature=scale and scale * stature(self._model, estimate.pose.betas),
        )

    def _depth(
        self, body: Linearised, estimate: Estimate, view: View, velocity: Array | float, spread: float
    ) -> _Cue | None:
        """The surface that faces the camera should lie on the depth. `spread` is one sigma of the distance's log."""
        assert view.depth
        camera, (points, normals) = view.camera, surface(self._model)
        places = body.points + velocity * view.depth.lag
        normals = transforms.matvec(body.posed.rotations[points.parts], normals)
        facing = (normals * unit(camera.centre - places)).sum(1) > FACING
        measured = view.depth.at(camera.project(places), view.image.size) + CLOTHES_M
        rows = np.flatnonzero(facing & np.isfinite(measured) & (SEEN_THROUGH @ estimate.visible)[points.parts])
        measured, depths = measured[rows], transforms.apply(camera.T_camera_world, places[rows])[:, 2]
        scale = _likeliest_scale(measured, depths, spread) if spread and len(rows) else 1.0
        misses, reach = scale * depths - measured, ON_SURFACE_M + noise_m(measured)
        if np.count_nonzero(np.abs(misses) < reach) < FEWEST_ON_SURFACE:
            return None
        weights = geman_mcclure((misses / reach) ** 2, 1) / np.hypot(SURFACE_M, noise_m(measured))
        jacobian = camera.T_camera_world[2, :3] @ body.jacobian[rows]
        return _Cue(Quadratic.of((depths - measured) * weights, jacobian * weights[:, None]), scale)

    def _floor(self, body: Linearised, estimate: Estimate, plane: Plane, spread: float) -> _Cue | None:
        """Nothing is under the floor. Where only the person's size gives their distance, they mostly rest on it too."""
        points = surface(self._model)[0]
        heights = plane.heights(body.points) - CLOTHES_M
        # One view hardly shows how a foot is tilted, so an ankle stands for it, at the height that it has at rest.
        heights[np.isin(points.parts, FEET)] = np.inf
        ankles = Linearised.at(self._ankles, estimate.pose)
        ankle_m = self._ankle_share * stature(self._model, estimate.pose.betas) + CLOTHES_M
        heights = np.r_[heights, plane.heights(ankles.points) - ankle_m]
        lowest = int(heights.argmin())
        height = float(heights[lowest])
        if not (SEEN_THROUGH @ estimate.visible)[np.r_[points.parts, self._ankles.parts][lowest]]:
            return None  # Legs that no view shows are a guess, and must not lift the rest.
        lever = 0.0 if estimate.origin is None else float(plane.heights(estimate.origin))
        resting = bool(spread) and lever > max(LOWEST_CAMERA_M, 2 * height)
        # A learned floor may be a platform's, with a lower one beside it.
        under = height < 0 and self.floor is not None and self.floor.given is not None
        if not under and not (resting and abs(height) < RESTING_SIGMAS * np.hypot(spread * lever, FOOT_M)):
            return None
        jacobian = body.jacobian[lowest] if lowest < len(points) else ankles.jacobian[lowest - len(points)]
        cost = Quadratic.of(np.array([height / RESTING_M]), (plane.up @ jacobian)[None] / RESTING_M)
        if not resting:
            return _Cue(cost, None)
        if estimate.visible[ANKLES].all():
            cost = cost + _balance(body, ankles, plane, estimate.origin)
        return _Cue(cost, lever / (lever - height))


def _is_imagined(estimate: Estimate, camera: Camera) -> bool:
    """Without a face and shoulders, the encoder guesses, or squeezes a whole body into the legs."""
    overhead = estimate.points[POINT["crown"]] + HEADROOM_M * estimate.pose.rotation[:, 1]
    head, *shoulders = camera.sees(np.array([overhead, *estimate.points[SHOULDERS]]))
    return not head and (not any(shoulders) or (estimate.stature or np.inf) < SHORTEST_HEADLESS_M)


def _balance(body: Linearised, ankles: Linearised, plane: Plane, origin: Array | None) -> Quadratic:
    """One view hardly shows a lean towards it. But someone who is on their feet has their weight over them."""
    feet = ankles.points.mean(0)
    away = unit(np.cross(plane.up, np.cross(feet - origin, plane.up)))
    lean = away @ (body.points.mean(0) - feet - AHEAD_M * body.pose.rotation[:, 2])
    on_feet = plane.heights(body.pose.position) > STANDING * plane.heights(body.points).max()
    weight = on_feet * geman_mcclure(lean**2, LEANING_M) / BALANCE_M
    jacobian = away @ (body.jacobian.mean(0) - ankles.jacobian.mean(0))
    return Quadratic.of(weight * lean[None], weight * jacobian[None])


def _likeliest_scale(measured: Float[Array, " points"], depths: Float[Array, " points"], spread: float) -> float:
    """Each point proposes a factor on the distance, and the one that the most points bear out wins."""
    scales = measured / depths.clip(0.1)
    misses = (measured - scales[:, None] * depths) / (ON_SURFACE_M + noise_m(measured))
    agreeing = np.abs(misses) < 1
    votes = INDEPENDENT * (agreeing.mean(1) - SEEN_THROUGH_COST * (misses > 3).mean(1))
    best = (votes - np.log1p((np.log(scales) / spread) ** 2 / 2)).argmax()
    return float(np.median(scales[agreeing[best]]))
