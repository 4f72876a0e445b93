"""Raw 720p from drivers with no DDS profile. Each frame waits for the last one's answer, so load costs none."""

import time
from pathlib import Path

import pytest
from rclpy.qos import qos_profile_sensor_data

from hmr_ros import msg
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.nodes import messages
from hmr_ros.nodes.dds import LEAST_BUFFER_BYTES
from hmr_ros.nodes.settings import looks_topic
from support import ros, scenes
from support.ros import Driver, until

CAMERA = scenes.camera("a", (0, -3, 1), (1280, 720), 900)
ANSWERS = {"fusion": (msg.BodyArray, "hmr/bodies_raw"), "encoder": (msg.Looks, looks_topic("/a"))}
SMALL_SOCKETS = int(Path("/proc/sys/net/core/rmem_max").read_text()) < LEAST_BUFFER_BYTES


@pytest.mark.parametrize(("node", "qos"), [("fusion", 10), ("encoder", qos_profile_sensor_data)])
def test_every_image_is_answered(node, qos):
    if SMALL_SOCKETS and qos is qos_profile_sensor_data:
        pytest.skip("net.core.rmem_max is too small for best effort")
    driver = Driver("/a/image_raw", "a", CAMERA, qos=qos, picture=scenes.photograph(CAMERA, {}))
    with ros.robot([driver]) as robot:
        robot.place()
        answers = robot.listen(*ANSWERS[node])
        robot.start(node, cameras=["/a"])
        until(lambda: len(answers) > 3)
        driver.images = False
        time.sleep(2 * ros.PERIOD_S)
        for tick in range(20):
            stamp = time.time_ns()
            driver.publishers[0].publish(driver.image(messages.header(stamp, "a"), tick))
            until(lambda: abs(nanoseconds_of(answers[-1].header.stamp) - stamp) < 1000, f"image {tick}")  # noqa: B023
