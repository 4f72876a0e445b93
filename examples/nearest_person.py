#!/usr/bin/env python3
"""Publishes how near the nearest person may be to a robot, and a factor for the robot's speed.

ros2 launch hmr_ros hmr.launch.py cameras:=/left,/right separation_frames:=tool0:0.1
ros2 run hmr_ros nearest_person.py

This is no certified safety device.
"""

import contextlib
import time

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import Float64

from hmr_ros.msg import SeparationArray

STOP_M, FULL_SPEED_M = 0.3, 1.5
PERIOD_S = 0.02
WATCHDOG_S = 0.1  # hmr/separation comes every 0.02 s.


class NearestPerson(Node):
    def __init__(self) -> None:
        super().__init__("nearest_person")
        self.nearest = 0.0
        self.heard = time.monotonic()
        self.distance = self.create_publisher(Float64, "nearest_person", 1)
        self.speed = self.create_publisher(Float64, "speed_factor", 1)
        self.create_subscription(SeparationArray, "hmr/separation", self.receive, 1)
        # On the steady clock, so that the watchdog runs when /clock does not.
        self.create_timer(PERIOD_S, self.publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def receive(self, message: SeparationArray) -> None:
        self.nearest = min(separation.least_distance for separation in message.separations)
        self.heard = time.monotonic()

    def publish(self) -> None:
        if time.monotonic() - self.heard > WATCHDOG_S:
            self.nearest = 0.0
            self.get_logger().warning(
                "hmr/separation is silent. Is the temporal node running, with `separation_frames`?",
                throttle_duration_sec=5,
            )
        share = (self.nearest - STOP_M) / (FULL_SPEED_M - STOP_M)
        self.distance.publish(Float64(data=self.nearest))
        self.speed.publish(Float64(data=min(max(share, 0.0), 1.0)))


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NearestPerson())
