"""One control step of any robot task, and the reset that begins an episode.

The physics takes the whole batch. All else is written for one robot, and vmapped.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_loco.core.env import Outcome
from jaxrl_loco.mdp import keys, sensing
from jaxrl_loco.mdp.actuation import actuate, delayed
from jaxrl_loco.mdp.calls import TermCalls, TermStates
from jaxrl_loco.mdp.commands import command_signals, draw_commands, resample_commands
from jaxrl_loco.mdp.interventions import apply_event, apply_reset, spend_forces
from jaxrl_loco.mdp.pipeline import RobotPipeline
from jaxrl_loco.mdp.state import EnvParams, RobotState
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.views import Situation, view_of, with_commands
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.scene import Readings
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import EngineOutput, Hardware, PhysicsState


class Mdp(NamedTuple):
    task: Tables  # with all its entries, and its settings where their curricula have them
    pipeline: RobotPipeline
    simulator: Simulator
    term_states: TermStates  # their shapes


def step(
    mdp: Mdp, env_params: EnvParams, before: RobotState, action: jax.Array, key: jax.Array
) -> tuple[RobotState, Outcome, Situation]:
    """Step a batch. The situation is the one that its rewards were computed from."""
    task, pipeline, simulator, _ = mdp
    scene = simulator.scene
    substeps = round(task.control_dt / scene.model.opt.timestep)

    def before_physics(state: RobotState, action: jax.Array) -> tuple[RobotState, jax.Array]:
        earlier = jnp.stack([state.pipeline.last_action, state.previous_actions[0]])
        controller, target = pipeline.act(state.pipeline, action, state.signals)
        in_transit, targets = delayed(state.in_transit, target, state.delay, substeps)
        # A motor's PD loop reads the same biased encoder, so it aims off by the bias.
        targets -= sensing.bias(task, "joint_pos", state) * ~(
            scene.is_wheel | pipeline.takes_torque
        )
        state = state.replace(pipeline=controller, previous_actions=earlier, in_transit=in_transit)
        return spend_forces(state), targets

    def after_physics(
        params: EnvParams,
        before: RobotState,
        state: RobotState,
        output: EngineOutput,
        key: jax.Array,
    ) -> tuple[RobotState, Outcome, Situation]:
        calls = TermCalls(state.terms, key)
        readings = scene.read(output, params.inertials)
        speed_gained = (state.physics.qvel - before.physics.qvel)[scene.joint_qvel]
        state = _time_feet(state, readings, task.control_dt).replace(
            hardware=state.hardware.replace(wrench=None)
        )
        world = _read_world(
            mdp, state, readings | {"joint_acc": speed_gained / task.control_dt}, calls
        )

        # The step is rewarded by the commands that the robot had. Only then may they change.
        s = _commanded(mdp, state, world, calls.fork())[1]
        outcome, s = _compute_rewards(task, s, calls)
        state = state.replace(draws=resample_commands(task, state.draws, calls))
        for name, term in task.events.items():
            state = apply_event(name, term, state, s, scene, calls)
        state, observation = _observe(mdp, state, world.replace(fallen=s.fallen), calls)

        troubles = {f"physics/{name}_rate": x for name, x in output.troubles.items()}
        outcome = outcome.replace(
            observation=observation, failed=output.failed, metrics=outcome.metrics | troubles
        )
        return state.replace(terms=calls.states), outcome, s

    state, targets = jax.vmap(before_physics)(before, action)
    state, output = actuate(task, simulator, env_params.inertials, state, targets)
    return jax.vmap(after_physics)(
        env_params, before, state, output, keys.robot_keys(key, len(action))
    )


def reset(
    mdp: Mdp, params: EnvParams, last: RobotState | None, key: jax.Array
) -> tuple[RobotState, Observation]:
    """Begin one robot's episode at home, and apply the resets in order."""
    scene = mdp.simulator.scene
    state = _at_home(mdp, params if last is None else last, key)
    calls = TermCalls(state.terms, key)
    state = state.replace(draws=draw_commands(mdp.task, calls))
    for name, term in mdp.task.resets.items():
        readings = scene.read_state(state.physics, params.inertials)
        world = _read_world(mdp, state, readings, calls.fork())
        s = _commanded(mdp, state, world, calls.fork())[1]
        state = apply_reset(name, term, state, s, scene, calls)

    world = _read_world(mdp, state, scene.read_state(state.physics, params.inertials), calls)
    state, observation = _observe(mdp, state, world, calls)
    neutral = mdp.pipeline.senses(state.pipeline, state.signals).neutral
    in_transit = jnp.broadcast_to(neutral, state.in_transit.shape)
    return state.replace(in_transit=in_transit, terms=calls.states), observation


def _read_world(mdp: Mdp, state: RobotState, readings: Readings, calls: TermCalls) -> Situation:
    """Build a situation from the scene's readings and the sensors, with no commands yet."""
    scene = mdp.simulator.scene
    s = view_of(
        Situation,
        **{"joint_acc": jnp.zeros(scene.model.nu)} | readings,
        **mdp.pipeline.knowledge(state.pipeline),
        action_change=state.pipeline.last_action - state.previous_actions[0],
        previous_actions=state.previous_actions,
        friction=state.hardware.friction,
        kp=state.hardware.kp,
        kd=state.hardware.kd,
        fallen=jnp.array(False),
        task_state=state.task_state,
        body_names=scene.body_names,
        physics_dt=scene.model.opt.timestep,
        ground=scene.ground,
        has_scenery=scene.has_scenery,
        _caster=scene.caster,
    )
    if s.foot_contact is not None:
        touchdown = s.foot_contact & (state.air_time > 0)
        s = s.replace(touchdown=touchdown, air_time=state.air_time, contact_time=state.contact_time)
    return sensing.sample(mdp.task, state, s, calls)


def _commanded(
    mdp: Mdp, state: RobotState, world: Situation, calls: TermCalls
) -> tuple[RobotState, Situation]:
    """Compute the commands from their draws, and read the clock under them."""
    commands = command_signals(mdp.task, state.draws, world, calls)
    s, _ = mdp.pipeline.read_clock(with_commands(world, commands), state.pipeline.clock)
    return state.replace(commands=commands), s


def _compute_rewards(task: Tables, s: Situation, calls: TermCalls) -> tuple[Outcome, Situation]:
    """Run the terminations, then the rewards, which see `fallen`, and then the metrics."""

    def values_of(table: str) -> dict[str, jax.Array]:
        return {
            name: calls.shaped((), table, name, x, s) for name, x in getattr(task, table).items()
        }

    def any_ending(time_out: bool) -> jax.Array:
        fired = [x for name, x in endings.items() if task.terminations[name].time_out == time_out]
        return jnp.array(fired, bool).any()

    endings = {name: x > 0 for name, x in values_of("terminations").items()}
    s = s.replace(fallen=any_ending(time_out=False))

    values = values_of("rewards")
    metrics = {
        f"reward/{name}": term.weight * values[name] * math.prod(values[x] for x in term.gates)
        for name, term in task.rewards.items()
    }
    reward = task.control_dt * jnp.stack(list(metrics.values())).sum()
    if task.nonnegative_reward:
        reward = jnp.maximum(reward, 0)
    metrics |= {
        name if "/" in name else f"task/{name}": x for name, x in values_of("metrics").items()
    }
    truncated = any_ending(time_out=True)
    return Outcome({}, reward, s.fallen, metrics=metrics, truncated=truncated, endings=endings), s


def _observe(
    mdp: Mdp, state: RobotState, world: Situation, calls: TermCalls
) -> tuple[RobotState, Observation]:
    state, s = _commanded(mdp, state, world, calls)
    state = sensing.measure(mdp.task, state, s, calls)
    senses = mdp.pipeline.senses(state.pipeline, state.signals)
    controller, observation = mdp.pipeline.observe(state.pipeline, senses, s)
    return state.replace(pipeline=controller), observation


def _time_feet(state: RobotState, readings: Readings, dt: float) -> RobotState:
    """A foot's air time is its whole flight on the step that it lands, and zero after that."""
    contact = jnp.asarray(readings.get("foot_contact", jnp.zeros(0, bool)))
    flown = jnp.where(state.contact_time > 0, 0, state.air_time)
    return state.replace(
        air_time=jnp.where(contact, flown, flown + dt),
        contact_time=jnp.where(contact, state.contact_time + dt, 0),
    )


def _at_home(mdp: Mdp, past: EnvParams | RobotState, key: jax.Array) -> RobotState:
    scene, robot = mdp.simulator.scene, mdp.pipeline.robot
    randomisation = mdp.task.randomisation
    controller = mdp.pipeline.initial_state()
    kp, kd = (jnp.asarray(robot.per_joint(x)) for x in (robot.kp, robot.kd))
    at_rest, no_time = jnp.zeros(scene.model.nv), jnp.zeros(len(robot.feet))
    longest_delay = round(randomisation.longest_delay(scene.robot) / scene.model.opt.timestep)
    return RobotState(
        physics=PhysicsState(jnp.asarray(scene.home_qpos), at_rest, at_rest),
        hardware=Hardware(
            jnp.asarray(scene.model.geom_friction[scene.grips[0], :2], float), kp, kd
        ),
        delay=jnp.zeros(1 if randomisation.joint_delay is None else len(kp), int),
        in_transit=jnp.zeros((longest_delay, len(kp))),
        pipeline=controller,
        measured={},
        commands={},
        draws={},
        previous_actions=jnp.zeros((2, *controller.last_action.shape)),
        air_time=no_time,
        contact_time=no_time,
        terms=jax.tree.map(lambda x: jnp.zeros(x.shape), mdp.term_states),
        task_state=past.task_state,
        episode_key=jax.random.key_data(keys.named(key, "episode")),
    )
