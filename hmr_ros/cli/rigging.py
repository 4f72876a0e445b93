"""`calibrate`."""

import os
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.model import BodyModel
from hmr_ros.calibration import calibrating
from hmr_ros.calibration.marker_sheet import marker_pdf
from hmr_ros.cli import tying
from hmr_ros.cli.checking import watched
from hmr_ros.cli.inputs import offsets_option, recording_of, settings_of
from hmr_ros.cli.tables import print_table
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.recordings.recording import Recording
from hmr_ros.recordings.results import staged
from hmr_ros.rig.calibration import rig_as_toml

HEIGHTS_M, BASELINES_M = (0.5, 2.5), (0.02, 50)


def _known(recording: Recording, options: Namespace) -> calibrating.Known:
    baseline, names = None, recording.cameras
    if unknown := [name for name in (*options.anchor, *(options.baseline or ())[:2]) if name not in names]:
        raise HmrError(f"The recording has no camera {unknown[0]}. Choose among {', '.join(names)}.")
    if options.baseline:
        try:
            baseline = options.baseline[0], options.baseline[1], float(options.baseline[2])
        except ValueError:
            raise HmrError(f"The baseline's length is {options.baseline[2]!r}. Give metres, as in 2.45.") from None
        if baseline[0] == baseline[1] or not BASELINES_M[0] <= baseline[2] <= BASELINES_M[1]:
            raise HmrError(
                "--baseline takes two different cameras and the metres between them, as in `left right 2.45`."
            )
    if options.height is not None and not HEIGHTS_M[0] <= options.height <= HEIGHTS_M[1]:
        raise HmrError(f"--height is {options.height:g}. Give the person's height in metres, as in 1.78.")
    if (len(set(options.anchor)) > 1) + bool(baseline) + bool(options.height) > 1:
        raise HmrError("Two anchors, --baseline and --height each give the scale. Keep the one that you trust most.")
    anchors = {name: pose for name in options.anchor if (pose := recording.pose_of(name)) is not None}
    if lacking := [name for name in options.anchor if name not in anchors]:
        raise HmrError(
            f"The pose of {lacking[0]} is not known. Give a --calibration that has it, or a bag with its TF."
        )
    return calibrating.Known(frozenset(filter(recording.has_lens, names)), anchors, baseline, options.height)


def _check_free(path: Path, force: bool) -> None:
    if path.is_dir() or (os.path.lexists(path) and not force):
        raise HmrError(f"{path} exists. Choose another file, or replace it with --force.")


def _write_marker(options: Namespace) -> None:
    path = options.write_marker
    if options.inputs or options.out or options.marker_size is not None or path.suffix.lower() != ".pdf":
        raise HmrError("--write-marker goes alone, and takes the name of a PDF, as in `--write-marker marker.pdf`.")
    _check_free(path, options.force)
    with staged(path.parent) as folder:
        (folder / path.name).write_bytes(marker_pdf())
    print(f"The marker is {path}. Print it at 100% on A4 or Letter, and check its ruler.")


def _by_person(
    recording: Recording, settings: Settings, model: BodyModel, known: calibrating.Known
) -> calibrating.Calibration:
    footage = watched(recording, settings)
    print("Adjusting the cameras and the bodies...", file=sys.stderr)
    with one_blas_thread():
        return calibrating.calibrate(model, footage, known)


def calibrate(options: Namespace) -> None:
    if options.write_marker:
        return _write_marker(options)
    out, has_marker = options.out, bool(options.marker_at) or options.marker_on is not None
    if not (options.inputs and out):
        raise HmrError("Give a recording and --out, as in `hmr-ros calibrate recording/ --out rig.toml`.")
    if options.marker_size is not None and not has_marker:
        raise HmrError("--marker-size needs --marker-at or --marker-on, to say where the marker is.")
    if options.anchor and has_marker:
        raise HmrError("--anchor and the marker each give the world. Keep one.")
    _check_free(out, options.force)
    recording = recording_of(options, no_calibration=True)
    known = _known(recording, options)
    by_person = partial(_by_person, recording, settings_of(options), load_body(options.body_model), known)
    with staged(out.parent) as folder:
        found = tying.tied(recording, options, by_person) if has_marker else by_person()
        (folder / out.name).write_text(rig_as_toml(found.cameras), encoding="utf-8")
    if isinstance(found, calibrating.Calibration):
        _report(found, recording, known)
    else:
        tying.report(found, options)
    print(f"The calibration is {out}")


def _report(found: calibrating.Calibration, recording: Recording, known: calibrating.Known) -> None:
    offsets = {
        name: recording.offsets[name] + late for name, late in zip(recording.cameras, found.offsets, strict=True)
    }
    rows = []
    for index, camera in enumerate(found.cameras):
        place = " ".join(f"{x:6.2f}" for x in camera.centre) + f" ± {found.position_sigmas[index]:.2f}"
        turn = f"± {np.degrees(found.sigmas.turns[index]):.1f}"
        focal = f"{camera.lens.matrix[0, 0]:.0f}"
        if zoom_sigma := found.sigmas.zooms[index]:
            focal += f" ± {zoom_sigma:.0%}"
        rows.append([camera.name, place, turn, f"{offsets[camera.name]:+.3f}", focal, f"{found.misses_px[index]:.1f}"])
    print_table(["Camera", "Position, m", "Turn, degrees", "Late, s", "Focal length, px", "Miss, px"], rows)
    print("Each ± is one sigma, against the other cameras and apart from the scale.")
    verb = "is" if known.distance or known.height else "is taken to be"
    print(f"The person {verb} {found.stature:.2f} m tall, and the scale is good to about {found.scale_sigma:.0%}.")
    if not known.anchors and found.floor_seen:
        print(f"The floor is z = 0, and its tilt is good to about {np.degrees(found.tilt_sigma):.0f} degrees.")
    elif not known.anchors:
        print("The feet hardly show, so the floor at z = 0 and its tilt are a guess. Give --anchor if they matter.")
    if not found.offsets_settled:
        print(
            "The movement is too slight or too regular to settle the offsets, so these are the nearest to none. "
            "If the cameras were started by hand, give --offsets, or record again and begin with one jump."
        )
    if np.ptp(list(offsets.values())) > recording.period:
        print(f"The cameras are out of step. To run this recording, add {offsets_option(offsets)}")
