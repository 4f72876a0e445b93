#!/usr/bin/env python3
"""Publishes the distance from a robot's tool frame to the nearest person's joint, less a safety margin.

ros2 run hmr_ros nearest_person.py --ros-args -p tool_frame:=tool0
"""

import contextlib

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Float64
from tf2_ros import Buffer, TransformException, TransformListener
from tf_transformations import quaternion_matrix

from hmr_ros.msg import BodyArray

SIGMAS = 2.8  # The 95% ellipsoid.


class NearestPerson(Node):
    def __init__(self) -> None:
        super().__init__("nearest_person")
        self.tool = self.declare_parameter("tool_frame", "tool0").value
        self.buffer = Buffer()
        self.listener = TransformListener(self.buffer, self)
        self.distance = self.create_publisher(Float64, "nearest_person", 1)
        self.create_subscription(BodyArray, "hmr/bodies", self.measure, 1)

    def measure(self, message: BodyArray) -> None:
        try:  # Where the tool is now.
            pose = self.buffer.lookup_transform(self.tool, message.header.frame_id, Time()).transform
        except TransformException as error:
            self.get_logger().warning(str(error), throttle_duration_sec=5)
            return
        rotation = quaternion_matrix([pose.rotation.x, pose.rotation.y, pose.rotation.z, pose.rotation.w])[:3, :3]
        shift = [pose.translation.x, pose.translation.y, pose.translation.z]
        nearest = np.inf
        for body in message.bodies:
            joints = np.array([[joint.x, joint.y, joint.z] for joint in body.joints]) @ rotation.T + shift
            margins = SIGMAS * np.sqrt(np.linalg.eigvalsh(body.covariance.reshape(-1, 3, 3))[:, -1])
            nearest = min(nearest, (np.linalg.norm(joints, axis=1) - margins).min())
        self.distance.publish(Float64(data=max(float(nearest), 0.0)))


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NearestPerson())
