"""The temporal node's forecast, with the test in fusion's place."""

import numpy as np

from hmr_ros import Frame
from hmr_ros.body.files import load_body
from hmr_ros.messages.reading import nanoseconds_of, to_frame
from hmr_ros.msg import BodyArray
from hmr_ros.nodes import messages
from support import ros, scenes
from support.bodies import body_at
from support.ros import until

SECONDS, SPEED = 0.4, 1.2


def test_a_walker_is_forecast_on_the_bodies_and_on_a_topic_stamped_ahead():
    with ros.robot([]) as robot:
        raw = robot.node.create_publisher(BodyArray, "hmr/bodies_raw", 5)
        bodies, forecasts = robot.bodies, robot.listen(BodyArray, "hmr/forecast")
        sent = []

        def send(_):
            """The stamps count the frames, so that a slow machine sees the same walk."""
            seconds = len(sent) / 30
            sent.append(body_at(scenes.pose_at(seconds, (0, -SPEED * seconds)), 0.02, measured=100 + seconds))
            frame = Frame(100 + seconds, (sent[-1],), watched=True)
            header = messages.header(round(frame.stamp * 1e9), "world")
            raw.publish(messages.builder.body_array(header, frame, load_body().name))

        robot.on_tick = send
        robot.start("temporal", temporal="off", forecast=SECONDS)
        until(lambda: len(forecasts) > 20 and len(bodies) > 20)
        message = forecasts[-1]
        stamp = nanoseconds_of(message.header.stamp) - round(SECONDS * 1e9)
        until(lambda: nanoseconds_of(bodies[-1].header.stamp) >= stamp)
        (now,) = (to_frame(own) for own in list(bodies) if nanoseconds_of(own.header.stamp) == stamp)

    (body,), (later,) = now.bodies, to_frame(message).bodies
    assert (now.forecast, message.header.frame_id, later.id, later.predicted) == (SECONDS, "world", body.id, True)
    assert np.array_equal(later.joints, body.forecast_joints)
    assert np.array_equal(later.covariance, body.forecast_covariance)
    assert np.abs(later.joints[0] - body.joints[0] - [0, -SPEED * SECONDS, 0]).max() < 0.15
