"""Sends a recording through the three nodes as processes, on this machine only, and collects the bodies."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.messages.reading import to_frame
from hmr_ros.nodes.settings import BODIES, LOCKSTEP, LOOPBACK, parsed
from hmr_ros.rig.topics import topic_name

PARTING_S = 10


@contextmanager
def node_process(
    node: str, parameters: Mapping[str, Any], *arguments: str, **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    command = [sys.executable, "-m", f"hmr_ros.nodes.{node}", "--ros-args", *arguments]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(PARTING_S)
            except subprocess.TimeoutExpired:
                process.kill()


def through_nodes(recording: Path, cameras: Sequence[str]) -> Iterator[Frame]:
    """Every frame, with stamps from 0."""
    os.environ.update(LOOPBACK)
    # Topics of its own, so that a robot running on this machine is never shown these people.
    namespace = f"/hmr_demo_{os.getpid()}"
    apart = ["-r", f"__ns:={namespace}", "--log-level", "error"]
    apart += [
        word for topic in ("tf", "tf_static", "diagnostics", "humans/bodies") for word in ("-r", f"/{topic}:={topic}")
    ]
    given = {
        "temporal": {},
        "fusion": {"cameras": [topic_name(camera) for camera in cameras]},
        "player": {"input": [str(recording)]},
    }
    context, received = rclpy.Context(), list[Frame]()
    with ExitStack() as stack:
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(context.try_shutdown)
        listener = rclpy.create_node("listener", namespace=namespace, context=context)
        stack.callback(listener.destroy_node)
        listener.create_subscription(msg.BodyArray, BODIES, lambda message: received.append(to_frame(message)), 10_000)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(listener)
        heard = set[str]()
        reports = listener.create_subscription(
            DiagnosticArray, "diagnostics", lambda message: heard.update(s.name for s in message.status), 10
        )

        def start(name: str) -> "subprocess.Popen[Any]":
            return stack.enter_context(node_process(name, parsed(name, LOCKSTEP) | given[name], *apart))  # type: ignore[operator]

        nodes, first = {name: start(name) for name in ("temporal", "fusion")}, None
        while True:
            # Bodies that the temporal node sends before it has found us would be lost.
            if "player" not in nodes and f"{namespace[1:]}/temporal: bodies" in heard:
                nodes["player"] = start("player")
                listener.destroy_subscription(reports)
            ended = "player" in nodes and nodes["player"].poll() is not None
            executor.spin_once(0.3)
            if failed := [name for name, process in nodes.items() if process.poll()]:
                raise HmrError(f"The {failed[0]} node stopped. Its own message is above.")
            if ended and not received:
                return
            while received:
                frame = received.pop(0)
                first = frame.stamp if first is None else first
                bodies = tuple(replace(body, measured=body.measured - first) for body in frame.bodies)
                yield replace(frame, stamp=frame.stamp - first, bodies=bodies)
