"""REP-155 in three dimensions: the tracked ids, TF frames, joint states and a URDF. Hands add palms and openness."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from hmr_ros.body import rep155
from hmr_ros.body.hands import SIDES, openness, palm_links, seen_hands
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import pose_mixture
from hmr_ros.data.bodies import Body
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import LATCHED
from hmr_ros.nodes.per_person import PerPerson, hri, humans_topic

RESIZED = 0.3  # The change of a beta after which the URDF is sent again.


class Humans:
    def __init__(self, node: Node, model: BodyModel, publish_tf: bool) -> None:
        self._model = model
        self._tf = node.create_publisher(TFMessage, "/tf", 100) if publish_tf else None
        self._tracked = node.create_publisher(hri.IdsList, humans_topic(node, "tracked"), 1) if hri else None
        self._people = PerPerson(node, {"joint_states": (JointState, 1), "urdf": (String, LATCHED)})
        self._hands = PerPerson(node, {"hand_openness": (JointState, 1)})
        self._sized: dict[str, Body] = {}

    def publish(self, header: Header, bodies: Sequence[Body]) -> None:
        ids, transforms = [body.id for body in bodies], []
        self._people.keep(ids)
        self._sized = {id: body for id, body in self._sized.items() if id in ids}
        for body in bodies:
            self._describe(body)
        framed = self._tf and self._tf.get_subscription_count()
        # Neither TF nor a joint state could say that a pose was not measured.
        wanted = [body for body in bodies if body.fitted and (framed or self._people.heard(body.id, "joint_states"))]
        for body, links in zip(wanted, rep155.links_of(self._model, wanted), strict=True):
            if framed:
                transforms += messages.builder.body_transforms(header, body.id, links + palm_links(body))
            if states := self._people.heard(body.id, "joint_states"):
                angles = {f"{link.joint or link.name}_{body.id}": link.angle for link in links if link.axis is not None}
                states.publish(JointState(header=header, name=list(angles), position=list(angles.values())))
        if self._tf and transforms:
            self._tf.publish(TFMessage(transforms=transforms))
        self._publish_openness(header, [body for body in bodies if body.hands is not None])
        if self._tracked:
            self._tracked.publish(hri.IdsList(header=header, ids=ids))

    def _publish_openness(self, header: Header, bodies: Sequence[Body]) -> None:
        """Each message names only the hands that are seen."""
        self._hands.keep(body.id for body in bodies)
        for body in bodies:
            if publisher := self._hands.heard(body.id, "hand_openness"):
                hands = seen_hands(body)
                names = [f"{SIDES[side]}_hand_{body.id}" for side in hands]
                positions = [float(openness(hand)) for hand in hands.values()]
                publisher.publish(JointState(header=header, name=names, position=positions))

    def _describe(self, body: Body) -> None:
        sized, publisher = self._sized.get(body.id), self._people.heard(body.id, "urdf")
        if publisher and (sized is None or np.abs(body.betas - sized.betas).max() > RESIZED):
            self._sized[body.id] = body
            at_ease = replace(Pose.at_rest(), angles=np.median(pose_mixture().means, 0), betas=body.betas)
            publisher.publish(String(data=rep155.urdf(rep155.links(self._model.posed(at_ease)), body.id)))
