"""Fetches others' files on first use, from where their makers publish them."""

import hashlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from hmr_ros.data.errors import HmrError

PATIENCE_S = 120


@dataclass(frozen=True)
class Wheel:
    requirement: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    size: int


def cache_folder() -> Path:
    return Path(os.environ.get("HMR_ROS_CACHE") or user_cache_path("hmr_ros"))


def sha256(content: bytes | bytearray) -> str:
    return hashlib.sha256(content).hexdigest()


def _progress() -> Progress:
    return Progress(*Progress.get_default_columns()[:2], DownloadColumn(), console=Console(stderr=True))


def _offline_remedy() -> str:
    return f"run `hmr-ros models` on a machine that is online and copy its cache to {cache_folder()}."


def read_file(download: Download) -> bytes:
    """Through any proxy that the environment names."""
    name = download.url.rpartition("/")[2]
    try:
        with urllib.request.urlopen(download.url, timeout=PATIENCE_S) as response, _progress() as progress:
            task = progress.add_task(f"Downloading {name}", total=download.size)
            content = bytearray()
            while len(content) <= download.size and (chunk := response.read(1 << 20)):
                content += chunk
                progress.update(task, completed=len(content))
    except (OSError, HTTPException) as error:
        raise HmrError(
            f"Could not download {download.url} ({error}). Check the network, or {_offline_remedy()}"
        ) from error
    if sha256(content) != download.sha256:
        raise HmrError(f"The download of {download.url} has the wrong SHA-256. Try again, or {_offline_remedy()}")
    return bytes(content)


def read_tarred(download: Download, name: str) -> bytes:
    with tarfile.open(fileobj=io.BytesIO(read_file(download))) as archive:
        member = archive.extractfile(name)
        assert member
        return member.read()


def _pip_download(wheel: Wheel, folder: Path) -> Path:
    """Through pip, which knows the user's mirror and proxy. Nothing is installed or run."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    command += ["--platform=manylinux_2_28_x86_64", "--python-version=3.11", "--dest", str(folder)]
    scratch, log = folder / "scratch", folder / "log"
    scratch.mkdir()
    with log.open("w") as output, _progress() as progress:
        task = progress.add_task(f"Downloading {wheel.requirement}", total=wheel.size)
        environment = os.environ | {"TMPDIR": str(scratch)}
        pip = subprocess.Popen([*command, wheel.requirement], stdout=output, stderr=output, env=environment)
        while True:
            try:
                pip.wait(0.2)
                break
            except subprocess.TimeoutExpired:
                try:
                    progress.update(task, completed=sum(part.stat().st_size for part in scratch.rglob("*.whl")))
                except FileNotFoundError:  # pip has just moved it.
                    continue
        if pip.returncode:
            reason = log.read_text().strip().rpartition("\n")[2]
            raise HmrError(
                f"Could not download {wheel.requirement} ({reason}). Check the network and pip's settings, or "
                + _offline_remedy()
            )
        progress.update(task, completed=wheel.size)
    return next(folder.glob("*.whl"))


def read_members(wheel: Wheel, names: list[str]) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path = _pip_download(wheel, Path(folder))
        if sha256(path.read_bytes()) != wheel.sha256:
            raise HmrError(
                f"The download of {wheel.requirement} has the wrong SHA-256. Run `pip cache purge`, check pip's "
                "mirror, and try again."
            )
        with zipfile.ZipFile(path) as archive:
            return [archive.read(name) for name in names]
