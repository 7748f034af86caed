"""Judging a run or an export, under nominal and stressed conditions."""

from collections.abc import Iterator, Sequence

from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.config.validation import validate
from jaxrl_loco.deploy.subjects import Subject, open_subject
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.paths import PathLike
from jaxrl_loco.tasks.conditions import CONDITIONS, COURSES, NOMINAL
from jaxrl_loco.tasks.measures import UNITS, Figures
from jaxrl_loco.training.exam import Exam
from jaxrl_loco.training.experiment import Config

HEADER = ["conditions", *(f"{name.replace('_', ' ')}\n{unit}" for name, unit in UNITS.items())]


@settings
class Trials:
    conditions: tuple[str, ...] = setting(REQUIRED, "A row for each.")
    episodes: int = setting(REQUIRED, "In each row.", at_least=1, at_most=1024)
    seed: int = setting(REQUIRED, "The source of the commands.", at_least=0, at_most=2**32 - 1)

    def check(self) -> None:
        for name in self.conditions or ("",):
            if name not in (known := [*CONDITIONS, *COURSES]):
                raise InputError(f"There are no conditions {name!r}. {suggest(name, known)}")


def evaluate_run(
    run: PathLike,
    *,
    conditions: Sequence[str] = tuple(CONDITIONS),
    episodes: int = 32,
    seed: int = 0,
    config: Config | PathLike | None = None,
) -> dict[str, Figures]:
    """Hold a random command for ten seconds in each episode, on finer physics than training's.

    Returns a row of figures for each of the conditions. docs/evaluating.md defines them.

    Args:
        run: a run, `"latest"`, or a `controller.onnx`.
        conditions: any of nominal, noise, delay, payload, friction, pushes and all; or the
            courses stairs_up, stairs_down, slope_up, slope_down and bumps.
        episodes: how many for each.
        seed: chooses the commands and the start states.
        config: for a run that used your own functions, the config that defines them.
    """
    trials = validate(Trials(conditions, episodes, seed))  # type: ignore[arg-type]
    return dict(examine(open_subject(run, config), trials))


def examine(subject: Subject, trials: Trials) -> Iterator[tuple[str, Figures]]:
    for name in trials.conditions:
        command = subject.config.task.commands.cruising() if name in COURSES else None
        conditions, course = CONDITIONS.get(name, NOMINAL), COURSES.get(name)
        exam = Exam(subject.config, subject.driver, conditions, command, terrain=course)
        yield name, exam.judge(subject.weights, trials.episodes, trials.seed)


def cells(conditions: str, figures: Figures) -> list[str]:
    """A row of the table under `HEADER`."""
    texts = {name: "-" if figures[name] is None else f"{figures[name]:.3g}" for name in UNITS}
    return [conditions, *(texts | {"falls": f"{figures['falls']}/{figures['episodes']}"}).values()]
