"""Dresses the open body in MakeHuman's clothes, shoes and hair, in random cuts and colours."""

import colorsys
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from hmr_ros.body.landmarks import POINT, sampled_points
from hmr_ros.body.meshes import vertex_normals
from hmr_ros.body.model import BodyModel, shaped, skin
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINT
from hmr_ros.data.assets import GARMENT_CAGE
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array

MAKEHUMAN_UNIT_M = 0.1
HELD_OUT = ("male_casualsuit05", "female_casualsuit02", "male_casualsuit02", "shoes05", "short04", "bob02")
SKIN, TOP, BOTTOM, SHOES, HAIR, EYES, LIPS = range(7)
SKIN_TONES = np.array([[0.98, 0.83, 0.75], [0.87, 0.66, 0.54], [0.66, 0.46, 0.34], [0.3, 0.19, 0.14]])


@dataclass(frozen=True, eq=False)
class Garment:
    """Each vertex is a blend of three of the body's or the cage's, plus an offset."""

    corners: Array
    blends: Array
    offsets: Array
    faces: Array
    covered: Array  # The body's vertices under it.


@dataclass(frozen=True, eq=False)
class Figure:
    """A dressed person at rest."""

    model: BodyModel
    betas: Array
    vertices: Array
    weights: Array
    materials: Array
    faces: Array

    def posed(self, pose: Pose) -> Array:
        return skin(self.vertices, self.weights, self.model.posed(pose), self.model.rest_joints(self.betas))


def _read_garment(path: Path, index: Array) -> Garment:
    fitting, _, covered = path.read_text(encoding="utf-8").partition("\nverts 0")[2].partition("delete_verts")
    rows = [line.split() for line in fitting.splitlines() if re.match(r"\s*\d", line)]
    table = np.array([row if len(row) == 9 else row * 3 + [1, 0, 0, 0, 0, 0] for row in rows], float)
    spans = [np.arange(int(a), int(b or a) + 1) for a, b in re.findall(r"(\d+)(?: - (\d+))?", covered)]
    faces = []
    for line in path.with_suffix(".obj").read_text(encoding="utf-8").splitlines():
        if line.startswith("f "):
            first, *others = (int(word.partition("/")[0]) - 1 for word in line.split()[1:])
            faces += [(first, b, c) for b, c in pairwise(others)]
    corners, hidden = index[table[:, :3].astype(int)], index[np.concatenate([np.zeros(0, int), *spans])]
    return Garment(corners, table[:, 3:6], table[:, 6:] * MAKEHUMAN_UNIT_M, np.array(faces), hidden)


def palette(rng: np.random.Generator) -> Array:
    """A colour (7, 3) for each material."""

    def cloth() -> tuple[float, float, float]:
        return colorsys.hsv_to_rgb(rng.random(), rng.beta(0.7, 1.4), 0.04 + 0.93 * rng.beta(0.8, 1.1))

    tone = rng.beta(1.2, 1.8) * (len(SKIN_TONES) - 1)
    complexion = np.array([np.interp(tone, range(len(SKIN_TONES)), channel) for channel in SKIN_TONES.T])
    hair = colorsys.hsv_to_rgb(rng.uniform(0.04, 0.12), rng.uniform(0.1, 0.7), 0.04 + 0.7 * rng.beta(0.7, 2))
    top = cloth()
    bottom = top if rng.random() < 0.15 else cloth()
    return np.array([complexion, top, bottom, cloth(), hair, (0.12, 0.1, 0.1), complexion * (0.8, 0.55, 0.58)])


class Wardrobe:
    """With no folder of garments, clothes are only painted on the skin."""

    def __init__(self, model: BodyModel, folder: Path | None = None, held_out: bool = False) -> None:
        self._model = model
        with np.load(GARMENT_CAGE) as cage:
            self._shapes = np.r_[model.shapes, np.dstack([cage["v_template"], cage["shapedirs"]])]
            self._weights = np.r_[model.weights, cage["weights"]]
            self._turns = cage["turns_to_rest"]
            index = np.argsort(cage["makehuman_index"])
        paths = sorted(folder.rglob("*.mhclo")) if folder else []
        if folder and not paths:
            raise HmrError(f"{folder} holds no MakeHuman garments. Expected clothes/*/*.mhclo and hair/*/*.mhclo.")
        self._garments: dict[int, list[Garment]] = {TOP: [], SHOES: [], HAIR: []}
        for path in paths:
            if (path.stem in HELD_OUT) == held_out:
                kind = TOP if "suit" in path.stem else SHOES if "shoes" in path.stem else HAIR
                self._garments[kind].append(_read_garment(path, index))
        self._face = self._painted_face()

    def _painted_face(self) -> Array:
        """Each vertex's material, with eyes, brows and lips: the encoder leans on them."""
        at_rest = self._model.posed(Pose.at_rest())
        points = sampled_points(self._model).positions(at_rest) - at_rest.joints[0] + self._model.joint_shapes[0, :, 0]
        eye, nose = points[POINT["left_eye"]], points[POINT["nose"]]
        folded = np.c_[np.abs(self._model.template[:, 0]), self._model.template[:, 1:]]
        materials = np.full(len(folded), SKIN)
        for material, centre, radii in (
            (EYES, eye, (0.012, 0.005, 0.03)),
            (HAIR, eye + np.array([0.002, 0.018, 0]), (0.022, 0.005, 0.03)),
            (LIPS, nose + np.array([0, -0.035, -0.01]), (0.024, 0.009, 0.03)),
        ):
            materials[np.linalg.norm((folded - centre) / radii, axis=1) < 1] = material
        return materials

    def dress(self, betas: Array, rng: np.random.Generator, slack_m: float = 0.022) -> Figure:
        """`slack_m` is the most by which the clothes stand off from their close fit."""
        cage, joints = shaped(self._shapes, betas), self._model.rest_joints(betas)
        hip, ankle, neck, head, wrist = (
            joints[JOINT[n]] for n in ("left_hip", "left_ankle", "neck", "head", "left_wrist")
        )
        waist = hip[1] + rng.uniform(-0.03, 0.13)
        sleeve = wrist[0] * rng.choice([0.27, rng.uniform(0.4, 0.65), 1.02], p=[0.12, 0.43, 0.45])
        hem = hip[1] + (ankle[1] - hip[1]) * rng.choice([rng.uniform(0.2, 0.65), 1.03], p=[0.3, 0.7])
        shirt = rng.random() > 0.06

        def cloth_at(places: Array) -> Array:
            upper = np.where((np.abs(places[:, 0]) < sleeve) & shirt, TOP, SKIN)
            return np.where(places[:, 1] > waist, upper, np.where(places[:, 1] > hem, BOTTOM, SKIN))

        body = cage[: len(self._face)]
        materials = np.where(body[:, 1] < neck[1] + 0.3 * (neck[2] - body[:, 2]), cloth_at(body), self._face)
        materials[body[:, 1] - head[1] > 0.04 + 0.8 * (body[:, 2] - head[2])] = HAIR if rng.random() < 0.9 else SKIN
        materials[body[:, 1] < ankle[1] + 0.02] = SHOES if rng.random() < 0.85 else SKIN
        pieces, hidden = [], np.zeros(len(cage), bool)
        for kind, chance in ((TOP, 0.85), (SHOES, 0.8), (HAIR, 0.7)):
            if not self._garments[kind] or rng.random() > chance:
                continue
            garment = self._garments[kind][rng.integers(len(self._garments[kind]))]
            weights = np.einsum("vk,vkj->vj", garment.blends.clip(0), self._weights[garment.corners])
            weights /= weights.sum(1, keepdims=True)
            turns = (weights @ self._turns.reshape(-1, 9)).reshape(-1, 3, 3)
            places = np.einsum("vk,vka->va", garment.blends, cage[garment.corners])
            places += np.einsum("vab,vb->va", turns, garment.offsets)
            cloth, covered = np.full(len(places), kind), garment.covered
            if kind == TOP:
                folds = 1 + np.sin(places @ rng.normal(0, 18, (3, 4)) + rng.uniform(0, 6, 4)).mean(1, keepdims=True)
                places += vertex_normals(places, garment.faces) * folds * slack_m * rng.beta(1, 2)
                cloth = cloth_at(places)
                covered = covered[cloth_at(cage[covered] * (1.15, 1, 1) - (0, 0.05, 0)) != SKIN]
                covered = covered[cloth_at(cage[covered]) != SKIN]
            hidden[covered] = True
            pieces.append((places, weights, cloth, garment.faces[(cloth[garment.faces] != SKIN).all(1)]))
        pieces.append((body, self._model.weights, materials, self._model.faces[~hidden[self._model.faces].all(1)]))

        starts = np.cumsum([0] + [len(piece[0]) for piece in pieces])
        faces = np.concatenate([piece[3] + start for piece, start in zip(pieces, starts, strict=False)])
        used, faces = np.unique(faces, return_inverse=True)
        places, weights, cloth = (np.concatenate([piece[part] for piece in pieces])[used] for part in range(3))
        return Figure(self._model, betas, places.astype("f4"), weights.astype("f4"), cloth, faces.reshape(-1, 3))
