"""Run the nodes while people come and go, and print what should level off.

    .venv/bin/ros-env python benchmarks/soak.py --minutes 30 --rate 30

To overload them, choose a rate of at least twice what the `busy Hz` column then shows.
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

from hmr_ros import Pipeline, Recording
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.msg import BodyArray
from hmr_ros.nodes import messages
from hmr_ros.nodes.session import node_process
from hmr_ros.nodes.settings import LOOPBACK
from hmr_ros.recordings.demo import demo_folder

PRESENT_S, ABSENT_S = 9, 7
WIDTH, SCALE = 1088, 2 / 3  # To 720p.
SETTLING_S = 8  # The nodes' start is left out.


def emptied(view, bodies):
    """The view's picture, with a smear of the room in place of each body."""
    picture, mask = view.image.rgb(view.image.size), np.zeros(view.image.size[::-1], np.uint8)
    for body in (own for own in bodies if view.camera.name in own.cameras):
        left, top, right, bottom = view.camera.box(body.joints, 0.15)
        mask[top:bottom, left:right] = 1
    smear = cv2.inpaint(picture[::8, ::8].copy(), mask[::8, ::8].copy(), 3, cv2.INPAINT_TELEA)
    return np.where(mask[..., None], cv2.resize(smear, view.image.size), picture)


def footage():
    """Images of each camera: the demo forth and back, and its room with nobody in it, each time with other noise."""
    frames = list(itertools.islice(Recording(demo_folder()), 0, None, 2))
    bodies, rng = Pipeline().step(frames[0]).bodies, np.random.default_rng(0)
    rooms = [emptied(view, bodies) for view in frames[0]]

    def sent(pictures):
        # Two of the videos are 8 pixels narrower than their calibration, which once scaled would fit it no more.
        wide = [np.pad(own, ((0, 0), (0, WIDTH - own.shape[1]), (0, 0)), "edge") for own in pictures]
        small = [cv2.resize(picture, None, fx=SCALE, fy=SCALE) for picture in wide]
        noisy = [cv2.add(own, rng.integers(0, 3, own.shape, np.uint8)) for own in small]
        return [messages.image(messages.header(0, "camera"), own) for own in noisy]

    present = [sent(view.image.rgb(view.image.size) for view in views) for views in frames]
    return present + present[-2:0:-1], [sent(rooms) for _ in range(3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--reports", type=int, default=10)
    parser.add_argument("--markers", action="store_true", help="Listen to the markers too.")
    options = parser.parse_args()
    os.environ.update({"ROS_DOMAIN_ID": "97", **LOOPBACK})
    frames, empty = footage()
    cameras = Recording(demo_folder()).cameras
    rclpy.init()
    node, arrivals, names = rclpy.create_node("soak"), [], set()
    publishers = [node.create_publisher(Image, f"{name}/image_raw", 10) for name in cameras]

    def on_bodies(message: BodyArray) -> None:
        if (stamp := nanoseconds_of(message.header.stamp) / 1e9) > began + SETTLING_S:
            arrivals.append((time.time(), stamp, len(message.bodies), len(message.cameras)))

    node.create_subscription(BodyArray, "hmr/bodies", on_bodies, 50)
    node.create_subscription(
        TFMessage, "/tf", lambda tf: names.update(link.child_frame_id for link in tf.transforms), 50
    )
    if options.markers:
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
        began, span, counter = time.time(), 60 * options.minutes / options.reports, itertools.count()
        for report in range(1, options.reports + 1):
            sent, due = 0, time.time()
            while (now := time.time()) < began + report * span:
                scene = frames if (now - began) % (PRESENT_S + ABSENT_S) < PRESENT_S else empty
                for publisher, image in zip(publishers, scene[next(counter) % len(scene)], strict=True):
                    image.header = messages.header(int(now * 1e9), "camera")
                    publisher.publish(image)
                sent, due = sent + 1, due + 1 / options.rate
                time.sleep(max(due - time.time(), 0))
            arrived, stamps, people, seeing = np.array(arrivals).T
            assert np.median(seeing) == len(cameras)
            arrivals.clear()
            busy = 1 / np.median(np.diff(arrived)[people[1:] > 0])
            delays = 1000 * np.percentile(arrived - stamps, [50, 99])
            memory = "".join(f"{megabytes(process.pid):12.0f}" for process in nodes)
            row = f"{report * span / 60:6.1f}{sent / span:9.1f}{busy:9.1f}{delays[0]:10.0f}{delays[1]:8.0f}{memory}"
            print(f"{row}{len(names):10}", flush=True)


if __name__ == "__main__":
    main()
