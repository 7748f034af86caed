"""The controller without its network: from signals to observations, and actions to targets.

Training and the deployed controller both run this code, on one robot at a time.
"""

import dataclasses
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.spaces import Mirror, Observation, Space, push_frame
from jaxrl_loco.physics.state import Signals
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.joystick import Joystick
from jaxrl_loco.tasks.terms import ObservationTerm
from jaxrl_loco.tasks.views import Senses

_AXIS_SIGNS = {"vector": (1, -1, 1), "rotation": (-1, 1, -1), "command": (1, -1, -1)}


class WiringState(struct.PyTreeNode):
    """All zeros at the start of an episode."""

    phase: jax.Array  # []
    last_action: jax.Array  # [J]
    history: dict[str, jax.Array]  # for each group, its earlier frames, newest first


class Wiring:
    def __init__(self, task: Joystick, robot: Robot) -> None:
        """Every joint vector here is of the driven joints alone."""
        robot = robot.only_driven()
        self._task, self._robot = task, robot
        self._home = robot.per_joint(robot.home)
        mirror = Mirror(np.array(robot.mirror_joints), np.array(robot.mirror_signs))
        self.action_space = Space(len(robot.joint_names), mirror if robot.mirror_joints else None)

    def observation_spaces(
        self, groups: Iterable[str], example: Senses, privileged_example: Senses | None = None
    ) -> dict[str, Space]:
        """Find each group's size and mirror image by tracing its terms on example views."""
        spaces = {}
        for name in groups:
            group = self._task.observations[name]
            view = privileged_example if group.privileged else example
            frame = [
                self._term_space(f"{name}.terms.{label}", term, jax.eval_shape(term.evaluate, view))
                for label, term in group.terms.items()
            ]
            space = Space.concatenate(frame * group.history)
            spaces[name] = dataclasses.replace(space, privileged=group.privileged)
        return spaces

    def initial_state(self, spaces: dict[str, Space]) -> WiringState:
        history = {}
        for name, space in spaces.items():
            frame_size = space.size // self._task.observations[name].history
            history[name] = jnp.zeros(space.size - frame_size)
        return WiringState(jnp.zeros(()), jnp.zeros_like(self._home), history)

    def senses(self, state: WiringState, signals: Signals, command: jax.Array) -> Senses:
        return Senses(
            **vars(signals),
            command=command,
            moving=self._moving(command),
            phase=state.phase,
            last_action=state.last_action,
            home=jnp.asarray(self._home),
        )

    def observe(
        self, state: WiringState, senses: Senses, situation: Senses | None = None
    ) -> tuple[WiringState, Observation]:
        """Build each group that the state was made for. Privileged ones need the situation."""
        observation, history = {}, {}
        for name, earlier in state.history.items():
            group = self._task.observations[name]
            view = situation if group.privileged and situation else senses
            frame = [term.evaluate(view).ravel() for term in group.terms.values()]
            observation[name], history[name] = push_frame(jnp.concatenate(frame), earlier)
        return state.replace(history=history), observation

    def act(
        self, state: WiringState, action: jax.Array, command: jax.Array
    ) -> tuple[WiringState, jax.Array]:
        """The joint targets for an action, and the state one control period later."""
        task, robot = self._task, self._robot
        action = jnp.clip(action, -task.action_limit, task.action_limit)
        phase = state.phase + task.gait_frequency * task.control_dt
        moving = self._moving(command)
        phase = jnp.where(moving, phase - jnp.floor(phase), 0.0)
        state = state.replace(phase=phase, last_action=action)
        swing = self.swing(phase, moving)[np.array(robot.joint_feet)]
        assist = task.gait_assist * robot.per_joint(robot.lift) * swing
        return state, self._home + assist + task.action_scale * action

    def action_for(self, state: WiringState, targets: jax.Array, command: jax.Array) -> jax.Array:
        """The inverse of `act`."""
        _, neutral = self.act(state, jnp.zeros_like(state.last_action), command)
        return (targets - neutral) / self._task.action_scale

    def swing(self, phase: jax.Array, moving: jax.Array) -> jax.Array:
        """For each foot, 0 in stance, rising to 1 at the top of its swing."""
        foot_phase = phase + np.array(self._robot.gait_offsets, np.float32)
        return moving * jnp.maximum(jnp.sin(2 * jnp.pi * foot_phase), 0)

    def _moving(self, command: jax.Array) -> jax.Array:
        if self._task.standing_below is None:
            return jnp.array(True)
        return jnp.abs(command).max() > self._task.standing_below

    def _term_space(self, path: str, term: ObservationTerm, value: jax.Array) -> Space:
        size = value.size
        if term.mirror is None:
            return Space(size)
        if term.mirror == "joints":
            space = self.action_space
        elif term.mirror == "feet":
            twins = self._robot.mirror_feet()
            space = Space(len(twins), Mirror(twins, np.ones(len(twins))))
        elif term.mirror == "scan":
            space = Space(self._task.height_scan.size, self._task.height_scan.mirror())
        else:
            uniform_signs = np.full(size, -1 if term.mirror == "negated" else 1)
            signs = np.array(_AXIS_SIGNS.get(term.mirror, uniform_signs))
            space = Space(len(signs), Mirror(np.arange(len(signs)), signs))
        if space.size != size:
            raise InputError(
                f"task.observations.{path} gives {size} numbers, but mirror={term.mirror!r} is "
                f"for {space.size}. Choose another mirror, or split the term."
            )
        return space
