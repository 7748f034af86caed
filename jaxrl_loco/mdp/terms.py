"""The entries of a task's tables: each a function of one robot, with its parameters.

A function that has a parameter `state` is given its own, and returns `(value, next_state)`. One
that has a parameter `key` is given a random stream of its own. Neither may have a default.
"""

import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import jax
import numpy as np
from chex import ArrayTree
from flax import struct

from jaxrl_loco.config.own_code import AbsentFunction, function_name
from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.physics.state import FreeBody

Function = Callable[..., Any]
Numbers = float | tuple[float, ...]
Params = dict[str, bool | int | float | str | tuple[float, ...] | tuple[str, ...]]
Range = tuple[float, float]
Interval = float | Range  # s: the mean of a Poisson process, or the bounds of a uniform draw
Reflection = Literal[
    "same", "negated", "vector", "rotation", "command", "joints", "actions", "feet", "scan",
    "balance", "frames", "pairs", "image",
]  # fmt: skip

_PARAMS = "A keyword argument of the function."
_MIRROR = "Left-right symmetry transform: a rule's name or a function."


@settings
class Term:
    function: Function = setting(REQUIRED, "What the term computes.", positional=True)
    _: KW_ONLY
    initial_state: Numbers = setting(0.0, "Initial `state`, if the function takes one.")

    if TYPE_CHECKING:  # Each kind declares it, in its own place among the positional fields.

        @property
        def params(self) -> Params: ...

    def __post_init__(self) -> None:
        """Spell out the function's defaults, so that they can be overridden and are stored."""
        if callable(self.function) and isinstance(self.params, dict):
            defaults = {
                name: parameter.default
                for name, parameter in self._keywords().items()
                if type(parameter.default) in (bool, int, float)
                and math.isfinite(parameter.default)
            }
            object.__setattr__(self, "params", defaults | self.params)

    def check(self) -> None:
        keywords = self._keywords()
        takes_any = any(keyword.kind is keyword.VAR_KEYWORD for keyword in keywords.values())
        for name, value in self.params.items():
            if name not in keywords and not takes_any:
                function = function_name(self.function)
                raise InputError(f"{function} has no parameter {name!r}. {suggest(name, keywords)}")
            wants_number = name in keywords and isinstance(keywords[name].default, numbers.Real)
            if wants_number and isinstance(value, str):
                raise InputError(f"params.{name} must be a finite number, not {value!r:.200}.")

    def takes(self, name: Literal["state", "key", "spec", "is_due"]) -> bool:
        keyword = self._keywords().get(name)
        return bool(keyword and keyword.default is keyword.empty and name not in self.params)

    def annotations(self) -> dict[str, object]:
        return {name: keyword.annotation for name, keyword in self._keywords().items()}

    def _keywords(self) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.function).parameters.items())[1:])


@settings
class Reward(Term):
    """Earns `weight * function(situation)` each second."""

    function: Function = setting(REQUIRED, "Maps a Situation to a scalar.", positional=True)
    weight: float = setting(REQUIRED, "Reward scale, per second.", positional=True, tunable=True)
    params: Params = setting({}, _PARAMS, positional=True, tunable=True)
    gate: str | tuple[str, ...] | None = setting(
        None, "Other rewards, whose unweighted values multiply this one."
    )

    @property
    def gates(self) -> tuple[str, ...]:
        return (self.gate,) if isinstance(self.gate, str) else self.gate or ()


@settings
class Termination(Term):
    """Ends the episode."""

    function: Function = setting(REQUIRED, "Maps a Situation to a bool.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True, tunable=True)
    time_out: bool = setting(False, "Truncation, not failure: bootstrap the value.")


@settings
class Metric(Term):
    """Logged as `task/<name>`, and shown by `evaluate`."""

    function: Function = setting(REQUIRED, "Maps a Situation to a scalar.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True)
    is_goal: bool = setting(False, "`evaluate` counts the episodes that end with it true.")


@settings
class Sensor(Term):
    """A signal of the controller, and so an input of its export, by its name in the table.

    A costly function may take `is_due`, and skip its work between samples, when that is false.
    """

    function: Function = setting(REQUIRED, "Maps a Situation to the true value.", positional=True)
    shape: tuple[int, ...] = setting((1,), "Reading's shape.", positional=True, at_least=1)
    params: Params = setting({}, _PARAMS, positional=True)
    hz: float | None = setting(None, "Rate, Hz; None is every control step.", above=0)
    latency: Interval = setting(
        0.0,
        "Latency or its range, s, added to randomisation.sensor_delay.",
        at_least=0,
        at_most=1,
    )
    noise: float | Function = setting(
        0.0,
        "Uniform noise amplitude, or a function (value, key) -> reading.",
        tunable=True,
    )
    bias: float = setting(0.0, "Uniform per-episode bias amplitude.", at_least=0)
    privileged: bool = setting(False, "Only in Situation, of any type; no controller input.")


@settings
class Action(Term):
    """Turns a share of the policy's action into joint targets. It is part of the export."""

    function: Function = setting(
        REQUIRED, "Maps Senses and its action slice to joint targets.", positional=True
    )
    joints: tuple[str, ...] = setting(("*",), "Names or patterns.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True)
    size: int | None = setting(None, "Action dimensions; None is one per joint.", at_least=0)
    mirror: Reflection | Function | None = setting(None, _MIRROR)
    low: Numbers | None = setting(None, "Lower action bound; None is -task.action_limit.")
    high: Numbers | None = setting(None, "Upper bound; None is task.action_limit.")


@settings
class Clock(Term):
    """A trajectory generator, such as a gait or a clip. It is part of the export."""

    function: Function = setting(
        REQUIRED, "Maps Senses and state to a Tick and the next state.", positional=True
    )
    params: Params = setting({}, _PARAMS, positional=True)

    def check(self) -> None:
        super().check()
        is_absent = isinstance(self.function, AbsentFunction)
        if not (is_absent or self.takes("state")) or self.initial_state:
            raise InputError("its function needs a `state`, which is one number from 0.")


@settings
class Actuator(Term):
    """A motor model, run on each physics step. Its `key` is the same throughout an episode."""

    function: Function = setting(REQUIRED, "Maps Motors to torques.", positional=True)
    joints: tuple[str, ...] = setting(("*",), "Names or patterns.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True, tunable=True)

    @property
    def takes_torque(self) -> bool:
        """Whether its joints' targets are torques, and so no longer angles."""
        return function_name(self.function) == "actuators.torque"


@settings
class Object(Term):
    """A loose body in the scene, by its name in the table, or fixed scenery."""

    function: Function = setting(REQUIRED, "Adds geoms to a mujoco.MjsBody.", positional=True)
    position: tuple[float, float, float] = setting(REQUIRED, "World position, m.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True)
    fixed: bool = setting(False, "Static, part of the ground.")


@settings
class ObservationTerm(Term):
    """A few numbers for a network to read."""

    function: Function = setting(REQUIRED, "Maps Senses to a vector.", positional=True)
    mirror: Reflection | Function | None = setting(None, _MIRROR, positional=True)
    params: Params = setting({}, _PARAMS, positional=True)


@settings
class ObservationGroup:
    terms: dict[str, ObservationTerm] = setting(REQUIRED, "Concatenated in order.", positional=True)
    privileged: bool = setting(False, "Simulation only: terms get a Situation.")
    history: int = setting(1, "Stacked frames, newest first.", at_least=1, at_most=200)
    smoothing: float = setting(
        0.0, "Exponential moving average's decay per step.", at_least=0, at_most=0.999
    )
    image: bool = setting(False, "Terms are images [H, W] or [H, W, C], stacked by channel.")

    def check(self) -> None:
        if not self.terms:
            raise InputError("the group has no terms. Add one, or remove the group.")


@settings
class CommandPart(Term):
    """More for the robot to obey. It is a signal of the controller, by its name in the table."""

    function: Function = setting(
        REQUIRED, "Maps a Situation and a sample to the command.", positional=True
    )
    low: Numbers = setting(REQUIRED, "Uniform sample's lower bound.", positional=True, tunable=True)
    high: Numbers = setting(REQUIRED, "Upper bound.", positional=True, tunable=True)
    mirror: Reflection | Function | None = setting(None, _MIRROR, positional=True)
    hold_seconds: Interval | None = setting(
        None,
        "Resampling time, s: a mean or a uniform range; None is per episode.",
        above=0,
        tunable=True,
    )
    params: Params = setting({}, _PARAMS, tunable=True)
    size: int | None = setting(None, "Command size; None infers it by tracing.", at_least=1)

    def check(self) -> None:
        super().check()
        if np.size(self.low) != np.size(self.high) or not np.size(self.low):
            raise InputError("low and high need the same number of values, and at least one.")
        if np.greater(self.low, self.high).any():
            raise InputError(f"low {self.low} exceeds high {self.high}. Lower it, or raise high.")


@settings
class Reset(Term):
    """Changes how an episode starts."""

    function: Function = setting(REQUIRED, "Maps a Situation to an Intervention.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True, tunable=True)
    in_evaluation: bool = setting(True, "Apply in evaluation too, with your terminations.")


@settings
class Event(Term):
    """Happens to the robot during an episode."""

    function: Function = setting(REQUIRED, "Maps a Situation to an Intervention.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True, tunable=True)
    every_seconds: Interval | None = setting(
        None,
        "Interval, s: a mean or a uniform range; None is every step.",
        above=0,
        tunable=True,
    )
    lasts_seconds: float = setting(
        0.0, "Force duration, s; at least one control step.", at_least=0, tunable=True
    )
    in_evaluation: bool = setting(False, "Apply in evaluation too.")


@settings
class Curriculum(Term):
    """Sets one setting anew after each iteration. Evaluation uses the config's own value."""

    function: Function = setting(REQUIRED, "Maps Progress to the next value.", positional=True)
    path: str = setting(REQUIRED, "The setting, such as task.commands.high.", positional=True)
    start: Numbers = setting(REQUIRED, "Initial value.", positional=True)
    params: Params = setting({}, _PARAMS, positional=True)


class Progress(struct.PyTreeNode):
    """What a curriculum is shown, after an iteration."""

    steps: jax.Array  # [] environment steps so far, as a float
    metrics: dict[str, jax.Array]  # the iteration's, of its episodes, rewards and task, by tag
    value: jax.Array  # the setting's, now
    start: jax.Array  # the curriculum's `start`
    final: jax.Array  # the setting's, in the config


class Intervention(struct.PyTreeNode):
    """What a reset or an event does. Each is as in `Situation`, and None is left alone."""

    base_pos: jax.Array | None = None
    base_quat: jax.Array | None = None
    base_vel: jax.Array | None = None
    gyro: jax.Array | None = None
    joint_pos: jax.Array | None = None
    joint_vel: jax.Array | None = None
    friction: jax.Array | None = None
    kp: jax.Array | None = None
    kd: jax.Array | None = None
    delay: jax.Array | None = None  # [] or [J] s, from an action to the motors
    kick: jax.Array | None = None  # [3] m/s added to the base's velocity, world frame
    force: jax.Array | None = None  # [3] N on the base, world frame; for an event alone
    torque: jax.Array | None = None  # [3] N m, likewise
    clock: jax.Array | None = None  # [] the state of `task.clock`
    # These three change only the names that they have.
    objects: dict[str, FreeBody] | None = None
    draws: dict[str, jax.Array] | None = None  # the leading numbers of command parts' draws
    task_state: dict[str, ArrayTree] | None = None


T = TypeVar("T", bound=Term)


def table_of(*terms: T) -> dict[str, T]:
    """Make a table with each term under its function's name."""
    return {term.function.__name__: term for term in terms}


def group_of(*functions: Function, privileged: bool = False, history: int = 1) -> ObservationGroup:
    """Make a group of terms with no mirror image, each under its function's name."""
    terms = table_of(*map(ObservationTerm, functions))
    return ObservationGroup(terms, privileged=privileged, history=history)
