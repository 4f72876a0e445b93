"""Names the cameras that are wrong, and how, by trying each likely fault in turn."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from hmr_ros.body.landmarks import POINT
from hmr_ros.calibration.collecting import FEWEST_SAMPLES, Footage
from hmr_ros.calibration.timing import UnknownOffset, offsets_in
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import angle_between, exp
from hmr_ros.geometry.transforms import apply, origin, rigid
from hmr_ros.rig.blame import LEAST_GAIN, Explanation, likeliest, turned
from hmr_ros.rig.conventions import MISTAKES
from hmr_ros.rig.sightlines import (
    DELAY,
    FREEDOMS,
    MOVE,
    SHOULDERS_M,
    TORSO_M,
    TURN,
    ZOOM,
    RigEstimate,
    Sightlines,
    Triangulation,
    bundle_adjusted,
    freeing,
    unswapped,
)  # fmt: skip

LONGEST_OFFSET_S = 1.0
LEAST_OFFSET_FRAMES, LEAST_OFFSET_S = 1.7, 0.02
LEAST_MOVE_M, LEAST_ZOOM = 0.15, 0.06
SOUND_MISS_M, WORST_MISS_M, FAR_OUT_M = 0.03, 0.045, 0.07
PLAUSIBLE_SIZES = (0.5, 1.35)  # From a small child to a giant.
LENGTHS_M = {("left_shoulder", "right_shoulder"): SHOULDERS_M} | {  # Of someone of life size.
    (f"{side}_{upper}", f"{side}_{lower}"): length
    for side in ("left", "right")
    for upper, lower, length in (
        ("shoulder", "hip", TORSO_M),
        ("shoulder", "elbow", 0.27),
        ("elbow", "wrist", 0.25),
        ("hip", "knee", 0.41),
        ("knee", "ankle", 0.41),
    )
}
DOLLIES = 1 / 8, 1 / 4, 1 / 2, 2, 4  # Factors on a camera's distance and focal length together.
UNITS = {"millimetres": 1000, "centimetres": 100, "inches": 39.37, "decimetres": 10, "feet": 3.28}
SHARED_FAULT = (
    "no two cameras agree. Check that each lens is that of these images, at this size, and that any keypoints are "
    "in pixels"
)


@dataclass(frozen=True, eq=False)
class Findings:
    faults: list[list[str]]  # For each camera.
    reprojection_px: Array  # (V,), by the calibration as it stands.
    lines: Sightlines
    mended: RigEstimate
    cost: float  # Of the mended rig.
    sound: bool  # Whether the faults account for all the misses.


def _offsets(lines: Sightlines, guess: RigEstimate, longest: float) -> RigEstimate:
    """A search for each camera, then all together. Movement tells them, whatever the poses' small errors."""
    count = len(guess.offsets)

    def cost(rig: RigEstimate) -> float:
        return Triangulation.of(lines, rig).centred().cost

    reach = min(longest, np.ptp(lines.moments) / 5)
    for camera in np.argsort(-Triangulation.of(lines, guess).centred().costs.sum((1, 2))):
        shifts = np.linspace(-reach, reach, 2 * round(reach / 0.1) + 1)
        best = min(
            (replace(guess, offsets=guess.offsets + shift * np.eye(count)[camera]) for shift in shifts), key=cost
        )
        guess = best if (cost(guess) - cost(best)) * count > LEAST_GAIN else guess
    better = bundle_adjusted(lines, guess, freeing(count, slice(1, None), DELAY), Triangulation.centred)
    if (cost(guess) - cost(better)) * count > LEAST_GAIN / 6 or np.ptp(better.offsets - guess.offsets) < LEAST_OFFSET_S:
        guess = better  # Or else the person hardly moves, and any offset would fit.
    # Against the camera with the most others in step with it.
    gaps = np.abs(guess.offsets[:, None] - guess.offsets)
    return replace(guess, offsets=guess.offsets - guess.offsets[np.sqrt(gaps).sum(1).argmin()])


def _in_step(seen: Sightlines, guess: RigEstimate, late: Array | None) -> tuple[Sightlines, RigEstimate]:
    """With left and right settled, and the offsets found. A rig that is far out can tell neither.

    `late` has the offsets, if they are known well enough to need no search.
    """
    guess = replace(guess, offsets=0 * guess.offsets if late is None else late)
    longest = LONGEST_OFFSET_S if late is None else 0
    centred = Triangulation.of(seen, guess).centred()
    if max(np.nan_to_num(centred.median_residual(camera)) for camera in range(len(guess.offsets))) < FAR_OUT_M:
        guess = _offsets(unswapped(seen, guess), guess, longest)
    elif (
        Triangulation.of(seen, shifted := _offsets(seen, guess, longest)).cost < Triangulation.of(seen, guess).cost / 2
    ):
        guess = shifted
    else:
        return seen, guess
    return unswapped(seen, guess), guess


def _mistakes(lines: Sightlines, guess: RigEstimate, names: list[str]) -> Iterator[Explanation]:
    """Those that need no fitting."""
    poses, everyone = guess.T_camera_world, tuple(range(len(names)))
    offers = [(everyone, words, replace(guess, T_camera_world=mend(poses))) for words, mend in MISTAKES.items()]
    offers += [((i,), words, guess.with_pose(i, mend(poses[i]))) for i in everyone for words, mend in MISTAKES.items()]
    for a, b in combinations(everyone, 2):
        offers.append(
            ((a, b), f"{names[a]} and {names[b]} are swapped", guess.with_pose(a, poses[b]).with_pose(b, poses[a]))
        )
    sampled = lines.at(guess)
    return (
        Explanation(cameras, words, rig, Triangulation.of(lines, rig, sampled).cost) for cameras, words, rig in offers
    )


def _resected(lines: Sightlines, guess: RigEstimate, camera: int) -> RigEstimate:
    """The camera's pose from the others' points, or as it is if that does better."""
    plane, weights = lines.at(guess)
    others = Triangulation.of(lines, guess, (plane, weights * (np.arange(len(weights)) != camera)[:, None, None]))
    seen = (weights[camera] > 0.3) & others.weights.any(0)
    with suppress(cv2.error):  # Too few points.
        _, turn, shift = cv2.solvePnP(
            others.points[seen], plane[camera][seen], np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
        moved = guess.with_pose(camera, rigid(exp(turn.ravel()), shift.ravel()))
        return min(guess, moved, key=lambda rig: Triangulation.of(lines, rig).cost)
    return guess


def _dollied(lines: Sightlines, guess: RigEstimate, camera: int) -> Explanation:
    """A longer lens from further off shows the person at the same size, and differs only in its perspective."""
    met = Triangulation.of(lines, guess)
    person = np.average(met.points.reshape(-1, 3), 0, met.weights[camera].ravel() + 1e-12)
    depth = apply(guess.T_camera_world[camera], person[None])[0, 2]

    def dollied(factor: float) -> RigEstimate:
        steps = np.zeros((len(guess.offsets), FREEDOMS))
        steps[camera, MOVE] = 0, 0, (factor - 1) * depth
        steps[camera, ZOOM] = np.log(factor)
        return guess.plus(steps)

    costs = {factor: Triangulation.of(lines, dollied(factor)).cost for factor in DOLLIES}
    best = min(costs, key=lambda factor: costs[factor])
    words = (
        f"it puts the person {depth:.1f} m away, but their perspective is that of about {best * depth:.1f} m: its "
        "position and its focal length are both wrong"
    )
    return Explanation((camera,), words, dollied(best), costs[best])


def _misplacements(lines: Sightlines, guess: RigEstimate, camera: int) -> Iterator[Explanation]:
    """The simplest first."""
    count, before = len(guess.offsets), guess.T_camera_world[camera]
    yield (turn := turned(lines, guess, camera))
    yield _dollied(lines, guess, camera)
    if count < 3:  # The other camera alone fixes neither distance nor scale.
        return
    better = bundle_adjusted(lines, turn.guess, freeing(count, camera, TURN, ZOOM))
    zoom = better.zooms[camera] / guess.zooms[camera]
    words = f"its lens is wrong: the focal length should be {zoom:.2f} times as long. Or it has moved along its axis"
    cost = Triangulation.of(lines, better).cost
    if abs(np.log(zoom)) > LEAST_ZOOM:
        yield Explanation((camera,), words, better, cost)
    else:
        yield replace(turn, guess=better, cost=cost)
    better = bundle_adjusted(lines, _resected(lines, turn.guess, camera), freeing(count, camera, TURN, MOVE))
    distance = np.linalg.norm(origin(better.T_camera_world[camera]) - origin(before))
    angle = angle_between(better.T_camera_world[camera, :3, :3], before[:3, :3])
    words = f"moved by about {distance:.2f} m, and turned by {np.degrees(angle):.1f} degrees"
    cost = Triangulation.of(lines, better).cost
    # Round a person who stays in one place, a camera can be moved a long way to suit the detector's own errors.
    missing = Triangulation.of(lines, guess).median_residual(camera) > SOUND_MISS_M
    moved = missing and distance > LEAST_MOVE_M and (turn.cost - cost) * count > LEAST_GAIN
    yield Explanation((camera,), words, better, cost, bool(turn.grave or moved))


def _size(triangulation: Triangulation) -> float:
    """Against life size, from whichever parts show. NaN if none does."""
    ends = np.array([[POINT[name] for name in pair] for pair in LENGTHS_M])
    seen = triangulation.weights.max(0)[:, ends].min(-1) > 0
    lengths = np.linalg.norm(np.diff(triangulation.points[:, ends], axis=2)[:, :, 0], axis=-1)
    return float(np.median((lengths / list(LENGTHS_M.values()))[seen])) if seen.any() else np.nan


def _size_fault(triangulation: Triangulation) -> str:
    size = _size(triangulation)
    if np.isnan(size) or PLAUSIBLE_SIZES[0] < size < PLAUSIBLE_SIZES[1]:
        return ""
    unit = min(UNITS, key=lambda name: abs(np.log(UNITS[name] / size)))
    hint = (
        f"It seems to be in {unit}"
        if abs(np.log(UNITS[unit] / size)) < 0.3
        else "Check the size of the board's squares"
    )
    return f"the unit is wrong: the person comes out {size:.3g} times life size. {hint}"


def _diagnosed(footage: Footage, seen: Sightlines, late: Array | None) -> Findings:
    names, given = [camera.name for camera in footage.cameras], RigEstimate.of(footage.cameras)
    faults: list[list[str]] = [[] for _ in names]
    lines, guess = _in_step(seen, given, late)
    for _ in range(len(names) + 1):
        offers, cost = list(_mistakes(lines, guess, names)), Triangulation.of(lines, guess).cost
        if min(offer.cost for offer in offers) > cost / 2:
            offers += [offer for camera in range(len(names)) for offer in _misplacements(lines, guess, camera)]
        best = likeliest(offers, cost)
        if not best:
            break
        if slight := [own for own in best if not own.grave]:  # Every real rig has some, and they can hide a fault.
            guess = slight[0].guess
            continue
        doubt = f" (or the fault is {' or '.join(names[own.cameras[0]] for own in best)}'s: add a camera to tell)"
        for suspect in best:
            for camera in suspect.cameras:
                faults[camera] = faults[camera] or [suspect.words + doubt * (len(best) > 1)]
        if len(names) == 2:  # Each is the other's only witness.
            faults = [
                own or ["it disagrees with the other camera: add a camera to tell which is wrong"] for own in faults
            ]
        lines, guess = _in_step(seen, best[0].guess, late)
    triangulation, as_given = Triangulation.of(lines, guess), Triangulation.of(lines, given)
    size_fault, sound = _size_fault(triangulation), True
    if len({own[0] for own in faults if own}) > max(len(names) / 2, 2):  # So many faults at once have one cause.
        faults, sound = [[SHARED_FAULT] for _ in names], False
    for camera, (own, offset) in enumerate(zip(faults, guess.offsets, strict=True)):
        if np.count_nonzero(triangulation.weights[camera].any(1)) < min(FEWEST_SAMPLES, footage.stamps.shape[1]) / 2:
            own[:], sound = ["it hardly ever sees the person when another does, so it cannot be checked"], False
        elif not triangulation.median_residual(camera) < WORST_MISS_M:
            own[:], sound = (
                own or ["it disagrees with the others, and no single fault explains it. Calibrate again"],
                False,
            )
        elif abs(offset) > max(LEAST_OFFSET_FRAMES * footage.frame_s, LEAST_OFFSET_S):
            side = "late" if offset > 0 else "early"
            own.append(f"out of step: {abs(offset):.3f} s {side}, which is {abs(offset) / footage.frame_s:.1f} frames")
        own += [size_fault] * bool(size_fault and sound)
    focals = np.array([camera.lens.matrix[0, 0] for camera in footage.cameras])
    residuals = np.array([as_given.median_residual(camera) for camera in range(len(names))])
    return Findings(faults, residuals / lines.ranges * focals, lines, guess, triangulation.cost, sound)


def _of_one_person(footage: Footage, late: Array | None = None) -> Findings:
    """With several people in view, the rig itself says who is who, unless it is too wrong for that."""
    given = RigEstimate.of(footage.cameras)
    agreed = footage.agreed(given if late is None else replace(given, offsets=late))
    findings = _diagnosed(footage, footage.lines(agreed), late)
    if not any(findings.faults) or agreed == (largest := footage.largest()):
        return findings
    return min(findings, _diagnosed(footage, footage.lines(largest), late), key=lambda own: (not own.sound, own.cost))


def check(footage: Footage) -> Findings:
    """Cameras that are seconds out of step look misplaced, so any fault is judged again with them in step."""
    findings = _of_one_person(footage)
    if not any(findings.faults) or footage.stamps.shape[1] < FEWEST_SAMPLES:
        return findings
    try:
        late = offsets_in(footage, posed=True)
    except UnknownOffset:
        return findings
    timed = _of_one_person(footage, late)
    return min(findings, timed, key=lambda own: (not own.sound, sum(map(len, own.faults)), own.cost))
