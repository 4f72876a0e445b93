"""Opens a recording, and gives its views frame by frame while the next are decoded."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.recordings.bag_files import is_bag
from hmr_ros.recordings.bags import Bag
from hmr_ros.recordings.calibrated import Calibration
from hmr_ros.recordings.folders import RESULT_VIDEO, Folder, cameras_in
from hmr_ros.recordings.offsets import shifted, trimmed
from hmr_ros.rig.calibration import find_calibration

__all__ = ["RATE_HZ", "RESULT_VIDEO", "Recording"]

RATE_HZ = 30.0
LONGEST_OFFSET_S = 600


def _checked(offsets: Mapping[str, float], cameras: Sequence[str]) -> dict[str, float]:
    """With one for every camera."""
    if not isinstance(offsets, Mapping):
        raise HmrError("The offsets are seconds by camera. `hmr_ros.calibration.offsets.find_offsets` finds them.")
    for name, seconds in offsets.items():
        if name not in cameras or not abs(seconds) <= LONGEST_OFFSET_S:
            raise HmrError(
                f"The offset {name}={seconds} needs one of {', '.join(cameras)}, and at most {LONGEST_OFFSET_S} s."
            )
    return {name: offsets.get(name, 0.0) for name in cameras}


class Recording:
    """Iterate over it, as often as you like, for each frame's views.

    `rate` is that of folders, which have no stamps. A bag's stamps are its images', and all others start at 0.
    `offsets` are the seconds by which some cameras' stamps are late. Videos then run from when all have begun, for as
    long as two are left. `hmr_ros.calibration.offsets.find_offsets` finds them.
    """

    def __init__(
        self, *inputs: Path | str, calibration: Path | str | None = None, cameras: Sequence[str] = (),
        no_calibration: bool = False, rate: float = RATE_HZ, world_frame: str | None = None, unit: str | None = None,
        offsets: Mapping[str, float] | None = None, rectified: str = "auto",
    ) -> None:  # fmt: skip
        if not 0.01 <= rate <= 1000:
            raise HmrError(f"The rate is {rate}. Give frames a second, from 0.01 to 1000.")
        paths = [Path(path) for path in inputs]
        for path in paths:
            if not path.exists():
                raise HmrError(f"{path} does not exist. Give a recording's folder, its videos, or a bag.")
        kinds = {is_bag(path) and not (path.is_dir() and cameras_in(path)) for path in paths}
        if len(kinds) != 1:
            raise HmrError("Give a recording's folder, or its videos, or bags, and not a mixture of them.")
        bag, whole = kinds.pop(), len(paths) == 1 and paths[0].is_dir()
        if calibration:
            file: Path | None = Path(calibration)
        else:  # A file beside a bag is less likely to be its calibration than the one that it holds.
            file = find_calibration(paths[0]) if whole else None if bag else find_calibration(paths[0].parent)
        known = Calibration(file, unit, poses=not no_calibration, optional=no_calibration and not calibration)
        self._input = Bag(paths, cameras, known, world_frame, rectified) if bag else Folder(paths, cameras, known, rate)
        self.cameras, self.keypoints = self._input.cameras, self._input.keypoints
        self.period, self.frames = self._input.period, self._input.frames
        self.offsets = _checked({} if offsets is None else offsets, self.cameras)
        if not bag:
            self.frames = max(self.frames - round(np.ptp(list(self.offsets.values())) / self.period), 0)
        self.frame_id = world_frame.lstrip("/") if world_frame else self._input.frame_id
        self.source: dict[str, Any] = {
            "inputs": [str(path.absolute()) for path in paths],
            "calibration": str(Path(calibration).absolute()) if calibration else None,
            "cameras": list(cameras), "no_calibration": no_calibration, "rate": rate, "world_frame": world_frame,
            "unit": unit, "offsets": dict(offsets or {}), "rectified": rectified,
        }  # fmt: skip

    @classmethod
    def again(cls, source: Mapping[str, Any], moved_to: Sequence[Path] = ()) -> "Recording":
        """The recording whose `source` this is. If it has moved, its calibration may have gone with it."""
        options = dict(source)
        inputs, calibration = options.pop("inputs", ()), options.get("calibration")
        if moved_to and calibration and not Path(calibration).exists():
            near = [folder / Path(calibration).name for folder in (moved_to[0], moved_to[0].parent)]
            options["calibration"] = next((path for path in near if path.exists()), calibration)
        return cls(*(moved_to or inputs), **options)

    def has_lens(self, name: str) -> bool:
        """False where the camera's lens is only assumed."""
        return self._input.has_lens(name)

    def pose_of(self, name: str) -> Array | None:
        """T_camera_world if the calibration or the bag has it, even with `no_calibration`; the first, if it moves."""
        return self._input.pose_of(name)

    def __iter__(self) -> Iterator[list[Any]]:
        if not any(self.offsets.values()):
            return iter(self._input)
        streams = {name: self._alone(name) for name in self.cameras}
        return (shifted if isinstance(self._input, Bag) else trimmed)(streams, self.offsets, self.period)

    def _alone(self, name: str) -> Iterator[Any]:
        """Each camera reads alone, since holding seconds of the others' images would take gigabytes."""
        alone = Recording.again(self.source | {"cameras": [name], "offsets": None, "world_frame": self.frame_id})
        return (view for (view,) in alone)
