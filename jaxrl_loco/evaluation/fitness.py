"""Is a walking controller fit for hardware? docs/evaluating.md defines each figure."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxrl_loco.config.validation import validate
from jaxrl_loco.evaluation.drills import KERBS, STAND, Drill, DrillGround, Seen
from jaxrl_loco.evaluation.loading import load_run
from jaxrl_loco.evaluation.scenarios import Trials
from jaxrl_loco.paths import PathLike
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.evaluation import EvaluationBackend, Results


class Figure(NamedTuple):
    """Outside `least` and `most`, it is a concern for a robot of any size."""

    unit: str
    least: float = -np.inf
    most: float = np.inf


FIGURES = {
    "falls": Figure("in 32 changes of command", most=0),
    "speed_error": Figure("m/s"),
    "turn_error": Figure("rad/s"),
    "joint_stops": Figure("of all steps", most=0.01),
    "self_collision": Figure("of all steps", most=0.01),
    "jitter": Figure("N m"),
    "top_speed": Figure("m/s"),
    "creep_error": Figure("of the command", most=0.5),
    "standing_steps": Figure("a second", most=0.2),
    "push_standing": Figure("m/s"),
    "push_walking": Figure("m/s"),
    "push_worst": Figure("m/s", least=0.5),
    "delay": Figure("s", least=0.03),
    "least_friction": Figure("", most=0.4),
    "payload": Figure("of its mass", least=0.15),
    "kerb": Figure("m"),
    "kerb_untouched": Figure("m"),
}

_WALK = (0.5, 0.0, 0.0)
_TOUR = [(0.5, STAND), (3, _WALK), (3, (0.4, 0.0, 0.5)), (3, (-0.3, 0.0, 0.0)), (3, STAND)]
_TOUR_ERROR = 0.2  # m/s
# By figure: the drill's field, its value when nothing is borne, and the rungs from easy to hard.
_LADDERS = {
    "delay": ("delay", 0.0, (0.02, 0.03, 0.04, 0.06, 0.08, 0.1)),
    "least_friction": ("friction", 0.8, (0.4, 0.3, 0.2, 0.15, 0.1)),
    "payload": ("payload", 0.0, (0.15, 0.3, 0.45, 0.6, 1.0)),
}
_HARDEST_PUSH = 6.4  # m/s
_HALVINGS = 5
_JITTER_HZ = 8


@dataclasses.dataclass
class Fitness:
    figures: Results = dataclasses.field(default_factory=dict)
    # To plot, by title: the values tried, and what came of each. NaN is a fall.
    curves: dict[str, tuple[Sequence[float], Sequence[float]]] = dataclasses.field(
        default_factory=dict
    )

    def concerns(self) -> list[str]:
        """The figures that are out of bounds, or that a fall left unmeasured."""
        return [
            name
            for name, x in self.figures.items()
            if x is None or not FIGURES[name].least <= x <= FIGURES[name].most
        ]

    def lines(self) -> list[str]:
        concerns = self.concerns()
        lines = [
            f"{name.replace('_', ' '):16}{'fell' if x is None else f'{x:.3g}':>7}  "
            f"{FIGURES[name].unit:26}{'<- a concern' * (name in concerns)}".rstrip()
            for name, x in self.figures.items()
        ]
        if concerns:
            return [*lines, f"Not yet fit for hardware. Fix: {', '.join(concerns)}."]
        return [*lines, "The stress tests passed. Check the falls under `all` too."]


def evaluate_fitness(
    run: PathLike,
    *,
    seed: int = 0,
    config: Config | PathLike | None = None,
    backend: EvaluationBackend = "native",
) -> Results:
    """Stress-test a joystick controller, and measure its gait. It takes about a minute.

    The arguments are those of `evaluate_run`.
    """
    trials = validate(Trials(conditions=(), episodes=1, seed=seed, backend=backend))
    return measure_fitness(
        DrillGround(load_run(run, config).on_backend(backend), trials.seed)
    ).figures


def measure_fitness(ground: DrillGround) -> Fitness:
    fitness = Fitness()
    parts = (_follow_changes, _walk_creep_and_stand, _sprint, _take_pushes, _climb_ladders)
    for part in (*parts, _cross_kerbs):
        part(ground, fitness)
    fitness.figures = {name: fitness.figures[name] for name in FIGURES}
    return fitness


def _follow_changes(ground: DrillGround, fitness: Fitness) -> None:
    """Commands from all of the trained range, each straight after the last."""
    trained = ground.commands
    drawn = np.random.default_rng(ground.seed).uniform(trained.low, trained.high, (32, 3))
    commands = np.reshape([trained.within_cornering(jnp.asarray(x)) for x in drawn], (16, 2, 3))
    drills = [Drill([(3, tuple(command)) for command in pair]) for pair in commands]
    played = ground.play(drills)
    errors = np.vstack([_errors(ground, *pair) for pair in zip(drills, played, strict=True)])
    fitness.figures |= {
        "falls": sum(int(seen.fell[-1]) for seen in played),
        "speed_error": _mean(np.linalg.norm(errors[:, :2], axis=1)),
        "turn_error": _mean(np.abs(errors[:, 2])),
        "joint_stops": _mean(np.concatenate([seen.on_stop for seen in played])),
        "self_collision": _mean(np.concatenate([seen.touching for seen in played])),
    }


def _walk_creep_and_stand(ground: DrillGround, fitness: Fitness) -> None:
    creeps = np.vstack([np.diag([0.15, 0.15, 0.25]), -np.diag([0.15, 0.15, 0.25])])
    creeping = [Drill([(1, STAND), (7, tuple(command))]) for command in creeps]
    stopping = [Drill([(1 + 0.1 * index, _WALK), (7, STAND)]) for index in range(4)]
    *played, walk = ground.play([*creeping, *stopping, Drill([(8, (0.8, 0.0, 0.0))])])
    settled = slice(-round(5 / ground.dt), None)

    shares = [
        0.0 if seen.fell[-1] else seen.velocity[settled].mean(axis=0) @ x / (x @ x)
        for seen, x in zip(played, creeps, strict=False)
    ]
    stands = [seen for seen in played[len(creeps) :] if not seen.fell[-1]]
    fitness.figures |= {
        "creep_error": _mean(np.abs(np.subtract(shares, 1))),
        "standing_steps": _mean([seen.steps[settled].sum() / 5 for seen in stands]),
        "jitter": None if walk.fell[-1] else jitter(ground.kp * walk.targets[settled], ground.dt),
    }


def jitter(torques: np.ndarray, dt: float) -> float:
    """Of [T, J]: the RMS length of what is left above a frequency that no gait needs."""
    spectrum = np.fft.rfft(torques, axis=0)
    spectrum[np.fft.rfftfreq(len(torques), dt) < _JITTER_HZ] = 0
    return float(
        np.sqrt(np.square(np.fft.irfft(spectrum, len(torques), axis=0)).sum(axis=1).mean())
    )


def _sprint(ground: DrillGround, fitness: Fitness) -> None:
    speeds = np.arange(0.5, 4.01, 0.25).tolist()
    drills = []
    for speed in speeds:
        run_up = [(0.25, (x, 0.0, 0.0)) for x in speeds if x < speed]
        drills.append(Drill([*run_up, (3, (speed, 0.0, 0.0))]))
    last = slice(-round(1.5 / ground.dt), None)
    reached = [np.nan if x.fell[-1] else x.velocity[last, 0].mean() for x in ground.play(drills)]
    fitness.figures["top_speed"] = float(np.nanmax([0, *itertools.takewhile(np.isfinite, reached)]))
    fitness.curves["Speed reached, by that asked for, m/s"] = speeds, reached


def _take_pushes(ground: DrillGround, fitness: Fitness) -> None:
    """By bisection, in eight directions, standing and walking."""
    degrees = np.arange(0, 360, 45)
    directions = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    cases = list(itertools.product((STAND, _WALK), directions))
    borne = np.zeros(len(cases))
    for halving in range(1, _HALVINGS + 1):
        speeds = borne + _HARDEST_PUSH / 2**halving
        drills = [
            Drill([(1 + 0.1 * halving, command), (2.5, command)], tuple(speed * direction))
            for speed, (command, direction) in zip(speeds, cases, strict=True)
        ]
        borne = np.where([seen.fell[-1] for seen in ground.play(drills)], borne, speeds)

    standing, walking = np.split(borne, 2)
    fitness.figures |= {
        "push_standing": float(standing.mean()),
        "push_walking": float(walking.mean()),
        "push_worst": float(borne.min()),
    }
    weakest = np.minimum(standing, walking).tolist()
    fitness.curves["Push recovered from, m/s, by degrees from ahead"] = degrees.tolist(), weakest


def _climb_ladders(ground: DrillGround, fitness: Fitness) -> None:
    drills = {
        (name, rung): Drill(_TOUR)._replace(**{field: rung})  # type: ignore[arg-type]
        for name, (field, _, rungs) in _LADDERS.items()
        for rung in rungs
    }
    errors = {}
    for (case, drill), seen in zip(drills.items(), ground.play([*drills.values()]), strict=True):
        misses = np.linalg.norm(_errors(ground, drill, seen)[1:, :2], axis=1)
        errors[case] = np.nan if seen.fell[-1] else float(misses.mean())
    for name, (field, nothing, rungs) in _LADDERS.items():
        found = [errors[name, rung] for rung in rungs]
        fitness.figures[name] = _last_borne(nothing, rungs, np.less_equal(found, _TOUR_ERROR))
        fitness.curves[f"Speed error, m/s, by {field}"] = rungs, found


def _cross_kerbs(ground: DrillGround, fitness: Fitness) -> None:
    """Up one and down again. Two of three tries must get across."""
    tries = list(itertools.product(range(KERBS.levels), (0.5, 0.6, 0.7)))
    drills = [Drill([(wait, STAND), (6, (0.7, 0.0, 0.0))], kerb_level=x) for x, wait in tries]
    played = ground.play(drills)
    farthest = [np.abs(seen.place - seen.place[0]).max() for seen in played]
    crossed = np.greater(farthest, KERBS.crossing + 0.5).reshape(KERBS.levels, -1).mean(axis=1)
    struck = np.reshape([seen.struck.any() for seen in played], (KERBS.levels, -1)).any(axis=1)
    heights = np.linspace(0, KERBS.step_height, KERBS.levels + 1)[1:].round(3).tolist()
    fitness.figures["kerb"] = _last_borne(0.0, heights, crossed > 0.5)
    fitness.figures["kerb_untouched"] = _last_borne(0.0, heights, (crossed > 0.5) & ~struck)
    fitness.curves["Share that cross a kerb, by its height, m"] = heights, crossed.tolist()


def _errors(ground: DrillGround, drill: Drill, seen: Seen) -> np.ndarray:
    """[N, 3]: over the second half of each command that it held to the end."""
    ends = np.cumsum([round(seconds / ground.dt) for seconds, _ in drill.script])
    upright = len(seen.fell) - seen.fell[-1]
    errors = [
        seen.velocity[end - round(seconds / 2 / ground.dt) : end].mean(axis=0) - command
        for end, (seconds, command) in zip(ends, drill.script, strict=True)
        if end <= upright
    ]
    return np.reshape(errors, (-1, 3))


def _last_borne(nothing: float, rungs: Sequence[float], is_borne: np.ndarray) -> float:
    return [nothing, *rungs][np.cumprod(is_borne).sum()]


def _mean(values: Sequence[float] | np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None
