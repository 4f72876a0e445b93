"""Which files of a folder are calibrations. They are told by their words, so that a broken one is still reported."""

import re
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.rig.formats.documents import head

CALIBRATION_FILE = "calibration.toml"
SUBFOLDER = "calibration"
YAML_SUFFIXES = (".yaml", ".yml")
XML_SUFFIXES = (".txt", ".xml", ".qca")
STORAGE_SUFFIXES = (*YAML_SUFFIXES, ".xml", ".json")
STORAGE_KEY = r'(?mi)(?:^|[<"])(?:{})(?:"?[ \t]*:\s*(?:[!\[{{]|- )| type_id=)'  # A key of a matrix.
RIG_WORDS = {
    ".toml": r"(?m)^[ \t]*distortions[ \t]*=",
    **dict.fromkeys(YAML_SUFFIXES, r"(?m)^K_[^:\n]+:|\bdistortion_coeffs\b"),
    **dict.fromkeys(XML_SUFFIXES, r"\bfocalLengthU\b"),
}
# What other tools leave beside a calibration that was made from it.
SOURCE_WORDS = {
    **dict.fromkeys(STORAGE_SUFFIXES, STORAGE_KEY.format("distCoef|(?:D|dist_?coeffs)_?(?:2|r|right)")),
    ".txt": r"(?m)^\d+ [A-Z_]+ \d+ \d+ \d",
}
LENS_WORDS = dict.fromkeys(YAML_SUFFIXES, r"(?m)^camera_matrix[ \t]*:")
OTHER_LENS_WORDS = {
    **dict.fromkeys(STORAGE_SUFFIXES, STORAGE_KEY.format("camera_?matrix")),
    **dict.fromkeys((".txt", ".ini"), r"(?m)^camera matrix[ \t]*$"),
}


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise HmrError(
            f"Cannot look for a calibration in {folder} ({error.strerror}). Name one with --calibration."
        ) from error


def _says(path: Path, words: dict[str, str]) -> bool:
    if (pattern := words.get(path.suffix.lower())) is None or not path.is_file():
        return False
    try:
        return bool(re.search(pattern, head(path)))
    except HmrError:
        return False


def lens_files(folder: Path) -> list[Path]:
    """ROS's calibrator saves each lens twice, and its YAML is taken."""
    files = _listing(folder)
    return [path for path in files if _says(path, LENS_WORDS)] or [
        path for path in files if _says(path, OTHER_LENS_WORDS)
    ]


def candidates(folder: Path) -> list[Path]:
    """Files called calibration.toml; failing those, other rigs; failing those, folders of lenses."""
    entries = _listing(folder)
    subfolders = [path for path in entries if path.name.lower() == SUBFOLDER and path.is_dir()]
    entries += [path for subfolder in subfolders for path in _listing(subfolder)]
    return (
        [path for path in entries if path.name.lower() == CALIBRATION_FILE and not path.is_dir()]
        or [path for path in entries if _says(path, RIG_WORDS)]
        or [path for path in entries if _says(path, SOURCE_WORDS)]
        or [place for place in (folder, *subfolders) if lens_files(place)]
    )
