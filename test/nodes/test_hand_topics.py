"""What the temporal node says about hands, with the test in fusion's place."""

from dataclasses import replace

import numpy as np
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from hmr_ros import Frame
from hmr_ros.body.hands import BONES, palm_frames
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.msg import BodyArray
from hmr_ros.nodes import messages
from support import ros
from support.hands import hands_of, hands_up, seen_body
from support.ros import until


def in_world(message, frame):
    links = {link.child_frame_id: link for link in message.transforms}
    return (
        np.eye(4) if frame == "world" else in_world(message, links[frame].header.frame_id) @ ros.matrix_of(links[frame])
    )


def test_a_seen_hand_has_a_palm_frame_an_openness_and_fingers_and_an_unseen_one_has_none(model):
    hands = hands_of(hands_up())
    hands[1] = np.nan
    body = seen_body(hands_up(), hands=hands)
    with ros.robot([]) as robot:
        raw = robot.node.create_publisher(BodyArray, "hmr/bodies_raw", 5)

        def send(stamp):
            header = messages.header(nanoseconds_of(stamp), "world")
            raw.publish(messages.builder.body_array(header, Frame(0, (body,)), model.name))

        robot.on_tick = send
        transforms, markers = robot.listen(TFMessage, "/tf"), robot.listen(MarkerArray, "hmr/markers")
        states = robot.listen(JointState, "/humans/bodies/p1/hand_openness")
        robot.start("temporal")
        until(lambda: transforms and states and markers)

        def palms():
            return [link.child_frame_id for link in transforms[-1].transforms if "palm" in link.child_frame_id]

        def fingers():
            return [len(marker.points) for marker in markers[-1].markers if marker.ns == "fingers"]

        assert palms() == ["l_palm_p1"]
        assert np.allclose(in_world(transforms[-1], "l_palm_p1"), palm_frames(hands)[0], atol=1e-5)
        assert (list(states[-1].name), list(states[-1].position)) == (["l_hand_p1"], [1])
        assert fingers() == [BONES.size]

        body = replace(body, hands=np.full_like(hands, np.nan))
        until(lambda: not (palms() or states[-1].name or fingers()))
