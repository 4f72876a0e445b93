"""`hmr/forecast`: the bodies as expected `forecast` seconds on."""

from std_msgs.msg import Header

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.body.describing import Describer
from hmr_ros.body.model import BodyModel
from hmr_ros.data.bodies import Frame
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import HmrNode
from hmr_ros.temporal.expected import expected_frame


class ForecastPublisher:
    def __init__(self, node: HmrNode, model: BodyModel) -> None:
        self._describer = Describer(model)
        self._publisher = node.create_publisher(msg.BodyArray, "hmr/forecast", 5)

    def publish(self, header: Header, frame: Frame) -> None:
        """The message is stamped with the moment that it tells of."""
        if frame.forecast and self._publisher.get_subscription_count():
            later = messages.header(nanoseconds_of(header.stamp) + round(frame.forecast * 1e9), header.frame_id)
            expected = expected_frame(self._describer, frame)
            self._publisher.publish(messages.builder.body_array(later, expected, self._describer.model.name))
