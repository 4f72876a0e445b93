"""Finds the people that no track explains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.landmarks import COCO, HIPS, POINT, SHOULDERS
from hmr_ros.data.views import View
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.pipeline.looks import Look, sighted, workers
from hmr_ros.pipeline.measuring import Expectation, Measurer
from hmr_ros.tracking.matching import SAME_M, group
from hmr_ros.tracking.roster import ONE_BODY_M, colour_gap, gap
from hmr_ros.tracking.scanning import Scanner
from hmr_ros.tracking.tracks import Measurement
from hmr_ros.vision.detector import Detection, Detector, merged

CANDIDATE = -1  # The presence logit that a detection's crop needs.
CONFIDENT = 0.6  # It takes more to start a track than to keep one.
KNOWN_FACE_M = 0.15
SAME_POSTURE_M = 0.2


def _known(detection: Detection, camera: Camera, bodies: Sequence[Array]) -> bool:
    for points in bodies:
        face, shoulders = (
            points[[POINT["nose"], POINT["left_ear"], POINT["right_ear"]]].mean(0),
            points[SHOULDERS].mean(0),
        )
        pixels = camera.project(np.array([face, shoulders, points[HIPS].mean(0)]))
        reach = KNOWN_FACE_M * camera.lens.matrix[0, 0] / np.linalg.norm(face - camera.centre)
        if (np.linalg.norm(pixels[:2] - [detection.face, detection.shoulders], axis=-1) < (reach, 1.5 * reach)).all():
            return True
    return False


def placed(views: Sequence[View], placements: dict[str, Array]) -> list[View]:
    """For a person seen without calibration: the views that have been tied to them, where they stand."""
    return [
        replace(view, camera=replace(view.camera, T_camera_world=placements[view.camera.name]))
        for view in views
        if view.camera.name in placements
    ]


class Discovery:
    def __init__(self, detector: Detector, measurer: Measurer) -> None:
        self._detector, self._measurer = detector, measurer
        self._scanner = Scanner()

    def reset(self) -> None:
        self._scanner = Scanner()

    def candidates(self, views: Sequence[View], bodies: Sequence[Array], stamp: float) -> list[Look]:
        """Looks at the detected people who are none of `bodies`."""
        chosen = self._scanner.choose(views, bodies, stamp)
        found: dict[int, list[Detection]] = {}
        scans = workers().map(lambda job: self._detector(views[job[0]].image, job[1]), chosen)
        for (index, _), detections in zip(chosen, scans, strict=True):
            found.setdefault(index, []).extend(detections)
        started = [
            Look.start(self._measurer.encoder, views[index], detection.crop(views[index].camera))
            for index, detections in found.items()
            for detection in merged(detections)
            if not _known(detection, views[index].camera, bodies)
        ]
        return _unexplained([look for future in started if (look := future.result()).presence > CANDIDATE], bodies)

    def newcomers(
        self, views: Sequence[View], looks: list[Look], bodies: Sequence[Array], stamp: float
    ) -> list[Measurement]:
        """One camera that finds a person is enough for the others to look."""
        found: list[Measurement] = []
        while looks:
            first = [looks[index] for index in group(sighted(looks))[0]]
            known = [*bodies, *(measured.points for measured in found)]
            measured = self._confirmed(views, first, known, stamp)
            looks = [look for look in looks if look not in first]
            if measured and all(gap(measured.points, points) > ONE_BODY_M for points in known):
                found.append(measured)
                looks = _unexplained(looks, [measured.points])
        return found

    def _confirmed(
        self, views: Sequence[View], looks: list[Look], others: list[Array], stamp: float
    ) -> Measurement | None:
        measured = self._measurer.measure(looks, Expectation(), stamp)
        for _ in range(2):
            if measured is None:
                return None
            alone = len(measured.reprojection_px) == 1
            expected = Expectation(measured.pose, measured.points, others=others)
            looks = [future.result() for future in self._measurer.look(views, expected).values()]
            # One view leaves the distance a guess, which a warm start would hold on to.
            measured = self._measurer.measure(looks, replace(expected, pose=None) if alone else expected, stamp)
            if measured and not alone and len(measured.reprojection_px) > 1:
                break
        return measured if measured and measured.confidence > CONFIDENT else None

    def tie(self, looks: Sequence[Look], people: Sequence[Measurement], stamp: float) -> None:
        """Without calibration: give each look's camera to the person whose posture and colours it shows."""
        offers = []
        for look in looks:
            name = look.view.camera.name
            lacking = [person for person in people if name not in person.placements]
            if lacking and (alone := self._measurer.measure([look], Expectation(), stamp)):
                for person in lacking:
                    T = rigid(alone.pose.rotation, alone.pose.position) @ invert(
                        rigid(person.pose.rotation, person.pose.position)
                    )
                    posture = gap(person.points @ T[:3, :3].T + T[:3, 3], alone.points) / SAME_POSTURE_M
                    offers.append((np.hypot(posture, colour_gap(person.colours, alone.colours)), look, person, T))
        used = []
        for strangeness, look, person, T in sorted(offers, key=lambda offer: offer[0]):
            if strangeness < 1 and look not in used and look.view.camera.name not in person.placements:
                person.placements[look.view.camera.name] = T
                used.append(look)


def _unexplained(looks: list[Look], bodies: Sequence[Array]) -> list[Look]:
    if not looks or not bodies:
        return looks
    misses = sighted(looks).misses(np.array(bodies)[:, : len(COCO)]).min(0)
    return [look for look, miss in zip(looks, misses, strict=True) if miss > SAME_M]
