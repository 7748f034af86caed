"""Left-right mirror rules: the named ones, a user's own, and the mirror image of a whole view."""

from typing import cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco.errors import InputError, users_code
from jaxrl_loco.mdp.terms import CommandPart, Function, ObservationTerm
from jaxrl_loco.mdp.views import View
from jaxrl_loco.names import Names, indices
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.robots.robot import Robot

_AXIS_SIGNS = {"vector": (1, -1, 1), "rotation": (-1, 1, -1), "command": (1, -1, -1)}
_UNIFORM = {"same": 1, "image": 1, "negated": -1}
_RULES = {
    "vector": ("gravity", "base_pos", "base_vel"),
    "rotation": ("gyro",),
    "command": ("command",),
    "negated": ("heading",),
    "scan": ("height_scan",),
    "joints": ("joint_vel", "joint_acc", "joint_torque"),
    "actions": ("last_action", "action_change", "previous_actions"),
    "feet": (
        "swing", "foot_height", "ground_rise", "foot_contact", "touchdown", "air_time",
        "contact_time",
    ),
}  # fmt: skip
# Fields whose mirror image is not known here.
UNMIRRORED = (
    "sensors", "neutral", "frame", "reference", "upcoming", "kp", "kd", "objects", "bodies", "ball",
    "task_state", "_qpos", "_requested",
)  # fmt: skip


class Mirrors:
    def __init__(self, robot: Robot, more: dict[str, Mirror]) -> None:
        """`robot` has its driven joints alone, and they all have twins."""
        self.named = {name: Mirror.of_signs(signs) for name, signs in _AXIS_SIGNS.items()}
        self.named["joints"] = Mirror(np.array(robot.mirror_joints), np.array(robot.mirror_signs))
        self.named["feet"] = Mirror(robot.mirror_feet(), np.ones(len(robot.feet)))
        self.named |= more
        self._joint_names = robot.joint_names

    def of_term(self, term: ObservationTerm, size: int, path: str, rows: int = 1) -> Mirror:
        """Like `of`, but the rule `joints` is for those alone that a `joints` parameter names."""
        assert term.mirror is not None
        names = cast(Names | None, term.params.get("joints"))
        if term.mirror != "joints" or names is None or size == rows * len(self._joint_names):
            return self.of(term.mirror, size, path, rows)
        mirror = self.of_joints(indices(names, self._joint_names, "driven joint"))
        if mirror is None:
            raise InputError(f"{path} has a joint without its twin. Name both sides' joints.")
        return _fitted(mirror, "joints", size, path, rows)

    def of(self, rule: str | Function, size: int, path: str, rows: int = 1) -> Mirror:
        """Return the mirror of a term's `size` numbers, or of an image's channels.

        If the numbers are in several rows, a rule may be for one row.
        """
        if callable(rule):
            return _from_function(rule, size, path)
        if rule == "pairs":
            if size % 2:
                raise InputError(
                    f"{path} gives {size} numbers, but mirror='pairs' needs an even count."
                )
            return Mirror(np.arange(size) ^ 1, np.ones(size))
        if rule in _UNIFORM:
            return Mirror.of_signs((_UNIFORM[rule],) * size)
        if (mirror := self.named.get(rule)) is None:
            raise InputError(f"{path}: this task has no mirror {rule!r}. Choose another.")
        return _fitted(mirror, rule, size, path, rows)

    def of_joints(self, joints: np.ndarray) -> Mirror | None:
        """Return the mirror of a value for each of these joints, if their twins are among them."""
        whole = self.named["joints"]
        twins = whole.sources[joints]
        if set(twins) != set(joints):
            return None
        return Mirror((twins[:, None] == joints).argmax(axis=1), whole.signs[joints])

    def reflect(self, view: View, parts: dict[str, CommandPart]) -> View:
        """Mirror a batch of views, but for the `UNMIRRORED` and command parts with no rule."""
        fields = {name: x for name, x in vars(view).items() if x is not None}
        joints = self.named["joints"]
        changes: dict[str, object] = {"joint_pos": view.home + joints(view.joint_pos - view.home)}
        for rule, names in _RULES.items():
            for name in fields.keys() & names:
                x = fields[name]
                mirrored = -x if rule == "negated" else self.named.get(rule, lambda x: x)(x)
                changes[name] = mirrored.astype(x.dtype)
        if "phase" in fields:  # The other side does the same thing half a cycle later.
            changes["phase"] = (view.phase + 0.5) % 1
        if "base_quat" in fields:
            changes["base_quat"] = fields["base_quat"] * np.array([1, -1, 1, -1], np.float32)
            changes["peak_torque"] = fields["peak_torque"][..., joints.sources]
            swapped = fields["foot_vel"][..., self.named["feet"].sources, :]
            changes["foot_vel"] = self.named["vector"](swapped)

        def of_part(name: str, x: jax.Array) -> jax.Array:
            rule = parts[name].mirror
            return self.of(rule, x.shape[-1], f"task.command_parts.{name}")(x) if rule else x

        changes["command_parts"] = {k: of_part(k, x) for k, x in view.command_parts.items()}
        return view.replace(**changes)


def _fitted(mirror: Mirror, rule: str, size: int, path: str, rows: int) -> Mirror:
    if len(mirror.signs) * rows == size:
        return mirror.of_rows(np.arange(rows))
    if len(mirror.signs) != size:
        raise InputError(
            f"{path} gives {size} numbers, but mirror={rule!r} is for {len(mirror.signs)}. "
            "Choose another mirror, or split the term."
        )
    return mirror


def _from_function(function: Function, size: int, path: str) -> Mirror:
    fix = f"Take a vector of {size} numbers, and return them reordered, with any signs changed."
    numbered = np.arange(1.0, size + 1)
    with users_code(f"{path}.mirror failed", fix), jax.ensure_compile_time_eval():
        once = np.asarray(function(jnp.asarray(numbered)))
        twice = np.asarray(function(jnp.asarray(once)))
    if not np.array_equal(np.sort(np.abs(once), axis=None), numbered) or once.ndim != 1:
        raise InputError(f"{path}.mirror is no mirror. {fix}")
    if not np.array_equal(twice, numbered):
        raise InputError(f"{path}.mirror is no mirror: done twice, it must change nothing.")
    return Mirror(np.abs(once).astype(int) - 1, np.sign(once))
