"""Which engine simulates, and how finely."""

from typing import Literal

from jaxrl_loco.config.schema import Ignored, setting, settings


@settings
class Physics:
    """The defaults are coarse and quick, for training."""

    backend: Literal["auto", "simd", "native", "mjx", "warp", "motrix"] = setting(
        "auto", "The engine. auto is mjx for a large batch on an accelerator, and otherwise simd."
    )
    timestep: float = setting(0.01, "One physics step, s.", at_least=1e-4, at_most=0.05)
    contacts: Literal["feet", "all"] = setting(
        "feet", "Which geoms can touch the floor. In a hand, all lets fingers collide."
    )
    self_collision: bool = setting(False, "Limbs collide with one another and with the body.")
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
        if self.friction_cone == "pyramidal":
            of_ellipses = ("physics.friction_hardness", "task.randomisation.twist_friction")
            ignored |= dict.fromkeys(of_ellipses, "physics.friction_cone is pyramidal")
        return ignored
