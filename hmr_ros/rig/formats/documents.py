"""Calibration files as text or plain data, at a bounded cost."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tomli
import yaml

from hmr_ros.data.errors import HmrError

SYNTAX_BY_SUFFIX = {".toml": "toml", ".yaml": "yaml", ".yml": "yaml", ".json": "json", ".xml": "xml", ".qca": "xml"}
SYNTAX_BY_WORDS = {
    "xml": r"\A\s*<",
    "json": r"\A\s*\{",
    "toml": r"(?m)^[ \t]*distortions[ \t]*=",
    "yaml": r"(?m)^%YAML|^[ \t]*(camera_matrix|distortion_coeffs)[ \t]*:",
    "ost": r"(?m)^[ \t]*camera matrix[ \t]*$",
    "colmap": r"(?m)^[ \t]*\d+[ \t]+([A-Z_]+([ \t]+\d+){2}[ \t]+\d|([-+.\de]+[ \t]+){7}\d+[ \t]+.*\.[A-Za-z])",
}
HEAD_CHARACTERS = 1 << 16
# Caliscope's config.toml may hold every corner that it saw, and COLMAP's images.txt holds every feature.
LARGEST_MIB = {"toml": 4, "colmap": 32}
LARGEST_OTHER_MIB = 1
MOST_YAML_VALUES = 20_000
DEEPEST = 32
TOO_DEEP = "it is nested too deeply"
# A dotted key costs the square of its length to parse.
LONG_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*)""" + f"{{{DEEPEST}}}")
PASTED_SPACE = re.compile(r"\xa0(?:(?!\w)|(?<!\w\xa0))")  # A web page's no-break space, unless it is within a name.
YAML_SOURCE = 'in "<unicode string>",'
OPENCV_HEADER = re.compile(r"^%YAML:.*", re.MULTILINE)
STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*"?)|//.*')  # OpenCV writes comments into JSON.


class _Loader(yaml.BaseLoader):
    """Ignores tags, and leaves scalars as text: YAML's own rules make 010 an eight, and 1e-05 no number."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        before = self._values
        self._depth += 1
        if self._depth > DEEPEST:
            raise ValueError(TOO_DEEP)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        self._values += self._sizes.get(node, 1)  # An alias counts for all that it stands for.
        self._sizes[node] = self._values - before
        if self._values > MOST_YAML_VALUES:
            raise ValueError(f"it holds more than {MOST_YAML_VALUES} values")
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        unseen = set(mapping)
        for key, _ in node.value:
            if key.value not in unseen:
                raise ValueError(f"`{key.value}` comes a second time on line {key.start_mark.line + 1}")
            unseen.remove(key.value)
        return mapping


def _yaml(text: str) -> dict[str, Any]:
    document = yaml.load(OPENCV_HEADER.sub("", text), _Loader)
    return document if isinstance(document, dict) else {}


def _toml(text: str) -> dict[str, Any]:
    if LONG_KEY.search(text):
        raise ValueError(TOO_DEEP)
    return tomli.loads(text)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"`{repeated[0]}` comes a second time")
    return dict(pairs)


def _json(text: str) -> dict[str, Any]:
    document = json.loads(STRING_OR_COMMENT.sub(r"\1", text), object_pairs_hook=_unique)
    return document if isinstance(document, dict) else {}


def _stored(node: ElementTree.Element) -> str | list[str]:
    """A matrix, a list or a single value of OpenCV's XML."""
    words = [word.strip('"') for word in " ".join(next(node.iter("data"), node).itertext()).split()]
    return words[0] if len(words) == 1 and not len(node) else words


def _xml(text: str) -> ElementTree.Element | dict[str, Any]:
    if "<!DOCTYPE" in text:
        raise ValueError("it has a DOCTYPE, whose entities could expand without bound")
    root = ElementTree.fromstring(text.lstrip())
    return _unique([(node.tag, _stored(node)) for node in root]) if root.tag == "opencv_storage" else root


@contextmanager
def _reading(path: Path, what: str = "calibration") -> Iterator[None]:
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        yield
    except (OSError, ValueError, RecursionError, yaml.YAMLError, ElementTree.ParseError) as error:
        cause = TOO_DEEP if isinstance(error, RecursionError) else " ".join(str(error).replace(YAML_SOURCE, "").split())
        raise HmrError(f"Cannot read the {what} {path}: {cause}. Correct it, or save it again.") from error


def _text(path: Path, characters: int = -1) -> str:
    """From any Unicode encoding. Letters of another code page become U+FFFD, which the names allow for."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    with path.open(encoding=encoding, errors="replace") as file:
        return PASTED_SPACE.sub(" ", file.read(characters))


def head(path: Path) -> str:
    with _reading(path):
        return _text(path, HEAD_CHARACTERS)


def syntax(path: Path) -> str | None:
    """A key of `SYNTAX_BY_WORDS`. The suffix decides if it can."""
    start = head(path)
    by_words = (name for name, words in SYNTAX_BY_WORDS.items() if re.search(words, start))
    return SYNTAX_BY_SUFFIX.get(path.suffix.lower()) or next(by_words, None)


def whole_text(path: Path, what: str = "calibration", kind: str | None = None) -> str:
    limit = LARGEST_MIB.get(kind or syntax(path) or "", LARGEST_OTHER_MIB)
    with _reading(path, what):
        if path.stat().st_size > limit << 20:
            raise ValueError(f"it is larger than {limit} MiB")
        return _text(path)


def parsed(path: Path, what: str = "calibration", kind: str | None = None) -> Any:
    """A dictionary, which is empty for an unknown syntax, or the root element of XML that is not OpenCV's.

    Errors call the file `what`. `kind` is its syntax, if it can have only one.
    """
    parse = {"toml": _toml, "yaml": _yaml, "json": _json, "xml": _xml}.get(kind or syntax(path) or "")
    with _reading(path, what):
        return parse(whole_text(path, what, kind)) if parse else {}


def mapping(path: Path) -> dict[str, Any]:
    document = parsed(path)
    return document if isinstance(document, dict) else {}


def twin(path: Path, halves: str, half: str) -> Path:
    """The file of a pair that has `half` where the name of `path` has one of `halves`, in any letter case."""
    name = re.sub(halves, half, path.name, flags=re.IGNORECASE)
    others = (other for other in path.parent.iterdir() if other.name.lower() == name.lower())
    return path if name.lower() == path.name.lower() else next(others, path.with_name(name))
