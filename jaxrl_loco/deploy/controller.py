"""The trained controller: everything between a robot's sensors and its motors."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.networks.torsos import NO_MEMORY
from jaxrl_loco.physics.state import Signals
from jaxrl_loco.tasks.wiring import Wiring
from jaxrl_loco.training.experiment import Config
from jaxrl_loco.training.runs import PathLike, Run, load_actor, open_run


def load_controller(run: PathLike, *, config: Config | PathLike | None = None) -> "Controller":
    """The controller at a run's newest checkpoint.

    Args:
        run: a run, or `"latest"`.
        config: if the actor reads your own observation terms, the config that defines them.
    """
    return Controller(open_run(run, config))


class Controller:
    """Call `step` every `control_dt` seconds, and send its targets to PD motors.

    Attributes:
        joint_names: the order of every joint vector.
        kp, kd: the motor gains that it was trained with, a value a joint.
        home: the standing pose, rad.
        control_dt: seconds.
    """

    def __init__(self, run: Run) -> None:
        robot, task, networks = run.config.robot, run.config.task, run.config.networks
        self.joint_names = list(robot.joint_names)
        self.kp, self.kd, self.home = map(robot.per_joint, (robot.kp, robot.kd, robot.home))
        self.control_dt = task.control_dt

        for group in networks.actor_inputs:
            if task.observations[group].privileged:
                raise InputError(
                    f"This run's actor reads the privileged group {group!r}, which no robot can "
                    "measure. Train with it out of networks.actor_inputs."
                )
        joints = len(self.joint_names)
        self._sizes = {
            "gyro": 3,
            "gravity": 3,
            "joint_pos": joints,
            "joint_vel": joints,
            "command": 3,
        }
        self._wiring = wiring = Wiring(task, robot)
        blank = {name: np.zeros(size, np.float32) for name, size in self._sizes.items()}
        example = wiring.senses(wiring.initial_state({}), *_split(blank))
        spaces = wiring.observation_spaces(networks.actor_inputs, example)

        self._actor = Actor(networks, spaces, wiring.action_space)
        self._weights = load_actor(run, self._actor)
        started = jnp.zeros(())
        flat, self._unflatten = ravel_pytree((wiring.initial_state(spaces), NO_MEMORY, started))
        self._state_size = flat.size
        self._compiled = jax.jit(self._step)

    def initial_state(self) -> np.ndarray:
        return np.zeros(self._state_size, np.float32)

    def step(
        self, state: ArrayLike, signals: Mapping[str, ArrayLike]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next state, and the joint targets in radians.

        `signals` holds `gyro` (rad/s) and the unit `gravity` vector in the base frame, `joint_pos`,
        `joint_vel`, and the `command` (forward m/s, left m/s, yaw rad/s).
        """
        given = {**signals, "state": state}
        arrays = {}
        for name, size in (self._sizes | {"state": self._state_size}).items():
            if name not in given or np.shape(given[name]) != (size,):
                found = f"has shape {np.shape(given[name])}" if name in given else "is missing"
                raise InputError(f"{name!r} {found}. Give a vector of {size} numbers.")
            arrays[name] = np.asarray(given[name], np.float32)
        next_state, targets, _ = self._compiled(arrays.pop("state"), arrays)
        return np.array(next_state), np.array(targets)

    def _step(
        self, state: jax.Array, signals: dict[str, jax.Array]
    ) -> tuple[jax.Array, jax.Array, Observation]:
        wiring, memory, started = self._unflatten(state)
        measured, command = _split(signals)
        senses = self._wiring.senses(wiring, measured, command)
        wiring, observation = self._wiring.observe(wiring, senses)
        memory, policy = self._actor(self._weights, memory, observation, started == 0)
        wiring, targets = self._wiring.act(wiring, policy.mode(), command)
        return ravel_pytree((wiring, memory, jnp.ones(())))[0], targets, observation


def _split(signals: dict[str, Any]) -> tuple[Signals, jax.Array]:
    measured = {name: value for name, value in signals.items() if name != "command"}
    return Signals(**measured), signals["command"]
