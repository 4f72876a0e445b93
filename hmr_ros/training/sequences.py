"""Fusion's frames of labelled recordings, beside the truth: what t-HMMR learns from and is measured on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import View
from hmr_ros.geometry import Array
from hmr_ros.pipeline.assembly import for_images
from hmr_ros.recordings.results import LABELS_FILE
from hmr_ros.training.comparison import SAME_PERSON_M
from hmr_ros.training.labelled import Labelled

SHOT_S = 1.0
SHORTEST = 8  # Frames.
FILM = 0  # In place of a number of cameras: one at a time, uncalibrated, with a cut each second.


@dataclass(frozen=True, eq=False)
class Run:
    """One person in some frames, alone in each."""

    frames: list[Frame]
    truth: Pose  # (N,), in the frames' own world.
    cameras: int
    stills: dict[int, Frame] = field(default_factory=dict)  # Some of the frames, each solved alone.


def _filmed(views: list[View]) -> list[View]:
    view = views[int(views[0].stamp / SHOT_S + 1e-6) % len(views)]
    return [replace(view, camera=replace(view.camera, name="film"))]


def _matched(frame: Frame, joints: Array, centre: Array) -> Frame | None:
    """With only the body that has these true joints. One camera hardly fixes the distance, so that is left aside."""
    true, rays = joints - centre, [body.joints - centre for body in frame.bodies]
    scaled = [ray * np.linalg.norm(true[0]) / np.linalg.norm(ray[0]) for ray in rays]
    misses = [np.linalg.norm(ray - true, axis=-1).mean() for ray in scaled]
    found = misses and min(misses) < SAME_PERSON_M
    return replace(frame, bodies=(frame.bodies[int(np.argmin(misses))],)) if found else None


def fused_runs(
    source: Labelled, cameras: int, settings: Settings, stride: int = 1, numbers: Sequence[int] | None = None
) -> list[Run]:
    """From the first few `cameras`, and every `stride`th frame or those with these `numbers`."""
    fusion = for_images(replace(settings, no_calibration=cameras == FILM))
    names, wanted = source.recording.cameras[: cameras or None], set(numbers or range(0, source.frames, stride))
    chosen = (
        (number, kept)
        for number, views in zip(range(max(wanted) + 1), source.recording, strict=False)
        if number in wanted and (kept := [view for view in views if view.camera.name in names])
    )
    found: dict[tuple[str, object], list[tuple[Frame, Pose]]] = {}
    for number, views in chosen:
        views = _filmed(views) if cameras == FILM else views
        frame = fusion.step([replace(view, period=view.period * stride) for view in views])
        for row in source.rows(number):
            truth = source.poses[row].transformed(views[0].camera.T_camera_world if cameras == FILM else np.eye(4))
            if own := _matched(frame, fusion.model.posed(truth).joints, views[0].camera.centre * (cameras != FILM)):
                found.setdefault((own.bodies[0].id, source.ids[row]), []).append((own, truth))
    return [
        Run([frame for frame, _ in own], Pose.stack([pose for _, pose in own]), cameras and len(names))
        for own in found.values()
        if len(own) >= SHORTEST
    ]


def with_stills(run: Run, source: Labelled, settings: Settings) -> Run:
    """A film's run, with the frames beside each cut also solved alone. Tracked frames know those before them."""
    fusion, stills = for_images(replace(settings, no_calibration=True, stills=True)), {}
    cuts = np.flatnonzero(np.diff([frame.shot for frame in run.frames])).tolist()
    wanted = {run.frames[i].stamp: i for cut in cuts for i in range(len(run.frames))[beside(cut)]}
    for views in map(_filmed, source.recording if wanted else ()):
        if (index := wanted.get(views[0].stamp)) is not None:
            joints = fusion.model.posed(run.truth[index]).joints
            if own := _matched(fusion.step(views), joints, np.zeros(3)):
                stills[index] = own
    return replace(run, stills=stills)


def beside(cut: int) -> slice:
    """The two frames on each side of the cut that follows this frame."""
    return slice(max(cut - 1, 0), cut + 3)


def recordings_in(folder: Path) -> list[Path]:
    """The folder itself if it is a labelled recording, or else those in it."""
    if labels := [path for pattern in (LABELS_FILE, f"[!.]*/{LABELS_FILE}") for path in sorted(folder.glob(pattern))]:
        return [path.parent for path in labels]
    raise HmrError(f"{folder} holds no recording with {LABELS_FILE}. Make some with `hmr-ros synth --recordings`.")


def training_plan(number: int) -> list[tuple[int, int]]:
    """The cameras and strides at which a training recording is run."""
    return [(4, 1), ((2, 1, 2)[number % 3], 1 + number % 2), (FILM, 1)][: 2 if number % 3 == 2 else 3]
