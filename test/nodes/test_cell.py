"""Zones and separation, and parameters that are set while the nodes run."""

import numpy as np
import pytest
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Empty
from visualization_msgs.msg import MarkerArray

from hmr_ros.geometry.transforms import rigid
from hmr_ros.msg import SeparationArray, ZoneArray
from support import ros, scenes
from support.ros import Driver, until
from support.scenes import RIG

NAMES = ["/a/image_raw", "/b/image_raw"]
SHIFT = rigid(np.eye(3), np.array([1.2, 0, 0]))


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    with ros.robot([Driver(name, camera.name, camera) for name, camera in zip(NAMES, RIG, strict=False)]) as robot:
        robot.folder = tmp_path_factory.mktemp("cell")
        robot.place({("world", "base_link"): SHIFT})
        robot.start("fusion", calibration=saved(robot, "rig.toml", scenes.calibration_text(RIG)))
        robot.start("temporal")
        robot.sees(NAMES)
        yield robot


def saved(robot, name, text):
    (robot.folder / name).write_text(text)
    return str(robot.folder / name)


def refusal(robot, node, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return robot.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0].reason


def test_zones_in_a_robots_frame_can_be_set_and_a_bad_file_is_refused(robot):
    heard, drawn = robot.listen(ZoneArray, "hmr/zones"), robot.listen(MarkerArray, "hmr/zone_markers")
    text = "frame: base_link\nwatch:\n  here: {centre: [-1.2, 0], radius: 0.3, z: [0, 2]}\n"
    good = saved(robot, "zones.yaml", text + "  base: {centre: [0, 0], radius: 0.2, z: [0, 2]}")
    assert not refusal(robot, "fusion", "zones", good)

    def states():
        return heard and [(zone.name, len(zone.people), zone.clear) for zone in heard[-1].zones]

    until(lambda: states() == [("here", 1, False), ("base", 0, True)], states)
    until(lambda: drawn and drawn[-1].markers[2].text == "here: 2 cameras")
    assert "`radius`" in refusal(robot, "fusion", "zones", saved(robot, "bad.yaml", text.replace("0.3", "0")))
    assert robot.call(GetParameters, "fusion/get_parameters", names=["zones"]).values[0].string_value == good
    for driver in robot.drivers:
        driver.images = False
    try:
        until(lambda: states() == [("here", 0, False), ("base", 0, False)], states)
    finally:
        for driver in robot.drivers:
            driver.images = True


def test_separation_can_be_turned_on_and_its_frames_changed(robot):
    heard, beats = robot.listen(SeparationArray, "hmr/separation"), robot.listen(Empty, "hmr/heartbeat")
    drawn = robot.listen(MarkerArray, "hmr/separation_markers")
    for radius in (0.1, 0.4):
        assert not refusal(robot, "temporal", "separation_frames", [f"base_link:{radius}"])
        until(lambda radius=radius: heard and not heard[-1].fault and heard[-1].separations[0].radius == radius)
    assert "radius" in refusal(robot, "temporal", "separation_frames", ["base_link:400"])
    until(lambda: beats and drawn and drawn[-1].markers[1].scale.x == 0.8)


def test_thresholds_can_be_set_and_other_parameters_cannot(robot):
    assert not refusal(robot, "fusion", "hold_s", 2)
    for name, value in (("hold_s", -1), ("hold_s", "long"), ("people", 0), ("world_frame", "odom")):
        assert refusal(robot, "fusion", name, value)


def test_a_new_calibration_takes_effect_unless_it_does_not_suit_the_cameras(robot):
    for rig, words in ((RIG[1:], "Exactly one"), ([scenes.camera("a", (1, 2, 3), (300, 900)), RIG[1]], "640 x 480")):
        assert words in refusal(robot, "fusion", "calibration", saved(robot, "bad.toml", scenes.calibration_text(rig)))
    robot.sees(NAMES)
    moved = scenes.calibration_text([scenes.moved(camera, SHIFT) for camera in RIG])
    assert not refusal(robot, "fusion", "calibration", saved(robot, "rig.toml", moved))
    robot.sees(NAMES, ros.STANDING.transformed(SHIFT))
