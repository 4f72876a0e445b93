"""Encodes a real recording whose bodies are known, for training and for measuring."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.data.errors import HmrError
from hmr_ros.inference.sessions import Session
from hmr_ros.pipeline.looks import Look
from hmr_ros.recordings.recording import Recording
from hmr_ros.recordings.results import read_arrays
from hmr_ros.tracking.viewpoints import LEAST_VISIBLE
from hmr_ros.training.batches import misaimed
from hmr_ros.training.comparison import poses_of
from hmr_ros.training.recipe import SCENES_PER_SHARD
from hmr_ros.training.shards import Samples
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import Encoded, Encoder
from hmr_ros.vision.pretrained import pretrained_files

LABELS_FILE = "labels.npz"
LONGEST_GAP = 5  # Frames back to the label that a warm start may set out from.


def _scenes(folder: Path, model: BodyModel) -> Iterator[Samples]:
    labels, points = read_arrays(folder / LABELS_FILE), sampled_points(model)
    poses, frames = poses_of(model, labels, str(folder / LABELS_FILE)), labels["frame"]
    ids, last = labels.get("id", np.zeros(len(frames))).tolist(), dict[object, int]()
    encoder, rng = Encoder(Session(pretrained_files()[0], "auto")), np.random.default_rng(0)
    for number, views in enumerate(Recording(folder)):
        for row in np.flatnonzero(frames == number).tolist():
            before = last.get(ids[row], row)
            before, last[ids[row]] = before if number - frames[before] <= LONGEST_GAP else row, row
            places = points.positions(model.posed(poses[row]))
            if seeing := [view for view in views if view.camera.sees(places).mean() >= LEAST_VISIBLE]:
                centres, visible = zip(
                    *((view.camera.centre, view.camera.sees(places)) for view in seeing), strict=True
                )
                crops = misaimed(Crops.aimed(np.array(centres), places, np.array(visible)), rng)
                looks = [Look.start(encoder, view, crops[index : index + 1]) for index, view in enumerate(seeing)]
                yield Samples(poses[row], poses[before], crops, Encoded.join([look.result().encoded for look in looks]))


def labelled_shards(folder: Path, model: BodyModel) -> list[Samples]:
    shards, filling = [], dict[int, list[Samples]]()
    for scene in _scenes(folder, model):
        filling.setdefault(scene.views, []).append(scene)
        if len(filling[scene.views]) == SCENES_PER_SHARD:
            shards.append(Samples.stack(filling.pop(scene.views)))
    if shards := shards + [Samples.stack(scenes) for scenes in filling.values()]:
        return shards
    raise HmrError(
        f"No camera of {folder} sees a body of {LABELS_FILE}. Check that it is in metres, in the calibration's frame."
    )
