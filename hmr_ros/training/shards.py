"""Encoded scenes on disk, so that nothing is rendered or encoded twice."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.errors import HmrError
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import Encoded

GROUPS: dict[str, Any] = {"pose": Pose, "before": Pose, "crops": Crops, "encoded": Encoded}


@dataclass(frozen=True, eq=False)
class Samples:
    """N scenes of V views each, or a single scene."""

    pose: Pose
    before: Pose
    crops: Crops
    encoded: Encoded

    @classmethod
    def stack(cls, scenes: Sequence["Samples"]) -> "Samples":
        return cls(**{
            group: kind(*(np.stack([getattr(getattr(s, group), field.name) for s in scenes]) for field in fields(kind)))
            for group, kind in GROUPS.items()
        })  # fmt: skip

    @property
    def views(self) -> int:
        return int(self.crops.focal.shape[-1])

    def __len__(self) -> int:
        return len(self.pose.position)

    def pick(self, scenes: Any, views: Any = slice(None)) -> "Samples":
        index = scenes, views
        return Samples(self.pose[scenes], self.before[scenes], self.crops[index], self.encoded[index])

    def save(self, path: Path) -> None:
        arrays = {f"{group}.{name}": value for group in GROUPS for name, value in vars(getattr(self, group)).items()}
        with path.with_suffix(".partial").open("wb") as file:
            np.savez(file, **arrays)
        os.replace(file.name, path)

    @classmethod
    def load(cls, path: Path) -> "Samples":
        try:
            with np.load(path) as stored:
                groups = {
                    g: kind(*(stored[f"{g}.{field.name}"] for field in fields(kind))) for g, kind in GROUPS.items()
                }
        except (KeyError, ValueError, OSError, EOFError, BadZipFile) as error:
            raise HmrError(f"{path} is not a shard of `hmr-ros synth` ({error}). Move it away.") from error
        return cls(**groups)


@dataclass(frozen=True, eq=False)
class Dataset:
    model: BodyModel  # That its poses and betas belong to.
    shards: list[Samples]

    @property
    def scenes(self) -> int:
        return sum(map(len, self.shards))

    def split(self) -> tuple["Dataset", "Dataset"]:
        """A part to keep aside, and the rest: the first shard of many, or a fifth of an only one."""
        aside, *rest = self.shards
        if not rest:
            if len(aside) < 2:
                raise HmrError("There is one scene. Training needs many.")
            cut = max(len(aside) // 5, 1)
            aside, rest = aside.pick(slice(cut)), [aside.pick(slice(cut, None))]
        return Dataset(self.model, [aside]), Dataset(self.model, rest)


def load_shards(folder: Path) -> list[Samples]:
    if shards := [Samples.load(path) for path in sorted(folder.glob("*.npz"))]:
        return shards
    raise HmrError(f"{folder} holds no shards. Make them with `hmr-ros synth`.")
