"""Starting from another run's weights, though this one's networks may read other inputs."""

import collections
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_loco.config.own_code import require_present, with_code_of
from jaxrl_loco.core.learner import Agent, Learner
from jaxrl_loco.core.rollout import Actors, unroll
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.networks.actor_critic import Weights
from jaxrl_loco.networks.spaces import Space
from jaxrl_loco.runs import compatibility
from jaxrl_loco.runs.checkpoints import Saved
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import Run, edited_in
from jaxrl_loco.runtime.devices import compiler_options
from jaxrl_loco.tasks.evaluation import Scenario

_SURVEY_ENVS = 32
_SURVEY_STEPS = 100


class Column(NamedTuple):
    """One number of a network's input."""

    label: str  # its term's path
    meaning: object  # the term's function, parameters and size
    age: int  # in control steps
    place: int  # within the term


def transfer(
    source: Run, saved: Saved, config: Config, learner: Learner, say: Callable[[str], None]
) -> Agent:
    """Take the source's actor, and its other networks if they fit. New inputs weigh nothing."""
    source = Run(source.path, with_code_of(source.config, config, partly=True))
    name = f"The checkpoint {source.path}"
    theirs, ours = (compatibility.of_task(each, ()) for each in (source.config, config))
    compatibility.require_same(theirs, ours, name)
    compatibility.require_same(*_layers(source.config, config, "actor"), name)
    compatibility.warn_of_tuning(compatibility.of_tuning(source.config), config, name)
    if config.networks.initial_std != source.config.networks.initial_std:
        warn(f"networks.initial_std will do nothing, because {source.path} brings its own std.")

    agent = jax.device_get(jax.jit(learner.new_agent)(jax.random.PRNGKey(np.uint32(config.seed))))
    carrier = _Carrier(source, saved, config, learner, say)
    agent = agent.replace(actor=carrier.carry("actor", agent.actor))
    if agent.critic is not None:
        try:
            _require_same_critic(source.config, config)
            critic = carrier.carry("critic", agent.critic)
        except InputError as cause:
            say(f"The critic starts afresh. {cause}")
        else:
            agent = agent.replace(critic=critic, **saved.restore({"returns": agent.returns}))
    if groups := config.algorithm.auxiliary_inputs():
        try:
            theirs, ours = (compatibility.of_task(x, groups) for x in (source.config, config))
            compatibility.require_same(theirs, ours, name)
            agent = agent.replace(**saved.restore({"auxiliary": agent.auxiliary}))
        except InputError as cause:
            say(f"The auxiliary network starts afresh. {cause}")
    return carrier.with_measured_inputs(agent)


class _Carrier:
    def __init__(
        self,
        source: Run,
        saved: Saved,
        config: Config,
        learner: Learner,
        say: Callable[[str], None],
    ) -> None:
        self._source = source
        self._saved = saved
        self._config = config
        self._learner = learner
        self._say = say
        self._unmeasured: dict[str, np.ndarray] = {}  # by role: the columns with no statistics yet
        self._edited = edited_in(source)
        for path in self._edited:
            warn(f"Your function at {path} has been edited since {source.path} was trained.")

    def carry(self, role: str, blank: Weights) -> Weights:
        new = _columns(self._config, role, self._learner.setup.observations)
        old = _columns(self._source.config, role, self._source_spaces(role), self._edited)
        if old == new:
            self._say(f"The {role} is carried over whole.")
            return self._saved.restore({role: blank})[role]
        if getattr(self._config.networks, f"{role}_encoder"):
            raise InputError(
                f"The {role}'s inputs differ, and it has your own encoder. Make them the same."
            )

        places = {column: index for index, column in enumerate(old)}
        sources = np.array([places.get(column, -1) for column in new], int)
        newest = np.array([places.get(column._replace(age=0), -1) for column in new], int)
        trained = self._load(role, blank, len(old) - len(new))
        self._describe(role, old, new)
        self._unmeasured[role] = newest < 0

        def rows(path: Any, x: np.ndarray) -> np.ndarray:
            if not _reads_inputs(path, blank.params):
                return x
            return np.vstack([np.where(sources[:, None] < 0, 0, x[sources]), x[len(old) :]])

        # An older frame is spread as the newest is.
        alike = np.where(sources < 0, newest, sources)
        inputs = trained.inputs
        inputs = inputs.replace(mean=inputs.mean[alike], variance=inputs.variance[alike])
        return Weights(jax.tree.map_with_path(rows, trained.params), inputs)

    def with_measured_inputs(self, agent: Agent) -> Agent:
        """A normaliser that has seen a whole run would take as long again to learn a new input."""
        if not any(columns.any() for columns in self._unmeasured.values()):
            return agent
        seen = self._survey(agent.actor)
        for role, is_new in self._unmeasured.items():
            groups = getattr(self._config.networks, f"{role}_inputs")
            vectors = [seen[x] for x in groups if seen[x].ndim == 3]
            samples = np.concatenate(vectors, axis=-1).reshape(-1, len(is_new))
            weights = getattr(agent, role)
            inputs = weights.inputs.replace(
                mean=np.where(is_new, samples.mean(axis=0), weights.inputs.mean),
                variance=np.where(is_new, samples.var(axis=0), weights.inputs.variance),
            )
            agent = agent.replace(**{role: weights.replace(inputs=inputs)})
        return agent

    def _survey(self, weights: Weights) -> dict[str, np.ndarray]:
        env = dataclasses.replace(
            self._config, physics=self._config.physics.on_mujoco()
        ).build_env()
        learner = self._learner

        @functools.partial(jax.jit, compiler_options=compiler_options(runs_once=True))
        def play(env_params: Any, key: jax.Array) -> dict[str, jax.Array]:
            actors = Actors.begin(env, learner.actor, env_params, key)
            steps = unroll(env, learner.actor, learner.explore, _SURVEY_STEPS, weights, actors, key)
            return steps[1].transitions.observation

        try:
            env_params = env.draw_params(0, _SURVEY_ENVS * env.team_size)
            return jax.device_get(play(env_params, jax.random.PRNGKey(0)))
        finally:
            env.close()

    def _source_spaces(self, role: str) -> dict[str, Space]:
        theirs = self._source.config
        groups = getattr(theirs.networks, f"{role}_inputs")
        return theirs.evaluation(groups, Scenario()).env.observation_spaces

    def _load(self, role: str, blank: Weights, more_inputs: int) -> Weights:
        def widened(x: jax.Array) -> np.ndarray:
            return np.empty((len(x) + more_inputs, *x.shape[1:]), x.dtype)

        params = jax.tree.map_with_path(
            lambda path, x: widened(x) if _reads_inputs(path, blank.params) else x, blank.params
        )
        inputs = blank.inputs.replace(
            mean=widened(blank.inputs.mean), variance=widened(blank.inputs.mean)
        )
        return self._saved.restore({role: Weights(params, inputs)})[role]

    def _describe(self, role: str, old: list[Column], new: list[Column]) -> None:
        added = _summary([column for column in new if column not in old])
        dropped = _summary([column for column in old if column not in new])
        self._say(
            f"The {role} is carried over by term." + f" Starting at zero: {added}." * bool(added)
        )
        if dropped:
            warn(f"The {role} no longer reads {dropped}, so it will not act as it did at first.")


def _columns(
    config: Config, role: str, spaces: dict[str, Space], edited: list[str] | None = None
) -> list[Column]:
    meanings = compatibility.stored(config.task.term_signature())
    meanings |= dict.fromkeys(edited or (), "edited")
    columns = []
    for group in getattr(config.networks, f"{role}_inputs"):
        space = spaces[group]
        labels = () if space.image else space.labels or (group,) * space.size
        sizes = {
            label: count // space.frames for label, count in collections.Counter(labels).items()
        }
        before: collections.Counter[str] = collections.Counter()
        for label in labels:
            meaning = meanings.get(label), sizes[label]
            columns.append(Column(label, meaning, *divmod(before[label], sizes[label])))
            before[label] += 1
    return columns


def _reads_inputs(path: Any, params: Any) -> bool:
    """Whether the first rows of this array weigh the network's input."""
    name = jax.tree_util.keystr(path, simple=True, separator="/")
    has_hidden = any(
        "hidden_0" in jax.tree_util.keystr(x) for x, _ in jax.tree.leaves_with_path(params)
    )
    first = "hidden_0" if has_hidden else "output"
    firsts = (f"{first}/", "estimator_0/", "memory/layer_0/i")
    return name.endswith("/kernel") and any(layer in name for layer in firsts)


def _summary(columns: list[Column]) -> str:
    youngest: dict[str, int] = {}
    for column in columns:
        youngest[column.label] = min(column.age, youngest.get(column.label, column.age))
    groups = [label.partition(".terms.")[0] for label, age in youngest.items() if age]
    terms = [label for label, age in youngest.items() if not age]
    return ", ".join([*terms, *(f"the older frames of {x}" for x in dict.fromkeys(groups))])


def _layers(
    theirs: Config, ours: Config, role: str
) -> tuple[compatibility.Stored, compatibility.Stored]:
    return compatibility.of_layers(theirs, role), compatibility.of_layers(ours, role)


def _require_same_critic(theirs: Config, ours: Config) -> None:
    require_present(theirs.algorithm)
    if theirs.algorithm.critic_signature() != ours.algorithm.critic_signature():
        raise InputError("The checkpoint has none of this kind.")
    for difference in compatibility.differences(*_layers(theirs, ours, "critic")):
        raise InputError(f"In the checkpoint, {difference.removeprefix('its ')}.")
