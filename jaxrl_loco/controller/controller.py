"""The trained controller: everything between a robot's sensors and its motors."""

import math
from collections.abc import Mapping

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.controller.policies import JaxPolicy, OnnxPolicy, is_onnx
from jaxrl_loco.core.policy import Policy
from jaxrl_loco.errors import InputError
from jaxrl_loco.paths import PathLike
from jaxrl_loco.pretrained import locate_export
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import open_run


def load_controller(run: PathLike, *, config: Config | PathLike | None = None) -> "Controller":
    """The controller at a run's newest checkpoint, or in an exported file.

    Args:
        run: a run, `"latest"`, or a `controller.onnx`.
        config: if a run's actor uses your own functions, the config that defines them.
    """
    return Controller(
        OnnxPolicy(locate_export(run)) if is_onnx(run) else JaxPolicy(open_run(run, config))
    )


class Controller:
    """Call `step` every `control_dt` seconds, and send its targets to PD motors.

    Attributes:
        joint_names: the order of every joint vector.
        kp, kd: the motor gains that it was trained with, a value a joint.
        home: the standing pose, rad.
        start_pose: where the joints should be at the first step: `home`, or a clip's first frame.
        control_dt: seconds.
        wheels: the joints whose targets are speeds, rad/s. Their kp is 0, and their motors apply
            kd * (target - speed).
        imu_quat: the IMU's orientation in the base, w x y z. `gyro` and `gravity` are in its frame.
        torque_joints: those whose targets are torques, N m. Their kp and kd are 0.
        signal_shapes, signal_sizes: of each signal that `step` needs, by name.
        memory_slice: the part of a state that is the network's memory, to read or to set.

    One from an outside environment has only the last three, and gives a flat action: the floats,
    and then each choice's index from 0.
    """

    def __init__(self, policy: Policy | OnnxPolicy) -> None:
        if facts := policy.facts:
            self.joint_names: list[str] = facts["joint_names"]
            self.kp = np.array(facts["kp"], np.float32)
            self.kd = np.array(facts["kd"], np.float32)
            self.home = np.array(facts["home"], np.float32)
            self.start_pose = np.array(facts["start_pose"], np.float32)
            self.control_dt: float = facts["control_dt"]
            self.wheels: list[str] = facts.get("wheels", [])
            self.torque_joints: list[str] = facts.get("torque_joints", [])
            self.imu_quat = np.array(facts.get("imu_quat", (1, 0, 0, 0)), np.float32)
        self.signal_shapes = dict(policy.signal_shapes)
        self.signal_sizes = {name: math.prod(x) for name, x in self.signal_shapes.items()}
        self.memory_slice = slice(policy.state_size - policy.memory_size, policy.state_size)
        self._shapes = self.signal_shapes | {"state": (policy.state_size,)}
        self._step = jax.jit(policy) if isinstance(policy, Policy) else policy

    def initial_state(self) -> np.ndarray:
        return np.zeros(self._shapes["state"], np.float32)

    def step(
        self, state: ArrayLike, signals: Mapping[str, ArrayLike]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next state, and the joint targets in radians, or in rad/s for `wheels`.

        For walking, `signals` holds `gyro` (rad/s) and the unit `gravity` vector in the IMU's
        frame, `joint_pos`, `joint_vel`, and the `command` (forward m/s, left m/s, yaw rad/s).
        """
        given = {**signals, "state": state}
        arrays = {}
        for name, shape in self._shapes.items():
            if name not in given or np.shape(given[name]) != shape:
                found = f"has shape {np.shape(given[name])}" if name in given else "is missing"
                wanted = f"an array {shape}" if shape[1:] else f"a vector of {shape[0]} numbers"
                raise InputError(f"{name!r} {found}. Give {wanted}.")
            arrays[name] = np.asarray(given[name], np.float32)
            if not np.isfinite(arrays[name]).all():
                raise InputError(
                    f"{name!r} is not finite, and would spoil the state for good. Leave out this "
                    "step, or stop the robot."
                )
        next_state, targets = self._step(arrays.pop("state"), arrays)
        return np.array(next_state), np.array(targets)
