"""TRC: the joints and the keypoints as marker trajectories, in metres with y up, as OpenSim expects."""

from pathlib import Path

import numpy as np

from hmr_ros.body.landmarks import COCO, POINT, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.exports.clips import Clip
from hmr_ros.exports.table import POINTS

# With these, inverse kinematics can find how a foot is turned.
FOOT_MARKERS = ["left_big_toe", "right_big_toe", "left_heel", "right_heel"]
MARKERS = [*POINTS, *FOOT_MARKERS]


def write_trc(clip: Clip, model: BodyModel, path: Path) -> None:
    posed, count, rate = model.posed(clip.poses), len(clip.rows), f"{1 / clip.period:.6f}"
    landmarks = sampled_points(model)[np.array([POINT[name] for name in (*COCO, *FOOT_MARKERS)])]
    markers = np.concatenate([posed.joints, landmarks.positions(posed)], 1).reshape(count, -1)
    facts = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": count,
        "NumMarkers": len(MARKERS),
        "Units": "m",
        "OrigDataRate": rate,
        "OrigDataStartFrame": 1,
        "OrigNumFrames": count,
    }
    lines = [
        ["PathFileType", "4", "(X/Y/Z)", path.name],
        list(facts),
        list(map(str, facts.values())),
        ["Frame#", "Time", *(cell for name in MARKERS for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number + 1}" for number in range(len(MARKERS)) for axis in "XYZ")],
        [],
    ]
    header = "\n".join("\t".join(line) for line in lines)
    table = np.c_[np.arange(count) + 1, np.arange(count) * clip.period, markers]
    np.savetxt(path, table, ["%d"] + ["%.6f"] * (table.shape[1] - 1), "\t", header=header, comments="")
