import json

import numpy as np
import pytest

from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.recordings.results import Table
from support import scenes


def _body(model, id, frame, seen, shape):
    walking = scenes.walker(frame)
    pose = Pose(walking.position, walking.rotation, walking.angles, np.linspace(-1, 1, 10) * shape)
    orient, angles, transl = model.to_smpl(pose)
    joints, keypoints = model.posed(pose).joints, scenes.keypoints_of(pose)[:17]
    spread = np.tile(1e-4 * np.eye(3), (24, 1, 1))
    return Body(
        id,
        orient,
        angles,
        pose.betas,
        transl,
        joints,
        keypoints,
        spread,
        0 * joints,
        0.9,
        ("a",) * seen,
        predicted=not seen,
        measured=frame / 30,
    )


@pytest.fixture
def write_result(tmp_path, model):
    """Ten frames: nobody in 0 and 6, and the first person only predicted in 3."""

    def write(ids=("p1", "p2"), model=model, growth=0.0, **summary):
        table, folder = Table(), tmp_path / "result"
        for frame in range(10):
            bodies = [
                _body(model, id, frame, (number, frame) != (0, 3), number + 1 + growth * frame)
                for number, id in enumerate(ids)
            ]
            table.add(Frame(frame / 30, tuple(bodies) * (frame not in (0, 6))))
        folder.mkdir(exist_ok=True)
        np.savez(folder / "bodies.npz", **table.arrays("world", model.name))
        (folder / "summary.json").write_text(json.dumps({"frames": 10, **summary}))
        return folder, dict(np.load(folder / "bodies.npz"))

    return write
