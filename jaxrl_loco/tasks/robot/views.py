"""What a term is shown: one robot, at one moment. docs/terms.md lists it all.

J counts the joints that the policy drives, F the feet, and A the actions, which are one a joint
unless `Tracking.steered` names fewer.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.physics.state import Bodies
from jaxrl_loco.tasks.robot.kinematics import Legs

# One name or pattern, such as "*_calf", or several.
Names = str | Sequence[str]

_noted: contextvars.ContextVar[set[str]] = contextvars.ContextVar("noted")


class Reference(struct.PyTreeNode):
    """A clip at one moment: what the `Situation`'s fields of these names should be."""

    gyro: jax.Array
    gravity: jax.Array
    joint_pos: jax.Array
    joint_vel: jax.Array
    base_pos: jax.Array
    base_vel: jax.Array
    foot_height: jax.Array
    bodies: Bodies


class HeldBall(struct.PyTreeNode):
    """In the world's frame, where z is up."""

    offset: jax.Array  # [3] m, from its place in the home pose
    vel: jax.Array  # [3] m/s
    spin: jax.Array  # [3] rad/s, from how far it turned over the control step
    radius: jax.Array  # [] m
    mass: jax.Array  # [] kg


class Senses(struct.PyTreeNode):
    """Sensor readings, and what else the controller knows. In training, the first five carry noise.

    A field that the task has no use for is None.
    """

    gyro: jax.Array  # [3] rad/s, base frame
    gravity: jax.Array  # [3] projected gravity: a unit vector, base frame; (0, 0, -1) when level
    joint_pos: jax.Array  # [J] rad
    joint_vel: jax.Array  # [J] rad/s
    height_scan: jax.Array  # [S] m; in Senses it is None, unless task.height_scan.measured
    command: jax.Array  # [3] forward m/s, left m/s, yaw rad/s; or the axis to spin a ball about
    command_parts: dict[str, jax.Array]  # each of task.command_parts, by name
    moving: jax.Array  # [] bool: the command is not to stand
    phase: jax.Array  # [] the gait clock, in [0, 1)
    swing: jax.Array  # [F] the gait's wish: 0 in stance, rising to 1 at the top of a swing
    frame: jax.Array  # [] the number of the clip's frame, from 0
    last_action: jax.Array  # [A] the action most recently taken
    home: jax.Array  # [J] default joint positions, rad
    reference: Reference  # the clip now
    upcoming: Reference  # the clip `task.look_ahead` seconds on
    joint_names: tuple[str, ...] = struct.field(pytree_node=False)  # the order of every [J]
    joint_feet: tuple[int, ...] = struct.field(pytree_node=False)  # each joint's place in [F]
    control_dt: float = struct.field(pytree_node=False)  # s
    _legs: Legs = struct.field(pytree_node=False)

    @property
    def sole_points(self) -> jax.Array:
        """[P, 3] m: each foot sphere's centre in the base's frame, from `joint_pos`."""
        return self._legs.sole_points(self.joint_pos - self.home)

    @property
    def soles(self) -> np.ndarray:
        """[F, S]: each foot's places in `sole_points`."""
        return self._legs.soles

    def joints(self, names: Names) -> np.ndarray:
        """The places in every [J] of the joints with these names or patterns."""
        found = _matching(names, self.joint_names, "driven joint")
        return np.array([self.joint_names.index(name) for name in found])

    def part(self, name: str) -> jax.Array:
        """One of `command_parts`."""
        if name not in self.command_parts:
            raise InputError(
                f"task.command_parts has no {name!r}. {suggest(name, self.command_parts)}"
            )
        return self.command_parts[name]


class Situation(Senses):
    """Privileged state: all of `Senses` without noise, and what only a simulator knows."""

    base_pos: jax.Array  # [3] m, world frame
    base_quat: jax.Array  # [4] w, x, y, z: from the base's frame to the world's
    heading: jax.Array  # [] rad, from the world's x towards its y
    base_height: jax.Array  # [] m, above the ground under it
    roughness: jax.Array  # [] of the tile that it started on: 0 if flat, and 1 at the top level
    base_vel: jax.Array  # [3] m/s, base frame
    foot_height: jax.Array  # [F] m, of each sole above the floor
    ground_rise: jax.Array  # [F] m, from the ground under each foot to the highest 15 cm from it
    foot_vel: jax.Array  # [F, 3] m/s, world frame
    foot_contact: jax.Array  # [F] bool
    touchdown: jax.Array  # [F] bool: the foot has landed on this step
    air_time: jax.Array  # [F] s in the air so far, or in all on the step of a touchdown
    contact_time: jax.Array  # [F] s on the ground so far
    joint_acc: jax.Array  # [J] rad/s^2, over the control step
    joint_torque: jax.Array  # [J] N m
    peak_torque: jax.Array  # [J] N m, the largest size over the control step
    joint_limits: jax.Array  # [J, 2] rad
    torque_limits: jax.Array  # [J, 2] N m
    lift: jax.Array  # [J] rad: the change from home that lifts a foot
    bodies: Bodies  # those that a clip is tracked by
    ball: HeldBall
    action_change: jax.Array  # [A] the last action less the one before it
    previous_actions: jax.Array  # [2, A] the two before `last_action`, newest first
    friction: jax.Array  # [2] against sliding, and against twisting (m)
    standing_height: jax.Array  # [] m, of the base in the home pose
    fallen: jax.Array  # [] bool: this step ends the episode as a failure
    task_state: Any  # whatever the task's own environment keeps
    body_names: tuple[str, ...] = struct.field(pytree_node=False)
    _requested: dict[str, jax.Array]

    @property
    def foot_force(self) -> jax.Array:
        """[F, 3] N on each foot, world frame."""
        return self._request("foot_force", (len(self.foot_height), 3))

    @property
    def self_contacts(self) -> jax.Array:
        """[] how many contacts there are between the robot's own parts."""
        return self._request("self_contacts", ())

    def contact_force(self, bodies: Names, feet: bool = True) -> jax.Array:
        """[K, 3] N on each of these bodies, world frame; with or without that on its foot."""
        names = _matching(bodies, self.body_names, "body")
        forces = jnp.stack([self._request(f"force {name}", (2, 3)) for name in names])
        return forces.sum(axis=1) if feet else forces[:, 0]

    def body_poses(self, bodies: Names) -> Bodies:
        """Where these bodies are, and how fast they move."""
        names = _matching(bodies, self.body_names, "body")
        rows = jnp.stack([self._request(f"pose {name}", (10,)) for name in names])
        in_world = Bodies(*jnp.split(rows, [3, 7], axis=1))
        if self.base_pos is None:
            return in_world
        return in_world.seen_from(jnp.concatenate([self.base_pos, self.base_quat]))

    def _request(self, name: str, shape: tuple[int, ...]) -> jax.Array:
        if name in self._requested:
            return self._requested[name]
        if (noted := _noted.get(None)) is None:
            raise InputError(
                f"The simulator reads {name!r} only if a term of the task does. Add yours to the "
                "config, as a Metric if it is only to be looked at."
            )
        noted.add(name)
        return jnp.zeros(shape)


View = TypeVar("View", bound=Senses)


def view_of(kind: type[View], **known: Any) -> View:
    """With None for all that is not known."""
    blanks: Any = dict.fromkeys(field.name for field in dataclasses.fields(kind))
    return kind(**blanks | known)


@contextlib.contextmanager
def noting_requests() -> Iterator[set[str]]:
    """Meanwhile, a reading that the scene lacks is zeros, and its name goes in this set."""
    token = _noted.set(set())
    try:
        yield _noted.get()
    finally:
        _noted.reset(token)


def _matching(patterns: Names, known: Sequence[str], kind: str) -> list[str]:
    found: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = [name for name in known if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise InputError(
                f"A term names {pattern!r}, which is no {kind}. {suggest(pattern, known)}"
            )
        found += matches
    if not found:
        raise InputError(f"A term names no {kind}. Give a name, or a pattern such as '*'.")
    return list(dict.fromkeys(found))
