"""What a term is shown: one robot, at one moment. docs/terms.md lists it all.

J counts the joints that the policy drives, F the feet, and A the actions.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from chex import ArrayTree
from flax import struct

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.kinematics import Legs
from jaxrl_loco.motion.library import Reference
from jaxrl_loco.names import Names, indices, matching
from jaxrl_loco.physics.ground import FlatGround, RoughGround
from jaxrl_loco.physics.range_sensors import DepthCamera
from jaxrl_loco.physics.rays import RayCaster
from jaxrl_loco.physics.state import Bodies, FreeBody, Rays

_noted: contextvars.ContextVar[set[str]] = contextvars.ContextVar("noted")


class Tick(struct.PyTreeNode):
    """What a clock gives: these fields of `Senses`."""

    neutral: jax.Array | None = None  # None is the home pose
    phase: jax.Array | None = None
    moving: jax.Array | None = None
    swing: jax.Array | None = None
    frame: jax.Array | None = None
    reference: Reference | None = None
    upcoming: Reference | None = None


class Motors(struct.PyTreeNode):
    """What an actuator is shown of its K joints, on one physics step."""

    target: jax.Array  # [K] rad, as it arrives
    joint_pos: jax.Array  # [K] rad
    joint_vel: jax.Array  # [K] rad/s
    kp: jax.Array  # [K] N m/rad
    kd: jax.Array  # [K] N m s/rad
    torque: jax.Array  # [K] N m: the PD law's, or an earlier actuator's
    torque_limits: jax.Array  # [K, 2] N m
    physics_dt: float = struct.field(pytree_node=False)  # s


class HeldBall(struct.PyTreeNode):
    """The ball in a hand, in the world's frame."""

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
    sensors: dict[str, Any]  # the rest of task.sensors, by name
    command: jax.Array  # [3] forward m/s, left m/s, yaw rad/s; or the axis to spin a ball about
    command_parts: dict[str, jax.Array]  # each of task.command_parts, by name
    moving: jax.Array  # [] bool: the command is not to stand
    phase: jax.Array  # [] the gait clock, in [0, 1)
    swing: jax.Array  # [F] the gait's wish: 0 in stance, rising to 1 at the top of a swing
    frame: jax.Array  # [] the number of the clip's frame, from 0
    last_action: jax.Array  # [A] the action most recently taken
    home: jax.Array  # [J] default joint positions, rad
    neutral: jax.Array  # [J] rad: the joint targets for an action of zero
    lift: jax.Array  # [J] rad: the change from home that lifts a foot
    reference: Reference  # the clip now
    upcoming: Reference  # the clip `task.look_ahead` seconds on
    joint_names: tuple[str, ...] = struct.field(pytree_node=False)  # the order of every [J]
    joint_feet: tuple[int, ...] = struct.field(pytree_node=False)  # each joint's place in [F]
    gait_offsets: tuple[float, ...] = struct.field(pytree_node=False)  # each foot's, in the cycle
    control_dt: float = struct.field(pytree_node=False)  # s
    camera: DepthCamera | None = struct.field(pytree_node=False)  # the task's
    _legs: Legs = struct.field(pytree_node=False)
    _acting: tuple[int, ...] = struct.field(pytree_node=False)

    @property
    def acting(self) -> np.ndarray | slice:
        """In an action's function, the places in every [J] of that entry's joints."""
        return slice(None) if len(self._acting) == len(self.home) else np.array(self._acting, int)

    @property
    def sole_points(self) -> jax.Array:
        """[P, 3] m: each foot sphere's centre in the base's frame, from `joint_pos`."""
        return self._legs.sole_points(self.joint_pos - self.home)

    @property
    def soles(self) -> np.ndarray:
        """[F, S]: each foot's places in `sole_points`."""
        return self._legs.soles

    def joints(self, names: Names) -> np.ndarray:
        """Return the places in every [J] of the joints with these names or patterns."""
        return indices(names, self.joint_names, "driven joint")

    def part(self, name: str) -> jax.Array:
        """Return one of `command_parts`."""
        return _look_up(self.command_parts, name, "task.command_parts has no")

    def sensor(self, name: str) -> Any:
        """Return what one of `task.sensors` reads."""
        if name not in self.sensors and getattr(self, name, None) is not None:
            return getattr(self, name)
        return _look_up(self.sensors, name, f"{type(self).__name__} has no sensor")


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
    kp: jax.Array  # [J] N m/rad, this robot's
    kd: jax.Array  # [J] N m s/rad
    objects: dict[str, FreeBody]  # the loose ones
    bodies: Bodies  # those that a clip is tracked by
    ball: HeldBall
    action_change: jax.Array  # [A] the last action less the one before it
    previous_actions: jax.Array  # [2, A] the two before `last_action`, newest first
    friction: jax.Array  # [2] against sliding, and against twisting (m)
    standing_height: jax.Array  # [] m, of the base in the home pose
    fallen: jax.Array  # [] bool: this step ends the episode as a failure
    task_state: dict[str, ArrayTree]  # what resets and events keep, from one episode to the next
    body_names: tuple[str, ...] = struct.field(pytree_node=False)
    physics_dt: float = struct.field(pytree_node=False)  # s
    ground: FlatGround | RoughGround = struct.field(pytree_node=False)  # with `height(xy)`
    has_scenery: bool = struct.field(pytree_node=False)  # fixed objects, which `ground` leaves out
    _caster: RayCaster = struct.field(pytree_node=False)
    _qpos: jax.Array
    _requested: dict[str, jax.Array]

    @property
    def foot_force(self) -> jax.Array:
        """[F, 3] N on each foot, world frame."""
        return self._request("foot_force", (len(self.foot_height), 3))

    @property
    def self_contacts(self) -> jax.Array:
        """[] how many contacts there are between the robot's own parts."""
        return self._request("self_contacts", ())

    @property
    def angular_momentum(self) -> jax.Array:
        """[3] kg m^2/s, of the whole robot about its centre of mass, world frame."""
        return self._request("momentum", (3,))

    def body_spins(self, bodies: Names) -> jax.Array:
        """[K, 3] rad/s: these bodies' angular velocities, world frame."""
        names = matching(bodies, self.body_names, "body")
        return jnp.stack([self._request(f"spin {name}", (3,)) for name in names])

    def contact_force(self, bodies: Names, feet: bool = True) -> jax.Array:
        """[K, 3] N on each of these bodies, world frame; with or without that on its foot."""
        names = matching(bodies, self.body_names, "body")
        forces = jnp.stack([self._request(f"force {name}", (2, 3)) for name in names])
        return forces.sum(axis=1) if feet else forces[:, 0]

    def body_poses(self, bodies: Names) -> Bodies:
        """Return where these bodies are, and how fast they move."""
        names = matching(bodies, self.body_names, "body")
        rows = jnp.stack([self._request(f"pose {name}", (10,)) for name in names])
        in_world = Bodies(*jnp.split(rows, [3, 7], axis=1))
        if self.base_pos is None:
            return in_world
        return in_world.seen_from(jnp.concatenate([self.base_pos, self.base_quat]))

    def cast(self, rays: Rays, pose: jax.Array, is_due: jax.Array | bool = True) -> jax.Array:
        """[N] m along each ray to the nearest surface; 0 if none is in reach, or it is not due.

        `pose` [7] is their frame's place from the base and its quaternion, in the world's axes.
        """
        return self._caster(rays, self._qpos, pose, jnp.asarray(is_due))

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
    """Make a view with None for all that is not known."""
    blanks: Any = dict.fromkeys(field.name for field in dataclasses.fields(kind))
    return kind(**blanks | {"sensors": {}, "command_parts": {}} | known)


def with_sensors(view: View, values: Mapping[str, ArrayTree]) -> View:
    """Put each value in the empty field of its name, unless a clock's, and else in `sensors`."""
    empty = {name for name, x in vars(view).items() if x is None} - Tick.__annotations__.keys()
    fields = {name: x for name, x in values.items() if name in empty}
    others = {name: x for name, x in values.items() if name not in fields}
    return view.replace(**fields, sensors=view.sensors | others)


def with_commands(view: View, signals: Mapping[str, jax.Array]) -> View:
    """Put the signal named `command` in its own field, and the others in `command_parts`."""
    parts = dict(signals)
    return view.replace(command=parts.pop("command", None), command_parts=parts)


@contextlib.contextmanager
def noting_requests() -> Iterator[set[str]]:
    """Meanwhile, a reading that the scene lacks is zeros, and its name goes in this set."""
    token = _noted.set(set())
    try:
        yield _noted.get()
    finally:
        _noted.reset(token)


def _look_up(table: Mapping[str, Any], name: str, problem: str) -> Any:
    if name not in table:
        raise InputError(f"{problem} {name!r}. {suggest(name, table)}")
    return table[name]
