import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from hmr_ros.cli.main import main, parser
from support import scenes
from support.keypoints import detected

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = list(dict.fromkeys(
    line.partition(" #")[0].strip()
    for page in PAGES
    for line in re.findall(r"^(?:\.venv/bin/)?hmr-ros (.*)", page.read_text(), re.M)
))  # fmt: skip


def test_the_python_examples_run(walk, capsys):
    pictures = dict(zip("abcd", scenes.walk_images()[0], strict=True))
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, {"folder": walk, "pictures": pictures})
    assert capsys.readouterr().out.count("p1") == 1 + scenes.FRAMES


def test_the_front_end_of_the_architecture_page_follows_a_person(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    exec(example, {"frames": [detected([scenes.walker(n)], n / 30, np.random.default_rng(n)) for n in range(3)]})
    assert capsys.readouterr().out == "['p1']\n" * 3


def test_the_files_that_the_architecture_page_names_exist():
    names = re.findall(r"`(\w+/\w+\.py)`", (ROOT / "docs/architecture.md").read_text())
    assert [name for name in names if not (ROOT / "hmr_ros" / name).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_in_the_docs_is_understood(command):
    assert parser().parse_args(shlex.split(command)).handler


def test_the_commands_on_a_recording_and_its_result_run(walk, tmp_path, monkeypatch):
    """The others need footage, motion capture or a screen. Their own tests run them."""
    monkeypatch.chdir(shutil.copytree(walk, tmp_path / "recording").parent)
    shutil.copy(walk / "calibration.toml", "rig.toml")
    Path("zones.yaml").write_text("watch: {stop: {centre: [0, 0], radius: 0.5, z: [0, 2]}}")
    kinds = (
        "run recording/ --out result",
        "run recording/ --calibration",
        "check recording/",
        "export result",
        "view result --save",
    )
    chosen = [command for kind in kinds for command in COMMANDS if command.startswith(kind)]
    assert len(chosen) >= len(kinds)
    assert [command for command in chosen if main(shlex.split(command))] == []


def test_the_reference_is_what_the_code_says():
    for path, text in runpy.run_path(str(ROOT / "scripts/write_reference.py"))["files"]().items():
        assert (ROOT / path).read_text() == text, "run scripts/write_reference.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
