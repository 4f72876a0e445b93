"""Each camera and its encoder node in a network namespace of its own, linked to fusion's by a lossy wire.

It needs root, iproute2 and nftables. The namespaces have no way to this machine's own network, and go when it ends.
The drivers have ROS's default QoS and no DDS profile.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

FPS = 10  # Four edges, their drivers and fusion must all fit into this machine's cores.
WARM_UP_S = 14
LOSS = (
    "add table ip lossy; add chain ip lossy in { type filter hook prerouting priority -500; }; "
    'add rule ip lossy in iifname != "lo" numgen random mod 100 < 5 drop'
)
PHASES = ("sound", "5% of the packets lost", "that, and one edge killed")


def ip(*words, inside=None):
    prefix = ["ip", "netns", "exec", inside] if inside else []
    return subprocess.run([*prefix, *words], check=True, capture_output=True, text=True).stdout


def started(stack, namespace, *command, **options):
    # Without a shared /dev/shm, or Fast DDS would go round the links.
    script = 'mount -t tmpfs none /dev/shm && exec "$@"'
    process = subprocess.Popen(
        ["ip", "netns", "exec", namespace, "sh", "-c", script, "-", *map(str, command)], **options
    )
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return process


def across_links(folder, cameras):
    """A row for each phase. In each, the recording is played once."""
    hub, spaces = f"hmr{os.getpid()}", [f"hmr{os.getpid()}e{number}" for number in range(len(cameras))]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ROS_LOCALHOST", "FASTRTPS", "FASTDDS"))}
    environment |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_DOMAIN_ID": "98"}
    with ExitStack() as stack:
        for space in (hub, *spaces):
            ip("ip", "netns", "add", space)
            stack.callback(ip, "ip", "netns", "delete", space)
            ip("ip", "link", "set", "lo", "up", inside=space)
        ip("ip", "link", "add", "name", "switch", "type", "bridge", inside=hub)
        for number, space in enumerate(spaces):
            ip(
                "ip",
                "link",
                "add",
                "name",
                f"port{number}",
                "type",
                "veth",
                "peer",
                "name",
                "wire",
                "netns",
                space,
                inside=hub,
            )
            ip("ip", "link", "set", f"port{number}", "master", "switch", "up", inside=hub)
        for number, (space, device) in enumerate([(hub, "switch"), *((space, "wire") for space in spaces)], 1):
            ip("ip", "address", "add", f"10.77.0.{number}/24", "dev", device, inside=space)
            ip("ip", "link", "set", device, "up", inside=space)
            ip("ip", "route", "add", "224.0.0.0/4", "dev", device, inside=space)
        start, me = time.time() + WARM_UP_S + 2 * len(cameras), [sys.executable, __file__]
        edges = [
            started(stack, s, *me, "edge", folder, name, start, env=environment)
            for s, name in zip(spaces, cameras, strict=True)
        ]
        robot = started(
            stack,
            hub,
            *me,
            "robot",
            folder,
            ",".join(cameras),
            start,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        lap, raw = map(float, robot.stdout.readline().split())

        def sent():
            return np.array(
                [
                    sum(
                        side["bytes"]
                        for side in json.loads(ip("ip", "-s", "-j", "link", "show", "wire", inside=s))[0][
                            "stats64"
                        ].values()
                    )
                    for s in spaces
                ]
            )

        shares = []
        for phase in range(len(PHASES)):
            time.sleep(max(start + phase * lap - time.time(), 0))
            if phase == 1:
                for space in (hub, *spaces):
                    ip("nft", LOSS, inside=space)
            if phase == 2:
                edges[0].terminate()
            before = sent()
            time.sleep(max(start + (phase + 1) * lap - time.time(), 0))
            shares.append(100 * (sent() - before).max() / raw)
        rows = json.loads(robot.stdout.readline())
    return {
        name: row | {"busiest link, % of raw": share} for name, row, share in zip(PHASES, rows, shares, strict=True)
    }


def lap_of(count):
    """The numbers of a lap's frames, forth and back."""
    numbers = list(range(0, count, 30 // FPS))
    return numbers + numbers[-2:0:-1]


def edge(folder, name, start):
    from topics import Drivers, images_of, spinning

    from hmr_ros.nodes.session import node_process

    frames, given = (
        images_of(folder, [name]),
        {"cameras": [f"/{name}"], "calibration": str(folder / "calibration.toml")},
    )
    with node_process("encoder", given, "--log-level", "error") as encoder:
        signal.signal(signal.SIGTERM, lambda *_: (encoder.kill(), sys.exit()))
        with spinning(f"driver_{name}") as node:
            drivers, lap = Drivers(node, [name], listening=False), lap_of(len(frames))
            for tick in range(-3 * FPS, len(PHASES) * len(lap)):
                time.sleep(max((due := start + tick / FPS) - time.time(), 0))
                drivers.send(frames[lap[max(tick, 0) % len(lap)]], round(due * 1e6) * 1000)


def robot(folder, cameras, start):
    from topics import Drivers, scored, spinning

    from hmr_ros import Recording
    from hmr_ros.messages.reading import nanoseconds_of
    from hmr_ros.nodes.session import node_process

    recording, given = Recording(folder, cameras=cameras), {"cameras": [f"/{name}" for name in cameras], "edges": True}
    lap = lap_of(recording.frames)
    print(len(lap) / FPS, 3 * len(lap) * np.prod(next(iter(recording))[0].image.size), flush=True)
    with (
        node_process("fusion", given, "--log-level", "error"),
        node_process("temporal", {}, "--log-level", "error"),
        spinning("robot") as node,
    ):
        heard, rows = Drivers(node, []).heard, []
        time.sleep(start + len(PHASES) * len(lap) / FPS + 1 - time.time())
    for phase in range(len(PHASES)):
        ticks = [round((start + (phase * len(lap) + tick) / FPS) * 1e6) * 1000 for tick in range(len(lap))]
        arrivals = {nanoseconds_of(message.header.stamp): (now, message) for now, message in heard}
        own = {tick: arrivals[stamp] for tick in ticks for stamp in arrivals if abs(stamp - tick) < 1e6}
        forth = dict(zip(lap[::-1], ticks[::-1], strict=True))
        stamps = [
            nanoseconds_of(own[forth[n]][1].header.stamp) if forth.get(n) in own else -1
            for n in range(recording.frames)
        ]
        median, worst = 1000 * np.percentile([now - tick / 1e9 for tick, (now, _) in own.items()] or [np.nan], [50, 99])
        row = {"answered, %": 100 * len(own) / len(lap), "delay, ms": median, "99%": worst}
        rows.append(row | scored(heard, stamps, folder))
    print(json.dumps(rows), flush=True)


if __name__ == "__main__":
    role, folder, names, start = sys.argv[1:]
    if role == "edge":
        edge(Path(folder), names, float(start))
    else:
        robot(Path(folder), names.split(","), float(start))
