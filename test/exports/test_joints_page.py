import re
from pathlib import Path

import numpy as np

from hmr_ros.body import rep155
from hmr_ros.body.landmarks import COCO
from hmr_ros.body.skeleton import JOINT_NAMES, PARENTS
from support import scenes

PAGE = (Path(__file__).parents[2] / "docs/joints.md").read_text().replace("_<id>", "").replace("`", "")


def table(heading):
    lines = PAGE[PAGE.index(heading) :].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_the_joints_are_listed_in_order_with_their_parents():
    parents = ["", *(JOINT_NAMES[parent] for parent in PARENTS[1:])]
    assert [row[:3] for row in table("| Index | Joint |")] == [
        [str(index), name, parents[index]] for index, name in enumerate(JOINT_NAMES)
    ]


def test_every_frame_is_listed_where_it_is(model):
    posed = model.posed(scenes.walker(5))
    links = {link.name: link for link in rep155.links(posed)}
    at_joints = [(row[1], row[3]) for row in table("| Index | Joint |") if row[3]]
    parents = {name: parent.replace("world_frame", "") for name, parent, _ in table("| Frame | Parent |")}
    for joint, cell in table("| Joint | Frames"):
        chain = cell.split(", ")
        at_joints += [(joint, frame) for frame in chain]
        parents |= zip(chain[1:], chain, strict=False)
    for joint, frame in at_joints:
        assert np.allclose(links[frame].T_world_link[:3, 3], posed.joints[JOINT_NAMES.index(joint)]), frame
    assert parents == {name: links[name].parent for name in parents}
    assert links.keys() == parents.keys() | {frame for _, frame in at_joints}


def test_the_keypoints_are_listed_in_order():
    assert re.findall(r"(\d+) \| (\w+)", PAGE.partition("## Keypoints")[2].partition("##")[0]) == [
        (str(index), name) for index, name in enumerate(COCO)
    ]
