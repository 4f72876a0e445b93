"""Files that are made once and then checked against their digest at each use."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.inference.downloads import cache_folder, sha256

DIGEST_CHARACTERS = 16


def _digest_in_name(path: Path) -> str:
    return path.suffixes[-2][1:]


def _store(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(content)
        os.chmod(partial.name, 0o644)
        os.replace(partial.name, path)
    except OSError as error:
        raise HmrError(f"Cannot write to {path.parent} ({error.strerror}). Set HMR_ROS_CACHE to another folder.") from error


def cached(names: list[str], make: Callable[[], list[bytes]], repair: bool = False) -> list[Path]:
    """The files that `make` gives, each kept as STEM.DIGEST.SUFFIX.

    A damaged one is an error unless `repair`: a robot must not start a download unasked.
    """
    folder, found = cache_folder(), []
    for name in map(Path, names):
        for path in folder.glob(f"{name.stem}.*{name.suffix}"):
            if sha256(path.read_bytes()).startswith(_digest_in_name(path)):
                found.append(path)
                break
            if not repair:
                raise HmrError(f"The cached file {path} is damaged. Run `hmr-ros models` to fetch it again.")
            path.unlink()
    if len(found) == len(names):
        return found
    made = []
    for name, content in zip(map(Path, names), make(), strict=True):
        made.append(folder / f"{name.stem}.{sha256(content)[:DIGEST_CHARACTERS]}{name.suffix}")
        _store(made[-1], content)
    return made
