"""Turns a pose into the `Body` that users get."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hmr_ros.body.hands import POINTS, seen_hands, with_wrists_turned
from hmr_ros.body.landmarks import COCO, sampled_points
from hmr_ros.body.model import BodyModel, Posed
from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array


class Describer:
    def __init__(self, model: BodyModel) -> None:
        self.model, self.joints = model, Points.joints(model)
        self._keypoints = sampled_points(model)[: len(COCO)]
        self.sampled_and_joints = sampled_points(model) + self.joints

    def fields(self, posed: Posed) -> list[dict[str, Any]]:
        """For each pose, those of a `Body` that it settles."""
        global_orient, body_pose, transl = self.model.to_smpl(posed.pose)
        columns = {"global_orient": global_orient, "body_pose": body_pose, "betas": posed.pose.betas, "transl": transl}
        columns |= {"joints": posed.joints, "keypoints": self._keypoints.positions(posed)}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def moved(self, bodies: Sequence[Body], poses: Pose, velocities: Array) -> list[Body]:
        """The same people in other poses, with these velocities of the joints, and without the evidence.

        A wrist whose hand is seen stays turned to it, since the fingers say more than the body's own points.
        """
        poses = self._turned(bodies, poses)
        rows = zip(bodies, self.fields(self.model.posed(poses)), velocities.astype(float), strict=True)
        return [replace(body, **fields, velocities=own, evidence=None) for body, fields, own in rows]

    def with_hands(self, bodies: Sequence[Body]) -> tuple[Body, ...]:
        """The same bodies, with their wrists turned to the hands that are seen."""
        handed = [body for body in bodies if seen_hands(body)]
        if not handed:
            return tuple(bodies)
        poses = self.model.poses_of(handed)
        turned = dict(zip(handed, self.fields(self.model.posed(self._turned(handed, poses))), strict=True))
        return tuple(replace(body, **turned.get(body, {})) for body in bodies)

    def _turned(self, bodies: Sequence[Body], poses: Pose) -> Pose:
        if not any(map(seen_hands, bodies)):
            return poses
        unseen = np.full((2, POINTS, 3), np.nan)
        hands = np.array([unseen if body.hands is None else body.hands for body in bodies])
        return with_wrists_turned(self.model, poses, hands)
