"""What is known of each person before a frame's views are used, and which cameras should see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.tracking.track import State, Track, extrapolated

LIMB_RADIUS_M = 0.1  # Each point of a body hides what lies behind a ball of this size.
OCCLUDED = 0.5  # The visibility of a point that another person hides.
_NUDGE_S = 0.01


@dataclass(frozen=True, eq=False)
class Prediction:
    key: int  # That of the track.
    points: Float[Array, "points 3"]
    cameras: Mapping[str, Camera]  # Those of this frame whose pose is known in the person's world.
    visibility: Mapping[str, Float[Array, " points"]]  # 0 outside the image, `OCCLUDED`, or 1.
    others: Float[Array, "people points 3"]
    pose: Pose | None = None  # None where a fit should start cold.
    last_pose: Pose | None = None  # That of the track's last estimate.
    velocities: Float[Array, "points 3"] | float = 0
    shape: ShapePrior = ANYBODY
    state: State = State.FITTED
    seen_by: tuple[str, ...] = ()  # The cameras of the track's last estimate,
    agreement: float = 1  # and how well they agreed with it.
    origin: Float[Array, " 3"] | None = None  # If the distance rests on one camera alone, that camera's centre.
    coarse: bool = False  # There is no mesh to aim crops by.
    published: bool = True
    verified: bool = True  # Whether a second view or the verifier has had its say on this person.
    credible: bool = True  # False for a box that its own camera takes for a thing. Nobody looks for that.
    sized: bool = False  # Whether the person's size was measured, so that it gives their distance from one camera.
    may_turn: bool = True  # Whether the views may turn the body right round.

    @property
    def clear_views(self) -> list[str]:
        """The cameras that saw the person last, and in which nobody else passes in front of them now."""
        return [name for name in self.seen_by if name in self.cameras and OCCLUDED not in self.visibility[name]]


@dataclass(frozen=True, eq=False)
class Scene:
    """People's points in one world, and the cameras that look at them."""

    points: Float[Array, "people points 3"]
    cameras: Mapping[str, Camera]
    solid: Bool[Array, " people"] | None = field(default=None)  # Who is sure enough to hide others. Default: all.

    def predictions(self, keys: Sequence[int]) -> list[Prediction]:
        """For the first people, with nothing known but their points."""
        solid = np.ones(len(self.points), bool) if self.solid is None else self.solid
        rivals = solid & ~np.eye(len(keys), len(self.points), dtype=bool)
        own, cameras = self.points[: len(keys)], self.cameras.values()
        inside = np.array([camera.sees(own) for camera in cameras])
        hidden = _occluded(np.array([camera.centre for camera in cameras]), self.points, rivals)
        visibility = (inside * np.where(hidden, OCCLUDED, 1)).swapaxes(0, 1)
        return [
            Prediction(
                key,
                own[row],
                self.cameras,
                dict(zip(self.cameras, visibility[row], strict=True)),
                self.points[rivals[row]],
            )
            for row, key in enumerate(keys)
        ]


def _occluded(
    centres: Float[Array, "views 3"], points: Float[Array, "everyone points 3"], rivals: Bool[Array, "people everyone"]
) -> Bool[Array, "views people points"]:
    hidden = np.zeros((len(centres), len(rivals), points.shape[1]), bool)
    if not rivals.any():
        return hidden
    offsets = (points - centres[:, None, None]).astype(np.float32)
    distances = np.linalg.norm(offsets, axis=-1)
    rays = offsets / distances[..., None]
    radii = np.arctan2(LIMB_RADIUS_M, distances)
    # Only people whose cones overlap are compared point by point.
    axes = rays.mean(2) / np.linalg.norm(rays.mean(2), axis=-1, keepdims=True)
    cones = (np.arccos((rays * axes[:, :, None]).sum(-1).clip(-1, 1)) + radii).max(-1)
    overlap = np.arccos((axes @ axes.swapaxes(1, 2)).clip(-1, 1)) < cones[:, None] + cones[..., None]
    nearer = distances.min(-1)[:, None] < distances.max(-1)[..., None]
    view, person, rival = np.nonzero((overlap & nearer)[:, : len(rivals)] & rivals)
    in_line = rays[view, person] @ rays[view, rival].swapaxes(1, 2) > np.cos(radii)[view, rival, None]
    behind = distances[view, person, :, None] > distances[view, rival, None] + 1.5 * LIMB_RADIUS_M
    np.logical_or.at(hidden, (view, person), (in_line & behind).any(-1))
    return hidden


def predict(
    tracks: Sequence[Track],
    rest: Sequence[Track],
    points: Points,
    cameras: Mapping[str, Camera],
    stamp: float,
    calibrated: bool,
) -> list[Prediction]:
    """A prediction for each of `tracks`. The `rest` only stand in their way."""
    if not tracks:
        return []
    everyone = [*tracks, *rest]
    poses = extrapolated(everyone, stamp)
    nudged = poses.plus(np.array([track.velocity for track in everyone]) * _NUDGE_S)
    now, ahead = points.positions(points.model.posed(Pose.stack([poses, nudged])))
    # One view leaves a new person's distance a guess, so they hide nobody, and their next fit starts cold.
    vague = np.array(
        [t.estimate.coarse or (t.state is State.TENTATIVE and len(t.estimate.cameras) == 1) for t in everyone]
    )
    solid = ~vague & [track.state is not State.PREDICTED for track in everyone]
    if not calibrated:
        geometric = [
            Scene(
                now[row, None], _placed(cameras, track.placements or dict.fromkeys(track.estimate.cameras, np.eye(4)))
            ).predictions([track.key])[0]
            for row, track in enumerate(tracks)
        ]
    else:
        geometric = Scene(now, cameras, solid).predictions([track.key for track in tracks])
    return [
        replace(
            prediction,
            pose=None if vague[row] else poses[row],
            last_pose=track.estimate.pose,
            velocities=(ahead[row] - now[row]) / _NUDGE_S,
            shape=track.shape,
            agreement=track.estimate.agreement,
            sized=track.shape_evidence.sized,
            may_turn=not track.facing_s,
            **standing(track),
        )
        for row, (track, prediction) in enumerate(zip(tracks, geometric, strict=True))
    ]


def standing(track: Track) -> dict[str, Any]:
    """The fields of a prediction that say how well the person is known."""
    return {
        "coarse": track.estimate.coarse,
        "state": track.state,
        "seen_by": track.estimate.cameras,
        "origin": track.estimate.origin,
        "published": track.published,
        "credible": track.published or not track.estimate.coarse or track.existence.seen_logit > 0,
        "verified": track.existence.verdict is not None,
    }


def updated(prediction: Prediction, track: Track) -> Prediction:
    """The prediction once the frame's estimate is in, for the search to tell who is known."""
    points = prediction.points if track.state is State.PREDICTED else track.estimate.points
    return replace(prediction, points=points, **standing(track))


def _placed(cameras: Mapping[str, Camera], placements: Mapping[str, Array]) -> dict[str, Camera]:
    """Without a calibration, each person has their own estimate of where the cameras stand."""
    return {name: replace(own, T_camera_world=placements[name]) for name, own in cameras.items() if name in placements}
