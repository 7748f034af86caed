"""From format 2, before a task's sensors, commands and resets were table entries."""

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase

import numpy as np

from jaxrl_loco.config.storage import Json

# From the name that format 2 gave a field in a checkpoint, to the field's own name.
_STORED_AS = {"traits": "env_params", "wiring": "pipeline", "phase": "clock", "tally": "stats"}
_RENAMED = {
    "actors:state:episodes:state:task_state:level": "env_params:task_state:terrain:level",
    "actors:state:episodes:state:task_state:kind": "env_params:task_state:terrain:kind",
}
_STRONG_G1_JOINTS = ("*_ankle_*", "waist_roll_*", "waist_pitch_*")  # They had 50 N m.


def migrate_manifest(stored: Json) -> None:
    algorithm = stored["algorithm"]
    if algorithm.get("decay_steps") == stored["total_steps"]:
        algorithm["decay_steps"] = None
    stored["robot"].setdefault("corner_share", 0.0)
    for clip in _nodes(stored["task"]):
        if clip.get("$type") == "Clip" and clip["stored_frames"]:
            _name_joint_order(clip)
    if stored["robot"]["model"] == "g1":
        _keep_the_old_g1(stored)


def migrate_checkpoint(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Keep all that was learned, and each robot's terrain level. Episodes begin again."""
    kept = {new: arrays[old] for old, new in _RENAMED.items() if old in arrays}
    for name, array in arrays.items():
        if not name.startswith(("actors:", "queue:")):
            name = name.replace("learner:state:discriminator:", "learner:state:agent:auxiliary:")
            # A user's own field may have had either name, so it is offered under both.
            kept[":".join(_STORED_AS.get(part, part) for part in name.split(":"))] = array
            kept[name] = array
    return kept


def _nodes(node: Json) -> Iterator[Json]:
    yield node
    for child in node.values():
        yield from _nodes(child) if isinstance(child, dict) else ()


def _name_joint_order(clip: Json) -> None:
    """The first line of a clip's frames lists their source, which now always has this setting."""
    header, frames = clip["stored_frames"].split("\n", 1)
    *source, dt = ast.literal_eval(header.removeprefix("# "))[:6]
    clip["stored_frames"] = f"# {(*source, clip.get('joint_order', 'auto'), dt)!a}\n{frames}"


def _keep_the_old_g1(stored: Json) -> None:
    """Its bodies were named after their joints, and some of its motors were stronger."""
    robot, task = stored["robot"], stored["task"]
    robot["torque_limit"] = [
        50.0 if any(fnmatchcase(name, x) for x in _STRONG_G1_JOINTS) else None
        for name in robot["joint_names"]
    ]
    stems = [name.removesuffix("_joint") for name in robot["joint_names"]]
    bodies = {"pelvis": "pelvis"} | {x: f"{x}_link" for x in stems} | {"waist_pitch": "torso_link"}
    for node in _nodes(task):
        if isinstance(old := node.get("bodies"), str | list) and old:
            patterns = [old] if isinstance(old, str) else old
            node["bodies"] = [bodies[x] for y in patterns for x in bodies if fnmatchcase(x, y)]

    # The probes of a body's readings go by its name, so only the actor's terms can be compared.
    groups = task.get("observations", {})
    public = [k for k, x in groups.items() if k != "$order" and not x["privileged"]]
    of_actor = ("networks.", *(f"task.observations.{name}." for name in public))
    fingerprints = stored.get("fingerprints", {}).items()
    stored["fingerprints"] = {path: x for path, x in fingerprints if path.startswith(of_actor)}
