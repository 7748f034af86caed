"""Carrying out resets and events."""

import jax
import jax.numpy as jnp
import optax

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.rotations import rotate
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.tasks.robot.calls import TermCalls
from jaxrl_loco.tasks.robot.state import Force, RobotState
from jaxrl_loco.tasks.robot.terms import Event, Intervention, Reset, Term
from jaxrl_loco.tasks.robot.views import Situation

_NO_FORCE = (0.0, 0.0, 0.0)


def after_reset(
    name: str, term: Reset, state: RobotState, s: Situation, scene: Scene, calls: TermCalls
) -> RobotState:
    change = _ask("resets", name, term, s, calls)
    if change.force is not None or change.torque is not None:
        raise InputError(f"task.resets.{name} gives a force, which takes time. Make it an Event.")
    return _apply(change, state, scene)


def after_event(
    name: str, term: Event, state: RobotState, s: Situation, scene: Scene, calls: TermCalls
) -> RobotState:
    happens = jnp.array(True)
    if term.every_seconds is not None:
        happens = jax.random.uniform(calls.key(f"event {name}")) < s.control_dt / term.every_seconds

    earlier = calls.states.get("events", {}).get(name, 0.0)
    change = _ask("events", name, term, s, calls)
    if term.takes("state"):
        calls.states["events"][name] = jnp.where(happens, calls.states["events"][name], earlier)

    changed = _apply(change, state, scene)
    moved = (changed.physics, changed.hardware)
    physics, hardware = optax.tree.where(happens, moved, (state.physics, state.hardware))
    state = state.replace(physics=physics, hardware=hardware)
    if change.force is None and change.torque is None:
        return state

    parts = [_NO_FORCE if x is None else x for x in (change.force, change.torque)]
    steps = jnp.maximum(jnp.round(term.lasts_seconds / s.control_dt), 1.0)
    new = Force(jnp.asarray(parts, float).ravel(), steps)
    force = optax.tree.where(happens, new, state.forces.get(name, new))
    return state.replace(forces=state.forces | {name: force})


def spend_forces(state: RobotState) -> tuple[RobotState, jax.Array | None]:
    """The state a control step later, and the wrench to apply meanwhile, if any event has one."""
    if not state.forces:
        return state, None
    acting = jnp.stack([(x.steps_left > 0) * x.wrench for x in state.forces.values()])
    forces = {name: x.replace(steps_left=x.steps_left - 1) for name, x in state.forces.items()}
    return state.replace(forces=forces), acting.sum(axis=0)


def _ask(table: str, name: str, term: Term, s: Situation, calls: TermCalls) -> Intervention:
    path = f"task.{table}.{name}"
    change = calls.call(table, name, term, s)
    if not isinstance(change, Intervention):
        raise InputError(f"{path} gave a {type(change).__name__}. Return an Intervention(...).")
    given = {field: jnp.asarray(x, float) for field, x in vars(change).items() if x is not None}
    for field, value in given.items():
        like = jnp.zeros(3) if field in ("force", "torque") else getattr(s, field)
        if like is None:
            raise InputError(f"{path} sets {field}, which this robot has not. Leave that out.")
        if value.shape != like.shape:
            raise InputError(f"{path} gives {field} of shape {value.shape}. Give {like.shape}.")
    return Intervention(**given)


def _apply(change: Intervention, state: RobotState, scene: Scene) -> RobotState:
    qpos = state.physics.qpos
    qvel = state.physics.qvel
    if change.base_pos is not None:
        qpos = qpos.at[:3].set(change.base_pos)
    if change.base_quat is not None:
        qpos = qpos.at[3:7].set(change.base_quat / jnp.linalg.norm(change.base_quat))
    if change.joint_pos is not None:
        qpos = qpos.at[scene.joint_qpos].set(change.joint_pos)
    if change.base_vel is not None:
        qvel = qvel.at[:3].set(rotate(qpos[3:7], change.base_vel))
    if change.gyro is not None:
        qvel = qvel.at[3:6].set(change.gyro)
    if change.joint_vel is not None:
        qvel = qvel.at[scene.joint_qvel].set(change.joint_vel)
    if change.friction is not None:
        state = state.replace(hardware=state.hardware.replace(friction=change.friction))
    return state.replace(physics=state.physics.replace(qpos=qpos, qvel=qvel))
