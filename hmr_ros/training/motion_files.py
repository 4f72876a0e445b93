"""Reads motion capture as SMPL poses at 30 Hz, in a world with z up: CMU's ASF/AMC and AMASS."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import BETAS, COLLAR_SHARE, JOINT, JOINTS, MOVING, PARENTS, REST_LEAN
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import exp, log, look_along, swing, transposed

RATE_HZ = 30
CMU_RATE_HZ = 120
CMU_UNIT_M = 0.0254 / 0.45
Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
TRUNK = {
    "pelvis": "root", "spine1": "lowerback", "spine2": "upperback", "spine3": "thorax", "neck": "upperneck",
    "head": "head",
}  # fmt: skip
# Markers give these joints a different zero for each subject, so each one's median is taken as straight.
RECENTRED = [JOINT[name] for name in ("neck", "head", "left_wrist", "right_wrist")]


@dataclass(frozen=True, eq=False)
class AsfBone:
    direction: Array
    axes: Array
    freedoms: list[int]


def _euler(angles: Array) -> Array:
    """Degrees about x, then y, then z."""
    x, y, z = (exp(np.radians(angles) * axis) for axis in np.eye(3))
    return z @ y @ x


def _read_asf(path: Path) -> tuple[dict[str, AsfBone], dict[str, str]]:
    described, hierarchy = path.read_text(encoding="latin1").split(":bonedata")[1].split(":hierarchy")
    bones = {}
    for block in re.findall(r"begin(.*?)end", described, re.S):
        fields = {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}
        freedoms = ["xyz".index(name[1]) for name in fields.get("dof", [])]
        axes = _euler(np.array(fields["axis"][:3], float))
        bones[fields["name"][0]] = AsfBone(np.array(fields["direction"], float), axes, freedoms)
    return bones, {child: words[0] for words in map(str.split, hierarchy.splitlines()) for child in words[1:]}


def _read_amc(path: Path, bones: dict[str, AsfBone], parents: dict[str, str]) -> tuple[Array, dict[str, Array]]:
    """The root's path, and each bone's rotation from its rest in the world."""
    frames = re.split(r"\n\d+\s*\n", path.read_text(encoding="latin1"))[1 :: CMU_RATE_HZ // RATE_HZ]
    channels: dict[str, list[list[str]]] = {}
    for name, *values in filter(None, map(str.split, "\n".join(frames).splitlines())):
        channels.setdefault(name, []).append(values)
    root = np.array(channels["root"], float)
    world = {"root": _euler(root[:, 3:])}
    for name, parent in parents.items():
        angles = np.zeros((len(root), 3))
        angles[:, bones[name].freedoms] = np.array(channels.get(name, []), float)
        world[name] = world[parent] @ bones[name].axes @ _euler(angles) @ bones[name].axes.T
    return root[:, :3] * CMU_UNIT_M, world


def _retarget(world: dict[str, Array], bones: dict[str, AsfBone], rest: Array) -> Array:
    """Local rotation vectors (T, 24, 3) that give our bones the directions and hinges of CMU's."""
    parts = np.empty((len(world["root"]), JOINTS, 3, 3))
    for name, bone in TRUNK.items():
        parts[:, JOINT[name]] = world[bone] @ exp(np.array([REST_LEAN * name.startswith("spine"), 0, 0]))
    for side, outward in (("left", 1), ("right", -1)):
        at = {name.partition("_")[2]: joint for name, joint in JOINT.items() if name.startswith(side)}
        for joint, child, bone, hinge, axis in (
            ("hip", "knee", "femur", "tibia", (1, 0, 0)),
            ("knee", "ankle", "tibia", "tibia", (1, 0, 0)),
            ("shoulder", "elbow", "humerus", "radius", (0, -outward, 0)),
            ("elbow", "wrist", "radius", "radius", (0, -outward, 0)),
        ):
            theirs = look_along(bones[side[0] + bone].direction, bones[side[0] + hinge].axes[:, 0])
            ours = look_along(rest[at[child]] - rest[at[joint]], np.array(axis))
            parts[:, at[joint]] = world[side[0] + bone] @ theirs.T @ ours
        splay = exp(swing(np.array([0, -1, 0]), bones[side[0] + "tibia"].direction))
        parts[:, at["ankle"]] = parts[:, at["foot"]] = world[side[0] + "foot"] @ splay
        parts[:, at["wrist"]] = parts[:, at["hand"]] = world[side[0] + "hand"]
        twist = log(transposed(parts[:, at["elbow"]]) @ parts[:, at["wrist"]]) * [1, 0, 0]
        parts[:, at["elbow"]] = parts[:, at["elbow"]] @ exp(twist / 2)
        chest, arm = parts[:, JOINT["spine3"]], rest[at["elbow"]] - rest[at["shoulder"]]
        raised = swing(arm, transposed(chest) @ parts[:, at["shoulder"]] @ arm)
        parts[:, at["collar"]] = chest @ exp(COLLAR_SHARE * raised)
    local = transposed(parts[:, PARENTS]) @ parts
    local[:, 0] = Z_UP @ parts[:, 0]
    return log(local)


def _clip(position: Array, vectors: Array) -> Pose:
    angles = vectors[:, 1 : MOVING + 1].reshape(len(vectors), -1)
    return Pose(position, exp(vectors[:, 0]), angles, np.zeros((len(vectors), BETAS)))


def _read_cmu_subject(asf: Path, model: BodyModel) -> list[Pose]:
    bones, parents = _read_asf(asf)
    takes = [_read_amc(path, bones, parents) for path in sorted(asf.parent.glob(f"{asf.stem}_*.amc"))]
    vectors = [_retarget(world, bones, model.joint_shapes[..., 0]) for _, world in takes]
    zero = np.zeros((JOINTS, 3))
    zero[RECENTRED] = np.median(np.concatenate(vectors), 0)[RECENTRED]
    return [_clip(path @ Z_UP.T, take - zero) for (path, _), take in zip(takes, vectors, strict=True)]


def _read_amass(path: Path) -> list[Pose]:
    with np.load(path) as stored:
        if "poses" not in stored:  # A subject's shape.npz.
            return []
        rate = stored["mocap_framerate" if "mocap_framerate" in stored else "mocap_frame_rate"]
        poses = stored["poses"]
        frames = np.arange(0, len(poses) - 0.5, rate / RATE_HZ).round().astype(int)
        return [_clip(stored["trans"][frames], poses[frames, : 3 * (MOVING + 1)].reshape(len(frames), -1, 3))]


def read_motions(folder: Path, model: BodyModel, subjects: set[str], keep: bool) -> list[Pose]:
    """The clips under a folder: of these subjects if `keep`, else of all the others.

    A subject is an ASF file's name, or the name of an AMASS file's folder.
    """
    clips = []
    for path in sorted([*folder.rglob("*.asf"), *folder.rglob("*.npz")]):
        cmu = path.suffix == ".asf"
        if ((path.stem if cmu else path.parent.name) in subjects) == keep:
            try:
                clips += _read_cmu_subject(path, model) if cmu else _read_amass(path)
            except (KeyError, IndexError, ValueError, OSError) as error:
                raise HmrError(f"Cannot read the motion in {path} ({error!r}). Mend it or move it away.") from error
    if not clips:
        raise HmrError(f"{folder} holds no motion for this split. Expected CMU's .asf and .amc, or AMASS .npz.")
    return clips
