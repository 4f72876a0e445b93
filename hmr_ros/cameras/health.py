"""Tells which cameras are black or frozen, from their images."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hmr_ros.data.views import CHANGE, View
from hmr_ros.geometry import Array

LEAST_CONTRAST = 12  # Grey levels between the darkest and the brightest, a few hot pixels aside.
LEAST_CHANGED_SAMPLES = 3
NOISY_SHARE, NOISY_FRAMES = 0.25, 5  # A sensor's noise changes this much of every frame.
SILENT_FRAMES = 3
MOVED_M, MOVED_POINTS = 0.08, 2


@dataclass
class _Pulse:
    reference: Array  # The thumbnail when the camera last showed life.
    previous: Array
    bodies: Mapping[str, Array] = field(default_factory=dict)  # Each person's points, just after that.
    noisy: int = 0  # Frames in a row.
    identical: int = 0
    unchanged: int = 0
    had_noise: bool = False
    frozen: bool = False


class Health:
    """A still picture alone is no fault, since a person may just stand still. A camera is frozen when
    its sensor's noise stops, or when the others see a person move where it shows no change.
    """

    def __init__(self) -> None:
        self._pulses: dict[str, _Pulse] = {}

    def fault(self, view: View, bodies: Mapping[str, Array]) -> str:
        """ "black", "frozen" or nothing. `bodies` has each person's keypoints in the frame before."""
        now = view.image.thumbnail
        counts = np.bincount(now.ravel()[::3], minlength=256).cumsum()
        if np.ptp(np.searchsorted(counts, [0.002 * counts[-1], 0.998 * counts[-1]])) < LEAST_CONTRAST:
            self._pulses.pop(view.camera.name, None)
            return "black"
        pulse = self._pulses.get(view.camera.name)
        if pulse is None or pulse.previous.shape != now.shape:
            self._pulses[view.camera.name] = _Pulse(now, now)
            return ""
        differing = np.count_nonzero(now != pulse.previous)
        pulse.previous = now
        pulse.noisy = pulse.noisy + 1 if differing > NOISY_SHARE * now.size else 0
        pulse.identical = 0 if differing else pulse.identical + 1
        # Only noise that stops dead counts: a codec's fades out as the scene comes to rest.
        pulse.had_noise = pulse.noisy >= NOISY_FRAMES or (pulse.had_noise and not differing)
        if (
            pulse.noisy >= NOISY_FRAMES
            or np.count_nonzero(np.abs(now - pulse.reference) > CHANGE) >= LEAST_CHANGED_SAMPLES
        ):
            pulse.reference, pulse.bodies, pulse.unchanged, pulse.frozen = now, {}, 0, False
            return ""
        pulse.unchanged += 1
        pulse.bodies = {id: pulse.bodies.get(id, points) for id, points in bodies.items()}
        moved = any(
            np.count_nonzero((np.linalg.norm(points - pulse.bodies[id], axis=-1) > MOVED_M) & view.camera.sees(points))
            >= MOVED_POINTS
            for id, points in bodies.items()
        )
        pulse.frozen |= (moved and pulse.unchanged >= SILENT_FRAMES) or (
            pulse.had_noise and pulse.identical >= SILENT_FRAMES
        )
        return "frozen" if pulse.frozen else ""
