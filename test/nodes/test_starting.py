"""Parameter files, and what a killed node leaves behind."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from rcl_interfaces.srv import GetParameters

from hmr_ros.nodes.dds import SEGMENT_BYTES
from hmr_ros.nodes.settings import LOOPBACK
from support import ros


def test_a_tab_in_a_parameter_file_gets_one_line_of_ours(tmp_path):
    (file := tmp_path / "hmr.yaml").write_text("temporal:\n\tros__parameters:\n\t\tlag: 1\n")
    command = [sys.executable, "-m", "hmr_ros.nodes.temporal", "--ros-args", "--params-file", file]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | LOOPBACK)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "hmr.yaml" in done.stderr and done.stderr.endswith("not with tabs.\n")


def test_the_next_node_frees_the_shared_memory_of_one_that_was_killed():
    with ros.robot([]) as robot:
        killed = robot.start("temporal")
        robot.says("temporal: bodies", "waiting")
        mapped = {Path(line.split()[-1]) for line in Path(f"/proc/{killed.pid}/maps").read_text().splitlines()}
        (segment,) = [path for path in mapped if path.match("/dev/shm/fast*") and path.stat().st_size > SEGMENT_BYTES]
        killed.kill()
        killed.wait()
        robot.start("temporal")
        ros.until(lambda: not segment.exists())


@pytest.mark.skipif(not (shutil.which("ros2") and find_spec("launch_ros")), reason="ros2 launch is not installed")
def test_the_launch_file_keeps_a_parameter_files_use_sim_time(tmp_path):
    (file := tmp_path / "hmr.yaml").write_text("/**:\n  ros__parameters:\n    use_sim_time: true\n")
    command = ["ros2", "launch", "hmr_ros", "hmr.launch.py", "cameras:=/a", f"params_file:={file}"]
    with ros.robot([]) as robot, subprocess.Popen(command, start_new_session=True) as launch:
        try:
            answer = robot.call(GetParameters, "temporal/get_parameters", names=["use_sim_time"])
        finally:
            os.killpg(launch.pid, signal.SIGINT)
    assert answer.values[0].bool_value
