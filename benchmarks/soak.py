"""Overload the nodes while people come and go, and print what should level off.

    .venv/bin/ros-env python benchmarks/soak.py --minutes 30 --rate 40

Choose a rate of at least twice what the `busy Hz` column then shows.
"""

import argparse
import itertools
import os
import threading
import time
from contextlib import ExitStack

import cv2
import numpy as np
import rclpy
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from topics import megabytes
from visualization_msgs.msg import MarkerArray

from hmr_ros import Recording
from hmr_ros.msg import BodyArray
from hmr_ros.nodes import messages
from hmr_ros.nodes.session import node_process
from hmr_ros.nodes.settings import LOOPBACK
from hmr_ros.recordings.demo import demo_folder

PRESENT_S, ABSENT_S = 9, 7
SCALE = 2 / 3  # To 720p.
REPORTS = 10


def footage() -> tuple[list[list[Image]], list[Image]]:
    """Images of each camera: the demo forth and back, and a room blurred until nobody is in it."""
    frames = [
        [view.image.rgb(tuple(round(side * SCALE) for side in view.image.size)) for view in views]
        for views in itertools.islice(Recording(demo_folder()), 0, None, 3)
    ]
    empty = [cv2.blur(picture, (151, 151)) for picture in frames[0]]
    *sent, blurred = (
        [messages.image(messages.header(0, "camera"), p) for p in pictures] for pictures in (*frames, empty)
    )
    return sent + sent[-2:0:-1], blurred


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=40)
    options = parser.parse_args()
    os.environ.update({"ROS_DOMAIN_ID": "97", **LOOPBACK})
    frames, empty = footage()
    cameras = Recording(demo_folder()).cameras
    rclpy.init()
    node, arrivals, names = rclpy.create_node("soak"), [], set()
    publishers = [node.create_publisher(Image, f"{name}/image_raw", 1) for name in cameras]

    def on_bodies(message: BodyArray) -> None:
        arrivals.append((time.time(), messages.nanoseconds_of(message.header.stamp) / 1e9, len(message.bodies)))

    node.create_subscription(BodyArray, "hmr/bodies", on_bodies, 50)
    node.create_subscription(
        TFMessage, "/tf", lambda tf: names.update(link.child_frame_id for link in tf.transforms), 50
    )
    node.create_subscription(MarkerArray, "hmr/markers", lambda _: None, 1, raw=True)
    spinner = threading.Thread(target=lambda: [rclpy.spin_once(node, timeout_sec=0.1) for _ in iter(done.is_set, True)])
    done = threading.Event()
    spinner.start()
    with ExitStack() as stack:
        for ending in (spinner.join, done.set):
            stack.callback(ending)
        given = {"fusion": {"cameras": cameras, "calibration": str(demo_folder() / "calibration.toml")}, "temporal": {}}
        nodes = [stack.enter_context(node_process(name, own, "--log-level", "error")) for name, own in given.items()]
        print("minute  sent Hz  busy Hz  delay ms  99% ms  fusion MB  temporal MB  TF names")
        began, span, counter = time.time(), 60 * options.minutes / REPORTS, itertools.count()
        for report in range(1, REPORTS + 1):
            sent, due = 0, time.time()
            while (now := time.time()) < began + report * span:
                present = (now - began) % (PRESENT_S + ABSENT_S) < PRESENT_S
                for publisher, image in zip(
                    publishers, frames[next(counter) % len(frames)] if present else empty, strict=True
                ):
                    image.header = messages.header(int(now * 1e9), "camera")
                    publisher.publish(image)
                sent, due = sent + 1, due + 1 / options.rate
                time.sleep(max(due - time.time(), 0))
            arrived, stamps, people = np.array(arrivals).T
            arrivals.clear()
            busy = 1 / np.median(np.diff(arrived)[people[1:] > 0])
            delays = 1000 * np.percentile(arrived - stamps, [50, 99])
            memory = "".join(f"{megabytes(process.pid):12.0f}" for process in nodes)
            row = f"{report * span / 60:6.1f}{sent / span:9.1f}{busy:9.1f}{delays[0]:10.0f}{delays[1]:8.0f}{memory}"
            print(f"{row}{len(names):10}", flush=True)


if __name__ == "__main__":
    main()
