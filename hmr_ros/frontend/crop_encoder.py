"""Cuts a frame's crops, and encodes them as one batch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.data.views import Image, View
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.inference.sessions import ImageSession, waiting_for_networks
from hmr_ros.inference.threads import Background, parallel_map, results
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.vision.colours import Colours
from hmr_ros.vision.crops import KNOT_PX, Crops, knots_of
from hmr_ros.vision.encoder import Encoded, decoded
from hmr_ros.vision.observations import CropObservation, keypoint_rays, keypoint_scores
from hmr_ros.vision.resampling import resample


@dataclass(frozen=True, eq=False)
class Cutout:
    """A crop's pixels."""

    camera: Camera
    stamp: float
    crop: Crops  # A batch of one.
    rgb: Array
    encoded: Background[Encoded] | None = None  # If the network was started early.


def cut_out(views: Sequence[View], crops: Crops) -> list[Cutout]:
    """Each crop from its own view. All the crops of one image are cut together."""
    knots = knots_of([view.camera for view in views], crops)
    rows: dict[Image, list[int]] = defaultdict(list)
    for row, view in enumerate(views):
        rows[view.image].append(row)
    strips = parallel_map(lambda image: resample(image, knots[rows[image]], KNOT_PX), rows)
    cutouts = {}
    for own, patches in zip(rows.values(), strips, strict=True):
        for row, rgb in zip(own, patches, strict=True):
            view = views[row]
            cutouts[row] = Cutout(view.camera, view.stamp, crops[row : row + 1], rgb)
    return [cutouts[row] for row in range(len(views))]


def aim(views: Sequence[View], predictions: Sequence[Prediction], cameras: Sequence[Sequence[str]]) -> list[Cutout]:
    """Cuts a crop of each predicted person from each of their `cameras`, one person after another."""
    named = {view.camera.name: view for view in views}
    orders = [(own, name) for own, names in zip(predictions, cameras, strict=True) for name in names]
    if not orders:
        return []
    placed = [replace(named[name], camera=prediction.cameras[name]) for prediction, name in orders]
    crops = Crops.aimed(
        np.array([view.camera.centre for view in placed]),
        np.array([prediction.points for prediction, _ in orders]),
        np.array([prediction.visibility[name] > 0 for prediction, name in orders]),
    )
    return cut_out(placed, crops)


class CropEncoder:
    def __init__(self, session: ImageSession) -> None:
        self._session = session

    def started(self, cutout: Cutout) -> Cutout:
        """The same cutout, on which the network is now at work on another core."""
        return replace(cutout, encoded=Background(self._run, cutout.rgb[None].copy()))

    def _run(self, images: Array) -> Encoded:
        return decoded(self._session(images))

    def _encoded(self, cutouts: Sequence[Cutout], images: Array) -> Encoded:
        if not any(own.encoded for own in cutouts):
            return self._run(images)
        with waiting_for_networks():
            return Encoded.join(results([own.encoded or Background(self._run, own.rgb[None]) for own in cutouts]))

    def encode(self, cutouts: Sequence[Cutout]) -> list[CropObservation]:
        if not cutouts:
            return []
        images = np.array([cutout.rgb for cutout in cutouts])
        encoded = self._encoded(cutouts, images)
        rays = keypoint_rays(Crops.join([cutout.crop for cutout in cutouts]), encoded.landmarks)
        scores = keypoint_scores([cutout.camera for cutout in cutouts], rays, encoded.landmarks)
        colours = Colours.of(images, encoded.landmarks)
        return [
            CropObservation(
                own.camera, own.stamp, rays[row], scores[row], own.crop, encoded[row : row + 1], own.stamp, colours[row]
            )
            for row, own in enumerate(cutouts)
        ]
