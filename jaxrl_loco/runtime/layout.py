"""Where the physics and the learner run.

cpu     both on the CPU
hybrid  the physics on the CPU's cores, and the learner on a GPU or a TPU
gpu     both on that accelerator
"""

from typing import Literal

from jaxrl_loco.runtime.machine import has_accelerator

Layout = Literal["cpu", "hybrid", "gpu"]
Backend = Literal["simd", "native", "mjx", "warp", "motrix"]
CPU_BACKENDS = ("simd", "native", "motrix")

# A step of MJX takes about as long for one robot as for a thousand.
_FEWEST_FOR_MJX = 1024


def choose_layout(asked: Layout | Literal["auto"], backend: Backend | Literal["auto"]) -> Layout:
    if asked != "auto":
        return asked
    if not has_accelerator():
        return "cpu"
    return "hybrid" if backend in CPU_BACKENDS else "gpu"


def choose_backend(
    asked: Backend | Literal["auto"], layout: Layout, robots: int = _FEWEST_FOR_MJX
) -> Backend:
    if asked != "auto":
        return asked
    is_worth_it = layout == "gpu" and robots >= _FEWEST_FOR_MJX and has_accelerator()
    return "mjx" if is_worth_it else "simd"
