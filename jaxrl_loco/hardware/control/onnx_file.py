"""An exported controller.onnx, run by ONNX Runtime."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxrl_loco.errors import InputError

_FACTS = (
    "joint_names", "kp", "kd", "home", "start_pose", "control_dt",
    "joint_limits", "command_range", "damping_kd", "wheels", "imu_quat", "clip_seconds",
    "clip_starts", "signal_ranges", "most_cornering", "torque_joints", "joint_frames", "camera",
    "reference_times", "standing_reference",
)  # fmt: skip


class OnnxFile:
    """Its step is `(state, signals) -> (state, output)`, on unbatched float32 arrays."""

    def __init__(self, path: Path) -> None:
        import onnxruntime  # Late, since it is an extra.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A pool would spin between steps, for no gain.
        try:
            self.content = path.read_bytes()
            self._session = onnxruntime.InferenceSession(
                self.content, options, ["CPUExecutionProvider"]
            )
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.stored_config = json.loads(metadata["jaxrl_loco"])
            self.memory_size = json.loads(metadata["memory_size"])
            self.facts = {name: json.loads(metadata[name]) for name in _FACTS if name in metadata}
        except Exception as error:  # The runtime's errors have no narrower class in common.
            reason = error.strerror if isinstance(error, OSError) else "damaged, or not ours"
            raise InputError(
                f"Cannot open {path} ({reason}). Give a controller.onnx that was written by "
                "python -m jaxrl_loco.export."
            ) from error
        self.signal_shapes = {x.name: tuple(x.shape[1:]) for x in self._session.get_inputs()}
        (self.state_size,) = self.signal_shapes.pop("state")
        self.signal_sizes = {name: math.prod(x) for name, x in self.signal_shapes.items()}
        self.output = self._session.get_outputs()[0].name

    def __call__(
        self, state: np.ndarray, signals: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        inputs = {name: signals[name].reshape(1, *x) for name, x in self.signal_shapes.items()}
        inputs["state"] = state[None]
        (state,), (targets,) = self._session.run(["next_state", self.output], inputs)
        return state, targets
