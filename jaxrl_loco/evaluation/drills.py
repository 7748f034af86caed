"""Putting a joystick controller through scripted trials, each with conditions of its own."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.overrides import override
from jaxrl_loco.errors import InputError
from jaxrl_loco.evaluation.evaluator import Trial
from jaxrl_loco.evaluation.loading import LoadedRun
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.mdp.state import EnvParams
from jaxrl_loco.mdp.terms import Intervention, Metric
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.physics.ground import RoughGround
from jaxrl_loco.physics.inertials import carrying
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.runtime.devices import compiler_options
from jaxrl_loco.tasks import terminations
from jaxrl_loco.tasks.conditions import LONGEST_DELAY, NOMINAL
from jaxrl_loco.tasks.evaluation import Scenario
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.tasks.rewards import joint_limits, self_collision
from jaxrl_loco.tasks.robot_task import Velocity

STAND = (0.0, 0.0, 0.0)
KERBS = Terrain(("kerbs", "flat"), levels=10, step_height=0.2, tile_size=3.4)

# A real robot's sensors on a good day.
_SENSORS = dataclasses.replace(
    NOMINAL,
    gyro_noise=0.1,
    gravity_noise=0.025,
    joint_pos_noise=0.005,
    joint_vel_noise=0.5,
    gravity_bias=0.02,
    joint_pos_bias=0.02,
    action_delay=(0.0, LONGEST_DELAY),
    start_pose_offset=0.0,
    start_speed=0.0,
)
_LEAST_FLIGHT = 0.07  # s. Anything shorter is a scuff, not a step.
_BATCH = 16
_CHUNK_STEPS = 25

_METRICS = {
    "on_stop": Metric(joint_limits, {"soft": 1.0}),
    "touching": Metric(self_collision),
    "struck": Metric(terminations.touching),
}


class Drill(NamedTuple):
    script: Sequence[tuple[float, Velocity]]  # seconds, and the command to hold for them
    kick: tuple[float, float] = (0.0, 0.0)  # m/s, added as the script's last command begins
    delay: float = 0.01  # s
    friction: float = 0.8
    payload: float = 0.0  # over the robot's mass
    kerb_level: int | None = None  # of `KERBS`; None is flat ground


class Seen(NamedTuple):
    """Of one drill, on each step up to its end or its fall: [T, ...]."""

    fell: np.ndarray
    velocity: np.ndarray  # as a command has it
    place: np.ndarray  # [T, 2] m
    on_stop: np.ndarray  # bool: a joint is past its limit
    touching: np.ndarray  # bool: two of its own parts
    struck: np.ndarray  # bool: something touches its base
    steps: np.ndarray  # [T, F] bool: the foot has landed from a real step
    targets: np.ndarray  # [T, J] rad


class DrillGround:
    """One compiled program plays every drill, a batch at a time."""

    def __init__(self, loaded: LoadedRun, seed: int) -> None:
        task = loaded.config.robot_task()
        if not isinstance(task, Joystick):
            raise InputError("Fitness is measured for the joystick task alone. Leave it out.")
        loaded = dataclasses.replace(
            loaded, config=override(loaded.config, {"task.metrics": _METRICS})
        )
        self._weights = loaded.weights
        self._evaluator = loaded.evaluator(Scenario(_SENSORS, STAND, terrain=KERBS))
        env = self._evaluator.env
        assert isinstance(env, RobotEnv)
        self._env = env
        self._keys = map(jax.random.PRNGKey, itertools.count(seed))
        robot = loaded.config.robot.only_driven()
        self.kp = robot.per_joint(robot.kp)
        self.seed = seed
        self.dt = task.control_dt
        self.commands = task.commands
        jit = functools.partial(jax.jit, compiler_options=compiler_options())
        self._begin = jit(self._start)
        self._play_chunk = jit(self._scan)

    def play(self, drills: Sequence[Drill]) -> list[Seen]:
        batches = (drills[first : first + _BATCH] for first in range(0, len(drills), _BATCH))
        return [seen for batch in batches for seen in self._play_batch(batch)]

    def _play_batch(self, drills: Sequence[Drill]) -> list[Seen]:
        filled = [drills[index % len(drills)] for index in range(_BATCH)]
        scripts = [self._steps_of(drill) for drill in filled]
        lengths = np.array(list(map(len, scripts)))
        longest = -(-lengths.max() // _CHUNK_STEPS) * _CHUNK_STEPS
        inputs = np.stack([np.pad(x, ((0, longest - len(x)), (0, 0))) for x in scripts], axis=1)

        trial = self._set_up(filled)
        chunks: list[Seen] = []
        for chunk in np.split(inputs, longest // _CHUNK_STEPS):
            trial, seen = self._play_chunk(self._weights, trial, chunk)
            chunks.append(jax.device_get(seen))
            for index in np.flatnonzero(chunks[-1].fell.any(axis=0)):
                step = (len(chunks) - 1) * _CHUNK_STEPS + chunks[-1].fell[:, index].argmax()
                lengths[index] = min(lengths[index], step + 1)
            if len(chunks) * _CHUNK_STEPS >= lengths.max():
                break
        whole = [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
        return [Seen(*(x[: lengths[i], i] for x in whole)) for i in range(len(drills))]

    def _steps_of(self, drill: Drill) -> np.ndarray:
        """[T, 6]: each step's command and kick."""
        counts = [round(seconds / self.dt) for seconds, _ in drill.script]
        commands = np.repeat([command for _, command in drill.script], counts, axis=0)
        kicks = np.zeros((len(commands), 3))
        kicks[-counts[-1], :2] = drill.kick
        return np.hstack([commands, kicks], dtype=np.float32)

    def _set_up(self, drills: Sequence[Drill]) -> Trial:
        _, _, delays, frictions, payloads, levels = zip(*drills, strict=True)
        inertials = carrying(self._env.scene.model, np.array(payloads))
        env_params = self._env.draw_params(0, len(drills)).replace(inertials=inertials)
        tiles = np.array([(0, 1) if level is None else (level, 0) for level in levels])
        stresses = np.array([delays, frictions], np.float32)
        return self._begin(env_params, next(self._keys), tiles, *stresses)

    def _start(
        self,
        env_params: EnvParams,
        key: jax.Array,
        tiles: jax.Array,
        delays: jax.Array,
        frictions: jax.Array,
    ) -> Trial:
        """Put each robot in the middle of its tile, facing along x."""
        trial = self._evaluator.begin(env_params, key)
        qpos = trial.state.physics.qpos
        change = Intervention(
            base_pos=qpos[:, :3].at[:, :2].set(jax.vmap(RoughGround(KERBS).middle)(*tiles.T)),
            base_quat=jnp.zeros_like(qpos[:, 3:7]).at[:, 0].set(1),
            friction=trial.state.hardware.friction.at[:, 0].set(frictions),
            delay=delays,
        )
        return trial.replace(state=self._env.intervene(trial.state, change))

    def _scan(self, weights: Weights | None, trial: Trial, inputs: jax.Array) -> tuple[Trial, Seen]:
        def step(trial: Trial, row: jax.Array) -> tuple[Trial, tuple[jax.Array, ...]]:
            change = Intervention(kick=row[:, 3:], draws={"command": row[:, :3]})
            trial = trial.replace(state=self._env.intervene(trial.state, change))
            trial, record = self._evaluator.step(weights, trial)
            s = record.situation
            return trial, (
                record.fell,
                jnp.hstack([s.base_vel[:, :2], s.gyro[:, 2:]]),
                s.base_pos[:, :2],
                record.metrics["task/on_stop"] > 0,
                record.metrics["task/touching"] > 0,
                record.metrics["task/struck"] > 0,
                s.touchdown & (s.air_time > _LEAST_FLIGHT),
                trial.state.in_transit[:, -1],
            )

        outputs: Any
        trial, outputs = jax.lax.scan(step, trial, inputs)
        return trial, Seen(*outputs)
