"""The tracking task: follow a reference clip, from its first frame to its last."""

import dataclasses
from typing import Self

import jax
import numpy as np
from chex import ArrayTree

from jaxrl_loco.config.schema import settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.mdp.terms import Action, Clock, Event, Reset, Sensor, Termination
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.motion.clip import Clip
from jaxrl_loco.motion.library import LIFTED, standing_row
from jaxrl_loco.names import matching
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import Inertials
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tasks import actions, observations
from jaxrl_loco.tasks.evaluation import Results, Scenario, StepRecord
from jaxrl_loco.tasks.robot_evaluation import EFFORT_UNITS, peaks
from jaxrl_loco.tasks.robot_task import RobotTask, Traces
from jaxrl_loco.tasks.task import Task
from jaxrl_loco.tasks.tracking.playing import Player
from jaxrl_loco.tasks.tracking.settings import CHOICE, Split, TrackingSettings
from jaxrl_loco.tasks.tracking.streaming import Streamer

_BESIDE = np.array([0.65, 0.65])  # m: where viewers show the reference
_STRETCH_SECONDS = 10.0  # of a folder's clips, in an evaluation's episode
_NO_CLIPS = (
    "This recipe needs clips: --config.task.clip.file=FOLDER. For the G1, GitHub has "
    "experientialtech/g1-moves (30 minutes, CC BY) and g1/ of jammyluo/LAFAN1_Visualize (147 "
    "minutes, CC BY-NC-ND: no commercial use, and no sharing of what is trained on it)."
)
_STREAMED = """\
The signal reference has a row for each of these times from now, in seconds: {}.
A row is the base's position, its quaternion (w, x, y, z) and the joints' angles, in any fixed frame
with z up and the floor at 0. The ONNX file's metadata has a row that stands, as
standing_reference."""


@settings
class Tracking(TrackingSettings):
    HAS_AN_END = True
    UNITS = {
        "finished": "",
        "joint_error": "rad",
        "body_error": "m",
        "drift": "m",
        "foot_lift": "of clip's",
    } | EFFORT_UNITS

    def with_own_entries(self, robot: Robot) -> Self:
        player = self._player(robot)
        steered = matching(self.steered or "*", robot.joint_names, "joint")
        others = tuple(name for name in robot.joint_names if name not in steered)
        sensors = {"bodies": Sensor(player.bodies, privileged=True)}
        if isinstance(player, Streamer):
            shape = len(self.reference_times), 7 + len(robot.joint_names)
            sensors["row"] = Sensor(player.row, privileged=True)
            sensors["clip"] = Sensor(player.clip, privileged=True)
            sensors["reference"] = Sensor(player.frames, shape)
        return self.with_entries(
            clock=Clock(player.clock),
            actions={"clip/play": Action(actions.neutral, others, size=0)} if others else {},
            sensors=sensors,
            resets={"clip/start": Reset(player.start)},
            events={"clip/ending": Event(player.record_ending)},
            terminations={"clip/end": Termination(player.has_ended, time_out=True)},
        )

    def make_env(self, robot: Robot, physics: Physics) -> RobotEnv:
        task = self.resolved(robot)
        if task.clip.file == "":
            raise InputError(_NO_CLIPS)
        if task._player(robot).library.lies_down and physics.resolved().contacts != "all":
            physics = dataclasses.replace(physics, contacts="all")
        return RobotEnv(task, robot, physics)

    def first_task_state(
        self, scene: Scene, inertials: Inertials, seed: int
    ) -> dict[str, ArrayTree]:
        count = len(inertials["body_mass"])
        streamer = Streamer(self, scene.robot)
        return {"place": streamer.first_places(count)} if self.reference_times else {}

    def following(self, clip: Clip, robot: Robot) -> Self:
        """Return the task on other clips, none of which is held out."""
        if not self.reference_times:
            raise InputError("This controller carries its own clips, and can follow no others.")
        clip = dataclasses.replace(clip, upright_only=self.clip.upright_only)
        return dataclasses.replace(self, clip=clip, held_out_share=0.0).resolved(robot)

    def exported(self, robot: Robot) -> Self:
        return self.following(Clip(), robot) if self.reference_times else self

    def scenarios(self) -> dict[str, Scenario]:
        has_unseen = self.clip.is_folder and self.held_out_share
        return super().scenarios() | ({"held_out": Scenario(held_out=True)} if has_unseen else {})

    def usual_scenarios(self) -> list[str]:
        """A folder's held-out files have a table of their own."""
        return list(super().scenarios())

    def mirror_rules(self, robot: Robot) -> dict[str, Mirror] | None:
        """A clip that is carried has a left and a right. One that is streamed may have either."""
        has_mirrors = any(term.mirror for _, _, term in self.observation_terms())
        is_symmetric = self.reference_times and has_mirrors and robot.mirror_joints
        return observations.mirror_rules(robot.mirror_feet()) if is_symmetric else None

    def controller_facts(self, robot: Robot) -> dict[str, object]:
        if self.reference_times:
            standing = standing_row(robot).tolist()
            return {"reference_times": self.reference_times, "standing_reference": standing}
        starts = Player(self, robot).library.start_poses.tolist()
        seconds = [x + self.hold_seconds for x in self.clip_seconds()]
        return {"start_pose": starts[0], "clip_seconds": seconds, "clip_starts": starts}

    def ghost(self, robot: Robot, s: Situation) -> jax.Array:
        return self._player(robot).pose(s).at[:2].add(_BESIDE)

    def for_evaluation(self, scenario: Scenario) -> Self:
        if scenario.command is not None:
            raise InputError("A tracking controller follows its clip. Leave out the command.")
        task = super().for_evaluation(scenario)
        seconds = _STRETCH_SECONDS
        if self.clip.stored_frames:
            seconds = max(self.clip_seconds()) + self.hold_seconds
        split: Split = "held_out" if scenario.held_out else "training"
        return dataclasses.replace(task, opening_share=1.0, episode_seconds=seconds, split=split)

    def judged_as(self, other: Task) -> Task | None:
        """A policy that carries its clips knows no others."""
        has_same_clips = isinstance(other, Tracking) and (
            other.reference_times == self.reference_times
            and bool(self.reference_times or other.all_clips() == self.all_clips())
        )
        return super().judged_as(other) if has_same_clips else None

    def instructions(self) -> str:
        if self.reference_times:
            return f"{_STREAMED.format(self.reference_times)}\n{super().instructions()}".strip()
        lengths = ", ".join(f"{x:.2f} s" for x in self.clip_seconds())
        lines = [f"It carries a clip of {lengths}, whose first frame is the start pose."]
        if self.more_clips:
            lines = [
                f"It carries clips of {lengths}. The signal {CHOICE} chooses one, from 0.",
                "Zero the state when you change it. The start pose below is clip 0's.",
                "The ONNX file's metadata has every clip's, as clip_starts.",
            ]
        if self.hold_seconds:
            lines += [
                f"It then holds the last pose, as it was trained to for {self.hold_seconds:g} s.",
                "If the clip ends in mid-step, it settles into `home` instead.",
            ]
        else:
            lines += [
                "At the end it aims at the last frame, which it was not trained to hold: hand over "
                "to another controller."
            ]
        own_parts = {name: x for name, x in self.command_parts.items() if name != CHOICE}
        others = RobotTask.instructions(dataclasses.replace(self, command_parts=own_parts))
        return "\n".join([*lines, others]).strip()

    def measure(self, records: StepRecord, scene: Scene) -> Results:
        """The errors are over every step before a failure."""
        results: Results = {"finished": int((~records.falls()).sum())}
        if (steps := records.standing()).any():
            errors = _errors(records.situation).items()
            results |= {name: float(x[steps].mean()) for name, x in errors} | peaks(records, steps)
            results["foot_lift"] = _foot_lift(records.situation, steps)
        return results

    def traces(self, situations: Situation) -> Traces:
        errors = _errors(situations).items()
        return {f"{name.replace('_', ' ')}, {self.UNITS[name]}": (x, 0 * x) for name, x in errors}

    def _player(self, robot: Robot) -> Player | Streamer:
        return (Streamer if self.reference_times else Player)(self, robot)


def _errors(s: Situation) -> dict[str, np.ndarray]:
    clip = s.reference
    return {
        "joint_error": np.abs(s.joint_pos - clip.joint_pos).mean(axis=-1),
        "body_error": np.linalg.norm(s.bodies.pos - clip.bodies.pos, axis=-1).mean(axis=-1),
        "drift": np.linalg.norm(s.base_pos - clip.base_pos, axis=-1),
    }


def _foot_lift(s: Situation, steps: np.ndarray) -> float | None:
    """Compare the feet's height with the clip's, in its steps, which a robot could skip."""
    wanted = s.reference.foot_height[steps]
    in_step = wanted > LIFTED
    if not in_step.any():
        return None
    found = np.clip(s.foot_height[steps], 0, wanted)
    return float(found[in_step].sum() / wanted[in_step].sum())
