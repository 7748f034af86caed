"""Trying terms on made-up readings: to check their mirror rules, and to fingerprint them."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from chex import ArrayTree

from jaxrl_loco.config.own_code import is_own
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp import keys
from jaxrl_loco.mdp.calls import TermCalls
from jaxrl_loco.mdp.mirrors import UNMIRRORED, Mirrors
from jaxrl_loco.mdp.pipeline import RobotPipeline
from jaxrl_loco.mdp.terms import CommandPart, Term
from jaxrl_loco.mdp.views import Motors, Senses, Situation, View
from jaxrl_loco.physics.scene import Scene
from jaxrl_loco.runtime.probing import Fingerprint, fingerprint, made_up, on_probes

_MIRROR_TOLERANCE = 0.02  # of a term's size, since a maker's home pose is seldom quite symmetric
_LARGE = 50  # a factor on the probes of forces and accelerations, whose limits are in the hundreds
_MOST_DRAWS = 4  # in a command part whose mirror is checked
_OF_SITUATIONS = ("sensors", "rewards", "terminations", "metrics", "resets", "events")


class Probes:
    """Views scattered, from near to far, around a robot that stands at home."""

    def __init__(
        self, pipeline: RobotPipeline, scene: Scene, senses: Senses, situation: Situation
    ) -> None:
        """The two views give only their shapes."""
        self._pipeline = pipeline
        self._task = pipeline.task
        robot = pipeline.robot
        height = scene.home_qpos[2]
        fixed = {
            "home": robot.home,
            "joint_limits": scene.joint_limits,
            "torque_limits": scene.torque_range,
            "lift": robot.lift or 0,
            "standing_height": height,
        }
        centres = {
            "joint_pos": robot.home,
            "gravity": (0, 0, -1),
            "base_quat": (1, 0, 0, 0),
            "base_pos": (0, 0, height),
            "base_height": height,
            "phase": 0.3,
        }
        situation = made_up(situation, centres, fixed)
        requested = situation._requested.items()
        situation = situation.replace(
            joint_acc=_LARGE * situation.joint_acc,
            _requested={name: _LARGE * x if "force" in name else x for name, x in requested},
        )
        self._views = made_up(senses, centres, fixed), situation

    def fingerprints(self) -> dict[str, Fingerprint]:
        """Fingerprint each of the user's own functions, by its path."""
        outputs = on_probes(self._own_outputs, self._views)
        return {path: fingerprint(x) for path, x in outputs.items()}

    def check_mirrors(self) -> None:
        """A term of mirrored readings must be the mirror of the term."""
        mirrors = self._pipeline.mirrors
        parts = {k: x for k, x in self._task.command_parts.items() if k != "command"}
        if mirrors is None:
            return
        for name, part in parts.items():
            if part.mirror and np.size(part.low) <= _MOST_DRAWS and not part.takes("key"):
                self._check_part(mirrors, name, part)
        unknown = [name for name, part in parts.items() if part.mirror is None]

        def disturb(view: View) -> View:
            fields = {k: x for k, x in vars(view).items() if k in UNMIRRORED}
            signals = view.command_parts | {k: view.command_parts[k] + 1 for k in unknown}
            return view.replace(**jax.tree.map(lambda x: x[::-1], fields), command_parts=signals)

        variants = [
            self._views,
            tuple(mirrors.reflect(view, parts) for view in self._views),
            tuple(map(disturb, self._views)),
        ]
        values = on_probes(
            self._mirrored_terms, jax.tree.map(lambda *x: np.concatenate(x), *variants)
        )
        for path, _, term in self._task.observation_terms():
            if term.mirror in (None, "image"):
                continue
            value = np.nan_to_num(values[path])
            plain, of_mirrored, disturbed = np.split(value.reshape(len(value), -1), 3)
            if not np.allclose(plain, disturbed):
                continue  # It reads something whose mirror image is not known.
            rows = value.shape[1] if value.ndim == 3 else 1
            expected = mirrors.of_term(term, plain.shape[1], path, rows)(plain)
            if np.abs(expected - of_mirrored).mean() > _MIRROR_TOLERANCE * np.abs(plain).mean():
                raise InputError(
                    f"{path} does not change as its mirror says, when left and right swap. "
                    f"{self._better_rule(plain, of_mirrored)}, or set networks.symmetric=False."
                )

    def _check_part(self, mirrors: Mirrors, name: str, part: CommandPart) -> None:
        """In a mirrored world, some signs on its draw must give the mirror of its signal."""
        path = f"task.command_parts.{name}"
        every_sign = itertools.product((1, -1), repeat=np.size(part.low))
        draws = np.array(list(every_sign), np.float32) * _some_draw(part)

        def signals(view: Situation) -> jax.Array:
            values = [TermCalls({}).array("command_parts", name, part, view, x) for x in draws]
            return jnp.stack(values).reshape(len(draws), -1)

        situations = self._views[1].replace(command_parts={})
        both = jax.tree.map(
            lambda *x: np.concatenate(x), situations, mirrors.reflect(situations, {})
        )
        plain, of_mirrored = np.split(np.nan_to_num(on_probes(signals, both)), 2)
        if np.allclose(plain, of_mirrored):
            return  # Only its user knows what the draw means.
        assert part.mirror
        expected = mirrors.of(part.mirror, plain.shape[-1], path)(plain[:, :1])
        misses = np.median(np.abs(expected - of_mirrored).mean(axis=-1), axis=0)
        if misses.min() > _MIRROR_TOLERANCE * np.median(np.abs(plain)):
            raise InputError(
                f"{path} does not change as its mirror says, when left and right swap. Give it "
                "another mirror, or set networks.symmetric=False."
            )

    def _better_rule(self, plain: np.ndarray, of_mirrored: np.ndarray) -> str:
        assert self._pipeline.mirrors
        rules: dict[str, Callable[[np.ndarray], np.ndarray]] = {
            "same": np.positive,
            "negated": np.negative,
        }
        named = self._pipeline.mirrors.named.items()
        rules |= {name: mirror for name, mirror in named if len(mirror.signs) == plain.shape[1]}
        for name, rule in rules.items():
            if np.allclose(rule(plain), of_mirrored, rtol=1e-3, atol=1e-4):
                return f"Give it mirror={name!r}"
        return "Give a function of your own as its mirror"

    def _mirrored_terms(self, views: tuple[Senses, Situation]) -> dict[str, jax.Array]:
        return {
            path: _value(path, term, views[group.privileged])
            for path, group, term in self._task.observation_terms()
            if term.mirror
        }

    def _own_outputs(self, views: tuple[Senses, Situation]) -> dict[str, ArrayTree]:
        task = self._task
        situation = views[1]
        calls: list[tuple[str, Term, tuple]] = [
            (path, term, (views[group.privileged],))
            for path, group, term in task.observation_terms()
        ]
        for table in _OF_SITUATIONS:
            terms = getattr(task, table).items()
            calls += [(f"task.{table}.{name}", term, (situation,)) for name, term in terms]
        for name, part in task.command_parts.items():
            calls.append((f"task.command_parts.{name}", part, (situation, _some_draw(part))))
        for name, actuator in task.actuators.items():
            s, joints = situation, np.sort(situation.joints(actuator.joints))
            fields = s.home, s.joint_pos, s.joint_vel, s.kp, s.kd, s.joint_torque, s.torque_limits
            motors = Motors(*(x[joints] for x in fields), physics_dt=s.physics_dt)  # type: ignore[misc, arg-type]
            calls.append((f"task.actuators.{name}", actuator, (motors,)))

        outputs: dict[str, ArrayTree] = {}
        for path, term, inputs in calls:
            if is_own(term.function):
                stateful = TermCalls({}, keys.from_words(jnp.arange(2, dtype=np.uint32)))
                first = stateful.call("probe", path, term, *inputs)
                outputs[path] = first, stateful.call("probe", path, term, *inputs)
        for path, group, term in task.observation_terms():
            if callable(term.mirror):
                size = _value(path, term, views[group.privileged]).size
                outputs[f"{path}.mirror"] = term.mirror(jnp.arange(1.0, size + 1)), None
        return outputs


def _some_draw(part: CommandPart) -> jax.Array:
    return jnp.asarray(np.linspace(part.low, part.high, 4, dtype=np.float32)[1].ravel())


def _value(path: str, term: Term, view: Senses) -> jax.Array:
    table, _, name = path.removeprefix("task.").rpartition(".")
    return TermCalls({}).array(table, name, term, view)
