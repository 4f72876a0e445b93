"""One RGB-D camera, a person to follow, and nodes that can be deactivated."""

from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import ChangeState, GetState
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from hmr_ros import Depth
from hmr_ros.body.files import load_body
from hmr_ros.body.size import shape_of_stature
from hmr_ros.nodes import messages
from hmr_ros.srv import Follow
from support import depth, ros, scenes
from support.ros import Driver, until

CAMERA = scenes.camera("camera", (0, -3, 0.8), focal=420)
TALL = replace(ros.STANDING, betas=shape_of_stature(load_body(), np.array(1.92)), position=np.array([0, 0, 1.03]))
NAME = "/camera"


@pytest.fixture(scope="module")
def robot():
    view = depth.view(CAMERA, {0: TALL}, 0)
    driver = Driver("/camera/camera/color/image_raw", "color_optical", CAMERA, picture=view.image.planes[0])
    with ros.robot([driver]) as robot:
        publisher = robot.node.create_publisher(Image, "/camera/camera/aligned_depth_to_color/image_raw", 2)
        metres = Depth(view.depth.pixels / 1000)
        robot.on_tick = lambda stamp: publisher.publish(
            messages.depth_image(Header(stamp=stamp, frame_id=driver.frame), metres)
        )
        robot.place()
        robot.start("fusion", cameras=[NAME])
        robot.start("temporal", autostart=False)
        yield robot


def change(robot, node, transition):
    assert robot.call(ChangeState, f"{node}/change_state", transition=Transition(id=transition)).success


def test_a_node_starts_by_itself_unless_a_manager_is_to_start_it(robot):
    states = [robot.call(GetState, f"{node}/get_state").current_state.id for node in ("fusion", "temporal")]
    assert states == [State.PRIMARY_STATE_ACTIVE, State.PRIMARY_STATE_UNCONFIGURED]
    assert not robot.bodies
    change(robot, "temporal", Transition.TRANSITION_CONFIGURE)
    change(robot, "temporal", Transition.TRANSITION_ACTIVATE)


def test_depth_places_the_person_and_its_end_is_named(robot):
    robot.sees([NAME], TALL, within=0.07)
    sending, robot.on_tick = robot.on_tick, None
    robot.says(f"fusion: {NAME}", "no depth from /camera/camera/aligned_depth_to_color/image_raw")
    robot.sees([NAME], TALL, within=0.15)
    robot.on_tick = sending
    robot.says(f"fusion: {NAME}", "ok")


def test_the_service_locks_on_to_an_id_that_is_in_view(robot):
    poses, id = robot.listen(PoseStamped, "hmr/followed"), robot.sees([NAME], TALL, within=0.15).bodies[0].id
    assert id in robot.call(Follow, "hmr/follow", id="p40").message
    assert robot.call(Follow, "hmr/follow", id=id).success
    assert until(lambda: poses)[-1].pose.position.z == pytest.approx(TALL.position[2], abs=0.1)


def test_a_deactivated_node_takes_no_images_until_it_is_activated(robot):
    images = robot.drivers[0].publishers[0]
    change(robot, "fusion", Transition.TRANSITION_DEACTIVATE)
    until(lambda: not images.get_subscription_count())
    robot.says("fusion: lifecycle", "inactive")
    change(robot, "fusion", Transition.TRANSITION_ACTIVATE)
    robot.sees([NAME], TALL, within=0.15)
