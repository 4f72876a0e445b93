"""`check`."""

import json
from argparse import Namespace
from dataclasses import asdict, replace

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.calibration import checking
from hmr_ros.calibration.collecting import FEWEST_SAMPLES, Footage, collect
from hmr_ros.calibration.drawing import drawn
from hmr_ros.calibration.floor_check import SeenFloor, seen_floor
from hmr_ros.calibration.pair_check import PairVerdict, judge_pair
from hmr_ros.cli.inputs import recording_of, settings_of, zones_for
from hmr_ros.cli.progress import tracked
from hmr_ros.cli.tables import print_table
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.data.zones import ZoneReport
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.recordings.recording import Recording
from hmr_ros.rig.calibration import WrongUnit
from hmr_ros.vision.pretrained import pretrained_files
from hmr_ros.zones.keeper import ZoneKeeper


def watched(recording: Recording, settings: Settings, fewest: int = FEWEST_SAMPLES) -> Footage:
    if len(recording.cameras) < 2:
        raise HmrError("One camera cannot be checked or placed by a person. Give two or more.")
    if not recording.keypoints:
        pretrained_files()
    frames = tracked(recording, recording.frames, "Watching")
    return collect(frames, recording.cameras, recording.frames, recording.period, settings, fewest)


def explained(recording: Recording, settings: Settings, rig_fault: str) -> HmrError:
    """What `check` finds in a recording whose rig the pipeline has called wrong."""
    try:
        footage = watched(recording, settings, fewest=1)
    except HmrError:
        return HmrError(rig_fault)
    with one_blas_thread():
        faults = zip(recording.cameras, checking.check(footage).faults, strict=True)
    findings = [f"  {name}: {'; '.join(own)}" for name, own in faults if own]
    return HmrError("\n".join(["The calibration is wrong.", *findings]) if findings else rig_fault)


def _print_room(floor: SeenFloor | None, coverage: tuple[ZoneReport, ...]) -> None:
    if floor:
        print(
            f"The person stands at z = {floor.z:.2f} m, on a floor that is tilted by "
            f"{floor.tilt_deg:.0f} ± {floor.tilt_sigma_deg:.0f} degrees from the world's z axis."
        )
    if coverage:
        rows = [
            [zone.name, f"{zone.covered:.0%}", str(zone.cameras), "ok" if zone.cameras else "it has a blind corner"]
            for zone in coverage
        ]
        print_table(["Zone", "Seen", "Fewest cameras", "Finding"], rows)


def check(options: Namespace) -> int:
    shared = []
    try:
        recording = recording_of(options)
    except WrongUnit as error:  # The rest may still be worth checking.
        options.unit, shared = error.unit, [f"the unit is wrong: {error}"]
        recording = recording_of(options)
    settings = settings_of(options)
    zones = zones_for(recording, settings)
    footage = watched(recording, replace(settings, zones=None))
    with one_blas_thread():
        findings, pair = checking.check(footage), PairVerdict()
        if len(footage.cameras) == 2 and not any(findings.faults):
            pair = judge_pair(load_body(settings.body_model), footage, findings)
    shared += [pair.fault] * bool(pair.fault)
    floor = None if shared or any(findings.faults) else seen_floor(findings)
    coverage = ZoneKeeper(zones).reports((), {camera.name: camera for camera in footage.cameras}, 0)
    columns = recording.cameras, findings.faults, findings.reprojection_px, findings.mended.offsets
    cameras = {
        name: {
            "ok": not (faults or shared),
            "reprojection_px": round(float(pixels), 1) if np.isfinite(pixels) else None,
            "offset_s": round(float(offset), 4),
            "faults": shared + faults,
        }
        for name, faults, pixels, offset in zip(*columns, strict=True)
    }
    if options.json:
        covered = {zone.name: {"cameras": zone.cameras, "covered": round(zone.covered, 3)} for zone in coverage}
        floor_facts = {name: round(value, 3) for name, value in asdict(floor).items()} if floor else None
        facts = {"cameras": cameras, "floor": floor_facts, "zones": covered, "untested": pair.untested or None}
        print(json.dumps(facts, indent=2))
    else:
        rows = [
            [name, str(own["reprojection_px"]), f"{own['offset_s']:+.3f}", "; ".join(shared + faults) or "ok"]
            for (name, own), faults in zip(cameras.items(), findings.faults, strict=True)
        ]
        print_table(["Camera", "Miss, px", "Late, s", "Finding"], rows)
        if pair.untested:
            print(pair.untested)
        _print_room(floor, coverage)
    if options.picture:
        options.picture.write_bytes(drawn(footage, findings, zones))
    return int(not all(own["ok"] for own in cameras.values()) or not all(zone.cameras for zone in coverage))
