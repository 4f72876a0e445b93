"""What the nodes share: parameters, diagnostics, and a clean start and end."""

import gc
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from hmr_ros.data.errors import HmrError
from hmr_ros.inference.threads import own_the_process
from hmr_ros.nodes.dds import dds_environment, enlarge_socket_buffers, free_abandoned_segments
from hmr_ros.nodes.settings import PARAMETERS, declared_default, typed

try:
    from rclpy import event_handler as events
except ImportError:  # Humble.
    from rclpy import qos_event as events  # noqa: F401

Kind = TypeVar("Kind")

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC_TF = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
REPORT_S = 0.5
REPEAT_S = 10.0  # The least time between two logs of one fault.


@dataclass(frozen=True)
class Status:
    name: str
    level: bytes
    message: str
    values: dict[str, object] = field(default_factory=dict)


class HmrNode(LifecycleNode):
    """It loads all that it needs as it starts, so the only transitions that matter are to and from `active`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.stopping = threading.Event()
        self.failure: BaseException | None = None
        self._items = {item.name: item for item in PARAMETERS[name]}
        self._values = {item.name: self._declare(item) for item in PARAMETERS[name]}
        self._threads: list[threading.Thread] = []
        self._logged: dict[str, float] = {}
        self.add_on_set_parameters_callback(self._on_set)
        self.active = False
        if self._values.get("autostart", True):
            self.trigger_configure()
            self.trigger_activate()

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.active = False
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_deactivate

    def _declare(self, item: Field[Any]) -> Any:
        rules = item.metadata
        live = "live" in rules and type(self).change is not HmrNode.change
        descriptor = ParameterDescriptor(description=rules["description"], read_only=not live, dynamic_typing=True)
        descriptor.additional_constraints = ", ".join(rules.get("choices", ()))
        if "span" in rules:
            whole, (least, most) = isinstance(item.default, int), rules["span"]
            span = (IntegerRange if whole else FloatingPointRange)(from_value=least, to_value=most)
            setattr(descriptor, "integer_range" if whole else "floating_point_range", [span])
        try:
            return typed(item, self.declare_parameter(item.name, declared_default(item), descriptor).value)
        except ParameterException as error:
            raise HmrError(
                f"`{item.name}` is out of range. Choose from {rules['span'][0]} to {rules['span'][1]}."
            ) from error

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        before, ours = self._values, [own for own in parameters if own.name in self._items]
        try:
            self._values = before | {own.name: typed(self._items[own.name], own.value) for own in ours}
            if ours:
                self.change({own.name for own in ours})
        except HmrError as error:
            self._values = before
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def change(self, names: set[str]) -> None:
        """Takes up new values, which `chosen` now gives. To refuse them it changes nothing, and raises."""

    def chosen(self, kind: type[Kind]) -> Kind:
        """The settings of this kind, from the node's parameters."""
        names = {item.name for item in fields(kind)}  # type: ignore[arg-type]
        return kind(**{name: value for name, value in self._values.items() if name in names})

    def seconds(self) -> float:
        return float(self.get_clock().now().nanoseconds) / 1e9

    def complain(self, key: str, message: str) -> None:
        """Log, throttled for each key."""
        if time.monotonic() - self._logged.get(key, -REPEAT_S) >= REPEAT_S:
            self._logged[key] = time.monotonic()
            self.get_logger().warning(message)

    def start_thread(self, work: Callable[[], None]) -> None:
        """The node ends when the work does."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self.failure = error
            self.stopping.set()

        self._threads.append(threading.Thread(target=guarded, daemon=True))
        self._threads[-1].start()

    def every(self, seconds: float, work: Callable[[], None]) -> Timer:
        """By the wall clock, which runs when /clock does not."""
        return self.create_timer(seconds, work, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def report(self, statuses: Callable[[], Sequence[Status]]) -> None:
        """Publish these on /diagnostics from now on."""
        publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)

        def publish() -> None:
            message = DiagnosticArray()
            message.header.stamp = self.get_clock().now().to_msg()
            for status in (
                statuses() if self.active else [Status("lifecycle", WARN, "inactive: it publishes no bodies.")]
            ):
                values = [KeyValue(key=key, value=str(value)) for key, value in status.values.items()]
                name = f"{self.get_fully_qualified_name()[1:]}: {status.name}"
                message.status.append(
                    DiagnosticStatus(
                        level=status.level, name=name, message=status.message, hardware_id=status.name, values=values
                    )
                )
                if status.level != OK and time.monotonic() > quiet_until:
                    self.complain(f"{status.name} {status.message[:12]}", f"{status.name}: {status.message}")
            publisher.publish(message)

        quiet_until = time.monotonic() + 5  # Discovery takes a moment.
        self.every(REPORT_S, publish)

    def close(self) -> None:
        for thread in self._threads:
            thread.join()
        self.destroy_node()


def _start_ros() -> None:
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # rclpy's own errors have no public base.
        reason = re.sub(r", at \S+:\d+", "", str(error))
        advice = " Indent YAML with spaces, and not with tabs." if "params file" in reason else ""
        raise HmrError(f"ROS cannot start: {reason}.{advice}") from error


def run(make: Callable[[], HmrNode], name: str = "") -> int:
    """Spin a node until Ctrl-C or its own end."""
    own_the_process()
    node = None
    try:
        os.environ.update(dds_environment(os.environ, name))
        free_abandoned_segments()
        _start_ros()
        node = make()
        enlarge_socket_buffers()
        gc.freeze()  # A full collection would otherwise walk all that was imported, and hold up a frame.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_, stop=node.stopping: stop.set())  # type: ignore[misc]
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not node.stopping.is_set():
            executor.spin_once(0.1)
        if node.failure:
            raise node.failure
    except HmrError as error:
        print(f"hmr_ros: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    finally:
        if node:
            node.stopping.set()
            node.close()
        rclpy.try_shutdown()
    return 0
