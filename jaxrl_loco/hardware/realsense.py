"""Depth frames from an Intel RealSense, through its maker's library."""

import contextlib
import threading
from collections.abc import Iterator

import numpy as np

from jaxrl_loco.errors import InputError, first_line, import_extra
from jaxrl_loco.hardware.control.camera import Intrinsics
from jaxrl_loco.hardware.control.signal_socket import Put

_MODE = (480, 270)  # the smallest that has a D400's whole view, on USB 2 as on USB 3
_HZ = 30
_WAIT_MILLISECONDS = 100


@contextlib.contextmanager
def streaming(put: Put) -> Iterator[None]:
    """Give `put` each frame in metres, on another thread. If frames stop, the signal goes stale."""
    rs = import_extra("pyrealsense2", "realsense")
    config = rs.config()
    config.enable_stream(rs.stream.depth, *_MODE, rs.format.z16, _HZ)
    try:
        pipeline = rs.pipeline()
        profile = pipeline.start(config)
        metres = profile.get_device().first_depth_sensor().get_depth_scale()
        lens = profile.get_stream(rs.stream.depth).as_video_stream_profile().get_intrinsics()
    except RuntimeError as error:
        raise InputError(
            f"The RealSense did not start ({first_line(error)}). Check its cable, and close any "
            "other program that uses it."
        ) from None
    intrinsics = Intrinsics(lens.fx, lens.fy, lens.ppx, lens.ppy)

    def forward() -> None:
        while not closed.wait(0.001):
            # `put` keeps its own refusals, and an unplugged camera may come back.
            with contextlib.suppress(RuntimeError, InputError):
                frame = pipeline.wait_for_frames(_WAIT_MILLISECONDS).get_depth_frame()
                put("depth", np.float32(metres) * np.asarray(frame.get_data()), intrinsics)

    closed = threading.Event()
    thread = threading.Thread(target=forward, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closed.set()
        thread.join()
        with contextlib.suppress(RuntimeError):
            pipeline.stop()
