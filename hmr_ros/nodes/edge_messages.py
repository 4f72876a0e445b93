"""Between the edges' data and their messages."""

from collections import OrderedDict

import numpy as np
from std_msgs.msg import Header

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.body.landmarks import LANDMARKS, SAMPLED
from hmr_ros.frontend.remote import EdgeView, Wanted
from hmr_ros.geometry.cameras import Camera
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.nodes.messages import packed
from hmr_ros.paff.batching import LEVEL_NAMES
from hmr_ros.rig.calibration import checked_lens
from hmr_ros.tracking.track import State
from hmr_ros.vision.boxes import Detection
from hmr_ros.vision.colours import Colours
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import LEVELS, Encoded
from hmr_ros.vision.flow import Flow
from hmr_ros.vision.observations import CropObservation, keypoint_rays, keypoint_scores

REMEMBERED = 64  # Encodings of one camera.
FLAGS = ("coarse", "published", "verified")


def from_wanted(header: Header, wanted: Wanted) -> msg.Wanted:
    people = [
        msg.WantedPerson(
            key=key,
            points=packed(points, "f"),
            velocity=velocity.astype(np.float32),
            state=own["state"].name,
            seen_by=list(own["seen_by"]),
            origin=packed(np.zeros(0) if own["origin"] is None else own["origin"], "f"),
            **{name: bool(own[name]) for name in FLAGS},
        )
        for key, points, velocity, own in zip(
            wanted.keys, wanted.points, wanted.velocities, wanted.standings, strict=True
        )
    ]
    return msg.Wanted(header=header, people=people)


def to_wanted(message: msg.Wanted) -> Wanted:
    people = message.people
    standings = [
        {
            "state": State[own.state],
            "seen_by": tuple(own.seen_by),
            "origin": np.array(own.origin) if own.origin else None,
        }
        | {name: getattr(own, name) for name in FLAGS}
        for own in people
    ]
    points = np.array([own.points for own in people], float).reshape(-1, len(SAMPLED), 3)
    velocities = np.reshape([own.velocity for own in people], (-1, 3))
    return Wanted(
        nanoseconds_of(message.header.stamp) / 1e9, [own.key for own in people], points, velocities, standings
    )


def _from_observation(key: int, observation: CropObservation) -> msg.Look:
    crop, encoded = observation.crop, observation.encoded
    message = msg.Look(
        key=key,
        encoded_at=round(observation.encoded_at * 1e9),
        crop=np.r_[crop.T_crop_world.ravel(), crop.focal, crop.principal[0]],
        flow=packed(np.c_[observation.flow.shifts, observation.flow.trust], "f"),
    )
    if not observation.followed:
        message.pyramid = packed(
            np.concatenate([np.asarray(getattr(encoded, name)) for name in LEVEL_NAMES], None), "b"
        )
        message.landmarks = packed(np.append(encoded.landmarks, encoded.presence), "f")
        message.colours = packed(np.c_[observation.colours.rgb, observation.colours.views], "f")
    return message


def from_edge_view(header: Header, camera_frame: str, view: EdgeView) -> msg.Looks:
    lens = view.camera.lens
    return msg.Looks(
        header=header,
        camera_frame=camera_frame,
        size=list(lens.size),
        matrix=lens.matrix.astype(float).ravel(),
        distortion=packed(lens.distortion, "d"),
        distortion_model=lens.model,
        pose=view.camera.T_camera_world.ravel(),
        fault=view.fault,
        looks=[_from_observation(*entry) for entry in [*view.observations.items(), *((0, own) for own in view.found)]],
        boxes=[
            msg.PersonBox(
                key=own.key, age=view.stamp - own.stamp, box=own.box, logit=float(own.logit), novel=bool(own.novel)
            )
            for own in view.detections
        ],
    )


class EdgeReader:
    """Reads one camera's messages, and remembers the encodings that later ones refer to."""

    def __init__(self, name: str) -> None:
        self._name, self._encodings = name, OrderedDict[tuple[int, int], tuple[Encoded, Colours]]()
        self._camera: tuple[bytes, Camera] | None = None

    def _camera_of(self, message: msg.Looks) -> Camera:
        numbers = np.concatenate([message.size, message.matrix, message.distortion, message.pose])
        if not self._camera or self._camera[0] != numbers.tobytes():
            matrix, distortion = message.matrix.reshape(3, 3), np.array(message.distortion)
            lens = checked_lens(message.size.tolist(), matrix, distortion, message.distortion_model)
            self._camera = numbers.tobytes(), Camera(self._name, lens, message.pose.reshape(4, 4))
        return self._camera[1]

    def _remember(self, sent: msg.Look) -> None:
        parts = np.split(np.frombuffer(sent.pyramid, np.int8), np.cumsum([np.prod(shape) for shape in LEVELS[:2]]))
        coarse, middle, fine = (part.reshape(1, *shape) for part, shape in zip(parts, LEVELS, strict=True))
        numbers, colours = np.array(sent.landmarks), np.reshape(sent.colours, (-1, 4))
        encoded = Encoded(coarse, middle, fine, numbers[:-1].reshape(1, len(LANDMARKS), -1), numbers[-1:])
        self._encodings[sent.key, sent.encoded_at] = encoded, Colours(colours[:, :3], colours[:, 3])
        if len(self._encodings) > REMEMBERED:
            self._encodings.popitem(last=False)

    def __call__(self, message: msg.Looks) -> EdgeView:
        """Raises a ValueError for a message that is not of this release."""
        camera = self._camera_of(message)
        stamp = nanoseconds_of(message.header.stamp) / 1e9
        observations, found = {}, []
        for sent in message.looks:
            if sent.pyramid:
                self._remember(sent)
            if (sent.key, sent.encoded_at) not in self._encodings:  # The message that held it was lost.
                continue
            encoded, colours = self._encodings[sent.key, sent.encoded_at]
            crop = Crops(sent.crop[:16].reshape(1, 4, 4), sent.crop[16:17], sent.crop[None, 17:])
            columns = np.reshape(sent.flow, (len(LANDMARKS), 3))
            flow = Flow(columns[:, :2], columns[:, 2])
            rays = keypoint_rays(crop, encoded.landmarks, flow.shifts)
            (scores,) = keypoint_scores([camera], rays, encoded.landmarks)
            observation = CropObservation(
                camera, stamp, rays[0], scores, crop, encoded, sent.encoded_at / 1e9, colours, flow, not sent.pyramid
            )
            if sent.key:
                observations[sent.key] = observation
            else:
                found.append(observation)
        detections = [
            Detection(camera, stamp - own.age, own.box, own.logit, own.novel, own.key) for own in message.boxes
        ]
        return EdgeView(camera, stamp, message.fault, observations, found, detections)
