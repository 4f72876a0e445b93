"""Train the probe that tells people from things, on rendered people among photographs of things.

    sudo apt install tuxpaint-stamps-default
    PYTHONPATH=. python scripts/train_probe.py MOTIONS GARMENTS

It takes about six minutes on one core.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from hmr_ros.data.assets import PROBE
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import look_along
from hmr_ros.geometry.transforms import rigid
from hmr_ros.inference.dino_graph import PATCH_PX
from hmr_ros.inference.threads import own_the_process
from hmr_ros.training.photographs import Photographs, degrade, over
from hmr_ros.training.postures import RARE_KINDS
from hmr_ros.training.renderer import Look
from hmr_ros.training.scenes import FRAMES, Props, any_build, random_rig
from hmr_ros.training.synth import Sources
from hmr_ros.training.wardrobe import BOTTOM, TOP, Figure
from hmr_ros.vision.encoder import sigmoid
from hmr_ros.vision.pretrained import PROBE_PX, dino_session
from hmr_ros.vision.probe import Probe

# None of these photographs shows a person.
WALLPAPERS = Path("/usr/share/backgrounds")
SCENES = Path("/usr/share/doc/opencv-doc/examples/data")
SCENE_NAMES = "aero1 aloeL blox board box_in_scene building fruits graf1 home leuvenA pca_test1 rubberwhale1 stuff"
THINGS = Path("/usr/share/tuxpaint/stamps")
THING_KINDS = "animals clothes food hobbies household medical plants sports town vehicles"

SIZE, CELLS = (PROBE_PX, PROBE_PX), PROBE_PX // PATCH_PX
TRAINING_TILES, CALIBRATING_TILES = 2100, 900
DECAY = 0.06  # Strong, since what is peculiar to renders lies in the features' weak directions.


def read_things() -> list[Array]:
    paths = [path for kind in THING_KINDS.split() for path in sorted((THINGS / kind).rglob("*.png"))]
    images = [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths]
    cut_out = [own for own in images if own.shape[2:] == (4,) and own.dtype == np.uint8]
    return [cv2.cvtColor(own, cv2.COLOR_BGRA2RGBA) for own in cut_out]


def placed_thing(things: list[Array], longest_px: float, rng: np.random.Generator) -> Array:
    thing = things[rng.integers(len(things))]
    scale, middle = rng.uniform(40, longest_px) / max(thing.shape), np.array(thing.shape[1::-1]) / 2
    warp = cv2.getRotationMatrix2D(tuple(middle), rng.normal(0, rng.choice([15, 180], p=[0.7, 0.3])), scale)
    warp[:, 2] += rng.uniform(0.15, 0.85, 2) * SIZE - middle
    rgba = cv2.warpAffine(cv2.GaussianBlur(thing, (0, 0), 0.3 / scale), warp, SIZE)
    rgba[..., :3] = rgba[..., :3] * (rgba[..., 3:] / 255)
    return rgba


def placed_person(props: Props, figure: Figure) -> Array:
    """Half of them lie, fall or crouch."""
    movement = props.postures.draw(FRAMES, props.rng.choice(RARE_KINDS) if props.rng.random() < 0.5 else None)
    return rendered(props, figure, figure.posed(replace(movement[-1], betas=figure.betas)))


def placed_laundry(props: Props, figure: Figure) -> Array:
    """Crumpled clothes with nobody in them. Without these, cloth and the look of a render would pass for a person."""
    rng, vertices = props.rng, figure.vertices.astype(float)
    for wavenumber in (3, 5, 14):
        waves = np.sin(vertices @ rng.normal(0, wavenumber, (3, 3)) + rng.uniform(0, 6, 3))
        vertices = vertices * rng.uniform(0.6, 1.2, 3) + waves * 0.9 / wavenumber
    cloth = np.isin(figure.materials[figure.faces], (TOP, BOTTOM)).all(1)
    return rendered(props, replace(figure, faces=figure.faces[cloth]), vertices)


def rendered(props: Props, figure: Figure, vertices: Array) -> Array:
    """A third are cut off."""
    rng = props.rng
    props.renderer.light(props.photographs.patch((128, 128)), rng)
    props.renderer.place([(Look.random(figure, rng), vertices)])
    close, offset = rng.random() < 1 / 3, random_rig(1, rng)[0]
    target = rng.choice(vertices) if close else rng.normal(vertices.mean(0), 0.2)
    rotation = look_along(-offset, rng.normal((0, 0, 1), rng.choice([0.1, 1], p=[0.8, 0.2])))
    field_m = rng.uniform(0.7, 1.8) if close else rng.uniform(1.8, 4.5)
    lens = Lens.pinhole((2 * PROBE_PX,) * 2, 2 * PROBE_PX * float(np.linalg.norm(offset)) / field_m)
    drawn = props.renderer.draw(Camera("", lens, rigid(rotation, -rotation @ (target + offset))))
    return cv2.resize(drawn, SIZE, interpolation=cv2.INTER_AREA)


def examples(props: Props) -> Iterator[tuple[Array, Array]]:
    """Each tile's features, and how much of each patch a person covers. Every third tile has nobody."""
    rng, things = props.rng, read_things()
    scenes = [cv2.imread(str(next(SCENES.glob(f"{name}.*"))))[..., ::-1].copy() for name in SCENE_NAMES.split()]
    for number in count():
        if number % 6 == 0:
            figure = props.wardrobe.dress(any_build(props.model, props.postures.draw(2).betas[0], rng), rng, 0.04)
        image = (Photographs(scenes, rng) if rng.random() < 0.5 else props.photographs).room(SIZE)
        for _ in range(rng.integers(4)):
            image = over(placed_thing(things, 200, rng), image)
        if rng.random() < 0.4:
            image = over(placed_laundry(props, figure), image)
        covered = np.zeros(SIZE)
        if number % 3:
            person = placed_person(props, figure)
            image, covered = over(person, image), person[..., 3] / 255
            if rng.random() < 0.3:
                thing = placed_thing(things, 110, rng)
                image, covered = over(thing, image), covered * (1 - thing[..., 3] / 255)
        image = degrade(image, rng, rng.uniform(0.4, 1), rng.uniform(0.2, 0.6) if rng.random() < 0.3 else 1)
        if rng.random() < 0.3:  # The tile reaches past its image.
            outside = np.abs(np.arange(PROBE_PX) - PROBE_PX / 2) > rng.uniform(0.28, 0.5) * PROBE_PX
            image[outside], covered[outside] = 0, 0
        features = dino_session("cpu")(image=image[None])[0][0]
        yield features, cv2.resize(covered, (CELLS, CELLS), interpolation=cv2.INTER_AREA)


def logistic_regression(inputs: Array, labels: Array, decay: float) -> Array:
    """By Newton's method on standardised inputs. The last weight is the bias."""
    mean, deviation = inputs.mean(0), inputs.std(0)
    rows = np.c_[(inputs - mean) / deviation, np.ones(len(inputs))].astype("f4")
    weights, decays = np.zeros(rows.shape[1], "f4"), np.r_[np.full(len(mean), decay * len(rows)), 0]
    for _ in range(12):
        chances = sigmoid(rows @ weights)
        hessian = (rows.T * (chances * (1 - chances))) @ rows + np.diag(decays)
        weights -= np.linalg.solve(hessian, rows.T @ (chances - labels) + decays * weights)
    slopes = weights[:-1] / deviation
    return np.append(slopes, weights[-1] - slopes @ mean).astype("f4")


def main() -> None:
    own_the_process()
    props = Sources(Path(sys.argv[1]), Path(sys.argv[2]), (WALLPAPERS,)).props(0)
    tiles = examples(props)
    features, covered = map(np.array, zip(*islice(tiles, TRAINING_TILES), strict=True))
    used = (covered > 0.6) | ((covered == 0) & (props.rng.random(covered.shape) < 0.25))
    raw = Probe(logistic_regression(features[used], covered[used] > 0.5, DECAY), np.array([1, 0]))

    # The region's logit weighs each tile's strongest region, for people who show clearly against tiles of nobody.
    rows = [(raw.regions(own)[1].max(initial=0), shown.sum()) for own, shown in islice(tiles, CALIBRATING_TILES)]
    strengths, patches = np.array([row for row in rows if not 0 < row[1] < 6]).T
    region = logistic_regression(strengths[:, None], patches > 0, 1e-3)
    np.savez(PROBE, patch=raw.patch, region=region)
    accepted = region[0] * strengths + region[1] > 0
    print(f"It accepts {accepted[patches > 0].mean():.1%} of the people, and {accepted[patches == 0].mean():.1%} else.")


if __name__ == "__main__":
    main()
