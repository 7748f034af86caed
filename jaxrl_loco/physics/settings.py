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
        "auto", "The engine. auto is mjx for a large batch on an accelerator, and otherwise simd."
    )
    engine: Callable[..., Engine] | None = setting(
        None, "Makes your own engine from a scene, in place of the backend's."
    )
    timestep: float = setting(0.01, "One physics step, s.", at_least=1e-4, at_most=0.05)
    contacts: Literal["auto", "feet", "all"] = setting(
        "auto",
        "Which geoms can touch the floor; in a hand, all lets fingers collide. auto is feet on "
        "MJX and Warp, and elsewhere all, with round_shapes.",
    )
    self_collision: bool | None = setting(
        None, "Limbs collide with one another and the body. None is true but on MJX and Warp."
    )
    friction_cone: Literal["pyramidal", "elliptic"] = setting(
        "elliptic", "pyramidal is quicker, and has no friction against twisting or rolling."
    )
    friction_hardness: float = setting(
        20.0, "MuJoCo's impratio, for elliptic cones: more lets feet creep less.", at_least=1
    )
    solver_iterations: int = setting(
        16, "The most Newton iterations in a physics step.", at_least=1, at_most=1000
    )
    round_shapes: bool = setting(
        False, "Make cylinders and ellipsoids capsules, which MJX can put on rough ground."
    )
    round_boxes: bool = setting(
        False, "Collide boxes as capsules, except with a ball. On MJX, boxes take gigabytes."
    )
    weld_below: float = setting(
        0.2,
        "An undriven joint that carries under this share of the mass is rigid, which is quicker.",
        at_least=0,
        at_most=1,
    )
    warm_start: bool = setting(True, "Start MuJoCo's solver from its last answer, if better.")
    warp_contacts: int = setting(
        16, "Room in Warp's contact buffer, for each robot.", at_least=1, at_most=1024
    )
    threads: int = setting(
        0, "Threads for an engine on the CPU; 0 is one a usable core.", at_least=0, at_most=1024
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
