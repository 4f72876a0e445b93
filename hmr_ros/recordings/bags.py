"""A recording that is a bag, as camera drivers publish one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.cameras.resolver import CameraResolver, check_frame
from hmr_ros.cameras.synchroniser import Stamped
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image, View
from hmr_ros.geometry import Array
from hmr_ros.inference.threads import Prefetched, parallel_map
from hmr_ros.recordings.bag_files import CAMERA_INFO, TF_MESSAGE, BagFiles, OpenBag
from hmr_ros.recordings.bag_poses import TF, TF_STATIC, FirstPoses
from hmr_ros.recordings.bag_reader import BagCamera, BagImage, BagReader, NoTransform
from hmr_ros.recordings.bag_stamps import SURVEYED_S, survey_stamps
from hmr_ros.recordings.calibrated import Calibration, check_count
from hmr_ros.rig.camera_info import first_of_pair, has_baseline
from hmr_ros.rig.encodings import Sensor
from hmr_ros.rig.topics import colour_cameras, depth_topic, image_topic, info_topic, may_be_an_eye

IMAGE_TYPES = {"sensor_msgs/msg/Image": False, "sensor_msgs/msg/CompressedImage": True}  # Whether it is compressed.


def _chosen(names: Sequence[str], topics: Sequence[str], bag: str) -> dict[str, str]:
    """Each camera's image topic."""
    listed = f"Its image topics are {', '.join(topics)}. Choose with --cameras." if topics else "Record some."
    chosen = {} if names else colour_cameras(topics)
    for name in names:
        try:
            chosen[name] = image_topic("/" + name.lstrip("/"), topics)
        except HmrError as error:
            raise HmrError(f"{bag} has no single colour image topic at or under {name}. {listed}") from error
    if not chosen:
        raise HmrError(f"{bag} has no colour images. {listed}")
    if len(set(chosen.values())) < len(chosen):
        raise HmrError(f"Two of {', '.join(chosen)} are the same camera. Name each once.")
    return chosen


def _decoded(stamped: Stamped[BagImage], sensor: Sensor) -> Image | str:
    try:
        image = stamped.item.image.decoded(sensor)
    except HmrError as error:
        return str(error)
    _ = image.thumbnail  # While the pixels are in this thread's cache.
    return image


class Bag:
    keypoints = False

    def __init__(
        self, paths: Sequence[Path], names: Sequence[str], calibration: Calibration, world: str | None, rectified: str
    ) -> None:
        self._rectified = rectified
        self._files, self._calibration, self._poses = BagFiles(paths), calibration, FirstPoses()
        with self._files.opened() as bag:
            counts = bag.topics()
            images = {t: (IMAGE_TYPES[kind], n) for (t, kind), n in sorted(counts.items()) if kind in IMAGE_TYPES}
            chosen = _chosen(names, list(images), self._files.name)
            self._cameras = {name: BagCamera(name, topic, *images[topic]) for name, topic in chosen.items()}
            self.cameras, self.frames = list(chosen), max(camera.images for camera in self._cameras.values())
            check_count(self.cameras)
            self._known = calibration.cameras(chosen)
            for camera in self._cameras.values():
                camera.depth_topic = depth_topic(camera.topic, images)
                camera.depth_compressed = bool(camera.depth_topic) and images[camera.depth_topic][0]
                self._describe(bag, camera, [topic for topic, kind in counts if kind == CAMERA_INFO])
            self.period = survey_stamps(self._files, bag, list(self._cameras.values()))
            self._placed = calibration.placed(chosen)
            for topic in (TF_STATIC, TF):
                if (topic, TF_MESSAGE) in counts and not self._placed:
                    self._survey_tf(bag, topic)
        frames = [camera.frame for camera in self._cameras.values() if not self._twins(camera)]
        self.frame_id = world.lstrip("/") if world else self._poses.world(frames)
        self._by_tf = calibration.poses and not calibration.path
        for camera in self._cameras.values() if self._by_tf else ():
            self._check_placed(camera)

    def _describe(self, bag: OpenBag, camera: BagCamera, info_topics: Sequence[str]) -> None:
        """From its first image and CameraInfo, wherever in the bag those are."""
        if not (message := next(bag.messages([camera.topic]), None)):
            raise HmrError(f"{self._files.name} has no image left on {camera.topic}. Leave it out with --cameras.")
        image = camera.image(self._files, message)[1]
        info = next(self._first_infos(bag, {info_topic(camera.topic)} & set(info_topics)), None)
        camera.frame = (image.frame or (info.header.frame_id if info else "")).lstrip("/")
        if (
            info
            and camera.name not in self._known
            and (self._resolver(camera).has_lens(info) or self._calibration.poses)
        ):
            camera.info_topic, camera.info = info_topic(camera.topic), info
        if has_baseline(camera.info):
            eyes = self._first_infos(bag, filter(may_be_an_eye, info_topics))
            camera.first_of_pair = first_of_pair(info, camera.frame, eyes)

    def _first_infos(self, bag: OpenBag, topics: Iterable[str]) -> Iterator[Any]:
        messages = (next(bag.messages([topic]), None) for topic in topics)
        return (self._files.parsed(message, CAMERA_INFO) for message in messages if message)

    def _survey_tf(self, bag: OpenBag, topic: str) -> None:
        """All that is static, which may have been recorded late, or the start of what is not."""
        began = float("inf")
        for message in bag.messages([topic]):
            began = min(began, message.arrival)
            if topic == TF and message.arrival - began > SURVEYED_S:
                break
            self._poses.add(self._files.parsed(message, TF_MESSAGE), static=topic == TF_STATIC)

    def _twins(self, camera: BagCamera) -> list[str]:
        return [other.name for other in self._cameras.values() if other is not camera and other.mount == camera.mount]

    def _resolver(self, camera: BagCamera) -> CameraResolver:
        return CameraResolver(
            camera.name, self._known.get(camera.name), self._calibration.poses, camera.topic, self._rectified
        )

    def _check_placed(self, camera: BagCamera) -> None:
        try:
            check_frame(camera.name, {name: other.mount for name, other in self._cameras.items()})
            if camera.info is None:
                raise HmrError(f"there is no CameraInfo on {info_topic(camera.topic)}. Give --calibration")
            if self._poses.pose(camera.frame, self.frame_id) is None:
                raise HmrError(
                    f"no transform joins its frame `{camera.frame}` to `{self.frame_id}`, the --world-frame. Give "
                    "--calibration"
                )
            self._resolver(camera).from_info(camera.info, camera.first_of_pair)
        except HmrError as error:
            raise HmrError(
                f"In {self._files.name}, camera {camera.name}: {error}. Or leave the camera out with --cameras, or "
                "use --no-calibration."
            ) from error

    def has_lens(self, name: str) -> bool:
        return name in self._known or self._cameras[name].info is not None

    def pose_of(self, name: str) -> Array | None:
        camera = self._cameras[name]
        if self._placed:  # Its world need not be TF's, so the two are never mixed.
            return self._placed[name].T_camera_world if name in self._placed else None
        T_camera_frame = (
            self._resolver(camera).from_info(camera.info, camera.first_of_pair).T_camera_world
            if camera.info
            else np.eye(4)
        )
        T_frame_world = None if self._twins(camera) else self._poses.pose(camera.frame, self.frame_id)
        return None if T_frame_world is None else T_camera_frame @ T_frame_world

    def _views(self) -> Iterator[list[View]]:
        cameras = self._cameras
        resolvers = {name: self._resolver(camera) for name, camera in cameras.items()}
        topics = {
            topic for camera in cameras.values() for topic in (camera.topic, camera.info_topic, camera.depth_topic)
        }
        if self._by_tf and any(self._poses.moves(camera.frame, self.frame_id) for camera in cameras.values()):
            topics.add(TF)
        left_out = Counter[tuple[str, str]]()
        used = set[str]()
        sensors = {name: Sensor() for name in cameras}
        with self._files.opened() as bag:
            reader = BagReader(self._files, bag.messages(topics), cameras, self._poses.static())
            for frame in reader.frames():
                views = []
                images = parallel_map(_decoded, frame.values(), map(sensors.get, frame))
                for (name, stamped), image in zip(frame.items(), images, strict=True):
                    camera = cameras[name]
                    if isinstance(image, str):
                        if name not in used and stamped.item.image.size:  # A raw stream does not mend itself.
                            raise HmrError(f"In {self._files.name}, cannot use {camera.topic}: {image}.")
                        left_out[camera.topic, image] += 1
                        continue
                    pose = partial(reader.pose, camera.frame, self.frame_id, stamped)
                    try:
                        placed = resolvers[name](image.size, stamped.item.info, pose, camera.first_of_pair)
                    except NoTransform as error:
                        left_out[camera.topic, str(error)] += 1
                        continue
                    views.append(
                        View(placed, image, stamped.stamp, camera.period, reader.depth(camera, stamped, image.size))
                    )
                    used.add(name)
                if views:
                    yield views
        for name, count in (+reader.synchroniser.out_of_order).items():
            left_out[cameras[name].topic, "their stamps repeat or go back"] = count
        reports = [f"Left out {count} of the images on {topic}: {why}." for (topic, why), count in left_out.items()]
        if not used:
            raise HmrError(f"{self._files.name} has no image that can be used. {' '.join(reports)}")
        for report in reports:
            self._files.warn(report)

    def __iter__(self) -> Iterator[list[View]]:
        return Prefetched(self._views())
