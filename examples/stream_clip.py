"""Stream a G1's clip to `run_robot --signals=SOCKET`, as a mocap suit or a generator would.

python examples/stream_clip.py walk.csv SOCKET
"""

import sys
import time

import numpy as np

from jaxrl_loco import SignalSender, g1, read_clip

PERIOD = 0.02  # s


def stream(rows: np.ndarray, socket: str) -> None:
    sender = SignalSender(socket)
    began, was_sent = time.monotonic(), True
    for index, pose in enumerate(rows):
        time.sleep(max(began + index * PERIOD - time.monotonic(), 0))
        is_sent = sender.send("reference", [index * PERIOD, *pose])
        if was_sent and not is_sent:
            print(f"Nothing takes the poses. Is run_robot running with --signals={socket}?")
        was_sent = is_sent


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    stream(read_clip(sys.argv[1], g1(), PERIOD), sys.argv[2])
