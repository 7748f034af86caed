"""Evaluating a run or an export, under nominal and stressed conditions."""

from collections.abc import Iterator, Sequence

from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.evaluation.loading import LoadedRun, load_run
from jaxrl_loco.paths import PathLike
from jaxrl_loco.physics.terrain import course_of
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.evaluation import EvaluationBackend, Results, Scenario
from jaxrl_loco.tasks.joystick.task import Joystick
from jaxrl_loco.tasks.task import Task


@settings
class Trials:
    conditions: tuple[str, ...] = setting(REQUIRED, "A row for each; () is the usual ones.")
    episodes: int = setting(REQUIRED, "Episodes per row.", at_least=1, at_most=1024)
    seed: int = setting(REQUIRED, "Command seed.", at_least=0, at_most=2**32 - 1)
    backend: EvaluationBackend = setting("native", "Physics engine.")
    course: str | None = setting(None, "A mesh or a height map, for a row of its own.")


def evaluate_run(
    run: PathLike,
    *,
    conditions: Sequence[str] = (),
    episodes: int = 32,
    seed: int = 0,
    config: Config | PathLike | None = None,
    backend: EvaluationBackend = "native",
    course: PathLike | None = None,
    clips: PathLike | None = None,
) -> dict[str, Results]:
    """Try a controller without exploration. A robot's is tried on finer physics than training's.

    Returns a row of the task's own figures for each of the conditions. docs/evaluating.md names
    and defines both.

    Args:
        run: a run, `"latest"`, or a `controller.onnx`.
        conditions: only these, such as `["nominal", "stairs_up"]`.
        episodes: how many for each.
        seed: chooses the commands and the start states.
        config: for a run that used your own functions, the config that defines them.
        backend: `"motrix"` tries a robot's controller in an engine other than MuJoCo.
        course: a mesh or a height map to walk along, as the row `course`.
        clips: a file or a folder, for a general tracker to follow in place of its own.
    """
    file = None if course is None else str(course)
    trials = validate(
        Trials(conditions=conditions, episodes=episodes, seed=seed, backend=backend, course=file)  # type: ignore[arg-type]
    )
    return dict(evaluate(load_run(run, config, clips).on_backend(trials.backend), trials))


def evaluate(loaded: LoadedRun, trials: Trials) -> Iterator[tuple[str, Results]]:
    """Wrong conditions are refused at once, and each row is worked out when it is asked for."""
    task = loaded.config.task
    is_course_alone = trials.course is not None and not trials.conditions
    scenarios = {} if is_course_alone else chosen_scenarios(task, trials.conditions)
    if trials.course is not None:
        if not isinstance(task, Joystick):
            raise InputError("Only the joystick task goes on rough ground. Leave out the course.")
        scenarios["course"] = task.on_course(course_of(trials.course))
    return (
        (name, loaded.evaluator(scenario).evaluate(loaded.weights, trials.episodes, trials.seed))
        for name, scenario in scenarios.items()
    )


def chosen_scenarios(task: Task, conditions: Sequence[str]) -> dict[str, Scenario]:
    known = task.scenarios()
    names = [name.lower() for name in conditions] or task.usual_scenarios()
    for name in names:
        if name not in known:
            raise InputError(f"There are no conditions {name!r}. {suggest(name, known)}")
    return {name: known[name] for name in names}
