"""All that one robot carries from a control step to the next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
from flax import struct

from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState, Signals
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.robot.calls import TermStates
from jaxrl_loco.tasks.robot.pipeline import IMU_SIGNALS, PipelineState
from jaxrl_loco.tasks.robot.randomisation import Sensors


class EnvParams(struct.PyTreeNode):
    """What it keeps from one episode to the next."""

    inertials: Inertials
    starts: Any = None  # what the task prepared for this robot to start from
    tuned: dict[str, jax.Array] = struct.field(default_factory=dict)  # by curriculum


class Start(NamedTuple):
    """How a task begins an episode, before its `resets`.

    Attributes:
        physics: the simulator's state.
        command: three numbers, if the pipeline has that signal.
        clock: the pipeline's.
        task_state: any pytree of arrays, for the task to keep.
        parts: by name, the first draws of any command parts that the task chooses itself.
    """

    physics: PhysicsState
    command: Any = None
    clock: Any = 0.0
    task_state: Any = None
    parts: Mapping[str, jax.Array] = {}


class Part(struct.PyTreeNode):
    """A command part."""

    drawn: jax.Array
    signal: jax.Array


class Force(struct.PyTreeNode):
    """An event's."""

    wrench: jax.Array  # [6]
    steps_left: jax.Array


class RobotState(struct.PyTreeNode):
    physics: PhysicsState
    hardware: Hardware
    delay: jax.Array  # [] physics steps
    in_transit: jax.Array  # [D, J] targets on their way to the motors
    sensors: Sensors
    pipeline: PipelineState
    command: Any  # [3], if the task has one
    parts: dict[str, Part]
    measured: Signals  # as the controller last saw them, noise and all
    air_time: Any  # [F] s, if it has feet
    contact_time: Any  # [F] s
    action_change: jax.Array  # [A]
    forces: dict[str, Force]
    terms: TermStates
    task_state: Any  # the task's own

    def commands(self) -> dict[str, jax.Array]:
        own = {} if self.command is None else {"command": self.command}
        return own | {name: part.signal for name, part in self.parts.items()}

    def with_commands(self, signals: Signals) -> dict[str, jax.Array]:
        return {name: x for name, x in vars(signals).items() if x is not None} | self.commands()

    def signals(self, robot: Robot) -> dict[str, jax.Array]:
        """What a deployed controller would be given now. It ignores the joints that it holds."""
        signals = self.with_commands(self.measured)
        if robot.imu_quat:
            signals = {
                k: x @ robot.imu_axes() if k in IMU_SIGNALS else x for k, x in signals.items()
            }
        resting: Any = {"joint_pos": robot.home, "joint_vel": 0}
        return {k: robot.widen(x, resting[k]) if k in resting else x for k, x in signals.items()}
