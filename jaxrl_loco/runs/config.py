"""The whole of an experiment's settings."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from jaxrl_loco.algorithms.algorithm import Algorithm
from jaxrl_loco.algorithms.ppo import PPO
from jaxrl_loco.config.description import describe
from jaxrl_loco.config.overrides import override
from jaxrl_loco.config.own_code import AbsentClass, require_present
from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.core.env import Env
from jaxrl_loco.errors import InputError
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.go1 import go1
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.runtime.layout import choose_backend, choose_layout
from jaxrl_loco.tasks.evaluation import Evaluation, Scenario
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.tasks.robot_task import RobotTask
from jaxrl_loco.tasks.task import Task

_LARGEST_BATCH = 2**23  # transitions that one iteration holds


@settings
class Config:
    """A run is a pure function of this."""

    name: str = setting("experiment", "Folder under runs/; set by the config file's name.")
    seed: int = setting(0, "The source of all randomness.", at_least=0, at_most=2**32 - 1)
    layout: Literal["auto", "cpu", "hybrid", "gpu"] = setting(
        "auto", "Hardware that a recipe is sized for on loading; auto detects it."
    )
    total_steps: int = setting(
        500_000, "Environment steps to stop at, rounded up to an iteration.", at_least=1
    )
    num_envs: int = setting(256, "Environments, over all devices.", at_least=1, at_most=2**17)
    checkpoint_every: int = setting(50, "Iterations between checkpoints.", at_least=1)
    keep_checkpoints: int = setting(3, "Newest checkpoints to keep.", at_least=1)
    evaluate_every: int = setting(
        0, "Iterations between evaluations, which keep the best weights; 0 is never.", at_least=0
    )
    evaluation_episodes: int = setting(16, "Episodes per evaluation.", at_least=1, at_most=1024)
    log_to: tuple[Literal["tensorboard", "wandb"], ...] = setting(
        ("tensorboard",), "Where metrics go, besides metrics.jsonl."
    )
    monitor_hardware: bool = setting(True, "Log the use of CPU, memory and GPUs.")
    robot: Robot = setting(go1(), "The robot; unused by external environments.")
    task: Task = setting(Joystick(), "The task: observations, rewards and terminations.")
    physics: Physics = setting(Physics(), "Simulator settings.")
    networks: Networks = setting(Networks(), "The actor and the critic.")
    algorithm: Algorithm = setting(PPO(), "RL algorithm.")
    fine_tunes: bool = setting(False, "Fine-tuning stage: warn if given no checkpoint.")

    @property
    def steps_per_iteration(self) -> int:
        return self.num_envs * self.algorithm.rollout_steps

    @property
    def iterations(self) -> int:
        return -(-self.total_steps // self.steps_per_iteration)

    def check(self) -> None:
        if self.name.strip(".") == "" or {"/", "\\", "\0"} & set(self.name):
            raise InputError(f"name {self.name!r} cannot name a folder. Leave out the slashes.")
        if not isinstance(self.task, AbsentClass):
            self.task.check_config(self.robot, self.physics, self.networks)
        held = self.steps_per_iteration * self.algorithm.rollouts_held
        if held > _LARGEST_BATCH:
            raise InputError(
                f"An iteration would hold {held:,} transitions, and the limit is "
                f"{_LARGEST_BATCH:,}. Lower num_envs or algorithm.rollout_steps."
            )
        self.check_split(devices=1)

    def check_split(self, devices: int) -> None:
        if self.num_envs % devices:
            raise InputError(f"num_envs ({self.num_envs}) must be a multiple of {devices} devices.")
        self.algorithm.check_fit(self.networks, self.num_envs // devices, devices)

    def chosen_physics(self) -> Physics:
        """On a CPU, `auto` stays: only the scene can tell whether the vector engine runs it."""
        layout = choose_layout(self.layout, self.physics.backend)
        physics = self.physics
        if not physics.engine and choose_backend(physics.backend, layout, self.num_envs) == "mjx":
            physics = dataclasses.replace(physics, backend="mjx")
        return physics.resolved()

    def build_env(self) -> Env:
        require_present(self.task)
        return self.task.make_env(self.robot, self.chosen_physics())

    def evaluation(self, groups: Sequence[str], scenario: Scenario) -> Evaluation:
        require_present(self.task)
        return self.task.evaluation(self.robot, self.physics, groups, scenario)

    def robot_task(self) -> RobotTask:
        require_present(self.task)
        if not isinstance(self.task, RobotTask):
            raise InputError(
                "Watching, reports and reward terms are for robot tasks, and this one is "
                f"{type(self.task).__name__}. Use evaluate without --report, or load_controller."
            )
        return self.task

    def ignored(self) -> Ignored:
        """The settings that do nothing, given the others."""
        ignored = self.algorithm.complete(self.networks).ignored()
        ignored |= self.algorithm.ignored(self.networks) | self.task.ignored(self.physics)
        if not self.evaluate_every:
            ignored["evaluation_episodes"] = "evaluate_every is 0"
        return ignored


def resolve(config: Config) -> Config:
    """Validate a config, and write in what this machine chooses and what its files hold."""
    if not isinstance(config, Config):
        raise InputError(
            f"That needs a Config, not {config!r:.200}. Get one from load_config(...)."
        )
    config = override(config, {})
    config = override(config, {"task": config.task.resolved(config.robot)})
    physics = config.chosen_physics()
    layout = choose_layout(config.layout, choose_backend(physics.backend, "cpu"))
    return override(config, {"layout": layout, "physics": physics})


def describe_config(config: Config) -> str:
    """Each setting's path, its value on this machine, and its meaning."""
    config = resolve(config)
    backend = choose_backend(config.physics.backend, "cpu")
    return describe(override(config, {"physics.backend": backend}))
