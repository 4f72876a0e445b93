"""`view`, `export` and `upgrade-bag`."""

import logging
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from hmr_ros.cli.progress import tracked
from hmr_ros.data.errors import HmrError
from hmr_ros.exports import amass, bvh, clips, table, trc
from hmr_ros.exports.result import Result
from hmr_ros.exports.targets import new_file, new_folder
from hmr_ros.recordings.recording import Recording
from hmr_ros.recordings.results import SUMMARY_FILE

DEFAULT_NAMES = {"amass": "amass", "bvh": "bvh", "trc": "trc", "csv": "bodies.csv", "bag": "bag"}
CLIP_WRITERS = {"bvh": bvh.write_bvh, "trc": trc.write_trc}
VIEWER = [sys.executable, "-m", "rerun", "--bind", "127.0.0.1"]  # Older releases listen on every interface.

log = logging.getLogger(__name__)


def _new_file(result: Result, path: Path, force: bool) -> AbstractContextManager[Path]:
    return new_file(path, force, [result.path, result.path.with_name(SUMMARY_FILE)])


def _recording(result: Result, moved_to: Sequence[Path]) -> Recording | None:
    source = result.summary["source"]
    try:
        if not moved_to and not source.get("inputs"):
            raise HmrError("The result does not say where its recording is.")
        return Recording.again(source, moved_to)
    except HmrError as error:
        if moved_to:
            raise
        log.warning(f"Showing the bodies with no cameras or video; for those, give --recording. {error}")
        return None


def view(options: Namespace) -> None:
    from hmr_ros.exports.scene import write_scene

    result = Result.read(options.result)
    model, recording = result.model(options.body_model), _recording(result, options.recording or ())

    def write(path: Path) -> None:
        frames = tracked(recording, recording.frames, "Reading the video") if recording else ()
        write_scene(result, model, recording.cameras if recording else [], frames, path)

    if options.save:
        with _new_file(result, options.save, options.force) as path:
            write(path)
        print(f"Wrote {options.save}. Open it with `rerun {options.save}`.")
        return
    with tempfile.TemporaryDirectory(prefix="hmr-ros-") as folder:
        write(path := Path(folder, "result.rrd"))
        if subprocess.call([*VIEWER, str(path)]):
            raise HmrError("Rerun's viewer failed. With no display, write a file with --save, and open it elsewhere.")


def export(options: Namespace) -> None:
    result = Result.read(options.result)
    out, notes = options.out or result.path.with_name(DEFAULT_NAMES[options.format]), []
    if options.format == "csv":
        with _new_file(result, out, options.force) as path:
            table.write_csv(result, path)
    elif options.format == "amass":
        model = result.model(options.body_model)
        with new_folder(out, options.force, amass.FILES) as folder:
            notes = amass.write_amass(result, model, folder)
    elif options.format in CLIP_WRITERS:
        model = result.model(options.body_model)
        with new_folder(out, options.force, clips.files(options.format)) as folder:
            notes = clips.write_clips(result, model, folder, options.format, CLIP_WRITERS[options.format])
        if options.format == "bvh":
            notes.append(bvh.ADVICE)
    else:
        from hmr_ros.exports import bag

        model = result.model(options.body_model)
        with new_folder(out, options.force, bag.FILES) as folder:
            bag.write_bag(result, model, folder)
    print(f"Wrote {out}", *notes, sep="\n")


def upgrade_bag(options: Namespace) -> None:
    from hmr_ros.exports import bag_upgrade

    for topic, count in bag_upgrade.upgrade_bag(options.bag, options.out).items():
        print(f"Rewrote {count} messages on {topic}.")
    print(f"Wrote {options.out}")
