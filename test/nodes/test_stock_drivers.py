"""Drivers with no DDS profile, and whatever QoS they come with."""

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data

from hmr_ros.rig.topics import info_topic
from support import ros
from support.ros import Driver, until
from support.scenes import RIG

NAMES = ["/a/image_raw", "/b/image_raw/compressed"]


@pytest.fixture(scope="module")
def robot():
    drivers = [Driver(NAMES[0], "a", RIG[0]), Driver(NAMES[1], "b", RIG[1], "jpeg", qos=qos_profile_sensor_data)]
    with ros.robot(drivers) as robot:
        robot.place()
        robot.start("fusion")
        robot.start("temporal")
        yield robot


def asked(robot, topic):
    found = [own.qos_profile for own in robot.node.get_subscriptions_info_by_topic(topic)]
    return [(qos.reliability, qos.durability) for qos in found]


def test_each_subscription_asks_for_what_is_on_offer(robot):
    robot.sees(NAMES)
    for name, reliability in zip(NAMES, (ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT), strict=True):
        for topic in (name, info_topic(name)):
            assert asked(robot, topic) == [(reliability, DurabilityPolicy.VOLATILE)]


def test_a_driver_may_restart_with_another_qos(robot):
    driver = robot.drivers[1]
    for driver.qos, driver.latched in ((QoSProfile(depth=2), True), (qos_profile_sensor_data, False)):
        robot.advertise(driver)
        until(lambda: asked(robot, driver.topic) == [(driver.qos.reliability, DurabilityPolicy.VOLATILE)])
        robot.sees(NAMES)


def test_lost_images_are_named(robot):
    """Fast DDS's default shared memory drops most images that are as large as these, if they come with best effort."""

    def enlarge(image):
        if robot.tick % 2:
            image.data = bytes(image.data) + bytes(30 << 20)

    driver = robot.drivers[1]
    driver.edit_image = enlarge
    try:
        assert "publish reliably" in robot.says(f"fusion: {NAMES[1]}", "losing images").message
    finally:
        driver.edit_image = None
