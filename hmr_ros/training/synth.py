"""Renders and encodes scenes. A shard depends only on its number, so a run can stop and go on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.pose import Pose
from hmr_ros.inference.sessions import Session
from hmr_ros.training import recipe
from hmr_ros.training.motion_files import read_motions
from hmr_ros.training.photographs import Photographs
from hmr_ros.training.postures import Postures
from hmr_ros.training.renderer import Renderer
from hmr_ros.training.scenes import Studio
from hmr_ros.training.shards import Samples
from hmr_ros.training.wardrobe import Wardrobe
from hmr_ros.vision.encoder import Encoded, Encoder
from hmr_ros.vision.pretrained import pretrained_files


@dataclass(frozen=True)
class Sources:
    """With `test`, only the motions, garments and photographs that training never sees."""

    motions: Path
    garments: Path | None
    backgrounds: list[Path]
    test: bool = False

    @cached_property
    def clips(self) -> list[Pose]:
        return read_motions(self.motions, load_body(), recipe.TEST_SUBJECTS, self.test)

    @cached_property
    def _props(self) -> tuple[Wardrobe, Photographs, Renderer]:
        return Wardrobe(load_body(), self.garments, self.test), Photographs.load(self.backgrounds, self.test), Renderer()

    def studio(self, seed: int) -> Studio:
        rng = np.random.default_rng([seed, self.test])
        wardrobe, photographs, renderer = self._props
        return Studio(load_body(), Postures(self.clips, rng), wardrobe, photographs.drawn_by(rng), renderer, rng)


def synthesise(sources: Sources, out: Path, shards: range, scenes: int, device: str) -> Iterator[int]:
    """Write the shards that `out` lacks. Yields how many scenes have just been dealt with."""
    encoder = Encoder(Session(pretrained_files()[0], device))
    out.mkdir(parents=True, exist_ok=True)
    for number in shards:
        if (path := out / f"{number:05}.npz").exists():
            yield scenes
            continue
        studio, samples = sources.studio(number), []
        for _ in range(scenes):
            scene = studio.scene(recipe.views_in_shard(number, sources.test), number in recipe.CLOSE_UP_SHARDS)
            encoded = Encoded.join([encoder(image[None]) for image in scene.images])
            samples.append(Samples(scene.pose, scene.before, scene.crops, encoded))
            yield 1
        Samples.stack(samples).save(path)
