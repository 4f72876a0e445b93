"""When each file of a camera's folder was taken, by its name."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from hmr_ros.data.errors import HmrError

# Seconds since 1970, from 2001 to 2033: with a fraction, or counted in ms, us or ns.
UNIX_TIME = re.compile(r"(?<![\d.])(1\d{9})(?:\.(\d+)|((?:\d{3}){0,3}))(?!\d)")
LONGEST_PERIOD_S = 1.0  # Files that lie further apart are photographs, and no film.
SPARSEST = 1.5  # Frames for each file. Sparser numbers do not count these frames.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timeline:
    files: Sequence[Path]
    stamps: Sequence[float]
    period: float

    @property
    def frames(self) -> int:
        return round(self.stamps[-1] / self.period) + 1


def _rising(values: Sequence[float]) -> bool:
    return all(earlier < later for earlier, later in pairwise(values))


def _by_clock(files: Sequence[Path]) -> Timeline | None:
    """If each name holds a Unix time of its own."""
    times = {float(f"{m[1]}.{m[2] or m[3]}0"): path for path in files if (m := UNIX_TIME.search(path.stem))}
    if len(times) < max(len(files), 2):
        return None
    stamps = sorted(times)
    period = round(median(later - earlier for earlier, later in pairwise(stamps)), 6)
    return Timeline([times[stamp] for stamp in stamps], stamps, period) if 0 < period <= LONGEST_PERIOD_S else None


def _numbers(files: Sequence[Path]) -> list[int] | None:
    """The last number in the names that differs between them, as in 0012_cam2. None if it does not count them."""
    backwards = [re.findall(r"\d+", path.stem)[::-1] for path in files]
    columns = ([int(digits) for digits in column] for column in zip(*backwards, strict=False))
    numbers = next((column for column in columns if len(set(column)) > 1 or len(files) == 1), None)
    return numbers if numbers and _rising(numbers) else None


def _own_origins(times: Mapping[str, Sequence[float]], step: float) -> bool:
    """Folders that span the same time start together, whatever each counts from. Where that is in doubt, it says so."""
    spans = [own[-1] - own[0] for own in times.values()]
    if max(spans) - min(spans) > step / 2:
        return False
    firsts = [own[0] for own in times.values()]
    if step / 2 < max(firsts) - min(firsts) <= min(spans):
        log.warning(
            f"The folders of {', '.join(times)} are equally long, but their first files have different numbers. Those "
            "files are taken for the same moment. If they are not, give the difference with --offsets."
        )
    return True


def _from_zero(clocks: Mapping[str, Timeline]) -> dict[str, Timeline] | None:
    """None if the cameras' clocks have no time in common."""
    origins = {name: own.stamps[0] for name, own in clocks.items()}
    if not _own_origins({name: own.stamps for name, own in clocks.items()}, min(o.period for o in clocks.values())):
        if max(origins.values()) > min(own.stamps[-1] for own in clocks.values()):
            return None
        origins = dict.fromkeys(origins, min(origins.values()))
    return {
        name: Timeline(own.files, [round(stamp - origins[name], 6) for stamp in own.stamps], own.period)
        for name, own in clocks.items()
    }


def _counted(folders: Mapping[str, Sequence[Path]]) -> dict[str, Sequence[int]] | None:
    """Each file's frame, if the numbers in the names tell."""
    numbers = {name: own for name, files in folders.items() if (own := _numbers(files))}
    if len(numbers) < len(folders):
        return None
    if _own_origins(numbers, 1):
        numbers = {name: [number - own[0] for number in own] for name, own in numbers.items()}
    used, most = sorted(set().union(*numbers.values())), SPARSEST * max(map(len, folders.values()))
    if len(used) > most:
        return None
    dense = used[-1] - used[0] < most  # Then a number that every folder lacks is a lost frame too.
    frames = {number: number - used[0] if dense else place for place, number in enumerate(used)}
    return {name: [frames[number] for number in own] for name, own in numbers.items()}


def timelines(folders: Mapping[str, Sequence[Path]], rate: float) -> dict[str, Timeline]:
    """By the Unix times in the names; failing those, by their numbers; failing those, by their order."""
    if not folders:
        return {}
    clocks = {name: own for name, files in folders.items() if (own := _by_clock(files))}
    if len(clocks) == len(folders) and (timed := _from_zero(clocks)):
        return timed
    frames = _counted(folders)
    if frames is None and len({len(files) for files in folders.values()}) > 1:
        counts = ", ".join(f"{name} {len(files)}" for name, files in folders.items())
        raise HmrError(
            f"The cameras have different numbers of files ({counts}). End each file's name in its frame's number."
        )
    frames = frames or {name: range(len(files)) for name, files in folders.items()}
    return {name: Timeline(folders[name], [frame / rate for frame in own], 1 / rate) for name, own in frames.items()}
