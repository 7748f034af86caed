"""The settings without which one run's weights or transitions mean something else in another."""

import json
from collections.abc import Iterable, Iterator

from jaxrl_loco.config.own_code import function_name, require_present
from jaxrl_loco.config.schema import leaves
from jaxrl_loco.config.storage import to_json
from jaxrl_loco.errors import InputError, warn
from jaxrl_loco.runs.config import Config
from jaxrl_loco.tasks.task import Signature

# A signature with its values as JSON, as a file of demonstrations keeps it.
Stored = dict[str, str]


def stored(signature: Signature) -> Stored:
    return {path: json.dumps(x, sort_keys=True, default=to_json) for path, x in signature.items()}


def of_task(config: Config, groups: Iterable[str]) -> Stored:
    """Of its actions, and of these observation groups."""
    task = config.task
    require_present(task)
    return stored(task.action_signature(config.robot) | task.observation_signature(list(groups)))


def of_tuning(config: Config) -> Stored:
    """Of the settings that change what a policy does, though it still fits."""
    return stored(config.task.tuning_signature(config.robot))


def of_rewards(config: Config) -> str:
    return json.dumps(config.task.reward_signature(), sort_keys=True)


def of_layers(config: Config, role: str) -> Stored:
    """Of the actor's weights or the critic's, whatever they read."""
    other = "critic" if role == "actor" else "actor"
    free: tuple[str, ...] = (
        f"networks.{other}_",
        f"networks.{role}_inputs",
        "networks.initial_std",
    )
    free += ("networks.normalise_values",) * (role == "actor")
    return {
        path: function_name(value) if callable(value) else str(value)
        for path, value in leaves(config.networks, "networks")
        if not path.startswith(free)
    }


def differences(theirs: Stored, ours: Stored) -> Iterator[str]:
    for path in ours | theirs:
        if theirs.get(path) != ours.get(path):
            yield f"its {path} is {theirs.get(path)}, and this config's is {ours.get(path)}"


def require_same(theirs: Stored, ours: Stored, source: str) -> None:
    for difference in differences(theirs, ours):
        raise InputError(
            f"{source} is for another task or network: {difference}. Make them the same, or train "
            "without it."
        )


def warn_of_tuning(theirs: Stored, config: Config, source: str) -> None:
    ours = of_tuning(config)
    shared = theirs.keys() & ours.keys()
    pair = ({path: x for path, x in each.items() if path in shared} for each in (theirs, ours))
    for difference in differences(*pair):
        warn(f"{source} will not act as it did: {difference}.")
