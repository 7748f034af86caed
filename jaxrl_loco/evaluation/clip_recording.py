"""Recording how a run's robot moves, as a clip to track or to take a style from."""

import numpy as np

from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.evaluation.loading import load_run
from jaxrl_loco.motion.files.writing import write_clip
from jaxrl_loco.paths import PathLike, writable
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.evaluation import Scenario

_HOLD_SECONDS = 2.0


@settings
class _ClipRequest:
    seconds: float = setting(REQUIRED, "Clip length, s.", at_least=0.1, at_most=600)
    seed: int = setting(REQUIRED, "Command seed.", at_least=0, at_most=2**32 - 1)


def record_clip(
    run: PathLike,
    out: PathLike,
    *,
    seconds: float = 120.0,
    seed: int = 0,
    config: Config | PathLike | None = None,
) -> None:
    """Write a clip of the nominal robot, under commands that change every two seconds or so.

    Args:
        run: a run, `"latest"`, or a `controller.onnx`.
        out: a .csv file.
        seconds: its length. A fall, or the end of a tracked clip, cuts it short.
        seed: chooses the commands.
        config: if the actor uses your own functions, the config that defines them.
    """
    request = validate(_ClipRequest(seconds=seconds, seed=seed))
    path = writable(out, (".csv",))
    loaded = load_run(run, config)
    task = loaded.config.robot_task()
    robot = loaded.config.robot
    if not robot.feet:
        raise InputError("A clip is of a robot with feet. For demonstrations, name an .npz file.")
    evaluator = loaded.evaluator(Scenario(hold_seconds=_HOLD_SECONDS))
    steps = task.steps_within(request.seconds, evaluator.evaluation)
    records = evaluator.record(loaded.weights, 1, steps, request.seed)
    s = records.situation
    angles = robot.widen(s.joint_pos, robot.home)
    poses = np.concatenate([s.base_pos, s.base_quat, angles], axis=-1)[records.standing()]
    if records.falls().any():
        warn(f"The robot fell after {len(poses) * task.control_dt:.1f} s, so the clip ends there.")
    write_clip(path, poses, robot, task.control_dt)
