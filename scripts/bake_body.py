"""Bake the open body from Anny (NAVER, Apache-2.0, on MakeHuman's CC0 data).

    pip install anny==0.6.2 && PYTHONPATH=. python scripts/bake_body.py

It writes the body in SMPL's format, and the cage of helper vertices that MakeHuman's garments are
fitted to. Anny's first load takes some minutes.
"""

import anny
import numpy as np
import torch
from anny.models.model_data import TopologyConfig

from hmr_ros.body.attachment import attach, vertex_areas
from hmr_ros.body.skeleton import BETAS, COLLAR_SHARE, JOINT, JOINT_NAMES, JOINTS, PARENTS, REST_LEAN
from hmr_ros.data.assets import GARMENT_CAGE, OPEN_BODY
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import exp, look_along, swing

PEOPLE = 600
SMPL_FROM_ANNY = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
SMPL_PELVIS = np.array([0, -0.223, 0.028])
MIRROR = np.array([-1, 1, 1])

# Each SMPL joint as a blend of the heads of Anny's bones. "*" stands for the side.
JOINT_PLACES = {
    "pelvis": {"root": 0.85, "spine04": 0.15},
    "spine1": {"spine04": 0.5, "spine03": 0.5},
    "spine2": {"spine02": 0.9, "spine01": 0.1},
    "spine3": {"spine02": 0.45, "spine01": 0.55},
    "neck": {"neck01": 0.9, "spine01": 0.1},
    "head": {"neck03": 0.7, "neck02": 0.3},
    "hip": {"upperleg01*": 0.7, "upperleg02*": 0.2, "root": 0.1},
    "knee": {"lowerleg01*": 1},
    "ankle": {"foot*": 1},
    "foot": {"toe2-1*": 1},
    "collar": {"clavicle*": 0.4, "upperarm01*": 0.4, "spine01": 0.2},
    "shoulder": {"upperarm01*": 1},
    "elbow": {"lowerarm01*": 1},
    "wrist": {"wrist*": 1},
    "hand": {"finger3-1*": 0.85, "wrist*": 0.15},
}
# The SMPL joints that take over the skin of Anny's bones, by the start of the bone's name.
SKIN = {
    ("root", "pelvis", "spine05"): {"pelvis": 1},
    ("spine04",): {"pelvis": 0.5, "spine1": 0.5},
    ("spine03",): {"spine1": 1},
    ("spine02",): {"spine2": 1},
    ("spine01",): {"spine3": 1},
    ("neck01", "neck02"): {"neck": 1},
    ("neck03",): {"neck": 0.4, "head": 0.6},
    ("head", "eye"): {"head": 1},
    ("upperleg",): {"hip": 1},
    ("lowerleg",): {"knee": 1},
    ("foot",): {"ankle": 1},
    ("toe",): {"foot": 1},
    ("clavicle",): {"spine3": 0.4, "collar": 0.6},
    ("shoulder",): {"collar": 0.7, "shoulder": 0.3},
    ("upperarm",): {"shoulder": 1},
    ("lowerarm",): {"elbow": 1},
    ("wrist", "metacarpal", "finger1"): {"wrist": 1},
    ("finger",): {"hand": 1},
}
# The left limbs' directions in SMPL's neutral skeleton. Its hips lie lower and closer together
# than the anatomical ones kept here, so the thigh is aimed at SMPL's knee instead.
REST_DIRECTIONS = {
    ("hip", "knee"): (0.01, -1, -0.01),
    ("knee", "ankle"): (-0.03, -1, -0.1),
    ("shoulder", "elbow"): (1, -0.04, -0.09),
    ("elbow", "wrist"): (1, 0.03, -0.01),
}
# Spread of Anny's local changes, which free the proportions that its phenotypes tie together.
PROPORTIONS = {
    "measure-upperarm-length-incr": 0.3, "measure-lowerarm-length-incr": 0.3,
    "measure-upperleg-height-incr": 0.3, "measure-lowerleg-height-incr": 0.3,
    "measure-shoulder-dist-incr": 0.4, "measure-neck-height-incr": 0.25,
    "torso-scale-vert-incr": 0.25, "torso-scale-horiz-incr": 0.25, "torso-scale-depth-incr": 0.3,
    "measure-waist-circ-incr": 0.45, "measure-hips-circ-incr": 0.35, "stomach-pregnant-incr": 0.15,
}  # fmt: skip


def joint_of(part: str, side: str) -> int:
    return JOINT[part] if part in JOINT else JOINT[f"{side}_{part}"]


def bone_tables(bones: list[str]) -> tuple[Array, Array]:
    """Joints from bones' heads (24, B), and joints' skin weights from bones' (B, 24)."""
    places, skin = np.zeros((JOINTS, len(bones))), np.zeros((len(bones), JOINTS))
    for joint, name in enumerate(JOINT_NAMES):
        for bone, share in JOINT_PLACES[name.split("_")[-1]].items():
            places[joint, bones.index(bone.replace("*", f".{name[0].upper()}"))] = share
    for row, bone in zip(skin, bones, strict=True):
        shares = next(shares for starts, shares in SKIN.items() if bone.startswith(starts))
        for part, share in shares.items():
            row[joint_of(part, "left" if bone.endswith(".L") else "right")] = share
    return places, skin


def turns_to_rest(joints: Array, knuckles: dict[str, Array]) -> Array:
    """Each part's rotation (24, 3, 3) from MakeHuman's A pose to SMPL's rest pose."""
    turns = np.tile(np.eye(3), (JOINTS, 1, 1))
    turns[[JOINT["spine1"], JOINT["spine2"], JOINT["spine3"]]] = exp(np.array([-REST_LEAN, 0, 0]))
    for side, flip in (("left", np.ones(3)), ("right", MIRROR)):
        at = {part: joint_of(part, side) for part in JOINT_PLACES}
        for (part, child), direction in REST_DIRECTIONS.items():
            carried = turns[PARENTS[at[part]]] if part in ("knee", "elbow") else np.eye(3)
            turn = swing(carried @ (joints[at[child]] - joints[at[part]]), flip * direction)
            turns[at[part]] = exp(turn) @ carried
            if part == "shoulder":
                turns[at["collar"]] = exp(COLLAR_SHARE * turn)
        palm = look_along(joints[at["hand"]] - joints[at["wrist"]], knuckles[side])
        flat = look_along(flip * (1, -0.1, -0.1), np.array([0, 0, 1]))
        turns[[at["wrist"], at["hand"]]] = flat.T @ palm
    return turns


def to_rest(vertices: Array, joints: Array, weights: Array, turns: Array) -> tuple[Array, Array]:
    moved = np.tile(SMPL_PELVIS, (JOINTS, 1))
    for joint, parent in enumerate(PARENTS[1:], 1):
        moved[joint] = moved[parent] + turns[parent] @ (joints[joint] - joints[parent])
    affine = np.dstack([turns, moved - np.einsum("jab,jb->ja", turns, joints)])
    blended = (weights @ affine.reshape(JOINTS, 12)).reshape(-1, 3, 4)
    return np.einsum("vab,vb->va", blended[..., :3], vertices) + blended[..., 3], moved


def sample_people(model: anny.Anny, rng: np.random.Generator) -> tuple[Array, Array]:
    """Vertices and bones' heads of adults, in SMPL's axes."""
    phenotypes = {
        "gender": rng.beta(0.4, 0.4, PEOPLE),
        "age": rng.uniform(0.62, 1, PEOPLE),
        "muscle": rng.beta(2.5, 2.5, PEOPLE),
        "weight": rng.beta(2, 1.3, PEOPLE),
        "height": rng.normal(0.38, 0.085, PEOPLE),
        "proportions": rng.beta(2, 2, PEOPLE),
    }
    changes = {name: rng.normal(0, spread, PEOPLE) for name, spread in PROPORTIONS.items()}
    output = model(
        phenotype_kwargs={name: torch.tensor(values) for name, values in phenotypes.items()},
        local_changes_kwargs={name: torch.tensor(values) for name, values in changes.items()},
    )
    vertices, heads = output["rest_vertices"].numpy(), output["rest_bone_heads"].numpy()
    return vertices @ SMPL_FROM_ANNY.T, heads @ SMPL_FROM_ANNY.T


def main() -> None:
    topology = TopologyConfig("makehuman", remove_unattached_vertices=False, tongue=False)
    model = anny.Anny(topology=topology, local_changes="default", skinning_method="lbs")
    bones = list(model.bone_labels)
    places, skin = bone_tables(bones)
    weights = np.einsum("vk,vkj->vj", model.vertex_bone_weights.numpy(), skin[model.vertex_bone_indices.numpy()])
    people, heads = sample_people(model, np.random.default_rng(0))
    mean_heads = dict(zip(bones, heads.mean(0), strict=True))
    knuckles = {
        side: mean_heads[f"finger2-1.{letter}"] - mean_heads[f"finger5-1.{letter}"]
        for side, letter in (("left", "L"), ("right", "R"))
    }
    joints = places @ heads
    turns = turns_to_rest(joints.mean(0), knuckles)
    for person in range(PEOPLE):
        people[person], joints[person] = to_rest(people[person], joints[person], weights, turns)

    body, faces = np.unique(model.faces.numpy(), return_inverse=True)
    faces, template = faces.reshape(-1, 3), people.mean(0)
    areas = vertex_areas(template[body], faces)
    weighted = (people - template)[:, body] * np.sqrt(areas)[:, None]
    scores, spreads, _ = np.linalg.svd(weighted.reshape(PEOPLE, -1), full_matrices=False)
    shapedirs = np.einsum("pvi,pb->vib", people - template, scores[:, :BETAS]) / np.sqrt(PEOPLE)
    print(f"{BETAS} betas hold {(spreads[:BETAS] ** 2).sum() / (spreads**2).sum():.1%} of the variance")

    regressor = [
        attach(place, template[body], areas * (weights[body][:, [joint, parent]].sum(1) > 0.05))
        for joint, (place, parent) in enumerate(zip(joints.mean(0), PARENTS.clip(0), strict=True))
    ]
    keypoints = anny.KeypointsRegressor.coco(model).regression_weights.numpy()[:, body]
    np.savez_compressed(
        OPEN_BODY,
        v_template=template[body].astype("f4"),
        shapedirs=shapedirs[body].astype("f2"),
        posedirs=np.zeros((len(body), 3, 9 * (JOINTS - 1)), "i1"),
        J_regressor=np.array(regressor, "f4"),
        weights=weights[body].astype("f4"),
        kintree_table=np.array([PARENTS, range(JOINTS)]),
        f=faces.astype("i4"),
        keypoint_regressor=(keypoints / keypoints.sum(1, keepdims=True)).astype("f4"),
    )
    cage = np.setdiff1d(np.arange(len(template)), body)
    np.savez_compressed(
        GARMENT_CAGE,
        makehuman_index=np.r_[body, cage].astype("i4"),
        v_template=template[cage].astype("f4"),
        shapedirs=shapedirs[cage].astype("f2"),
        weights=weights[cage].astype("f4"),
        turns_to_rest=turns,
    )


if __name__ == "__main__":
    main()
