"""A functional JAX trainer for legged robots.

The names here, with the built-in terms in the modules of `jaxrl_loco.tasks`, are the
public API; docs/library.md says what is promised of them. Each is imported on first use, so that
importing the package is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from jaxrl_loco.adapters.multi_agent import PettingZoo
    from jaxrl_loco.adapters.pure_jax import Brax, Playground, PureJax
    from jaxrl_loco.adapters.vector import EnvPool, Gymnasium
    from jaxrl_loco.algorithms.algorithm import Algorithm
    from jaxrl_loco.algorithms.amp import AMP, AMPLearner
    from jaxrl_loco.algorithms.appo import APPO, APPOLearner
    from jaxrl_loco.algorithms.distillation import Distillation
    from jaxrl_loco.algorithms.epochs import OnPolicy
    from jaxrl_loco.algorithms.optimiser import Adam
    from jaxrl_loco.algorithms.ppo import PPO, PPOLearner
    from jaxrl_loco.algorithms.returns import gae, vtrace
    from jaxrl_loco.algorithms.sac import SAC, SACLearner
    from jaxrl_loco.algorithms.td3 import TD3, TD3Learner
    from jaxrl_loco.config.overrides import override
    from jaxrl_loco.config.schema import Steps, setting, settings
    from jaxrl_loco.controller.controller import Controller, load_controller
    from jaxrl_loco.controller.policies import load_policy
    from jaxrl_loco.core.batch_env import BatchEnv, EnvState
    from jaxrl_loco.core.env import Env, Outcome
    from jaxrl_loco.core.learner import Agent, Learner, Setup, Transition
    from jaxrl_loco.core.policy import Policy
    from jaxrl_loco.core.trainer import TrainState
    from jaxrl_loco.errors import ExportError, InputError, Interrupted, TrainingError
    from jaxrl_loco.evaluation.clip_recording import record_clip
    from jaxrl_loco.evaluation.demonstrating import record_demonstrations
    from jaxrl_loco.evaluation.fitness import evaluate_fitness
    from jaxrl_loco.evaluation.interactive import InteractiveEnv, StepResult
    from jaxrl_loco.evaluation.scenarios import evaluate_run
    from jaxrl_loco.experiments.comparing import RunGroup, compare_runs
    from jaxrl_loco.experiments.intervals import Estimate
    from jaxrl_loco.experiments.sweeping import run_sweep
    from jaxrl_loco.exporting import export_run
    from jaxrl_loco.fitting import fit, resume
    from jaxrl_loco.hardware.control.signal_socket import SignalSender
    from jaxrl_loco.mdp.randomisation import Randomisation
    from jaxrl_loco.mdp.terms import (
        Action,
        Actuator,
        Clock,
        CommandPart,
        Curriculum,
        Event,
        Intervention,
        Metric,
        Object,
        ObservationGroup,
        ObservationTerm,
        Progress,
        Reset,
        Reward,
        Sensor,
        Termination,
    )
    from jaxrl_loco.mdp.views import HeldBall, Motors, Senses, Situation, Tick
    from jaxrl_loco.motion.clip import Clip, read_clip
    from jaxrl_loco.motion.library import Reference
    from jaxrl_loco.motion.retargeting.solving import retarget_clip
    from jaxrl_loco.networks.actor_critic import Critic
    from jaxrl_loco.networks.settings import Networks
    from jaxrl_loco.networks.spaces import Space
    from jaxrl_loco.physics.range_sensors import DepthCamera, Lidar
    from jaxrl_loco.physics.scene import Scene
    from jaxrl_loco.physics.settings import Physics
    from jaxrl_loco.physics.state import (
        Bodies,
        Engine,
        EngineOutput,
        FreeBody,
        Hardware,
        PhysicsState,
        Rays,
    )
    from jaxrl_loco.physics.terrain import Terrain
    from jaxrl_loco.reporting.logger import Logger
    from jaxrl_loco.robots.allegro import allegro
    from jaxrl_loco.robots.g1 import g1
    from jaxrl_loco.robots.go1 import go1
    from jaxrl_loco.robots.go2 import go2
    from jaxrl_loco.robots.robot import Robot
    from jaxrl_loco.runs.config import Config, describe_config
    from jaxrl_loco.runs.folders import Run
    from jaxrl_loco.runs.recipes import load_config, scale_recipe
    from jaxrl_loco.runtime.layout import Layout
    from jaxrl_loco.runtime.machine import has_accelerator
    from jaxrl_loco.tasks.evaluation import Evaluation, Scenario, StepRecord
    from jaxrl_loco.tasks.in_hand.ball import Ball
    from jaxrl_loco.tasks.in_hand.task import InHand
    from jaxrl_loco.tasks.joystick.commands import Commands
    from jaxrl_loco.tasks.joystick.height_scan import HeightScan
    from jaxrl_loco.tasks.joystick.settings import GaitParts
    from jaxrl_loco.tasks.joystick.styled import StyledJoystick
    from jaxrl_loco.tasks.joystick.task import Joystick
    from jaxrl_loco.tasks.robot_task import RobotTask
    from jaxrl_loco.tasks.task import Task
    from jaxrl_loco.tasks.tracking.task import Tracking
    from jaxrl_loco.training.building import Trainer, make_env
    from jaxrl_loco.viewing.playback import Playback, record_playback

_PUBLIC = {
    "adapters.multi_agent": "PettingZoo",
    "adapters.pure_jax": "Brax Playground PureJax",
    "adapters.vector": "EnvPool Gymnasium",
    "algorithms.algorithm": "Algorithm",
    "algorithms.amp": "AMP AMPLearner",
    "algorithms.appo": "APPO APPOLearner",
    "algorithms.distillation": "Distillation",
    "algorithms.epochs": "OnPolicy",
    "algorithms.optimiser": "Adam",
    "algorithms.ppo": "PPO PPOLearner",
    "algorithms.returns": "gae vtrace",
    "algorithms.sac": "SAC SACLearner",
    "algorithms.td3": "TD3 TD3Learner",
    "config.overrides": "override",
    "config.schema": "Steps setting settings",
    "controller.controller": "Controller load_controller",
    "controller.policies": "load_policy",
    "core.batch_env": "BatchEnv EnvState",
    "core.learner": "Agent Learner Setup Transition",
    "core.policy": "Policy",
    "core.trainer": "TrainState",
    "core.env": "Env Outcome",
    "errors": "ExportError InputError Interrupted TrainingError",
    "evaluation.clip_recording": "record_clip",
    "evaluation.demonstrating": "record_demonstrations",
    "evaluation.fitness": "evaluate_fitness",
    "evaluation.interactive": "InteractiveEnv StepResult",
    "evaluation.scenarios": "evaluate_run",
    "experiments.comparing": "RunGroup compare_runs",
    "experiments.intervals": "Estimate",
    "experiments.sweeping": "run_sweep",
    "exporting": "export_run",
    "fitting": "fit resume",
    "hardware.control.signal_socket": "SignalSender",
    "mdp.randomisation": "Randomisation",
    "physics.range_sensors": "DepthCamera Lidar",
    "mdp.terms": (
        "Action Actuator Clock CommandPart Curriculum Event Intervention Metric "
        "Object ObservationGroup ObservationTerm Progress Reset Reward Sensor Termination"
    ),
    "mdp.views": "HeldBall Motors Senses Situation Tick",
    "motion.clip": "Clip read_clip",
    "motion.library": "Reference",
    "motion.retargeting.solving": "retarget_clip",
    "networks.actor_critic": "Critic",
    "networks.settings": "Networks",
    "networks.spaces": "Space",
    "physics.scene": "Scene",
    "physics.settings": "Physics",
    "physics.state": "Bodies Engine EngineOutput FreeBody Hardware PhysicsState Rays",
    "physics.terrain": "Terrain",
    "reporting.logger": "Logger",
    "robots.allegro": "allegro",
    "robots.g1": "g1",
    "robots.go1": "go1",
    "robots.go2": "go2",
    "robots.robot": "Robot",
    "runs.config": "Config describe_config",
    "runs.folders": "Run",
    "runs.recipes": "load_config scale_recipe",
    "runtime.layout": "Layout",
    "runtime.machine": "has_accelerator",
    "tasks.evaluation": "Evaluation Scenario StepRecord",
    "tasks.in_hand.ball": "Ball",
    "tasks.in_hand.task": "InHand",
    "tasks.joystick.commands": "Commands",
    "tasks.joystick.height_scan": "HeightScan",
    "tasks.joystick.settings": "GaitParts",
    "tasks.joystick.styled": "StyledJoystick",
    "tasks.joystick.task": "Joystick",
    "tasks.robot_task": "RobotTask",
    "tasks.task": "Task",
    "tasks.tracking.task": "Tracking",
    "training.building": "Trainer make_env",
    "viewing.playback": "Playback record_playback",
}
__all__ = [name for names in _PUBLIC.values() for name in names.split()]


def __getattr__(name: str) -> Any:
    for module, names in _PUBLIC.items():
        if name in names.split():
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
