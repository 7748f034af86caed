"""What can be evaluated or watched: a run, or the ONNX file exported from one."""

import dataclasses
import hashlib
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.controller.policies import OnnxPolicy, is_onnx
from jaxrl_loco.envs.env import Env
from jaxrl_loco.errors import InputError
from jaxrl_loco.evaluation.evaluator import ActorPolicy, BatchPolicy, Evaluator, Trial
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.memory import Memory
from jaxrl_loco.paths import PathLike
from jaxrl_loco.physics.motrix import import_motrix
from jaxrl_loco.pretrained import locate_export
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import Run, actor_in, newest_agent, open_run
from jaxrl_loco.runs.manifest import with_code
from jaxrl_loco.runtime.host_call import call_host
from jaxrl_loco.tasks.evaluation import EvaluationBackend, Scenario
from jaxrl_loco.tasks.robot.task import RobotTask


@dataclasses.dataclass(frozen=True)
class LoadedRun:
    config: Config
    policy: BatchPolicy
    weights: Weights | None  # An ONNX file keeps its own.
    run: Run | None
    backend: EvaluationBackend = "native"

    def evaluator(self, scenario: Scenario) -> Evaluator:
        return Evaluator(
            self.config, self.policy, dataclasses.replace(scenario, backend=self.backend)
        )

    def on_backend(self, backend: EvaluationBackend) -> Self:
        if backend == "motrix":
            if not isinstance(self.config.task, RobotTask):
                raise InputError(
                    f"{type(self.config.task).__name__} brings its own physics, so it cannot run "
                    "on Motrix. Leave out the back end."
                )
            import_motrix()
        return dataclasses.replace(self, backend=backend)


def load_run(path: PathLike, config: Config | PathLike | None = None) -> LoadedRun:
    if not is_onnx(path):
        return load_weights(open_run(path, config))
    onnx = OnnxPolicy(locate_export(path))
    trained_with = with_code(onnx.config, config)
    return LoadedRun(trained_with, _OnnxBatchPolicy(onnx, trained_with), None, None)


def load_weights(run: Run) -> LoadedRun:
    policy = ActorPolicy(run.config)
    env = run.config.evaluation(policy.groups, Scenario()).env
    return LoadedRun(run.config, policy, actor_in(newest_agent(run), policy.actor(env)), run)


class _OnnxBatchPolicy:
    """A `BatchPolicy` that sees only what a real robot would give the file."""

    groups: tuple[str, ...] = ()

    def __init__(self, onnx: OnnxPolicy, config: Config) -> None:
        self._onnx = onnx
        self._robot = config.robot
        self._pipeline = config.robot_task().make_pipeline(config.robot)
        self._name = f"onnx {hashlib.sha256(onnx.content).hexdigest()}"

    def first_memory(self, env: Env, count: int) -> Memory:
        return jnp.zeros((count, self._onnx.state_size))

    def __call__(self, env: Env, weights: None, trial: Trial) -> tuple[Memory, jax.Array]:
        state = trial.state
        signals = state.signals(self._robot)
        like = trial.memory, signals["joint_pos"]
        memory, targets = call_host(self._name, self._step_each, like, trial.memory, signals)
        targets = targets[:, self._robot.driven_indices()]
        return memory, jax.vmap(self._pipeline.action_for)(
            state.pipeline, targets, state.commands()
        )

    def _step_each(
        self, states: np.ndarray, signals: dict[str, np.ndarray]
    ) -> tuple[np.ndarray, ...]:
        results = [
            self._onnx(state, {name: rows[index] for name, rows in signals.items()})
            for index, state in enumerate(states)
        ]
        return tuple(map(np.stack, zip(*results, strict=True)))
