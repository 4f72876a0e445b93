"""Finds a rig from one person who moves about in it, ties it to a world, and says how sure that is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from hmr_ros.body.landmarks import ANKLES, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.size import stature_shapes
from hmr_ros.calibration.adjusting import Bundle
from hmr_ros.calibration.collecting import FEWEST_SAMPLES, POINTS, Footage
from hmr_ros.calibration.start import first_rig
from hmr_ros.calibration.timing import UnknownOffset, offsets_in
from hmr_ros.calibration.uncertainty import Sigmas, sigmas_of, size_of
from hmr_ros.calibration.upright import vertical
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import angle_between, nearest_rotation, unit
from hmr_ros.geometry.transforms import invert, origin, rigid
from hmr_ros.paff.solver import SCALE_SPREAD
from hmr_ros.rig.sightlines import DELAY, FREEDOMS, ZOOM

MOST_MOMENTS = 150
COARSE, FINE = (40, 30, 20, 15, 10, 8, 6, 5), (5, 4, 3, 3, 2.5, 2.5, 2.5, 2.5, 2.5, 2.5)  # Robust scales, in sigmas.
OTHER_POSE_M = 0.15  # Errors last while a pose does, so only poses this far apart count as independent.
FEWEST_POSES = 3
WORST_MISS_M = 0.04
WORST_TURN_SIGMA, WORST_ZOOM_SIGMA = np.radians(5), 0.1
UNSETTLED_S = 0.25  # Footage that settles no offset is believed to be in step, if a rig fits it within this.
WORST_ANCHOR = np.radians(8)
TAPE_SPREAD, STATURE_SPREAD = 0.01, 0.025  # Of a measured length, and of the stature that keypoints give.


@dataclass(frozen=True, eq=False)
class Known:
    """What the user knows of the rig."""

    lenses: frozenset[str] = frozenset()  # The cameras whose focal length is known.
    anchors: Mapping[str, Array] = field(default_factory=dict)  # T_camera_world.
    baseline: tuple[str, str, float] | None = None
    height: float | None = None

    @property
    def distance(self) -> bool:
        """Whether one between two cameras is known."""
        return bool(self.baseline) or len(self.anchors) > 1


@dataclass(frozen=True, eq=False)
class Calibration:
    cameras: list[Camera]
    offsets: Array  # (V,), seconds late against the first camera.
    offsets_settled: bool  # False if others would fit as well, and these are only the nearest to none.
    sigmas: Sigmas
    misses_px: Array
    stature: float
    scale_sigma: float
    tilt_sigma: float  # Of the floor, where no anchor gives the world.
    floor_seen: bool

    @property
    def position_sigmas(self) -> Array:
        """In metres."""
        return self.sigmas.positions * size_of(np.array([camera.T_camera_world for camera in self.cameras]))


def _distinct(joints: Array) -> int:
    kept = joints[:1]
    for own in joints:
        if np.linalg.norm(kept - own, axis=-1).mean(1).min() > OTHER_POSE_M:
            kept = np.r_[kept, own[None]]
    return len(kept)


def adjusted_rig(model: BodyModel, footage: Footage, known: Known, late: Array | None) -> tuple[Bundle, int]:
    """Also gives the number of independent poses. `late` has the offsets, if they are known."""
    lines = footage.lines(chosen := footage.largest())
    guess, bodies = first_rig(model, footage, chosen, lines.period, late)
    if len(bodies) < FEWEST_SAMPLES:
        raise HmrError("Too few frames show the person to two cameras. Record them in view of all for 30 s.")
    samples = list(bodies)[:: -(-len(bodies) // MOST_MOMENTS)]
    poses, free = Pose.stack([bodies[sample] for sample in samples]), np.ones((len(chosen), FREEDOMS), bool)
    free[np.abs(guess.T_camera_world - np.eye(4)).sum((1, 2)).argmin()] = False
    still = np.zeros_like(free)
    bundle = Bundle(sampled_points(model)[:POINTS], lines, guess, lines.moments[samples], poses, still)
    bundle = replace(bundle.adjusted(COARSE[:2], 1), free=free & (np.arange(FREEDOMS) != ZOOM)).adjusted(COARSE, 1)
    if (counting := _distinct(model.posed(bundle.poses).joints)) < FEWEST_POSES:
        raise HmrError("The person hardly moves, which cannot fix the rig. Have them walk about and wave their arms.")
    free[:, ZOOM] = [camera.name not in known.lenses for camera in footage.cameras]
    bundle = replace(bundle, free=free, lines=footage.lines(footage.agreed(bundle.guess)))
    return bundle.adjusted(FINE * (1 + free[:, ZOOM].any()), counting), counting


def _floor(bundle: Bundle, counting: int) -> tuple[Array, float]:
    """T_floor_world, and the sigma of its tilt."""
    model = bundle.points.model
    joints = model.posed(bundle.poses).joints
    up, tilt_sigma = vertical(joints, bundle.poses.rotation[..., 2], counting)
    level = np.median((model.vertices(bundle.poses[:: max(len(joints) // 20, 1)]) @ up).min(1))
    middle = joints[:, 0].mean(0) + up * (level - joints[:, 0].mean(0) @ up)
    y = unit(np.cross(up, middle - origin(bundle.guess.T_camera_world[0])))
    return invert(rigid(np.stack([np.cross(y, up), y, up], 1), middle)), tilt_sigma


def _scale(bundle: Bundle, names: list[str], known: Known, stature: float) -> float:
    centres = dict(zip(names, origin(bundle.guess.T_camera_world), strict=True))
    lengths = [
        (a, b, float(np.linalg.norm(origin(known.anchors[a]) - origin(known.anchors[b]))))
        for a, b in combinations(known.anchors, 2)
    ]
    if lengths := [known.baseline] if known.baseline else lengths:
        return float(
            sum(length for _, _, length in lengths)
            / sum(np.linalg.norm(centres[a] - centres[b]) for a, b, _ in lengths)
        )
    # Keypoints say nothing of size, so the fitted shape's stature is no evidence of it.
    return (known.height or float(stature_shapes(bundle.points.model)[0])) / stature


def _anchored(bundle: Bundle, names: list[str], anchors: Mapping[str, Array], scale: float, counting: int) -> Bundle:
    rows, given = [names.index(name) for name in anchors], np.array(list(anchors.values()))
    found = bundle.guess.T_camera_world[rows]
    rotation = nearest_rotation((given[:, :3, :3].swapaxes(1, 2) @ found[:, :3, :3]).sum(0))
    bundle = bundle.moved(rigid(rotation, (origin(given) - scale * origin(found) @ rotation.T).mean(0)), scale)
    if (apart := angle_between(bundle.guess.T_camera_world[rows, :3, :3], given[:, :3, :3]).max() * 2) > WORST_ANCHOR:
        raise HmrError(
            f"The anchors disagree with the footage by {np.degrees(apart):.0f} degrees. Keep one, or check them."
        )
    poses, free = bundle.guess.T_camera_world.copy(), bundle.free.copy()
    poses[rows], free[:, :DELAY], free[rows, :DELAY] = given, True, False
    bundle = replace(bundle, guess=replace(bundle.guess, T_camera_world=poses), free=free)
    return bundle.adjusted(FINE, counting) if len(rows) > 1 else bundle


def _trusted(bundle: Bundle, names: list[str], counting: int) -> Sigmas:
    """Refuses a rig that the footage does not fix."""
    misses = bundle.misses()
    if misses.max() > WORST_MISS_M:
        raise HmrError(
            f"No rig fits: {names[misses.argmax()]} still misses the body by {100 * misses.max():.0f} cm. Check that "
            "all the cameras show one and the same person at the same time, and that its lens is right."
        )
    sigmas = sigmas_of(bundle, FINE[-1], counting)
    if sigmas.zooms.max() > WORST_ZOOM_SIGMA:
        raise HmrError(
            f"This footage leaves the focal length of {names[sigmas.zooms.argmax()]} uncertain by "
            f"{sigmas.zooms.max():.0%}. Give its lens with --calibration, or record the person for 30 s as they walk "
            "right up to each camera and away again."
        )
    if sigmas.turns.max() > WORST_TURN_SIGMA:
        raise HmrError(
            f"This footage leaves {names[sigmas.turns.argmax()]} uncertain by {np.degrees(sigmas.turns.max()):.0f} "
            "degrees. Record for longer, with the whole person in view, walking about and waving their arms."
        )
    return sigmas


def _in_step(model: BodyModel, footage: Footage, known: Known) -> tuple[Bundle, int, bool]:
    """Also says whether the footage settles the offsets."""
    try:
        late = offsets_in(footage, posed=False)
    except UnknownOffset:
        bundle, counting = adjusted_rig(model, footage, known, None)
        if np.ptp(bundle.guess.offsets) > UNSETTLED_S:
            raise
        return bundle, counting, False
    return *adjusted_rig(model, footage, known, late), True


def calibrate(model: BodyModel, footage: Footage, known: Known) -> Calibration:
    bundle, counting, settled = _in_step(model, footage, known)
    names = [camera.name for camera in footage.cameras]
    sigmas, misses = _trusted(bundle, names, counting), bundle.misses()
    floor, tilt_sigma = _floor(bundle, counting)
    stature = float(stature_shapes(model) @ np.r_[1, bundle.poses.betas[0]])
    scale = _scale(bundle, names, known, stature)
    if known.anchors:
        bundle = _anchored(bundle, names, known.anchors, scale, counting)
    else:
        bundle = bundle.moved(rigid(floor[:3, :3], floor[:3, 3] * scale), scale)
    guess = bundle.guess
    cameras = [
        Camera(camera.name, replace(camera.lens, matrix=camera.lens.matrix * [zoom, zoom, 1]), T_camera_world)
        for camera, zoom, T_camera_world in zip(footage.cameras, guess.zooms, guess.T_camera_world, strict=True)
    ]
    misses_px = misses / bundle.ranges * [camera.lens.matrix[0, 0] for camera in cameras]
    floor_seen = bool((bundle.lines.weights[:, :, ANKLES].max((0, 2)) > 0.3).mean() > 0.5)
    if known.distance:  # One side of the rig is measured, and the rest follows its shape.
        scale_sigma = np.hypot(TAPE_SPREAD, sigmas.positions.mean() / 2 * (len(names) > 2))
    else:
        scale_sigma = np.linalg.norm([sigmas.proportion, STATURE_SPREAD, 0 if known.height else SCALE_SPREAD])
    return Calibration(
        cameras,
        guess.offsets - guess.offsets[0],
        settled,
        sigmas,
        misses_px,
        stature * scale,
        float(scale_sigma),
        float(np.hypot(tilt_sigma, sigmas.turns.mean() / 2)),
        floor_seen,
    )
