"""What can be examined or watched: a run, or the ONNX file exported from one."""

import dataclasses
import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.deploy.laws import OnnxLaw, is_onnx
from jaxrl_loco.envs.adapters.outside import Outside
from jaxrl_loco.paths import PathLike, expand_home
from jaxrl_loco.runtime.host_call import call_host
from jaxrl_loco.tasks.conditions import Occasion
from jaxrl_loco.training.exam import ActorDriver, Driver, Exam
from jaxrl_loco.training.experiment import Config
from jaxrl_loco.training.manifest import with_functions
from jaxrl_loco.training.recording import Recorder
from jaxrl_loco.training.runs import Run, load_actor, open_run


@dataclasses.dataclass(frozen=True)
class Subject:
    config: Config
    driver: Driver | Recorder  # An outside environment can only be recorded as it is.
    weights: Any
    run: Run | None

    def exam(self, occasion: Occasion) -> Exam:
        self.config.robot_task()  # It refuses any other.
        assert not isinstance(self.driver, Recorder)
        return Exam(self.config, self.driver, occasion)


def open_subject(path: PathLike, config: Config | PathLike | None = None) -> Subject:
    if not is_onnx(path):
        return subject_of(open_run(path, config))
    law = OnnxLaw(expand_home(path))
    return Subject(with_functions(law.config, config), _OnnxDriver(law), None, None)


def subject_of(run: Run) -> Subject:
    is_outside = isinstance(run.config.task, Outside)
    driver: Recorder | ActorDriver = Recorder(run.config) if is_outside else ActorDriver(run.config)
    return Subject(run.config, driver, load_actor(run, driver.actor), run)


class _OnnxDriver:
    """A `Driver` that sees only what a real robot would give the file."""

    groups: tuple[str, ...] = ()

    def __init__(self, law: OnnxLaw) -> None:
        self._law, self._wiring = law, law.config.robot_task().wiring(law.config.robot)
        self._name = f"onnx {hashlib.sha256(law.content).hexdigest()}"

    def first_memory(self, count: int) -> jax.Array:
        return jnp.zeros((count, self._law.state_size))

    def __call__(self, weights: None, memory: Any, state: Any, observation: Any) -> tuple[Any, Any]:
        robot = self._law.config.robot
        signals = state.signals(robot)
        like = memory, signals["joint_pos"]
        memory, targets = call_host(self._name, self._step_each, like, memory, signals)
        targets = targets[:, robot.driven_indices()]
        return memory, jax.vmap(self._wiring.action_for)(state.wiring, targets, state.command)

    def _step_each(self, states: np.ndarray, signals: dict[str, np.ndarray]) -> tuple[Any, ...]:
        results = [
            self._law(state, {name: rows[index] for name, rows in signals.items()})
            for index, state in enumerate(states)
        ]
        return tuple(map(np.stack, zip(*results, strict=True)))
