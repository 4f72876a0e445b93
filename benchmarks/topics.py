"""Times a recording through the nodes, with this process as the drivers and the robot.

The drivers have ROS's default QoS, and a DDS profile only if the environment names one.
"""

import os
import re
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rclpy
from footage import RATE, arrays_of, error_of
from interfaces import in_memory
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from hmr_ros.messages.reading import nanoseconds_of, to_frame
from hmr_ros.msg import BodyArray
from hmr_ros.nodes import messages
from hmr_ros.nodes.session import node_process
from hmr_ros.nodes.settings import BODIES, LOOPBACK, PARAMETERS

PATIENCE_S = 30
SETTLING = 8  # Frames that are left out of the timing.


def megabytes(pid):
    """Private memory, without the shared segments of DDS."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def spinning(name):
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node(name), SingleThreadedExecutor()
    executor.add_node(node)
    done = threading.Event()
    thread = threading.Thread(target=lambda: [executor.spin_once(0.1) for _ in iter(done.is_set, True)])
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        rclpy.shutdown()


def images_of(folder, cameras):
    header = messages.header(0, "camera")
    return [[messages.image(header, v.image.rgb(v.image.size)) for v in views] for views in in_memory(folder, cameras)]


def scored(heard, stamps, folder):
    """The error of the messages that answer these frames' stamps."""
    answers = {nanoseconds_of(message.header.stamp): message for _, message in heard}
    frames = [to_frame(answers.get(stamp, BodyArray())) for stamp in stamps]
    asked = [number for number, stamp in enumerate(stamps) if stamp in answers]
    arrays = arrays_of(frames)
    return error_of(arrays | {"asked": [n for n in asked if n <= arrays["frame"].max(initial=0)]}, folder)


class Drivers:
    def __init__(self, node, cameras, listening=True, qos=10):
        self.node = node
        self.publishers = [node.create_publisher(Image, f"{name}/image_raw", qos) for name in cameras]
        self.heard, self._answered = [], threading.Condition()
        if listening:
            node.create_subscription(BodyArray, BODIES, self._hear, 50)

    def _hear(self, message):
        with self._answered:
            self.heard.append((time.time(), message))
            self._answered.notify()

    def send(self, images, stamp):
        for publisher, image in zip(self.publishers, images, strict=True):
            image.header = messages.header(stamp, "camera")
            publisher.publish(image)
        return stamp

    def wait_for(self, stamp, patience=PATIENCE_S):
        with self._answered:
            return self._answered.wait_for(
                lambda: self.heard and nanoseconds_of(self.heard[-1][1].header.stamp) >= stamp, patience
            )


@contextmanager
def running(folder, cameras, first, parameters=None, topics=None, qos=10):
    """The two nodes, once they have answered the images `first`. Yields the drivers, the processes and the wait."""
    os.environ.update({"ROS_DOMAIN_ID": "97", **LOOPBACK})
    given = {"cameras": cameras, "calibration": str(folder / "calibration.toml"), **(parameters or {})}
    with spinning("benchmark") as node, ExitStack() as stack:
        node.create_subscription(TFMessage, "/tf", lambda _: None, 100, raw=True)  # Nobody would run without it.
        drivers, began, nodes = Drivers(node, topics or cameras, qos=qos), time.time(), []
        for name in ("fusion", "temporal"):
            own = {item.name: given[item.name] for item in PARAMETERS[name] if item.name in given}
            nodes.append(stack.enter_context(node_process(name, own, "--log-level", "error")))
        while not all(publisher.get_subscription_count() for publisher in drivers.publishers):
            time.sleep(0.01)
        while not drivers.heard:
            drivers.wait_for(drivers.send(first, time.time_ns()), 0.1)
            assert time.time() < began + PATIENCE_S
        time.sleep(1)  # Until those frames are all answered.
        yield drivers, nodes, drivers.heard[0][0] - began


def at_camera_rate(drivers, nodes, frames, rate=RATE):
    """The stamps, and the delays and the nodes' CPU time, whether frames are dropped or not."""
    stamps, spent = [], sum(map(cpu_seconds, nodes))
    for images in frames:
        time.sleep(max((stamps[0] / 1e9 + len(stamps) / rate if stamps else 0) - time.time(), 0))
        stamps.append(drivers.send(images, time.time_ns()))
    cores = (sum(map(cpu_seconds, nodes)) - spent) / (time.time() - stamps[0] / 1e9)
    drivers.wait_for(stamps[-1], 2)
    answers = [(now, m) for now, m in drivers.heard if nanoseconds_of(m.header.stamp) in stamps[SETTLING:]]
    delays = [now - nanoseconds_of(m.header.stamp) / 1e9 for now, m in answers]
    median, worst = 1000 * np.percentile(delays or [np.nan], [50, 99])
    answered = 100 * sum(m.watched for _, m in answers) / len(stamps[SETTLING:])
    return stamps, {"delay, ms": median, "99%": worst, "answered, %": answered, "CPU, %": 100 * cores}


def through_nodes(folder, cameras, markers=False, **parameters):
    """The delay at the cameras' own rate, and then the rate with the nodes never kept waiting."""
    frames = images_of(folder, cameras)
    with running(folder, cameras, frames[0], parameters) as (drivers, nodes, start_up):
        if markers:
            drivers.node.create_subscription(MarkerArray, "hmr/markers", lambda _: None, 1, raw=True)
        stamps, row = at_camera_rate(drivers, nodes, frames)
        row |= scored(drivers.heard, stamps, folder)
        stamps, began = stamps[-1:], time.time()
        for number, images in enumerate(frames[::-1]):
            drivers.wait_for(stamps[max(len(stamps) - 2, 0)], 2)
            began = time.time() if number == SETTLING else began
            stamps.append(drivers.send(images, stamps[-1] + 10**9 // RATE))
        drivers.wait_for(stamps[-1], 2)
        rate = sum(now > began for now, _ in drivers.heard) / (drivers.heard[-1][0] - began)
        memory = sum(megabytes(process.pid) for process in nodes)
    return row | {"frames/s": rate, "start, s": start_up, "MB": memory}
