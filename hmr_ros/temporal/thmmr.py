"""t-HMMR: from 13 frames of one person to a correction of the joints in one of them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.rotations import exp, nearest_rotation, transposed
from hmr_ros.inference.sessions import Session

WINDOW = 13
CENTRE = WINDOW // 2
FEATURES = 80


@dataclass(frozen=True, eq=False)
class Tokens:
    """One frame, or several. Each shot is laid end to end with the last, so that only the pose carries over a cut."""

    stamp: Array
    shot: Array
    views: Array  # How many saw the person. A frame with none is masked.
    joints: Array  # (..., 24, 3)
    rotation: Array  # (..., 3, 3): the body's, in the frame of `joints`.
    covariance: Array  # (..., 24, 3, 3), along the body's axes.
    feature: Array  # Zero where there is none.

    @classmethod
    def stack(cls, frames: Sequence["Tokens"]) -> "Tokens":
        return cls(*map(np.array, zip(*(vars(frame).values() for frame in frames), strict=True)))

    def __getitem__(self, index: Any) -> "Tokens":
        return Tokens(*(part[index] for part in vars(self).values()))

    def inputs(self, at: Array) -> dict[str, Array]:
        """For windows (B, 13), each read out `at` one place. Nothing in them depends on the world frame."""
        own = self[np.arange(len(at)), at]
        doubt = own.covariance @ own.covariance
        floats = {
            "moves": (self.joints - own.joints[:, None]) @ own.rotation[:, None],
            "pose": (self.joints - self.joints[..., :1, :]) @ self.rotation,
            "feature": self.feature,
            "times": self.stamp - own.stamp[:, None],
            "views": self.views,
            "cut": self.shot != own.shot[:, None],
            "sigmas": np.sqrt(np.einsum("...ii", self.covariance)),
            "doubt": doubt / np.einsum("...ii", doubt)[..., None, None],
        }
        return {name: value.astype(np.float32) for name, value in floats.items()} | {"at": at.astype(np.int64)}


@dataclass(frozen=True, eq=False)
class Window:
    frames: tuple[Tokens, ...]
    index: int  # Of the frame that is read out.
    wanted: bool  # Whether the network is to correct it.

    @property
    def at(self) -> int:
        """That frame's index in `tokens`."""
        return WINDOW - len(self.frames) + self.index

    @cached_property
    def tokens(self) -> Tokens:
        """All 13 frames. Those before the first are masked."""
        missing = WINDOW - len(self.frames)
        tokens = Tokens.stack(self.frames[:1] * missing + self.frames)
        tokens.views[:missing] = 0
        return tokens


class History:
    """A person's last 13 frames."""

    def __init__(self) -> None:
        self._frames: deque[Tokens] = deque(maxlen=WINDOW)
        self._T_laid_world = np.eye(4)

    def add(self, body: Body, stamp: float, shot: int) -> Tokens:
        if self._frames and shot != self._frames[-1].shot:
            last, middle = self._frames[-1].joints, body.joints.mean(0)
            turn = nearest_rotation(transposed(last - last.mean(0)) @ (body.joints - middle))
            self._T_laid_world = transforms.rigid(turn, last.mean(0) - turn @ middle)
        rotation, feature = exp(body.global_orient), body.evidence.feature if body.evidence else ()
        self._frames.append(
            Tokens(
                np.array(stamp),
                np.array(shot),
                np.array(len(body.cameras)),
                transforms.apply(self._T_laid_world, body.joints),
                self._T_laid_world[:3, :3] @ rotation,
                rotation.T @ body.covariance @ rotation,
                np.array(feature) if len(feature) == FEATURES else np.zeros(FEATURES, np.float32),
            )
        )
        return self._frames[-1]

    def window(self, frame: Tokens, wanted: bool) -> Window:
        """The frames so far, to be read out at one of them."""
        return Window(tuple(self._frames), self._frames.index(frame), wanted)


def network_inputs(windows: Sequence[Window]) -> dict[str, Array]:
    return Tokens.stack([own.tokens for own in windows]).inputs(np.array([own.at for own in windows]))


def corrections(network: Session, windows: Sequence[Window]) -> list[Array]:
    """How far to move the joints (24, 3) of each window's frame, along the body's axes."""
    if not windows:
        return []
    inputs = network_inputs(windows)
    if network.takes_batches:
        return list(network(**inputs)[0])
    return [network(**{name: value[row, None] for name, value in inputs.items()})[0][0] for row in range(len(windows))]
