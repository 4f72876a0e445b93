"""One person through time. All that is known of them between frames is in their `Track`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import ANGLES, SHAPE, SHIFT, STEP, TURN, Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.body.shape import ShapeEstimate
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rotations import unit
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.existence import Existence
from hmr_ros.tracking.whereabouts import Whereabouts
from hmr_ros.vision.colours import Colours

# The motion model: for how many seconds each part of a velocity is expected to last.
PERSISTENCE_S = np.full(STEP, 1e-9)
PERSISTENCE_S[SHIFT] = 0.6
PERSISTENCE_S[TURN] = 0.1
PERSISTENCE_S[ANGLES] = 0.05


class State(Enum):
    TENTATIVE = auto()  # A new mesh, which crops aimed by it have yet to confirm.
    FITTED = auto()  # Some view agreed with the mesh in the last frame.
    COARSE = auto()  # A person was detected, and no mesh fits.
    PREDICTED = auto()  # No camera saw the person. They are held and looked for, until `hold_s` has passed.
    ENDED = auto()  # It is neither published nor looked for. Its id waits for the person to return.


@dataclass(frozen=True, eq=False)
class Estimate:
    """What an estimator made of one person in one frame."""

    pose: Pose
    points: Float[Array, "points 3"]
    problem: Quadratic  # The cost of a step away from `pose`, with `shape` as its prior.
    shape: ShapePrior
    evidence: Evidence | None  # None for a coarse body.
    reprojection_px: dict[str, float]  # For each camera that saw the person, in the evidence's order.
    confidence: float  # How well the mesh fits, from 0 to 1.
    measured: float  # The stamp of the newest image that it rests on.
    origin: Float[Array, " 3"] | None = None  # If the distance rests on one camera alone, that camera's centre.
    spread: Float[Array, "*joints 3 3"] | None = None  # For a coarse body, the covariance of each of its joints.
    visible: Bool[Array, " 17"] = field(default_factory=lambda: np.zeros(17, bool))  # The keypoints that a view shows.
    agreement: float = 1  # The share of the views' keypoints that lie on the body.
    flipped: bool = False  # Every view would have the body face the other way.
    colours: Colours | None = None
    stature: float | None = None  # In metres, if depth or the floor gave the distance from its one camera.
    outline: Quadratic | None = None  # What a silhouette says of the betas, about zero.
    placements: dict[str, Array] = field(default_factory=dict)  # Without a calibration: each T_camera_world.

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(self.reprojection_px)

    @property
    def coarse(self) -> bool:
        return self.spread is not None

    @property
    def whereabouts(self) -> Whereabouts:
        return Whereabouts.seen_from(self.pose.position, self.origin)

    def with_shape(self, shape: ShapePrior) -> "Estimate":
        """The estimate that another prior on the shape would have given."""
        betas = self.pose.betas
        problem = self.problem.with_cost(SHAPE, shape.cost(betas) + self.shape.cost(betas) * -1)
        step = problem.minimum()
        moved = {"pose": self.pose.plus(step), "points": self.points + step[SHIFT], "problem": problem.after(step)}
        return replace(self, shape=shape, **moved)  # type: ignore[arg-type]


@dataclass(eq=False)
class Track:
    key: int  # Front ends file what they keep of a person under this. It is never used twice.
    estimate: Estimate  # The latest.
    born: float
    seen: float  # The stamp of the last frame in which some view agreed with the body.
    state: State = State.TENTATIVE
    id: str = ""
    in_stereo: tuple[float, float] = (np.inf, -np.inf)  # The first and the last stamp at which several views saw it.
    missed_s: float = 0  # For how long it has been looked for in vain. While we stall, nobody looks.
    confirmations: int = 0  # How often a tentative track was observed again.
    locked: bool = False  # A robot follows this person, so their id is kept for them alone.
    located: bool = True  # False once a cut has made its position meaningless.
    velocity: Float[Array, " 79"] = field(default_factory=lambda: np.zeros(STEP))
    heading: Float[Array, " 3"] = field(default_factory=lambda: np.zeros(3))  # The last second's mean velocity.
    existence: Existence = field(default_factory=Existence)
    probability: float = 0  # That it is a person, when it was last seen.
    facing_s: float = 0  # For how long the views have borne out which way the body faces, less how long not.
    shape: ShapePrior = ANYBODY
    shape_evidence: ShapeEstimate = field(default_factory=ShapeEstimate)
    colours: Colours | None = None
    placements: dict[str, Array] = field(default_factory=dict)  # Without a calibration: each T_camera_world.

    def __post_init__(self) -> None:
        self.up = self.estimate.pose.rotation[:, 1]  # As the person first stood. The world's axes may lie any way.

    @property
    def published(self) -> bool:
        # Less will do as someone proves to be a person, so that they do not flicker near the threshold.
        return bool(self.id) and self.state is not State.ENDED and self.probability > 0.5 - 0.35 * self.existence.proof

    def whereabouts(self, stamp: float) -> Whereabouts:
        lasted = PERSISTENCE_S[SHIFT] * -np.expm1(-max(stamp - self.seen, 0) / PERSISTENCE_S[SHIFT])
        return Whereabouts.seen_from(self.estimate.pose.position + self.velocity[SHIFT] * lasted, self.estimate.origin)

    def lose(self) -> None:
        """Someone who is lost while falling goes on down to where their feet were, and not through the floor."""
        self.state = State.PREDICTED
        rising = self.up @ self.velocity[SHIFT]
        height = ((self.estimate.pose.position - self.estimate.points) @ self.up).max()
        self.velocity[SHIFT] += self.up * (np.clip(rising, -height / PERSISTENCE_S[SHIFT][0], 0) - rising)

    def inherit(self, older: "Track") -> None:
        """Takes over what is known of a person from an earlier track of them."""
        self.id = older.id
        self.born = older.born
        self.locked = older.locked
        self.probability = older.probability
        self.existence.inherit(older.existence)
        self.colours = older.colours or self.colours
        if older.shape_evidence.frames and not self.estimate.coarse:
            self.shape_evidence = older.shape_evidence
            self.shape = older.shape
            self.estimate = self.estimate.with_shape(older.shape)


def extrapolated(tracks: Sequence[Track], stamp: float) -> Pose:
    """Where the motion model expects each of these people."""
    unseen = np.array([[max(elapsed_s(track.seen, stamp), 0)] for track in tracks])
    steps = np.array([track.velocity for track in tracks]) * PERSISTENCE_S * -np.expm1(-unseen / PERSISTENCE_S)
    betas = [(t.estimate.pose.betas if t.state is State.TENTATIVE else t.shape.mean) for t in tracks]
    return replace(Pose.stack([track.estimate.pose for track in tracks]).plus(steps), betas=np.array(betas))


def absorb(
    tracks: Sequence[Track], estimates: Sequence[Estimate], stamp: float, model: BodyModel, config: TrackingConfig
) -> None:
    """Makes each track `FITTED`, and updates its velocity, shape and colours from its new estimate."""
    steps = Pose.stack([own.pose for own in estimates]).minus(Pose.stack([track.estimate.pose for track in tracks]))
    for row, (track, estimate) in enumerate(zip(tracks, estimates, strict=True)):
        elapsed = elapsed_s(track.seen, stamp)
        # When a second view settles the distance, the body's move is a correction and no movement.
        if elapsed > 0 and (track.estimate.origin is None or estimate.origin is not None):
            _update_heading(track, estimate, elapsed)
            gain = -np.expm1(-elapsed / config.velocity_memory_s)
            track.velocity = track.velocity + gain * (steps[row] / elapsed - track.velocity)
            facing_s = track.facing_s + (-elapsed if estimate.flipped else elapsed)
            track.facing_s = min(max(facing_s, 0), config.facing_memory_s)
        track.existence.add_fit(
            estimate.confidence, 1 if estimate.origin is not None else len(estimate.cameras), config
        )
        if estimate.origin is None:
            track.in_stereo = min(track.in_stereo[0], stamp), stamp
        _learn_shape(track, estimate, stamp, model)
        if estimate.colours:
            track.colours = track.colours.with_later(estimate.colours) if track.colours else estimate.colours
        track.placements = track.placements | estimate.placements
        track.estimate = estimate
        track.seen = stamp
        track.state = State.FITTED


def _learn_shape(track: Track, estimate: Estimate, stamp: float, model: BodyModel) -> None:
    evidence, betas, in_stereo = track.shape_evidence, estimate.pose.betas, estimate.origin is None
    if estimate.stature:
        evidence.add_stature(estimate.stature)
    if estimate.outline:
        evidence.add_outline(estimate.outline)
    if estimate.outline or evidence.is_due(stamp, in_stereo):
        assert estimate.evidence
        seen = estimate.problem.marginal(SHAPE) + estimate.shape.cost(betas) * -1
        evidence.add(seen, betas, estimate.evidence, in_stereo, stamp)
        track.shape = evidence.prior(model)


def absorb_coarse(track: Track, estimate: Estimate, stamp: float, config: TrackingConfig) -> None:
    """Makes the track `COARSE`. Boxes are too rough for a velocity, but show where the person is heading."""
    if track.estimate.coarse and estimate.measured > track.estimate.measured:  # A box stands for many frames.
        _update_heading(track, estimate, estimate.measured - track.estimate.measured)
    track.velocity = 0 * track.velocity
    track.estimate = estimate
    track.seen = stamp
    track.state = State.COARSE


def _update_heading(track: Track, estimate: Estimate, elapsed: float) -> None:
    velocity = (estimate.pose.position - track.estimate.pose.position) / elapsed
    if estimate.coarse and estimate.origin is not None:  # A box's size changes far more than the distance does.
        ray = unit(estimate.pose.position - estimate.origin)
        velocity -= ray * (ray @ velocity)
    track.heading = track.heading + (velocity - track.heading) * -np.expm1(-2 * elapsed)
