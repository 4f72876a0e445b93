"""Renders and encodes scenes. A shard depends only on its number, so a run can stop and go on."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.pose import Pose
from hmr_ros.training import recipe
from hmr_ros.training.motion_files import read_motions
from hmr_ros.training.photographs import Photographs
from hmr_ros.training.postures import Postures
from hmr_ros.training.renderer import Renderer, shared_renderer
from hmr_ros.training.scenes import Props, Studio
from hmr_ros.training.shards import Samples
from hmr_ros.training.stage import Script, Stage
from hmr_ros.training.wardrobe import Wardrobe
from hmr_ros.vision.encoder import decoded
from hmr_ros.vision.pretrained import pretrained_sessions


@dataclass(frozen=True)
class Sources:
    """With `test`, only the motions, garments and photographs that training never sees."""

    motions: Path
    garments: Path | None
    backgrounds: tuple[Path, ...]
    test: bool = False

    def clips(self) -> list[Pose]:
        return read_motions(self.motions, load_body(), recipe.TEST_SUBJECTS, self.test)

    def props(self, seed: int) -> Props:
        rng = np.random.default_rng([seed, self.test])
        clips, wardrobe, photographs, renderer = _loaded(self)
        return Props(load_body(), Postures(clips, rng), wardrobe, photographs.drawn_by(rng), renderer, rng)


@lru_cache(maxsize=1)
def _loaded(sources: Sources) -> tuple[list[Pose], Wardrobe, Photographs, Renderer]:
    wardrobe = Wardrobe(load_body(), sources.garments, sources.test)
    return sources.clips(), wardrobe, Photographs.load(sources.backgrounds, sources.test), shared_renderer()


def write_shard(sources: Sources, number: int, size: int, path: Path) -> None:
    encoder, studio, samples = pretrained_sessions("auto")[0], Studio(sources.props(number)), []
    for _ in range(size):
        close = (number + 1) % recipe.CLOSE_UP_EVERY == 0
        scene = studio.scene(recipe.views_in_shard(number, sources.test), close)
        encoded = decoded(encoder(np.array(scene.images))).on_host()
        samples.append(Samples(scene.pose, scene.before, scene.crops, encoded))
    Samples.stack(samples).save(path)


def write_recording(sources: Sources, number: int, size: int, path: Path) -> None:
    rate = recipe.RECORDING_RATES[number % len(recipe.RECORDING_RATES)]
    script = Script(4 if sources.test or number % 2 else 3, size, rate, "close" if number % 7 == 6 else "room")
    partial = path.with_name(f".making-{path.name}")
    Stage(sources.props(recipe.FIRST_RECORDING_SEED + number), script).record(partial)
    partial.rename(path)
