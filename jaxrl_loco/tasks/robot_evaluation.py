"""Trying a robot on finer physics than it trained on, with its limbs colliding."""

import dataclasses
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from chex import ArrayTree

from jaxrl_loco.core.env import Outcome
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.mdp.state import EnvParams, RobotState
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.tasks.evaluation import Evaluation, EvaluationBackend, Results, StepRecord

EFFORT_UNITS = {"peak_torque": "N m", "peak_joint_speed": "rad/s", "return": ""}

_TIMESTEP = 0.002


class RobotEvaluation(Evaluation):
    env: RobotEnv
    restarts = False  # A viewer shows a fallen robot as it lies.

    def __init__(
        self,
        env: RobotEnv,
        measure: Callable[[StepRecord], Results],
        ghost: Callable[[Situation], jax.Array],
    ) -> None:
        super().__init__(env)
        self._measure = measure
        self._ghost = ghost

    def step(
        self, env_params: EnvParams, state: RobotState, action: jax.Array, key: jax.Array
    ) -> tuple[RobotState, Outcome, dict[str, ArrayTree]]:
        state, outcome, situation = self.env.step_in_detail(env_params, state, action, key)
        qpos = jnp.hstack([state.physics.qpos, jax.vmap(self._ghost)(situation)])
        return state, outcome, {"situation": situation, "qpos": qpos}

    def measure(self, records: StepRecord) -> Results:
        return self._measure(records)


def fine_physics(training: Physics, control_dt: float, backend: EvaluationBackend) -> Physics:
    longest = min(_TIMESTEP, training.timestep)
    return dataclasses.replace(
        Physics(threads=training.threads),
        backend=backend,
        timestep=control_dt / math.ceil(control_dt / longest - 1e-9),
        contacts="all",
        self_collision=True,
        friction_hardness=100.0,
        solver_iterations=50,
        weld_below=0,
    )


def totals(records: StepRecord) -> Results:
    earned = np.where(records.standing(), records.reward, 0).sum(axis=0)
    return {"return": float(earned.mean()), "episodes": len(earned)}


def peaks(records: StepRecord, steps: np.ndarray) -> Results:
    """Find the largest torque and joint speed, over the steps [T, B] that are true."""
    s = records.situation
    return {
        "peak_torque": float(s.peak_torque[steps].max(initial=0)),
        "peak_joint_speed": float(np.abs(s.joint_vel[steps]).max(initial=0)),
    }
