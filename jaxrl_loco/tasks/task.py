"""What training, evaluation and export ask of a task."""

from collections.abc import Sequence
from typing import ClassVar, Self

from jaxrl_loco.config.schema import Ignored, settings
from jaxrl_loco.core.env import Env
from jaxrl_loco.core.pipeline import FramePipeline, Pipeline, refuse_privileged
from jaxrl_loco.networks.settings import Networks
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks.evaluation import Evaluation, Scenario

# Plain values, by the path of the setting that each stands for.
Signature = dict[str, object]


@settings
class Task:
    """A task of any kind. A subclass must give `make_env`; for a robot, subclass `RobotTask`."""

    EXTENSIBLE: ClassVar[bool] = True

    def make_env(self, robot: Robot, physics: Physics) -> Env:
        """The environment to train in."""
        raise NotImplementedError(f"{type(self).__name__} has no make_env(robot, physics)")

    def controller_pipeline(self, robot: Robot, groups: Sequence[str]) -> Pipeline:
        """Return the inputs and outputs of a controller whose actor reads these groups."""
        env = self.make_env(robot, Physics())
        refuse_privileged([group for group in groups if env.observation_spaces[group].privileged])
        spaces = {group: env.observation_spaces[group] for group in groups}
        return FramePipeline(spaces, env.action_space, env.action_bounds)

    def evaluation(
        self, robot: Robot, physics: Physics, groups: Sequence[str], scenario: Scenario
    ) -> Evaluation:
        """Set up the evaluation of a policy that reads these groups. `physics` is training's."""
        return Evaluation(self.make_env(robot, physics))

    def scenarios(self) -> dict[str, Scenario]:
        """The rows that `evaluate` can show."""
        return {"nominal": Scenario()}

    def usual_scenarios(self) -> list[str]:
        """The rows that `evaluate` shows unasked."""
        return list(self.scenarios())

    def training_scenario(self) -> Scenario:
        """The scenario that `evaluate_every` repeats."""
        return Scenario(as_trained=True)

    def units(self) -> dict[str, str]:
        """The columns of those rows, with their units."""
        return dict.fromkeys(("return", "least_return", "length"), "")

    def instructions(self) -> str:
        """What an export's user must know of this task."""
        return ""

    def check_config(self, robot: Robot, physics: Physics, networks: Networks) -> None:
        """Raise an `InputError` if the rest of a config does not suit it."""

    def ignored(self, physics: Physics) -> Ignored:
        """The settings that it has no use for."""
        return {}

    def resolved(self, robot: Robot) -> Self:
        """Return the task with whatever it reads from files written in."""
        return self

    def exported(self, robot: Robot) -> Self:
        """Return the task without any data that only training needs."""
        return self

    def action_signature(self, robot: Robot) -> Signature:
        """What weights or transitions must share with this task, to act alike in it."""
        return {}

    def tuning_signature(self, robot: Robot) -> Signature:
        """What else changes how a policy acts, but that fine-tuning can adapt to."""
        return {}

    def observation_signature(self, groups: Sequence[str]) -> Signature:
        """What weights or transitions must share, to see alike through these groups."""
        return {}

    def term_signature(self) -> Signature:
        """What each label of its observations' `Space`s stands for."""
        return {}

    def judged_as(self, other: "Task") -> "Task | None":
        """Returns a task in which this one's policy faces the other's goals and rewards.

        It is None if there is no such task.
        """
        return self if self == other else None

    def without_absent_terms(self) -> "Task":
        """Leave out, as far as possible, whatever needs a user's function that was not given."""
        return self

    def reward_signature(self) -> object:
        """What transitions must share to be rewarded alike."""
        return type(self).__name__
