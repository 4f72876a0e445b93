"""message_filters' `approximate` and `exact` policies, behind the quorum synchroniser's interface."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from hmr_ros.cameras.synchroniser import QUEUE, Frame, Stamped, Synchroniser
from hmr_ros.data.errors import HmrError
from hmr_ros.nodes.messages import header
from hmr_ros.rig.driver_formats import WireImage


class FilterSynchroniser(Synchroniser[WireImage]):
    def __init__(self, cameras: Sequence[str], policy: str, slop_s: float) -> None:
        super().__init__(cameras, slop_s, None)
        try:
            import message_filters
        except ImportError as error:
            raise HmrError(f"sync:={policy} needs message_filters. Install it, or use sync:=quorum.") from error
        self._inputs = {name: message_filters.SimpleFilter() for name in cameras}
        inputs = list(self._inputs.values())
        if policy == "exact":
            self._filter = message_filters.TimeSynchronizer(inputs, QUEUE)
        else:
            self._filter = message_filters.ApproximateTimeSynchronizer(inputs, QUEUE, slop_s)
        self._filter.registerCallback(self._keep)
        self._newest: Frame[WireImage] = {}

    def _keep(self, *wrapped: Any) -> None:
        self._newest = {name: one.stamped for name, one in zip(self._inputs, wrapped, strict=True)}

    def add(self, camera: str, stamp: float, arrival: float, item: WireImage, held: float = 0) -> None:
        if stamp < self.feeds[camera].stamp:  # Or the queue would keep its old stamps, and drop each new one.
            self._filter.queues[list(self._inputs).index(camera)].clear()
        self.feeds[camera].note(stamp, arrival)
        self._inputs[camera].signalMessage(
            SimpleNamespace(header=header(item.nanoseconds, item.frame), stamped=Stamped(stamp, arrival, item))
        )

    def take(self, now: float, work_s: float = 0) -> Frame[WireImage]:
        newest, self._newest = self._newest, {}
        return newest
