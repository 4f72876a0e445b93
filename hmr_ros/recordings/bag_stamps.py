"""Reads ahead in a bag for its cameras' rates and the offsets of their clocks."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import median

import numpy as np

from hmr_ros.cameras.clocks import SETTLING, Clocks
from hmr_ros.cameras.movement import Changes
from hmr_ros.cameras.synchroniser import ASSUMED_PERIOD_S
from hmr_ros.data.errors import HmrError
from hmr_ros.recordings.bag_files import BagFiles, OpenBag
from hmr_ros.recordings.bag_reader import BagCamera

SURVEYED_S = 10.0  # Of the bag's start.
LONGEST_DOUBT_S = 120.0  # We look this far for movement that tells a wrong clock from a slow link.


def survey_stamps(files: BagFiles, bag: OpenBag, cameras: Sequence[BagCamera]) -> float:
    """Sets each camera's period and offset. Returns the fastest camera's period."""
    by_topic, clocks = {camera.topic: camera for camera in cameras}, Clocks()
    stamps, began, moved = {topic: list[float]() for topic in by_topic}, float("inf"), False
    changes = {topic: Changes() for topic in by_topic}
    for message in bag.messages(list(by_topic)):
        with suppress(HmrError):
            stamp, image = by_topic[message.topic].image(files, message)
            stamps[message.topic].append(stamp)
            if len(stamps[message.topic]) <= SETTLING:
                clocks.offset(message.topic, stamp, message.arrival)
            if clocks.in_doubt:
                clocks.show(message.topic, stamp, changes[message.topic].share(image.decoded().thumbnail))
                moved = moved or clocks.movement.lately
        began = min(began, message.arrival)
        settled = message.arrival - began > SURVEYED_S or min(map(len, stamps.values())) >= SETTLING
        if (settled and not clocks.in_doubt) or message.arrival - began > LONGEST_DOUBT_S:
            break
    for topic, suspected in clocks.suspected.items():
        if suspected and clocks.is_off.get(topic, not moved):
            by_topic[topic].offset = suspected
            files.warn(f"The stamps of {topic} are off, and are corrected by {suspected:+.2f} s.")
        elif topic in clocks.in_doubt:
            files.warn(
                f"The images of {topic} were recorded {suspected:+.2f} s from the others' of the same stamps. Nothing "
                "in them shows whether its link was slow or its clock off, so its stamps are believed. If its clock "
                f"was off, give --offsets {by_topic[topic].name}={-suspected:.2f}."
            )
    gaps = {topic: [gap for gap in np.diff(own).tolist() if gap > 0] for topic, own in stamps.items()}
    fastest = float(min((median(own) for own in gaps.values() if own), default=ASSUMED_PERIOD_S))
    for topic, camera in by_topic.items():
        camera.period = median(gaps[topic] or [fastest])
    return fastest
