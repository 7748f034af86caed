"""Which engine simulates, and how finely."""

import dataclasses
from collections.abc import Callable
from typing import Literal, Self

from jaxrl_loco.config.schema import Ignored, setting, settings
from jaxrl_loco.physics.state import Engine
from jaxrl_loco.runtime.layout import Backend


@settings
class Physics:
    """The defaults are coarse and quick, for training."""

    backend: Literal["auto", Backend] = setting(
        "auto", "Physics engine; auto is mjx for large batches on an accelerator, else simd."
    )
    engine: Callable[..., Engine] | None = setting(
        None, "Custom engine factory, given a scene; overrides backend."
    )
    timestep: float = setting(0.01, "One physics step, s.", at_least=1e-4, at_most=0.05)
    contacts: Literal["auto", "feet", "all"] = setting(
        "auto",
        "Geoms that collide with the floor; in a hand, all lets fingers collide. auto is feet on "
        "MJX and Warp, else all with round_shapes.",
    )
    self_collision: bool | None = setting(
        None, "Enable self-collision. None is true except on MJX and Warp."
    )
    friction_cone: Literal["pyramidal", "elliptic"] = setting(
        "elliptic", "pyramidal is faster, but has no torsional or rolling friction."
    )
    friction_hardness: float = setting(
        20.0, "MuJoCo's impratio, for elliptic cones; higher reduces foot slip.", at_least=1
    )
    solver_iterations: int = setting(
        16, "Maximum Newton iterations per physics step.", at_least=1, at_most=1000
    )
    round_shapes: bool = setting(
        False, "Turn cylinders and ellipsoids into capsules, for MJX on rough terrain."
    )
    round_boxes: bool = setting(
        False, "Collide boxes as capsules, except with a ball. On MJX, boxes take gigabytes."
    )
    weld_below: float = setting(
        0.2,
        "For speed, weld passive joints that carry under this fraction of the mass.",
        at_least=0,
        at_most=1,
    )
    warm_start: bool = setting(True, "Warm-start MuJoCo's solver, if that is better.")
    warp_contacts: int = setting(
        16, "Warp's contact buffer size per environment.", at_least=1, at_most=1024
    )
    threads: int = setting(
        0, "CPU engine threads; 0 is one per usable core.", at_least=0, at_most=1024
    )

    def resolved(self) -> Self:
        """Choose the contacts that were left open. MJX pays for every pair that could touch."""
        is_cheap = self.backend not in ("mjx", "warp")
        physics = self
        if self.contacts == "auto":
            physics = dataclasses.replace(
                self,
                contacts="all" if is_cheap else "feet",
                round_shapes=self.round_shapes or is_cheap,
            )
        if self.self_collision is None:
            physics = dataclasses.replace(physics, self_collision=is_cheap)
        return physics

    def on_mujoco(self) -> Self:
        """For brief work beside training, which needs no particular engine."""
        return dataclasses.replace(self.resolved(), backend="native", engine=None)

    def ignored(self) -> Ignored:
        ignored: Ignored = {}
        if self.backend in ("mjx", "warp"):
            ignored["physics.threads"] = f"physics.backend is {self.backend}"
        if self.backend not in ("auto", "warp"):
            ignored["physics.warp_contacts"] = "physics.backend is not warp"
        if self.backend == "simd":
            ignored["physics.warm_start"] = "the vector engine always starts from its own guess"
        if self.backend == "motrix":
            of_mujoco = ("physics.friction_hardness", "physics.warm_start")
            ignored |= dict.fromkeys(of_mujoco, "Motrix's solver has no such setting")
        if self.engine:
            ignored["physics.backend"] = "physics.engine takes its place"
        if self.friction_cone == "pyramidal":
            of_ellipses = ("physics.friction_hardness", "task.randomisation.twist_friction")
            ignored |= dict.fromkeys(of_ellipses, "physics.friction_cone is pyramidal")
        return ignored
