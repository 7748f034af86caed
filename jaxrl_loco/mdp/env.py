"""A robot task as an `Env`: its scene and engine, built for the terms that it has."""

import dataclasses
import functools
from collections.abc import Collection

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.config.own_code import function_name
from jaxrl_loco.config.schema import Ignored
from jaxrl_loco.core.env import Env, Outcome
from jaxrl_loco.errors import InputError, suggest, users_code
from jaxrl_loco.mdp import curricula, keys
from jaxrl_loco.mdp.calls import TermCalls
from jaxrl_loco.mdp.interventions import intervene
from jaxrl_loco.mdp.pipeline import RobotPipeline
from jaxrl_loco.mdp.probes import Probes
from jaxrl_loco.mdp.state import EnvParams, RobotState
from jaxrl_loco.mdp.step import Mdp, reset, step
from jaxrl_loco.mdp.tables import Tables
from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.mdp.views import Senses, Situation, noting_requests
from jaxrl_loco.networks.spaces import Observation
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Engine, EngineOutput, Hardware, PhysicsState
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.robots.symmetry import check_mirror
from jaxrl_loco.runtime.probing import Fingerprint


class RobotEnv(Env):
    """A batch of simulated robots that do a task.

    Attributes:
        task: as the config has it.
        pipeline: the controller's side.
        scene: the model.
        simulator: its physics.
    """

    resets_any_rows = True

    def __init__(self, task: Tables, robot: Robot, physics: Physics) -> None:
        self.task = task
        self.pipeline = RobotPipeline(task, robot)
        self.episode_steps = round(task.episode_seconds / task.control_dt)

        # A first pass finds which costly readings the terms want, and only those are compiled.
        with noting_requests() as requests:
            self._build(physics, ())
        if requests:
            self._build(physics, requests)
        self.simulator = Simulator(self.scene, physics)
        self.observation_spaces = self.pipeline.spaces
        self.action_space = self.pipeline.action_space

    def draw_params(self, seed: int, count: int) -> EnvParams:
        inertials = self.task.randomisation.inertials(self.scene, seed, count)
        return EnvParams(inertials, self.task.first_task_state(self.scene, inertials, seed))

    def reset(
        self, env_params: EnvParams, key: jax.Array, last: RobotState | None = None
    ) -> tuple[RobotState, Observation]:
        reset_one = functools.partial(reset, self._mdp(env_params))
        count = len(env_params.inertials["body_mass"])
        return jax.vmap(reset_one)(env_params, last, keys.robot_keys(key, count))

    def step(
        self, env_params: EnvParams, state: RobotState, action: jax.Array, key: jax.Array
    ) -> tuple[RobotState, Outcome]:
        return self.step_in_detail(env_params, state, action, key)[:2]

    def step_in_detail(
        self, env_params: EnvParams, state: RobotState, action: jax.Array, key: jax.Array
    ) -> tuple[RobotState, Outcome, Situation]:
        return step(self._mdp(env_params), env_params, state, action, key)

    def intervene(self, state: RobotState, change: Intervention) -> RobotState:
        """Change a batch between two steps, as an event would. Each field has a row a robot."""
        return jax.vmap(functools.partial(intervene, scene=self.scene))(state, change)

    def signals(self, state: RobotState, observation: Observation) -> dict[str, jax.Array]:
        return self.pipeline.outward(state.signals)

    def first_curriculum(self) -> curricula.Stage | None:
        return curricula.first_stage(self.task)

    def next_curriculum(
        self, stage: curricula.Stage, steps: jax.Array, metrics: dict[str, jax.Array]
    ) -> tuple[curricula.Stage, dict[str, jax.Array]]:
        stage = curricula.next_stage(self.task, stage, steps, metrics)
        return stage, curricula.stage_metrics(stage)

    def with_curriculum(self, env_params: EnvParams, stage: curricula.Stage) -> EnvParams:
        count = len(env_params.inertials["body_mass"])
        tuned = {name: jnp.broadcast_to(x, (count, *x.shape)) for name, x in stage.values.items()}
        return env_params.replace(tuned=tuned)

    def examples(self, group: str) -> np.ndarray:
        """Show the group's own terms the task's example motions, in place of a robot."""
        groups = self.task.observations
        motions = self.task.examples(self.pipeline.whole_robot)
        if not motions:
            return super().examples(group)
        if group not in groups:
            raise InputError(f"There is no observation group {group!r}. {suggest(group, groups)}")
        if groups[group].history > 1 or groups[group].smoothing:
            raise InputError(
                f"Clips are judged in pairs of frames. Set task.observations.{group}.history=1, "
                "with no smoothing."
            )

        def observe(s: Situation) -> jax.Array:
            s = s.replace(**self.pipeline.knowledge(self.pipeline.initial_state()))
            return self.pipeline.frame(group, TermCalls({}), s)

        seen = map(jax.jit(jax.vmap(observe)), motions)
        return np.concatenate([np.stack([x[:-1], x[1:]], axis=1) for x in seen])

    def check_mirrors(self) -> None:
        if self.action_space.mirror:
            check_mirror(self.pipeline.whole_robot)
            Probes(self.pipeline, self.scene, *self._views).check_mirrors()

    def fingerprints(self) -> dict[str, Fingerprint]:
        return Probes(self.pipeline, self.scene, *self._views).fingerprints()

    def ignored(self) -> Ignored:
        ignored = {}
        if "ball" not in self.scene.objects:
            ignored["task.randomisation.ball_*"] = "this task has no ball"
        model = self.scene.model
        if np.count_nonzero(model.geom_bodyid) == len(self.scene.grips):
            ignored["physics.round_*"] = "only the feet collide"
        if not any(space.image for space in self.observation_spaces.values()):
            ignored["networks.*_convolutions"] = "this task has no images"
        return ignored

    def _mdp(self, env_params: EnvParams) -> Mdp:
        task = self.pipeline.task
        if env_params.tuned:
            task = curricula.tuned_task(self.task, {k: x[0] for k, x in env_params.tuned.items()})
            task = task.expanded(self.pipeline.whole_robot)
        return Mdp(task, self.pipeline, self.simulator, self._term_states)

    def _build(self, physics: Physics, requests: Collection[str]) -> None:
        """Make the scene, and trace a step to find the shapes of what the terms give and keep."""
        pipeline = self.pipeline
        self.scene = self.task.make_scene(
            pipeline.whole_robot, physics, requests, self._add_objects
        )
        self.simulator = Simulator(self.scene, dataclasses.replace(physics, engine=_motionless))
        self._term_states = {}
        pipeline.spaces = {}

        def one_step(env_params: EnvParams) -> tuple[RobotState, Senses, Situation]:
            key = jax.random.PRNGKey(0)
            state, _ = self.reset(env_params, key)
            state, _, s = self.step_in_detail(env_params, state, state.pipeline.last_action, key)
            state, s = jax.tree.map(lambda x: x[0], (state, s))
            return state, pipeline.senses(state.pipeline, state.signals), s

        state, senses, situation = jax.eval_shape(one_step, self.draw_params(0, 1))
        self._views = senses, situation
        self._term_states = state.terms
        self.part_sizes = {name: x.size for name, x in state.commands.items()}
        pipeline.prepare(self.task.observations, senses, situation)

    def _add_objects(self, spec: mujoco.MjSpec) -> None:
        for name, entry in self.pipeline.task.objects.items():
            what = f"task.objects.{name}: {function_name(entry.function)} failed"
            with users_code(what, "It adds geoms to the mujoco.MjsBody that it is given."):
                if entry.fixed:
                    body = spec.worldbody.add_frame(pos=entry.position)
                else:
                    body = spec.worldbody.add_body(name=name, pos=entry.position)
                    body.add_freejoint()
                entry.function(
                    body, **entry.params, **{"spec": spec} if entry.takes("spec") else {}
                )
                spec.copy().compile()


def _motionless(scene: Scene) -> Engine:
    """An engine that costs nothing to trace."""

    def engine(state: PhysicsState, _: object, hardware: Hardware, __: jax.Array) -> EngineOutput:
        sensor_data = jnp.zeros((len(state.qpos), scene.model.nsensordata))
        return EngineOutput(state, sensor_data, hardware.kp, {})

    return engine  # type: ignore[return-value]
