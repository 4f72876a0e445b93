"""A person's last second as the forecast's network reads it, whatever the frame rate and the world frame."""

from dataclasses import dataclass

import numpy as np

from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import look_along, transposed

AGES_S = np.array([0, 0.033, 0.067, 0.1, 0.15, 0.2, 0.27, 0.35, 0.45, 0.6, 0.8, 1.0])
HORIZONS_S = np.array([0.1, 0.2, 0.3, 0.4, 0.5])  # The network answers for each of these.
ANKLES = [JOINT["left_ankle"], JOINT["right_ankle"]]
LEFT = [JOINT["left_hip"], JOINT["left_shoulder"]]
RIGHT = [JOINT["right_hip"], JOINT["right_shoulder"]]


def interpolated(stamps: Float[Array, " frames"], values: Array, when: Array) -> Array:
    """Linear between the stamps, and constant beyond them."""
    place = np.interp(when, stamps, np.arange(len(stamps)))
    before = place.astype(int)
    after = np.minimum(before + 1, len(stamps) - 1)
    share = (place - before).reshape(*place.shape, *(1,) * (values.ndim - 1)).astype(values.dtype)
    return np.asarray(values[before] + share * (values[after] - values[before]))


def _body_axes(paths: Float[Array, "moments ages 24 3"]) -> Float[Array, "moments 3 3"]:
    """The world may not be upright, so the way that the person has stood of late takes the place of the vertical."""
    usual = paths.mean(1)
    up = usual[:, JOINT["neck"]] - (usual[:, JOINT["pelvis"]] + usual[:, ANKLES].mean(1)) / 2
    left = (paths[:, 0, LEFT] - paths[:, 0, RIGHT]).sum(1)
    return look_along(up, left)


@dataclass(frozen=True, eq=False)
class RecentMotion:
    R_body_world: Float[Array, "moments 3 3"]
    inputs: dict[str, Array]  # The network's, with a row for each moment.

    @classmethod
    def of(
        cls,
        stamps: Float[Array, " frames"],
        joints: Float[Array, "frames 24 3"],
        moments: Array,
        sigmas: Float[Array, "moments 24"],
    ) -> "RecentMotion":
        """`moments` are the numbers of frames after the first, and `sigmas` how unsure the joints are in those."""
        now = stamps[moments]
        paths = interpolated(stamps, joints, now[:, None] - AGES_S)
        R_body_world = _body_axes(paths)
        paths = (paths - paths[:, :1, :1]) @ transposed(R_body_world)[:, None]
        known_s = np.minimum(now - stamps[0], AGES_S[-1])
        first = np.searchsorted(stamps, now - known_s, "right") - 1
        usual_period_s = known_s / (moments - first.clip(0))
        timing = np.stack([known_s, usual_period_s, now - stamps[moments - 1]], 1)
        inputs = {"paths": paths, "sigmas": sigmas, "timing": timing}
        return cls(R_body_world, {name: values.astype(np.float32) for name, values in inputs.items()})


def joined(motions: list[RecentMotion]) -> RecentMotion:
    inputs = {name: np.concatenate([motion.inputs[name] for motion in motions]) for name in motions[0].inputs}
    return RecentMotion(np.concatenate([motion.R_body_world for motion in motions]), inputs)
