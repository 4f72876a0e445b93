"""How one frame of a bag's TF moves in another, over the whole bag."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hmr_ros.cameras.transform_tree import TransformTree, links_of
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.rotations import exp, log, transposed
from hmr_ros.geometry.transforms import rigid
from hmr_ros.recordings.bag_files import TF_MESSAGE, BagFiles, is_bag
from hmr_ros.recordings.bag_poses import TF, TF_STATIC
from hmr_ros.recordings.bag_reader import PATIENCE_S

SHORTEST_STEP_S, LONGEST_GAP_S = 0.015, 0.5
MOST_NAMED = 30


@dataclass(frozen=True, eq=False)
class Trajectory:
    stamps: Float[Array, " poses"]  # Two or more, rising.
    poses: Float[Array, "poses 4 4"]

    @cached_property
    def _turns(self) -> Array:
        return log(self.poses[1:, :3, :3] @ transposed(self.poses[:-1, :3, :3]))

    def _before(self, stamps: Array) -> Array:
        return np.clip(np.searchsorted(self.stamps, stamps) - 1, 0, len(self.stamps) - 2)

    def at(self, stamps: Float[Array, " moments"]) -> Float[Array, "moments 4 4"]:
        """Interpolated. Past either end the pose is held."""
        index = self._before(stamps)
        share = ((stamps - self.stamps[index]) / (self.stamps[index + 1] - self.stamps[index])).clip(0, 1)[:, None]
        before, after = self.poses[index], self.poses[index + 1]
        shift = (1 - share) * before[:, :3, 3] + share * after[:, :3, 3]
        return rigid(exp(share * self._turns[index]) @ before[:, :3, :3], shift)

    def covers(self, stamps: Float[Array, " moments"]) -> Bool[Array, " moments"]:
        index = self._before(stamps)
        before, after = self.stamps[index], self.stamps[index + 1]
        return (before <= stamps) & (stamps <= after) & (after - before <= LONGEST_GAP_S)


def read_trajectory(paths: Sequence[Path], frame: str, world: str) -> Trajectory:
    """T_world_frame, at the stamps of the links between the two."""
    if not all(map(is_bag, paths)):
        raise HmrError("Only a bag says how the arm moved. Record the images with /tf and /tf_static.")
    files, tree, names = BagFiles(paths), TransformTree(), set[str]()
    frame, world = frame.lstrip("/"), world.lstrip("/")
    waiting, poses, newest = deque[float](), dict[float, Array](), -np.inf

    def look_up(until: float) -> None:
        while waiting and waiting[0] <= until:
            stamp = waiting.popleft()
            with suppress(HmrError):  # Some link has not begun, or has ended.
                poses[stamp] = tree.lookup(world, frame, stamp)

    with files.opened() as bag:
        for topic in (TF_STATIC, TF):
            for message in bag.messages([topic]):
                links = list(links_of(files.parsed(message, TF_MESSAGE)))
                for link in links:
                    tree.set(*link, static=topic == TF_STATIC)
                    names.update(link[:2])
                between = set(tree.ancestry(frame)) ^ set(tree.ancestry(world))
                for _, child, stamp, _ in links if topic == TF else ():
                    if child in between and stamp >= newest + SHORTEST_STEP_S:
                        waiting.append(newest := stamp)
                look_up(newest - PATIENCE_S)
    look_up(np.inf)
    if not names:
        raise HmrError(f"{files.name} has no TF. Record /tf and /tf_static with the images.")
    for name, option in ((frame, "--marker-on"), (world, "--world-frame")):
        if name not in names:
            listed = ", ".join(sorted(names)[:MOST_NAMED])
            raise HmrError(f"The TF in {files.name} has no frame `{name}`. Give {option} one of {listed}.")
    if len(poses) < 2:
        raise HmrError(
            f"In {files.name}, no moving transform joins `{frame}` to `{world}`. Record /tf and /tf_static while "
            "robot_state_publisher runs and the arm moves."
        )
    return Trajectory(np.array(list(poses)), np.array(list(poses.values())))
