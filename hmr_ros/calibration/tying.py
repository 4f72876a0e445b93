"""Places a rig in the robot's frame by the marker, with a person's help if there is one, or says why it cannot."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from hmr_ros.calibration.hand_eye import LONGEST_LAG_S, Mount, mount_and_lags
from hmr_ros.calibration.marker_fit import LAG_SPREAD_S, Evidence, PersonRig, Solution, Tie
from hmr_ros.calibration.sightings import Sightings
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import angle_between, exp, log, unit
from hmr_ros.geometry.transforms import apply, invert, rigid
from hmr_ros.recordings.bag_trajectory import Trajectory

FEWEST_SIGHTINGS = 5  # Of a moving marker. Fewer cannot tell a camera's lag from its place.
DECISIVE = 16  # In chi squared: a solution that is this much worse is ruled out.
SAME_TURN = np.radians(2)
STRAY = 5  # A sighting that misses by so many times its camera's median is left out.
STRAY_PX, MOST_STRAYS = 0.5, 0.15
WORST_MISS_M = 0.008
WORST_MISFIT = 4  # Chi squared for each degree of freedom, past which the person and the marker disagree.
WORST_TURN_SIGMA, WORST_POSITION_SIGMA_M = np.radians(4), 0.3
CLOSER = "Put the marker wholly in its view and nearer to it, or print the marker larger and give --marker-size."

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Tied:
    solution: Solution
    evidence: Evidence

    @property
    def cameras(self) -> list[Camera]:
        pairs = zip(self.evidence.sightings, self.solution.tie.T_camera_world, strict=True)
        return [replace(seen.camera, T_camera_world=T_camera_world) for seen, T_camera_world in pairs]

    @property
    def T_world_floor(self) -> Array | None:
        """With its origin under the person, if there is one whose feet show."""
        person = self.evidence.person
        return self.solution.tie.T_world_floor if person and person.floor_seen else None


def _with_camera(tie: Tie, camera: int, T_camera_world: Array) -> Tie:
    poses = tie.T_camera_world.copy()
    poses[camera] = T_camera_world
    return replace(tie, T_camera_world=poses)


def _candidates(evidence: Evidence, tie: Tie, camera: int) -> list[Array]:
    """The best T_camera_world by this camera's own sightings, and a second if that is not ruled out."""
    seen, corners = evidence.sightings[camera], evidence.corners(tie, camera)
    largest = seen.sides.argmax()
    centre = corners[largest].mean(0)
    x, y = unit(corners[largest, [1, 0]] - corners[largest, [0, 3]])
    T_world_marker = rigid(np.stack([x, y, np.cross(x, y)], 1), centre)
    points, plane = apply(invert(T_world_marker), corners).reshape(-1, 3), seen.plane.reshape(-1, 2)
    ties = []
    for T in seen.poses[largest]:
        start = log(T[:3, :3])[:, None], tie.mount.size * T[:3, 3:]
        turn, shift = cv2.solvePnPRefineLM(points, seen.focal * plane, np.diag([seen.focal] * 2 + [1]), None, *start)
        ties.append(_with_camera(tie, camera, rigid(exp(turn[:, 0]), shift[:, 0]) @ invert(T_world_marker)))
    squares = np.array([4 * (evidence.misses_px(own, camera) ** 2).mean() for own in ties])
    best, other = (ties[index] for index in squares.argsort())
    poses = [best.T_camera_world[camera], other.T_camera_world[camera]]
    ruled_out = np.ptp(squares) > DECISIVE * evidence.corner_sigma_px(best, camera) ** 2
    return poses[:1] if ruled_out or _turn_between(*poses) < SAME_TURN else poses


def _turn_between(a: Array, b: Array) -> Array:
    return angle_between(a[..., :3, :3], b[..., :3, :3])


def _first_tie(evidence: Evidence, mount: Mount, lags: Array) -> Tie:
    tie = Tie(np.tile(np.eye(4), (len(lags), 1, 1)), lags, mount, np.eye(4))
    for camera, seen in enumerate(evidence.sightings):
        if len(seen):
            tie = _with_camera(tie, camera, _candidates(evidence, tie, camera)[0])
    return tie


@dataclass(frozen=True, eq=False)
class MarkerRig:
    """What the marker alone says. Some cameras may have two poses, or none."""

    evidence: Evidence
    tie: Tie
    candidates: list[list[Array]]  # Of each camera's T_camera_world.


def _marker_rig(evidence: Evidence, tie: Tie) -> MarkerRig:
    """Refuses sightings that no rig explains."""
    causes = "Check its lens, and that the marker is flat and printed square."
    if evidence.arm:
        causes = (
            "Check that the marker is stiff and fixed to the frame that --marker-on names, that nothing else moved, "
            f"and that the lens is right. The images may be up to {LONGEST_LAG_S:g} s out of step with TF, but "
            "steadily so: put the robot and the cameras on one clock, and move the arm slowly."
        )
    candidates = []
    for camera, seen in enumerate(evidence.sightings):
        candidates.append(_candidates(evidence, tie, camera) if len(seen) else [])
        if len(seen):
            miss = np.quantile(evidence.misses_px(tie, camera), 1 - MOST_STRAYS) / evidence.pixels_per_metre(
                tie, camera
            )
            if not miss < WORST_MISS_M:
                raise HmrError(f"No rig fits: {seen.camera.name} misses the marker by {1000 * miss:.0f} mm. {causes}")
    return MarkerRig(evidence, tie, candidates)


def _check_seen(sightings: Sequence[Sightings]) -> None:
    if not any(map(len, sightings)):
        raise HmrError(
            "No camera sees the marker that --write-marker writes. It must be whole, sharp and at least 20 pixels "
            f"across, and on an arm be so in {FEWEST_SIGHTINGS} images. Bring it nearer, "
            "or print it larger and give --marker-size."
        )


def lying(sightings: Sequence[Sightings], T_world_marker: Array, size: float) -> MarkerRig:
    _check_seen(sightings)
    evidence = Evidence([seen.at_rest() for seen in sightings])
    return _marker_rig(evidence, _first_tie(evidence, Mount(T_world_marker, size), np.zeros(len(sightings))))


def carried(sightings: Sequence[Sightings], arm: Trajectory, size: float) -> MarkerRig:
    sightings = [seen[np.full(len(seen), len(seen) >= FEWEST_SIGHTINGS)] for seen in sightings]
    _check_seen(sightings)
    mount, lags = mount_and_lags(sightings, arm, size)
    covered = [arm.covers(seen.stamps - lag) for seen, lag in zip(sightings, lags, strict=True)]
    evidence = Evidence(sightings, arm).only(covered)
    tie = _first_tie(evidence, mount, lags)
    tie = evidence.solved(tie, dict.fromkeys(evidence.weights(tie), 1 / STRAY_PX), robust=1).tie
    rig = _marker_rig(evidence, tie)
    misses = [evidence.misses_px(tie, camera) for camera in range(len(lags))]
    kept = [own < max(STRAY * np.median(own), STRAY_PX) if len(own) else own > 0 for own in misses]
    return replace(rig, evidence=evidence.only(kept))


def _trusted(solution: Solution, evidence: Evidence) -> Tied:
    doubts = np.maximum(solution.turn_sigmas / WORST_TURN_SIGMA, solution.position_sigmas / WORST_POSITION_SIGMA_M)
    if doubts.max() <= 1:
        return Tied(solution, evidence)
    camera = int(doubts.argmax())
    advice = f"{CLOSER} A camera that faces the marker squarely tells its tilt worst."
    if not len(evidence.sightings[camera]):
        advice = "Let it see the marker, or record the person for longer, walking about and waving their arms."
        if sum(len(seen) > 0 for seen in evidence.sightings) == 1:
            advice += " With one camera on the marker, the person's size sets the scale: give --height or --baseline."
    elif evidence.arm:
        advice = "Let it see the marker in places far apart, and tilted by 30 degrees or more about two axes."
        if solution.lag_sigmas[camera] > LAG_SPREAD_S / 4:
            advice += " Its lag behind TF cannot be told from this motion: let it see the arm stop, start and turn."
    raise HmrError(
        f"This recording leaves {evidence.sightings[camera].camera.name} uncertain by "
        f"{100 * solution.position_sigmas[camera]:.0f} cm and {np.degrees(solution.turn_sigmas[camera]):.1f} degrees. "
        + advice
    )


def _alone(rig: MarkerRig, why_no_person: str) -> Tied:
    for seen, poses in zip(rig.evidence.sightings, rig.candidates, strict=True):
        if len(poses) != 1:
            fault = (
                "sees the marker too small to tell which way it tilts" if poses else "hardly or never sees the marker"
            )
            raise HmrError(f"{seen.camera.name} {fault}. {CLOSER} A person can also place it. {why_no_person}".strip())
    return _trusted(rig.evidence.solved(rig.tie, rig.evidence.weights(rig.tie)), rig.evidence)


def _start(rig: MarkerRig, person: PersonRig, lead: int, T_lead_world: Array) -> Tie:
    """The person's rig is hung on one camera, and each of the others takes its candidate nearest to that."""
    T_world_floor = invert(T_lead_world) @ person.T_camera_floor[lead]
    poses = person.T_camera_floor @ invert(T_world_floor)
    for camera, own in enumerate(rig.candidates):
        if own:
            poses[camera] = own[_turn_between(np.array(own), poses[camera]).argmin()]
    return replace(rig.tie, T_camera_world=poses, T_world_floor=T_world_floor)


def _with_person(rig: MarkerRig, person: PersonRig) -> Tied:
    evidence, weights = replace(rig.evidence, person=person), rig.evidence.weights(rig.tie)
    lead = min(weights, key=lambda camera: (len(rig.candidates[camera]), -evidence.pixels_per_metre(rig.tie, camera)))
    solutions = [evidence.solved(_start(rig, person, lead, T), weights) for T in rig.candidates[lead]]
    best, *rivals = sorted(solutions, key=lambda solution: solution.cost)
    if best.cost > DECISIVE + WORST_MISFIT * 8 * len(weights):
        raise HmrError(
            "The person and the marker disagree on where the cameras are. Check the lenses, --marker-size and "
            "--height, and that no camera moved."
        )
    for rival in rivals:
        turn = _turn_between(best.tie.T_camera_world[lead], rival.tie.T_camera_world[lead])
        if rival.cost < best.cost + DECISIVE and turn > SAME_TURN:
            name = evidence.sightings[lead].camera.name
            raise HmrError(f"{name} sees the marker too small to tell which way it tilts. {CLOSER}")
    return _trusted(best, evidence)


def tied(rig: MarkerRig, person: PersonRig | None, why_no_person: str = "") -> Tied:
    if not person:
        return _alone(rig, why_no_person)
    try:
        return _with_person(rig, person)
    except HmrError as error:
        if any(len(poses) != 1 for poses in rig.candidates):
            raise
        alone = _alone(rig, "")
        logger.warning(f"{error} Going on with the marker alone.")
        return alone
