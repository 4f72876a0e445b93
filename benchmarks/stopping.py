"""How soon `hmr/separation` is zero once fusion has been killed, with the demo in four cameras.

.venv/bin/ros-env python benchmarks/stopping.py
"""

import time
from itertools import islice

from footage import there_and_back
from topics import running

from hmr_ros import Recording
from hmr_ros.msg import SeparationArray
from hmr_ros.nodes import messages
from hmr_ros.recordings.demo import demo_folder

RUNNING_S, KILLED_S = 6, 1


def trial(frames, rate):
    """Seconds from the kill to the first zero, and the number of faults before it."""
    folder, heard = demo_folder(), []
    with running(folder, Recording(folder).cameras, frames[0], {"separation_frames": ["world"]}) as (drivers, nodes, _):
        for number, images in enumerate(there_and_back(frames, (RUNNING_S + 1) * rate)):
            if number == rate:
                drivers.node.create_subscription(
                    SeparationArray, "hmr/separation", lambda message: heard.append((time.time(), message)), 10
                )
            drivers.send(images, time.time_ns())
            time.sleep(1 / rate)
        killed = time.time()
        nodes[0].kill()
        time.sleep(KILLED_S)
    zeros = [at for at, message in heard if message.fault and not message.separations[0].least_distance]
    return min(at for at in zeros if at > killed) - killed, sum(at < killed for at in zeros)


if __name__ == "__main__":
    header = messages.header(0, "camera")
    frames = [
        [messages.image(header, view.image.rgb(view.image.size)) for view in views]
        for views in islice(Recording(demo_folder()), 0, 60, 4)
    ]
    for rate in (3, 15) * 3:
        print("{} Hz: zero after {:.2f} s, and {} times before.".format(rate, *trial(frames, rate)), flush=True)
