"""Runs `check`'s test for a turned camera on the last few seconds of a running pipeline."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.landmarks import COCO
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry.cameras import Camera
from hmr_ros.rig.blame import likeliest, turned
from hmr_ros.rig.sightlines import RigEstimate, Sightlines, Triangulation, unswapped
from hmr_ros.vision.observations import Observation

SAMPLE_S, SAMPLES, TEST_EVERY = 0.19, 10, 5
LEAST_TURN = np.radians(2.2)  # More than `check` asks, since these samples are few and not in step.
SUSPICIOUS_M = 0.035


class BumpDetector:
    """It takes two verdicts running to blame a camera, and one to clear it. A camera that moves is not tested."""

    def __init__(self) -> None:
        self.faults: dict[str, str] = {}  # Of the cameras to set aside.
        self.doubts: dict[str, str] = {}  # Of those among which the fault lies, where it cannot be told whose it is.
        self._samples: deque[dict[str, Observation]] = deque(maxlen=SAMPLES)
        self._blamed: dict[str, Camera] = {}  # As they were calibrated then.
        self._suspects: set[str] = set()
        self._stamp, self._count = -np.inf, 0

    def due(self, stamp: float) -> bool:
        return elapsed_s(self._stamp, stamp) >= SAMPLE_S

    def forgive(self, cameras: Sequence[Camera]) -> None:
        """Those whose calibration has changed since."""
        for camera in cameras:
            if camera.name in self._blamed and not np.array_equal(
                camera.T_camera_world, self._blamed[camera.name].T_camera_world
            ):
                self._clear(camera.name)

    def _clear(self, name: str) -> None:
        for record in (self.faults, self.doubts, self._blamed):
            record.pop(name, None)  # type: ignore[attr-defined]

    def add(self, witnesses: Sequence[Observation], stamp: float) -> None:
        """Takes observations of one person by several cameras."""
        self._stamp = stamp
        if len(witnesses) > 1:
            self._samples.append({witness.camera.name: witness for witness in witnesses})
            self._count += 1
            if self._count % TEST_EVERY == 0:
                self._test()

    def _lines(self, cameras: Mapping[str, Camera]) -> Sightlines:
        shape = len(cameras), len(self._samples), len(COCO)
        plane, weights = np.zeros((*shape, 2)), np.zeros(shape)
        for row, (name, camera) in enumerate(cameras.items()):
            for column, sample in enumerate(self._samples):
                if (own := sample.get(name)) and np.array_equal(own.camera.T_camera_world, camera.T_camera_world):
                    local = own.rays @ camera.T_camera_world[:3, :3].T
                    plane[row, column] = local[:, :2] / np.maximum(local[:, 2:], 1e-3)
                    weights[row, column] = own.scores * (own.scores > 0.3)
        return Sightlines(np.zeros(shape[:2]), plane, weights, continuous=False)

    def _test(self) -> None:
        cameras = {name: witness.camera for sample in self._samples for name, witness in sample.items()}
        enough = self._lines(cameras).weights.any(2).sum(1) >= TEST_EVERY - 1
        cameras = {name: camera for (name, camera), kept in zip(cameras.items(), enough, strict=True) if kept}
        if len(cameras) < 2:
            return
        names, guess, lines, best = list(cameras), RigEstimate.of(list(cameras.values())), self._lines(cameras), []
        triangulation = Triangulation.of(lines, guess)
        whole = replace(
            triangulation, residuals=triangulation.residuals - triangulation.centred().residuals
        )  # Swapped sides leave this alone.
        if any(whole.median_residual(index) > SUSPICIOUS_M for index in range(len(names))):
            lines = unswapped(lines, guess)
            offers = [turned(lines, guess, index, LEAST_TURN) for index in range(len(names))]
            best = likeliest(offers, Triangulation.of(lines, guess).cost)
        suspects = [names[own.cameras[0]] for own in best] if all(own.grave for own in best) else []
        for name in names:
            if name not in suspects:
                self._clear(name)
            elif name in self._suspects:
                self._blamed[name] = cameras[name]
                if len(suspects) == 1 and len(names) > 2:
                    self.faults[name] = "bumped, or its calibration is wrong"
                else:
                    self.doubts[name] = f"{' and '.join(suspects)} disagree: one has been bumped. Run `hmr-ros check`."
        self._suspects = set(suspects)
