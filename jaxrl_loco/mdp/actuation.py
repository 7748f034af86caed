"""From joint targets, through the delay line and the actuators, to a control step of physics."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.calls import TermCalls, TermStates
from jaxrl_loco.mdp.state import RobotState
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.views import Motors
from jaxrl_loco.names import indices
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import EngineOutput, Inertials

# At its very limit a motor counts as clamped, and the engines drop its damping.
_JUST_UNDER = 1 - 1e-4


def delayed(
    in_transit: jax.Array, target: jax.Array, delay: jax.Array, steps: int
) -> tuple[jax.Array, jax.Array]:
    """Send one target down a delay line, for some physics steps.

    `in_transit` [D, J] holds what was sent on the last D physics steps, oldest first. Returns its
    next value, and what the motors get on each step [steps, J], sent `delay` steps before.
    """
    sent = jnp.concatenate([in_transit, jnp.tile(target, (steps, 1))])
    first = len(in_transit) - delay
    if math.prod(first.shape) == 1:  # A CPU gathers whole rows much sooner.
        return sent[steps:], jax.lax.dynamic_slice_in_dim(sent, first.reshape(()), steps)
    return sent[steps:], jnp.take_along_axis(sent, first + np.arange(steps)[:, None], axis=0)


def actuate(
    task: Tables, simulator: Simulator, inertials: Inertials, state: RobotState, targets: jax.Array
) -> tuple[RobotState, EngineOutput]:
    """Simulate a batch under `targets` [B, S, J]. With no actuators, the engine's own PD acts."""
    if not task.actuators:
        output = simulator.step(state.physics, inertials, state.hardware, targets)
        return state.replace(physics=output.state), output

    def torques(state: RobotState, target: jax.Array) -> tuple[jax.Array, jax.Array, TermStates]:
        """The engines integrate the torque's slope against speed implicitly, which is stabler."""
        speed = state.physics.qvel[simulator.scene.joint_qvel]
        torque, slope, terms = jax.jvp(
            lambda speed: _run_actuators(task, simulator.scene, state, target, speed),
            (speed,),
            (jnp.ones_like(speed),),
            has_aux=True,
        )
        return torque, jnp.maximum(-slope, 0), terms

    def substep(state: RobotState, target: jax.Array) -> tuple[RobotState, EngineOutput]:
        torque, damping, terms = jax.vmap(torques)(state, target)
        output = simulator.exert(state.physics, inertials, state.hardware, torque, damping)
        return state.replace(physics=output.state, terms=terms), output

    # The first step stands apart only while the actuators' states are still to be found.
    if any(x.takes("state") for x in task.actuators.values()) and "actuators" not in state.terms:
        state = state.replace(terms=jax.vmap(torques)(state, targets[:, 0])[2])
    state, outputs = jax.lax.scan(substep, state, targets.swapaxes(0, 1))
    return state, outputs.over_substeps()


def _run_actuators(
    task: Tables, scene: Scene, state: RobotState, target: jax.Array, speed: jax.Array
) -> tuple[jax.Array, TermStates]:
    angle = state.physics.qpos[scene.joint_qpos]
    kp, kd = state.hardware.kp, state.hardware.kd
    limits = jnp.asarray(_JUST_UNDER * scene.torque_range)
    torque = jnp.where(scene.is_wheel, kd * target, kp * (target - angle)) - kd * speed

    calls = TermCalls(state.terms, keys.from_words(state.episode_key))
    names = scene.robot.only_driven().joint_names
    for name, term in task.actuators.items():
        joints = np.sort(indices(term.joints, names, "driven joint"))
        chosen = slice(None) if len(joints) == len(names) else joints
        fields = (x[chosen] for x in (target, angle, speed, kp, kd, torque, limits))
        motors = Motors(*fields, physics_dt=scene.model.opt.timestep)  # type: ignore[misc, arg-type]
        torque = torque.at[chosen].set(calls.shaped(joints.shape, "actuators", name, term, motors))
    low, high = limits.T
    return jnp.where(torque < low, low, jnp.where(torque > high, high, torque)), calls.states
