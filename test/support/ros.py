"""A stand-in for a robot: camera drivers and subscribers on real DDS, beside our nodes as processes."""

import os
import threading
import time
from collections import defaultdict, deque
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import from_quaternion
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.msg import BodyArray
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import LATCHED
from hmr_ros.nodes.session import node_process
from hmr_ros.nodes.settings import LOOPBACK
from hmr_ros.rig.topics import info_topic
from support import encodings, scenes

PERIOD_S = 0.15
PATIENCE_S = 40
STANDING = scenes.walker(0)


def until(condition, what=""):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if callable(what) else what}"
        time.sleep(0.02)
    return found


def joints_of(body):
    return np.array([(joint.x, joint.y, joint.z) for joint in body.joints])


def matrix_of(link):
    shift, turn = link.transform.translation, link.transform.rotation
    return rigid(from_quaternion(np.array([turn.x, turn.y, turn.z, turn.w])), np.array([shift.x, shift.y, shift.z]))


@dataclass
class Driver:
    """A test changes these fields while it runs."""

    topic: str
    frame: str
    camera: Camera
    encoding: str = "rgb8"
    latched: bool = False
    qos: object = 2
    images: bool = True
    infos: bool = True
    noisy: bool = True
    clock: float = 0
    delay: float = 0
    picture: np.ndarray = None
    edit_image: object = None
    edit_info: object = None
    publishers: list = field(default_factory=list)

    def __post_init__(self):
        self.picture = scenes.photograph(self.camera, {0: STANDING}) if self.picture is None else self.picture

    def image(self, header, tick):
        grain = np.resize(np.roll([0, 1, 3, 2, 0, 3, 1], tick * self.noisy).astype(np.uint8), self.picture.shape[1])
        rgb = self.picture + grain[:, None]
        if self.encoding == "jpeg":
            message = CompressedImage(
                header=header, format="jpeg", data=cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
            )
        else:
            rows, (height, width) = encodings.rows(rgb, self.encoding), rgb.shape[:2]
            message = Image(
                header=header,
                height=height,
                width=width,
                encoding=self.encoding,
                step=rows.shape[1],
                data=rows.tobytes(),
            )
        if self.edit_image:
            self.edit_image(message)
        return message

    def info(self, header):
        message = messages.camera_info(header, self.camera.lens)
        if self.edit_info:
            self.edit_info(message)
        return message


class Robot:
    def __init__(self, stack, drivers, namespace):
        self.stack, self.drivers, self.namespace = stack, drivers, namespace
        self.clock, self.on_tick = 0.0, None
        self.heard, self.statuses = defaultdict(lambda: deque(maxlen=400)), {}
        self.node = rclpy.create_node("robot", namespace=namespace)
        self._static, self.tf = (
            self.node.create_publisher(TFMessage, *topic) for topic in (("/tf_static", LATCHED), ("/tf", 100))
        )
        for driver in drivers:
            self.advertise(driver)
        self.bodies = self.listen(BodyArray, "hmr/bodies")
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.tick, self._queued, self._stop = 0, [], threading.Event()
        self.node.create_timer(PERIOD_S, self._send)
        thread = threading.Thread(target=self._spin)
        thread.start()
        for ending in (self.node.destroy_node, thread.join, self._stop.set):
            stack.callback(ending)

    def advertise(self, driver):
        """As the driver does when it starts, or starts again."""
        kind, old = CompressedImage if driver.encoding == "jpeg" else Image, driver.publishers
        driver.publishers = [
            self.node.create_publisher(kind, driver.topic, driver.qos),
            self.node.create_publisher(CameraInfo, info_topic(driver.topic), LATCHED if driver.latched else driver.qos),
        ]
        if driver.latched:
            driver.publishers[1].publish(driver.info(messages.header(1, driver.frame)))
        time.sleep(2 * PERIOD_S * bool(old))
        for publisher in old:
            self.node.destroy_publisher(publisher)

    def _spin(self):
        executor = SingleThreadedExecutor()
        executor.add_node(self.node)
        while not self._stop.is_set():
            executor.spin_once(0.05)

    def _on_diagnostics(self, message):
        self.statuses |= {status.name.removeprefix(self.namespace[1:]).lstrip("/"): status for status in message.status}

    def _send(self):
        self.tick += 1
        now = time.time()
        if self.on_tick:
            self.on_tick(messages.header(int((now + self.clock) * 1e9), "").stamp)
        for driver in self.drivers:
            stamp = int((now + self.clock + driver.clock) * 1e9)
            if driver.infos and not driver.latched:
                driver.publishers[1].publish(driver.info(messages.header(stamp, driver.frame)))
            if driver.images:
                self._queued.append(
                    (now + driver.delay, driver, driver.image(messages.header(stamp, driver.frame), self.tick))
                )
        for due, driver, message in self._queued:
            if due <= now:
                driver.publishers[0].publish(message)
        self._queued = [entry for entry in self._queued if entry[0] > now]

    def listen(self, kind, topic, qos=50):
        self.node.create_subscription(kind, topic, lambda message: self.heard[topic].append(message), qos)
        return self.heard[topic]

    def place(self, links=None):
        """Static transforms: by default, each camera straight under `world`."""
        links = links or {("world", d.frame): invert(d.camera.T_camera_world) for d in self.drivers}
        stamp = messages.header(1, "").stamp
        self._static.publish(
            TFMessage(transforms=messages.transforms(stamp, list(links), np.array(list(links.values()))))
        )

    def start(self, node, *arguments, options=None, **parameters):
        if node == "fusion":
            parameters = {"cameras": [driver.topic for driver in self.drivers]} | parameters
        return self.stack.enter_context(
            node_process(node, parameters, "-r", f"__ns:={self.namespace}", *arguments, **options or {})
        )

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(PATIENCE_S)
        answer = client.call_async(kind.Request(**fields))
        until(answer.done)
        return answer.result()

    def says(self, name, words):
        """Wait until /diagnostics has these words for `name`."""
        until(lambda: name in self.statuses and words in self.statuses[name].message, lambda: self.statuses.get(name))
        return self.statuses[name]

    def sees(self, cameras, pose=STANDING, within=0.05):
        """Wait for a new message with the one true body, seen by just these cameras."""

        def fitting():
            for message in list(self.bodies):
                seen = [sorted(body.cameras) for body in message.bodies] == [sorted(cameras)]
                if seen and scenes.error_of(joints_of(message.bodies[0]), pose) < within:
                    return message
            return None

        def last():
            bodies = self.bodies[-1].bodies if self.bodies else []
            return [(b.cameras, scenes.error_of(joints_of(b), pose)) for b in bodies], [
                s.message for s in self.statuses.values()
            ]

        self.bodies.clear()
        return until(fitting, last)


@contextmanager
def robot(drivers, namespace="/"):
    """This process has no DDS profile of ours, as users' drivers have none."""
    os.environ.update(LOOPBACK, ROS_DOMAIN_ID=str(40 + os.getpid() % 50))
    with ExitStack() as stack:
        rclpy.init()
        stack.callback(rclpy.shutdown)
        yield Robot(stack, drivers, namespace)
