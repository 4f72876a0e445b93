"""Files that are made once, and checked against their digests at each use."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.inference.downloads import cache_folder

DIGESTS = "SHA256SUMS"


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _listing(paths: list[Path]) -> str:
    return "".join(f"{_digest(path)}  {path.name}\n" for path in paths)


def _intact(folder: Path, paths: list[Path]) -> bool:
    try:
        return _listing(paths).encode() == (folder / DIGESTS).read_bytes()
    except OSError:
        return False


def _damage(folder: Path) -> HmrError:
    return HmrError(f"The cached files in {folder} are damaged. Run `hmr-ros models` to fetch them again.")


def checked(path: Path) -> Path:
    """The same path, if it is no file of the cache or is undamaged."""
    if path.parent.parent == cache_folder() and not _intact(path.parent, [path]):
        raise _damage(path.parent)
    return path


def cached(group: str, names: list[str], make: Callable[[], list[bytes]], repair: bool = False) -> list[Path]:
    """The files that `make` gives, in a folder of their own.

    Damage is an error unless `repair`: a robot that worked offline should not start to download.
    """
    folder = cache_folder() / group
    paths = [folder / name for name in names]
    if _intact(folder, paths):
        return paths
    if folder.exists() and not repair:
        raise _damage(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".making-", dir=folder.parent) as scratch:
            (fresh := Path(scratch) / group).mkdir()
            for name, content in zip(names, make(), strict=True):
                (fresh / name).write_bytes(content)
            (fresh / DIGESTS).write_text(_listing([fresh / name for name in names]))
            if not _intact(folder, paths):  # Another node may have got there first.
                shutil.rmtree(folder, ignore_errors=True)
                os.rename(fresh, folder)
    except OSError as error:
        raise HmrError(f"Cannot write to {folder} ({error.strerror}). Set HMR_ROS_CACHE to another folder.") from error
    return paths
