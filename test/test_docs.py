import re
from pathlib import Path

from support import scenes

ROOT = Path(__file__).parents[1]


def test_the_python_examples_run(walk, capsys):
    pictures = dict(zip("abcd", scenes.walk_images()[0], strict=True))
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, {"folder": walk, "pictures": pictures})
    assert capsys.readouterr().out.count("p1") == 1 + scenes.FRAMES


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
