"""One recorded episode, and the ways to look at it."""

import html
import os

import mujoco
import numpy as np

from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.evaluation.loading import LoadedRun, load_run
from jaxrl_loco.mdp.env import RobotEnv
from jaxrl_loco.paths import PathLike, replacing
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.conditions import find_course
from jaxrl_loco.tasks.evaluation import Scenario
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.viewing import page, video
from jaxrl_loco.viewing.stage import dress

Command = tuple[float, float, float]

_USUAL_SECONDS = 8.0
_LONGEST = 1e5  # s: more than any clip


@settings
class Performance:
    command: Command | None = setting(REQUIRED, "What to follow.", at_least=-100, at_most=100)
    seconds: float | None = setting(REQUIRED, "Duration, s.", at_least=0.1, at_most=600)
    course: str | None = setting(None, "Rough ground to start on: a name, a mesh or a height map.")
    meshes: str | None = setting(None, "A model with visual meshes, or its folder.")

    def terrain(self) -> Terrain | None:
        return find_course(self.course) if self.course else None

    def check(self) -> None:
        self.terrain()


class Playback:
    """As the last value of a notebook's cell, it shows itself in Brax's viewer.

    Attributes:
        fell_at: the time of the robot's fall in seconds, or None.
    """

    def __init__(
        self, name: str, model: mujoco.MjModel, qpos: np.ndarray, dt: float, fell_at: float | None
    ) -> None:
        self._name = name
        self._model = model
        self._qpos = qpos
        self._dt = dt
        self.fell_at = fell_at

    def save_html(self, path: PathLike) -> None:
        """One file that holds the playback and its viewer, and needs no network."""
        with replacing(page.page_path(path)) as draft:
            draft.write_text(self._page(), encoding="utf-8")

    def save_video(self, path: PathLike, *, width: int = 640) -> None:
        """An .mp4 or a .gif."""
        video.film(video.video_path(path, width), self._model, self._qpos, self._dt, width)

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles and keys are not the notebook's.
        style = "width: 100%; height: 480px; border: none"
        return f'<iframe srcdoc="{html.escape(self._page())}" style="{style}"></iframe>'

    def _page(self) -> str:
        return page.render(self._name, self._model, self._qpos, self._dt)


def record_playback(
    run: PathLike,
    *,
    command: Command | None = None,
    seconds: float | None = None,
    course: str | None = None,
    config: Config | PathLike | None = None,
    meshes: PathLike | None = None,
    clip: PathLike | None = None,
) -> Playback:
    """Have the nominal robot follow a command, on finer physics than training's.

    Args:
        run: a run, `"latest"`, or a `controller.onnx`.
        command: forward m/s, left m/s, yaw rad/s, by default straight ahead; or a ball's axis.
        seconds: for how long. The default is 8, or the whole of a clip.
        course: one of `evaluate_run`'s, or your own file, in place of a flat floor.
        config: if the actor uses your own functions, the config that defines them.
        meshes: for a built-in robot, its folder in MuJoCo Menagerie.
        clip: a file, for a general tracker to follow.
    """
    folder = None if meshes is None else os.fspath(meshes)
    performance = validate(
        Performance(command=command, seconds=seconds, course=course, meshes=folder)
    )
    return perform(load_run(run, config, clip), performance)


def perform(loaded: LoadedRun, performance: Performance) -> Playback:
    task = loaded.config.robot_task()
    command = performance.command or task.showcase()
    scenario = Scenario(command=command, terrain=performance.terrain())
    if scenario.terrain and isinstance(task, Joystick) and not performance.command:
        scenario = task.on_course(scenario.terrain)
    evaluator = loaded.evaluator(scenario)
    assert isinstance(evaluator.env, RobotEnv)
    seconds = performance.seconds or (_LONGEST if task.HAS_AN_END else _USUAL_SECONDS)
    records = evaluator.record(loaded.weights, 1, task.steps_within(seconds, evaluator.evaluation))
    steps = int(records.within().sum())
    fell_at = task.control_dt * steps if records.falls().any() else None
    qpos = np.asarray(records.qpos)[: steps if fell_at is None else None, 0]
    model = dress(evaluator.env.scene, qpos.shape[1], performance.meshes)
    sound = qpos[np.isfinite(qpos).all(axis=1)]
    return Playback(loaded.config.name, model, sound, task.control_dt, fell_at)
