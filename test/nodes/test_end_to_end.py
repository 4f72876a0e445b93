import os
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64
from tf2_msgs.msg import TFMessage

from hmr_ros import Pipeline, Recording
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.nodes import messages
from hmr_ros.nodes.session import through_nodes
from support import ros, scenes
from support.ros import Driver, until
from support.scenes import RIG


def pair():
    return [Driver(f"/{camera.name}/image_raw", f"{camera.name}_optical", camera) for camera in RIG[:2]]


def topics(drivers):
    return [driver.topic for driver in drivers]


def test_the_nodes_give_the_bodies_that_run_gives(walk):
    frames = list(through_nodes(walk, "abcd"))
    expected = list(Pipeline().run(Recording(walk)))
    assert len(frames) == scenes.FRAMES
    for number, (frame, same) in enumerate(zip(frames, expected, strict=True)):
        assert frame.stamp == pytest.approx(same.stamp, abs=1e-6)
        assert [(body.id, body.cameras) for body in frame.bodies] == [(body.id, body.cameras) for body in same.bodies]
        assert np.abs(frame.bodies[0].joints - same.bodies[0].joints).max() < 1e-3
        assert scenes.error_of(frame.bodies[0].joints, scenes.walker(number)) < 0.04


def test_a_node_says_what_it_waits_for_and_carries_on_and_each_can_be_restarted():
    drivers = pair()
    for driver in drivers:
        driver.images = False
    with ros.robot(drivers) as robot:
        nodes, name = {node: robot.start(node) for node in ("fusion", "temporal")}, "fusion: /a/image_raw"
        robot.says(name, "CameraInfo arrives, but no image")
        robot.says("temporal: bodies", "waiting for /hmr/bodies_raw")
        drivers[0].images = drivers[1].images = True
        robot.says(name, "waiting for a transform between world and a_optical")
        assert not robot.bodies
        robot.place()
        robot.sees(topics(drivers))

        drivers[0].infos = False
        for node in nodes:
            nodes[node].kill()
            nodes[node].wait()
            nodes[node] = robot.start(node, options={"stderr": subprocess.PIPE, "text": True})
            if node == "fusion":
                robot.says(name, "waiting for CameraInfo on /a/camera_info")
                drivers[0].infos = True
            robot.sees(topics(drivers))
        for process in nodes.values():
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=20)[1]
            assert process.returncode == 0


def test_a_moving_camera_in_a_namespace_on_simulated_time():
    fixed, head = drivers = [Driver(f"/r1/{c.name}/image_raw", f"{c.name}_optical", c) for c in RIG[:2]]
    cameras = [
        scenes.moved(head.camera, rigid(exp(np.array([0, 0, 0.1 * step])), np.zeros(3))) for step in (0, 1, 2, 1)
    ]
    pictures, steps = [scenes.photograph(camera, {0: ros.STANDING}) for camera in cameras], iter(range(10**6))
    with ros.robot(drivers, "/r1") as robot:
        clock = robot.node.create_publisher(Clock, "/clock", 1)

        def move(stamp):
            step = next(steps) % len(cameras)
            head.picture = pictures[step]
            clock.publish(Clock(clock=stamp))
            links = messages.transforms(stamp, [("odom", head.frame)], invert(cameras[step].T_camera_world)[None])
            robot.tf.publish(TFMessage(transforms=links))

        robot.clock, robot.on_tick = 100 - time.time(), move
        robot.place({("odom", fixed.frame): invert(fixed.camera.T_camera_world)})
        robot.start("fusion", cameras=["a", "b"], world_frame="odom", use_sim_time=True, id_prefix="left")
        robot.start("temporal", use_sim_time=True, publish_tf=False, temporal="off")
        robot.sees("ab")
        for _ in range(8):
            message = robot.sees("ab")
            assert all(
                scenes.error_of(ros.joints_of(body), ros.STANDING) < 0.05
                for m in list(robot.bodies)
                for body in m.bodies
                if len(body.cameras) == 2  # Best effort may lose an image, and one view hardly fixes the distance.
            )
        assert (message.header.frame_id, message.bodies[0].id) == ("odom", "left1")
        assert 100 < message.header.stamp.sec < 200
        assert robot.node.count_publishers("/tf") == 1
        assert abs(float({v.key: v.value for v in robot.says("fusion: a", "ok").values}["lag_s"])) < 1

        client = robot.node.create_client(DescribeParameters, "fusion/describe_parameters")
        client.wait_for_service(ros.PATIENCE_S)
        (views,) = until(client.call_async(DescribeParameters.Request(names=["views"])).result).descriptors
        assert (views.integer_range[0].from_value, "most cameras" in views.description) == (1, True)


def test_webcams_that_share_a_frame_are_refused_unless_a_file_tells_them_apart(tmp_path):
    drivers = [
        Driver("/a/image_compressed", "camera", RIG[0], "jpeg"),
        Driver("/b/image_raw", "camera", RIG[1], "yuv422_yuy2"),
    ]
    (tmp_path / "rig.toml").write_text(scenes.calibration_text(RIG))
    with ros.robot(drivers) as robot:
        robot.start("temporal")
        first = robot.start("fusion")
        robot.says("fusion: /b/image_raw", "shares the frame `camera` with /a/image_compressed")
        first.terminate()
        first.wait()
        robot.start("fusion", calibration=str(tmp_path / "rig.toml"))
        robot.sees(topics(drivers))


def test_one_webcam_with_no_calibration_gives_bodies_in_its_own_frame():
    driver = Driver("/image_raw", "camera", RIG[0], infos=False)
    with ros.robot([driver]) as robot:
        robot.start("temporal")
        robot.start("fusion", no_calibration=True)
        message = robot.sees([driver.topic], ros.STANDING.transformed(RIG[0].T_camera_world), within=0.9)
        assert (message.header.frame_id, message.calibrated) == ("camera", False)


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("views:=2", "`cameras` names 0"),
        ("thorough:=maybe", "Give true or false"),
        ("views:=99", "Choose from 1 to 64"),
        (f"cameras:={','.join(f'/c{n}' for n in range(65))}", "Give 1 to 64"),
    ],
    ids=["none", "switch", "range", "too many"],
)
def test_bad_parameters_get_one_message(parameter, message):
    command = [sys.executable, "-m", "hmr_ros.nodes.fusion", "--ros-args", "-p", parameter]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | ros.LOOPBACK, timeout=60, check=False
    )
    ours = [line for line in done.stderr.splitlines() if "[rcl]" not in line]  # It warns of ROS_LOCALHOST_ONLY.
    assert (done.returncode, len(ours)) == (1, 1)
    assert message in done.stderr


@pytest.mark.skipif(not find_spec("message_filters"), reason="message_filters is not installed")
@pytest.mark.parametrize("policy", ["approximate", "exact"])
def test_message_filters_policies(policy):
    with ros.robot(drivers := pair()) as robot:
        robot.place()
        robot.start("temporal")
        robot.start("fusion", sync=policy)
        robot.sees(topics(drivers))


@pytest.mark.skipif(not (shutil.which("ros2") and find_spec("launch_ros")), reason="ros2 launch is not installed")
def test_the_launch_file_starts_both_nodes():
    with ros.robot(pair()) as robot:
        robot.place()
        command = [
            "ros2",
            "launch",
            "hmr_ros",
            "hmr.launch.py",
            "cameras:=/a/image_raw,/b",
            "temporal:=off",
            "separation_frames:=a_optical:0.1,b_optical",
        ]
        with subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE, text=True) as launch:
            try:
                robot.sees(["/a/image_raw", "/b"])
                robot.says("temporal: separation", "ok")
            finally:
                os.killpg(launch.pid, signal.SIGINT)
            assert len(re.findall("finished cleanly", launch.communicate(timeout=30)[0])) == 2


def test_the_example_gives_the_distance_from_a_tool_and_zero_when_a_node_hangs_or_dies(model):
    with ros.robot(drivers := pair()) as robot:
        tool = rigid(exp(np.array([0.3, 1, 0])), np.array([0, -1.5, 1]))
        robot.place({("world", d.frame): invert(d.camera.T_camera_world) for d in drivers} | {("world", "tool0"): tool})
        distances, speeds = robot.listen(Float64, "/nearest_person"), robot.listen(Float64, "/speed_factor")
        example = subprocess.Popen([sys.executable, Path(__file__).parents[2] / "examples/nearest_person.py"])
        robot.stack.enter_context(example)
        robot.stack.callback(example.send_signal, signal.SIGINT)
        true = np.linalg.norm(model.vertices(ros.STANDING) - tool[:3, 3], axis=1).min() - 0.1
        temporal, fusion = robot.start("temporal", separation_frames=["tool0:0.1"]), robot.start("fusion")
        for node, ending in ((temporal, signal.SIGSTOP), (fusion, signal.SIGKILL)):
            until(lambda: distances and speeds and 0 < distances[-1].data < true and 0 < speeds[-1].data < 1)
            node.send_signal(ending)
            distances.clear()
            until(lambda: len(distances) > 30 and not any(own.data for own in list(distances)[-30:]))
            assert speeds[-1].data == 0
            node.send_signal(signal.SIGCONT)
