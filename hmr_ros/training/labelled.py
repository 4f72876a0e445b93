"""Encodes a real recording whose bodies are known, for training and for measuring."""

from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.data.errors import HmrError
from hmr_ros.frontend.crop_encoder import CropEncoder, cut_out
from hmr_ros.frontend.view_selection import LEAST_VISIBLE
from hmr_ros.geometry import Array
from hmr_ros.recordings.recording import Recording
from hmr_ros.recordings.results import LABELS_FILE, read_arrays
from hmr_ros.training.batches import misaimed
from hmr_ros.training.comparison import poses_of
from hmr_ros.training.recipe import SCENES_PER_SHARD
from hmr_ros.training.shards import Dataset, Samples, load_shards
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import Encoded
from hmr_ros.vision.pretrained import pretrained_sessions

LONGEST_GAP = 5  # Frames back to the label that a warm start may set out from.


class Labelled:
    def __init__(self, recording: Recording, labels: Mapping[str, Array], model: BodyModel, whose: str) -> None:
        """`labels` are laid out as `bodies.npz`."""
        self.recording, self.model, self.whose = recording, model, whose
        self.poses, self.numbers = poses_of(model, labels, whose), labels["frame"]
        self.ids = labels.get("id", np.zeros(len(self.numbers))).tolist()
        self.frames = int(self.numbers.max(initial=0)) + 1

    @classmethod
    def load(cls, folder: Path, model: BodyModel) -> "Labelled":
        return cls(Recording(folder), read_arrays(folder / LABELS_FILE), model, str(folder / LABELS_FILE))

    def rows(self, frame: int) -> list[int]:
        return list(np.flatnonzero(self.numbers == frame).tolist())


def scenes_of(source: Labelled, wanted: Container[int]) -> Iterator[tuple[int, Samples]]:
    """Each person in the `wanted` frames, with the frame's number."""
    model, poses, frames, ids = source.model, source.poses, source.numbers, source.ids
    points, last = sampled_points(model), dict[object, int]()
    encoder, rng = CropEncoder(pretrained_sessions("auto")[0]), np.random.default_rng(0)
    for number, views in zip(range(source.frames), source.recording, strict=False):
        for row in source.rows(number):
            before = last.get(ids[row], row)
            before, last[ids[row]] = before if number - frames[before] <= LONGEST_GAP else row, row
            if number not in wanted:
                continue
            places = points.positions(model.posed(poses[row]))
            if seeing := [view for view in views if view.camera.sees(places).mean() >= LEAST_VISIBLE]:
                centres, visible = zip(
                    *((view.camera.centre, view.camera.sees(places)) for view in seeing), strict=True
                )
                crops = misaimed(Crops.aimed(np.array(centres), places, np.array(visible)), rng)
                encoded = Encoded.join([own.encoded for own in encoder.encode(cut_out(seeing, crops))]).on_host()
                yield number, Samples(poses[row], poses[before], crops, encoded)


def as_shards(scenes: Iterable[Samples], whose: str) -> list[Samples]:
    shards, filling = [], dict[int, list[Samples]]()
    for scene in scenes:
        filling.setdefault(scene.views, []).append(scene)
        if len(filling[scene.views]) == SCENES_PER_SHARD:
            shards.append(Samples.stack(filling.pop(scene.views)))
    if shards := shards + [Samples.stack(rest) for rest in filling.values()]:
        return shards
    raise HmrError(f"No camera sees a body of {whose}. Check that it is in metres, in the calibration's frame.")


def dataset_in(folder: Path, model: BodyModel) -> Dataset:
    """Shards, which are of the open body, or a recording with labels of this `model`."""
    if not (folder / LABELS_FILE).exists():
        return Dataset(load_body(), load_shards(folder))
    source = Labelled.load(folder, model)
    return Dataset(model, as_shards((scene for _, scene in scenes_of(source, range(source.frames))), source.whose))
