"""What can be evaluated or watched: a run, or the ONNX file exported from one."""

import dataclasses
import hashlib
import os
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.controller.policies import OnnxPolicy, is_onnx
from jaxrl_loco.core.env import Env
from jaxrl_loco.errors import InputError
from jaxrl_loco.evaluation.evaluator import ActorPolicy, BatchPolicy, Evaluator, Trial
from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.memory import Memory
from jaxrl_loco.paths import PathLike
from jaxrl_loco.physics.engines.motrix import import_motrix
from jaxrl_loco.pretrained import locate_export
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import Run, actor_in, newest_agent, open_run
from jaxrl_loco.runs.manifest import with_code
from jaxrl_loco.runtime.host_call import call_host
from jaxrl_loco.tasks.evaluation import EvaluationBackend, Scenario
from jaxrl_loco.tasks.robot_task import RobotTask
from jaxrl_loco.tasks.tracking.task import Tracking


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


def load_run(
    path: PathLike, config: Config | PathLike | None = None, clips: PathLike | None = None
) -> LoadedRun:
    """`clips` is a file or a folder, for a general tracker to follow in place of its own."""
    if not is_onnx(path):
        run = open_run(path, config)
        return load_weights(Run(run.path, _following(run.config, clips)))
    onnx = OnnxPolicy(locate_export(path))
    trained_with = _following(with_code(onnx.config, config), clips)
    return LoadedRun(trained_with, _OnnxBatchPolicy(onnx, trained_with), None, None)


def _following(config: Config, clips: PathLike | None) -> Config:
    if clips is None:
        return config
    if not isinstance(config.task, Tracking):
        raise InputError("This controller follows no clips. Leave them out.")
    task = config.task.following(Clip(os.fspath(clips)), config.robot)
    return dataclasses.replace(config, task=task)


def load_weights(run: Run) -> LoadedRun:
    policy = ActorPolicy(run.config)
    env = run.config.evaluation(policy.groups, Scenario()).env
    return LoadedRun(run.config, policy, actor_in(newest_agent(run), policy.actor(env)), run)


class _OnnxBatchPolicy:
    """A `BatchPolicy` that sees only what a real robot would give the file."""

    groups: tuple[str, ...] = ()

    def __init__(self, onnx: OnnxPolicy, config: Config) -> None:
        self._onnx = onnx
        self._kept = config.robot_task().action_smoothing
        self._name = f"onnx {hashlib.sha256(onnx.content).hexdigest()}"

    def first_memory(self, env: Env, count: int) -> Memory:
        return jnp.zeros((count, self._onnx.state_size))

    def __call__(self, env: Env, weights: Weights | None, trial: Trial) -> tuple[Memory, jax.Array]:
        """The file gives no action, but keeps it in its state, smoothed, after the clock."""
        signals = env.signals(trial.state, trial.observation)
        memory = call_host(self._name, self._step_each, trial.memory, trial.memory, signals)
        smoothed = memory[:, 1 : 1 + env.action_space.size]
        return memory, (smoothed - self._kept * trial.state.pipeline.last_action) / (1 - self._kept)

    def _step_each(self, states: np.ndarray, signals: dict[str, np.ndarray]) -> np.ndarray:
        rows = ({name: x[index] for name, x in signals.items()} for index in range(len(states)))
        return np.stack([self._onnx(*inputs)[0] for inputs in zip(states, rows, strict=True)])
