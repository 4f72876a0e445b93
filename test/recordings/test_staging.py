import os
import signal
import subprocess
import sys

from hmr_ros.recordings.results import staged

WRITER = """
import sys
from pathlib import Path
from hmr_ros.recordings.results import staged
with staged(Path(sys.argv[1])) as folder:
    (folder / "half").write_text("written")
    print(folder.name, flush=True)
    input()
"""


def test_the_scratch_folder_of_a_run_goes_once_it_is_killed_and_no_sooner(tmp_path):
    command = [sys.executable, "-c", WRITER, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        scratch = tmp_path / writer.stdout.readline().strip()
        with staged(tmp_path) as folder:
            (folder / "whole").touch()
        assert (scratch / "half").exists()
        writer.send_signal(signal.SIGKILL)
    assert scratch.exists()
    with staged(tmp_path):
        assert not scratch.exists()
    assert os.listdir(tmp_path) == ["whole"]


def test_a_link_is_no_leftover(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").touch()
    (tmp_path / ".partial-link").symlink_to("mine")
    with staged(tmp_path):
        assert (tmp_path / ".partial-link/notes").exists()
