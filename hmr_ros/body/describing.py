"""Turns a pose into the `Body` that users get."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.landmarks import COCO, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array


class Describer:
    def __init__(self, model: BodyModel) -> None:
        self.model, self.joints = model, Points.joints(model)
        self._keypoints = sampled_points(model)[: len(COCO)]

    def body(self, id: str, pose: Pose, velocity: Array) -> tuple[Body, Array]:
        """With no covariance, confidence or cameras yet. Also gives the joints' Jacobian."""
        posed = self.model.posed(pose)
        joints, jacobian = self.joints.linearised(posed)
        global_orient, body_pose, transl = self.model.to_smpl(pose)
        velocities = jacobian[..., : len(velocity)] @ velocity
        unknown = np.zeros((len(joints), 3, 3))
        keypoints = self._keypoints.positions(posed)
        return Body(id, global_orient, body_pose, pose.betas, transl, joints, keypoints, unknown, velocities, 0, ()), jacobian

    def moved(self, body: Body, pose: Pose, velocity: Array) -> Body:
        """The same person in another pose, without the evidence."""
        moved, _ = self.body(body.id, pose, velocity)
        return replace(moved, covariance=body.covariance, confidence=body.confidence, cameras=body.cameras, placements=body.placements)

    def pose(self, body: Body) -> Pose:
        return self.model.from_smpl(body.global_orient, body.body_pose, body.betas, body.transl)
