"""The temporal node alone, with the test in fusion's place, as Nav2's collision monitor and others hear it."""

import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from ruamel.yaml import YAML
from sensor_msgs.msg import JointState, PointCloud2
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from hmr_ros import Frame
from hmr_ros.body.files import load_body
from hmr_ros.geometry.transforms import rigid
from hmr_ros.messages.reading import nanoseconds_of, to_frame
from hmr_ros.msg import BodyArray, SeparationArray
from hmr_ros.nodes import messages
from hmr_ros.nodes.settings import TemporalSettings
from support import ros, scenes
from support.bodies import body_at, every_state
from support.ros import until

CONFIGS = sorted((Path(__file__).parents[2] / "config").glob("collision_monitor*.yaml"))
MONITORS = [YAML(typ="safe").load(path)["collision_monitor"]["ros__parameters"] for path in CONFIGS]
EMPTY = Frame(0, (), seeing=("a", "b"), watched=True)
BASE = np.array([2.0, 0, 0])


def points_of(cloud):
    return np.frombuffer(cloud.data, "<f4").reshape(-1, 3)


def stops(cloud):
    """Whether the stop zones of both of our configurations hold enough of the points."""
    x, y, z = points_of(cloud).T
    for monitor in MONITORS:
        source, zone = monitor["people"], monitor["too_near"]
        inside = (source["min_height"] <= z) & (z <= source["max_height"]) & (np.hypot(x, y) < zone["radius"])
        if inside.sum() < (zone.get("min_points") or zone["max_points"] + 1):
            return False
    return cloud.header.frame_id == "base_link"


@pytest.fixture
def robot():
    """It sends its `frame`, and the place of its `tool`, if it has them, on every tick."""
    with ros.robot([]) as robot:
        raw = robot.node.create_publisher(BodyArray, "hmr/bodies_raw", 5)

        def send(stamp):
            if frame := robot.frame:
                header = messages.header(nanoseconds_of(stamp), robot.world)
                if robot.measuring:
                    frame = replace(frame, bodies=[replace(body, measured=time.time()) for body in frame.bodies])
                raw.publish(messages.builder.body_array(header, frame, load_body().name))
            if robot.tool is not None:
                links = messages.transforms(stamp, [("base_link", "tool0")], rigid(np.eye(3), robot.tool)[None])
                robot.tf.publish(TFMessage(transforms=links))

        robot.frame, robot.world = None, "world"
        robot.measuring, robot.tool = False, None
        robot.on_tick = send
        robot.clouds = robot.listen(PointCloud2, "hmr/cloud", qos_profile_sensor_data)
        robot.place({("world", "base_link"): rigid(np.eye(3), BASE)})
        yield robot


def moves_on(robot):
    robot.clouds.clear()
    until(lambda: robot.clouds and not robot.clouds[-1].width)


def is_stopped(robot, reason):
    robot.says("temporal: cloud", reason)
    robot.clouds.clear()
    until(lambda: len(robot.clouds) > 5)
    clouds = list(robot.clouds)[2:]
    stamps = [nanoseconds_of(cloud.header.stamp) / 1e9 for cloud in clouds]
    assert all(map(stops, clouds))
    assert (np.diff(stamps) > 0).all() and abs(time.time() - stamps[-1]) < 10


def test_the_robot_is_stopped_whenever_we_cannot_say_where_people_are(robot):
    node = robot.start("temporal", cloud_frame="base_link")
    is_stopped(robot, "cloud_timeout")
    for name, value, reason in (
        ("frame", None, "cloud_timeout"),
        ("frame", replace(EMPTY, watched=False, rig_fault="a and b share nobody."), "calibration is wrong"),
        ("world", "elsewhere", "elsewhere"),
        ("clock", -30, "cloud_timeout"),
    ):
        robot.frame, robot.world, robot.clock = replace(EMPTY, watched=False), "world", 0
        moves_on(robot)
        robot.says("temporal: cloud", "ok")
        setattr(robot, name, value)
        is_stopped(robot, reason)
    robot.clock = 0
    moves_on(robot)
    node.send_signal(signal.SIGINT)
    assert node.wait(20) == 0
    until(lambda: stops(robot.clouds[-1]))


def test_one_failing_camera_stops_the_robot_if_that_is_asked_for(robot):
    robot.start("temporal", cloud_frame="base_link", stop_unwatched=True)
    robot.frame = EMPTY
    moves_on(robot)
    robot.frame = replace(EMPTY, watched=False)
    is_stopped(robot, "a camera cannot see")


def test_our_stop_comes_before_the_monitor_gives_up_on_the_last_cloud():
    assert len(MONITORS) == 2
    assert all(monitor["source_timeout"] > TemporalSettings().cloud_timeout + 0.2 for monitor in MONITORS)


@pytest.mark.parametrize("state", ["coarse", "predicted"])
def test_someone_with_no_measured_pose_is_an_obstacle_with_no_frames(robot, state):
    transforms, markers = robot.listen(TFMessage, "/tf"), robot.listen(MarkerArray, "hmr/markers")
    robot.start("temporal", cloud_frame="base_link", cloud_timeout=20.0)
    robot.frame = replace(EMPTY, bodies=(body_at(ros.STANDING, 0.5, **{state: True}),))
    until(lambda: len(markers) > 3 and robot.clouds and points_of(robot.clouds[-1])[:, 0].mean() < -1)
    assert stops(robot.clouds[-1])  # The skin alone is 1.7 m away.
    assert not transforms
    drawn = {marker.ns: marker for marker in markers[-1].markers}
    assert (drawn["id"].text, "skeleton" in drawn) == (f"p1 {state}", state != "coarse")
    robot.frame = replace(EMPTY, bodies=(body_at(ros.STANDING, 0.5),))
    until(lambda: transforms and not stops(robot.clouds[-1]))


def test_every_field_reaches_the_smoothed_bodies(robot):
    robot.start("temporal")
    for sent in (frame for frame in every_state() if not frame.blind):
        robot.frame = sent = replace(sent, weights=str(sent.stamp))
        until(lambda sent=sent: robot.bodies and robot.bodies[-1].weights == sent.weights)
        heard = to_frame(robot.bodies[-1])
        for name in ("seeing", "watched", "rig_fault", "forecast", "shot"):
            assert getattr(heard, name) == getattr(sent, name)
        for ours, theirs in zip(sent.bodies, heard.bodies, strict=True):
            for name in ("coarse", "predicted", "measured", "seen", "hands", "forecast_joints", "forecast_covariance"):
                np.testing.assert_equal(getattr(theirs, name), getattr(ours, name))


def test_the_separation_is_zero_whenever_we_cannot_say(robot, model):
    heard = robot.listen(SeparationArray, "hmr/separation")
    node = robot.start("temporal", separation_frames="tool0:0.1, base_link", lag=6, stop_unwatched=True)
    occupied, tool = replace(EMPTY, bodies=(body_at(ros.STANDING),)), np.array([-0.5, 0, 1])
    robot.measuring = True

    def comes(condition):
        heard.clear()
        return until(lambda: next(filter(condition, list(heard)), None), lambda: heard[-1])

    def is_zero(reason):
        message = comes(lambda message: reason in message.fault)
        assert [(own.distance, own.least_distance) for own in message.separations] == [(0, 0)] * 2

    is_zero("fusion is down")
    robot.frame = EMPTY
    is_zero("between tool0 and world")
    robot.says("temporal: separation", "between tool0 and world")
    robot.tool = tool
    assert comes(lambda message: not message.fault).separations[0].least_distance == np.inf
    true = np.linalg.norm(model.vertices(ros.STANDING) - BASE - tool, axis=1).min() - 0.1
    for name, value, reason in (
        ("frame", None, "fusion is down"),
        ("frame", replace(EMPTY, watched=False, rig_fault="a and b share nobody."), "calibration is wrong"),
        ("frame", replace(EMPTY, watched=False), "a camera cannot see"),
        ("tool", None, "tool0 is stale"),
        ("clock", -30, "use_sim_time"),
    ):
        robot.frame, robot.tool = occupied, tool
        first, second = comes(lambda message: message.separations[0].person).separations
        assert (first.frame, first.radius, first.person, second.frame) == ("tool0", 0.1, "p1", "base_link")
        assert first.least_distance < first.distance == pytest.approx(true, abs=0.02)
        setattr(robot, name, value)
        is_zero(reason)
    node.send_signal(signal.SIGINT)
    assert node.wait(20) == 0


def test_rep_155s_topics_stay_where_libhri_listens_unless_they_are_remapped(robot):
    robot.frame = replace(EMPTY, bodies=(body_at(ros.STANDING),))
    for name, root in (("left", "/humans/bodies"), ("right", "/right/humans/bodies")):
        remapping = ["-r", "/humans/bodies:=humans/bodies"] * (name == "right")
        robot.namespace = f"/{name}"
        robot.start("temporal", "-r", "hmr/bodies_raw:=/hmr/bodies_raw", *remapping)
        robot.listen(JointState, f"{root}/p1/joint_states")
    until(lambda: all(robot.heard[f"{root}/humans/bodies/p1/joint_states"] for root in ("", "/right")))
    assert robot.node.count_publishers("/humans/bodies/p1/joint_states") == 1


def test_moveit_gets_a_crowd_at_a_pace_and_only_removals_of_what_it_has(robot):
    service = pytest.importorskip("moveit_msgs.srv", reason="moveit_msgs is not installed").GetPlanningScene
    kind = pytest.importorskip("moveit_msgs.msg").CollisionObject
    scene, removals = {"table", "body_left1", "body_p40"}, []

    def apply(message):
        if message.operation == kind.ADD:
            scene.add(message.id)
        else:
            scene.discard(message.id)
            removals.append(message.id)

    def answer(request, response):
        response.scene.world.collision_objects = [kind(id=name) for name in scene]
        return response

    robot.node.create_subscription(kind, "hmr/collision_objects", apply, 10)
    robot.node.create_service(service, "get_planning_scene", answer)
    crowd = tuple(body_at(scenes.pose_at(0, (number, 0)), id=f"p{number}") for number in range(1, 13))
    robot.frame = replace(EMPTY, bodies=crowd)
    robot.start("temporal", temporal="off", publish_tf=False)
    names = {f"body_{body.id}" for body in crowd}
    until(lambda: scene == {"table", "body_left1", *names}, lambda: scene)
    robot.frame = EMPTY
    until(lambda: scene == {"table", "body_left1"}, lambda: scene)
    assert set(removals) == {"body_p40", *names}
