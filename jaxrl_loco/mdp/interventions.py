"""Carrying out resets and events."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.mdp.calls import TermCalls
from jaxrl_loco.mdp.state import RobotState
from jaxrl_loco.mdp.terms import Event, Intervention, Reset, Term
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.rotations import inverse, rotate
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.state import FreeBody, PhysicsState

_OWN_SHAPES = {"kick": (3,), "force": (3,), "torque": (3,), "clock": ()}
_TABLES = ("objects", "draws", "task_state")


def apply_reset(
    name: str, term: Reset, state: RobotState, s: Situation, scene: Scene, calls: TermCalls
) -> RobotState:
    change = _ask("resets", name, term, state, s, calls)
    if change.force is not None or change.torque is not None:
        raise InputError(f"task.resets.{name} gives a force, which takes time. Make it an Event.")
    return intervene(state, change, scene)


def apply_event(
    name: str, term: Event, state: RobotState, s: Situation, scene: Scene, calls: TermCalls
) -> RobotState:
    happens = jnp.array(True)
    if term.every_seconds is not None:
        happens = calls.is_due(f"event {name}", term.every_seconds, s.control_dt)

    earlier = calls.recall("events", name)
    change = _ask("events", name, term, state, s, calls)
    if term.takes("state"):
        calls.keep("events", name, jnp.where(happens, calls.recall("events", name), earlier))
    if change.force is not None or change.torque is not None:
        wrench = [jnp.zeros(3) if x is None else x for x in (change.force, change.torque)]
        steps = jnp.maximum(jnp.round(term.lasts_seconds / s.control_dt), 1.0)
        force = jnp.hstack([*wrench, steps])
        calls.keep("forces", name, jnp.where(happens, force, calls.recall("forces", name)))

    changed = intervene(state, change, scene)
    if changed.task_state.keys() != state.task_state.keys():
        raise InputError(
            f"task.events.{name} sets a task_state that no reset has. Set it there too."
        )
    return changed if term.every_seconds is None else optax.tree.where(happens, changed, state)


def spend_forces(state: RobotState) -> RobotState:
    """Apply the events' wrenches for one control step. Each is kept with its steps left."""
    forces = state.terms.get("forces")
    if not forces:
        return state
    wrench = sum((x[6] > 0) * x[:6] for x in forces.values())
    spent = {name: x.at[6].add(-1) for name, x in forces.items()}
    return state.replace(
        hardware=state.hardware.replace(wrench=wrench), terms=state.terms | {"forces": spent}
    )


def intervene(state: RobotState, change: Intervention, scene: Scene) -> RobotState:
    """Make one robot's changes, apart from forces."""
    of_hardware = {name: getattr(change, name) for name in ("friction", "kp", "kd")}
    hardware = state.hardware.replace(**{k: x for k, x in of_hardware.items() if x is not None})
    draws = {k: state.draws[k].at[: len(x)].set(x) for k, x in (change.draws or {}).items()}
    state = state.replace(
        physics=_moved(state.physics, change, scene),
        hardware=hardware,
        draws=state.draws | draws,
        task_state=state.task_state | (change.task_state or {}),
    )
    if change.clock is not None:
        state = state.replace(pipeline=state.pipeline.replace(clock=change.clock))
    if change.delay is not None:
        steps = jnp.clip(
            jnp.rint(change.delay / scene.model.opt.timestep), 0, len(state.in_transit)
        )
        state = state.replace(delay=jnp.broadcast_to(steps.astype(int), state.delay.shape))
    return state


def _moved(state: PhysicsState, change: Intervention, scene: Scene) -> PhysicsState:
    qpos, qvel = state.qpos, state.qvel
    if change.joint_pos is not None:
        if scene.linkage_slopes is not None:  # The passive joints of its linkages follow.
            qpos += (change.joint_pos - qpos[scene.joint_qpos]) @ scene.linkage_slopes
        qpos = qpos.at[scene.joint_qpos].set(change.joint_pos)
    if change.joint_vel is not None:
        qvel = qvel.at[scene.joint_qvel].set(change.joint_vel)

    for name, body in (change.objects or {}).items():
        place, dof = scene.objects[name]
        qpos = _placed(qpos, place, body.pos, body.quat)
        spin = (
            None if body.spin is None else rotate(inverse(qpos[place + 3 : place + 7]), body.spin)
        )
        qvel = _set(_set(qvel, dof, body.vel), dof + 3, spin)
    qpos = _placed(qpos, 0, change.base_pos, change.base_quat)
    velocity = None if change.base_vel is None else rotate(qpos[3:7], change.base_vel)
    qvel = _set(_set(qvel, 0, velocity), 3, change.gyro)
    if change.kick is not None:
        qvel += jnp.pad(change.kick, (0, len(qvel) - 3))
    return state.replace(qpos=qpos, qvel=qvel)


def _placed(
    qpos: jax.Array, start: int, pos: jax.Array | None, quat: jax.Array | None
) -> jax.Array:
    unit = None if quat is None else quat / jnp.linalg.norm(quat)
    return _set(_set(qpos, start, pos), start + 3, unit)


def _set(vector: jax.Array, start: int, values: jax.Array | None) -> jax.Array:
    if values is None:
        return vector
    return jnp.concatenate([vector[:start], values, vector[start + len(values) :]])


def _ask(
    table: str, name: str, term: Term, state: RobotState, s: Situation, calls: TermCalls
) -> Intervention:
    """Call a reset or an event, and check what it returns."""
    path = f"task.{table}.{name}"
    change = calls.call(table, name, term, s)
    if not isinstance(change, Intervention):
        raise InputError(f"{path} gave a {type(change).__name__}. Return an Intervention(...).")

    def checked(field: str, value: object, *shapes: tuple[int, ...]) -> jax.Array:
        array = jnp.asarray(value, float)
        if array.shape not in shapes:
            raise InputError(f"{path} gives {field} of shape {array.shape}. Give {shapes[0]}.")
        return array

    given: dict = {field: x for field, x in vars(change).items() if x is not None}
    for field in given.keys() - _TABLES:
        if field == "delay":
            given[field] = checked(field, given[field], (), state.delay.shape)
        elif field not in _OWN_SHAPES and getattr(s, field) is None:
            raise InputError(f"{path} sets {field}, which this robot has not. Leave that out.")
        else:
            shape = _OWN_SHAPES[field] if field in _OWN_SHAPES else np.shape(getattr(s, field))
            given[field] = checked(field, given[field], shape)
    for field, known in (("objects", s.objects), ("draws", state.draws)):
        for unknown in given.get(field, {}).keys() - known.keys():
            raise InputError(f"{path} sets {field}[{unknown!r}]. {suggest(unknown, known)}")
    given["draws"] = {k: jnp.asarray(x, float).ravel() for k, x in (change.draws or {}).items()}
    given["objects"] = {
        label: FreeBody(
            **{
                k: checked(k, x, (3 + (k == "quat"),))
                for k, x in vars(body).items()
                if x is not None
            }
        )
        for label, body in (change.objects or {}).items()
    }
    return Intervention(**given)
