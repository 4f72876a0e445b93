"""The offsets of a recording whose cameras were started by hand."""

from collections.abc import Iterable

from hmr_ros.calibration.collecting import Views, collect
from hmr_ros.calibration.timing import offsets_in
from hmr_ros.data.settings import Settings
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.recordings.recording import Recording
from hmr_ros.vision.pretrained import pretrained_files


def find_offsets(
    recording: Recording, settings: Settings | None = None, frames: Iterable[Views] | None = None
) -> dict[str, float]:
    """Each camera's seconds late, for `Recording`. `frames` are the recording's own, as through a progress bar."""
    if len(recording.cameras) < 2:
        return dict(recording.offsets)
    if not recording.keypoints:
        pretrained_files()
    footage = collect(
        frames or recording,
        recording.cameras,
        recording.frames,
        recording.period,
        settings or Settings(),
        in_step=False,
    )
    with one_blas_thread():
        found = offsets_in(footage, posed=not recording.source["no_calibration"])
    return {
        name: round(recording.offsets[name] + float(late), 3)
        for name, late in zip(recording.cameras, found, strict=True)
    }
