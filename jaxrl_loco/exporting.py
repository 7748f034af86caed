"""Exporting a run: its controller, checked on the signals of an episode of its own."""

import dataclasses

from jaxrl_loco.controller.export.bundle import Vectors, write_bundle
from jaxrl_loco.controller.export.to_c import PREFIX, require_prefix
from jaxrl_loco.controller.policies import JaxPolicy
from jaxrl_loco.errors import import_extra
from jaxrl_loco.evaluation.loading import load_weights
from jaxrl_loco.paths import PathLike
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import Run, open_run
from jaxrl_loco.runs.reached import with_reached_commands
from jaxrl_loco.tasks.evaluation import Scenario

_STEPS = 500


def export_run(
    run: PathLike,
    out: PathLike,
    *,
    config: Config | PathLike | None = None,
    prefix: str = PREFIX,
    plain: bool = False,
) -> dict[str, float | None]:
    """Write `controller.onnx`, `controller.c`, `controller.h`, and what goes with them.

    Returns the largest difference from JAX in a step, for `"onnx"` and for `"c"`. The second is
    None if there is no working C compiler here.

    Args:
        run: a run, or `"latest"`.
        out: a folder. An earlier export in it is replaced, but for its `robot_loop` files.
        config: if the actor uses your own functions, the config that defines them.
        prefix: what the C names start with, in capitals for macros.
        plain: also write the bare network and the configs for rl_sar and Unitree's deploy code.
    """
    require_prefix(prefix)
    for module in ("onnx", "onnxruntime"):
        import_extra(module, "export")
    opened = open_run(run, config)
    policy = JaxPolicy(opened)
    opened = with_reached_commands(opened, policy.iteration)
    task = opened.config.task.exported(opened.config.robot)
    opened = Run(opened.path, dataclasses.replace(opened.config, task=task))
    return write_bundle(out, opened, policy, lambda: _record_signals(opened, policy), prefix, plain)


def _record_signals(run: Run, policy: JaxPolicy) -> Vectors:
    """A robot's episode is under every stress, with changing commands."""
    loaded = load_weights(run)
    stressed = run.config.task.scenarios().get("all", Scenario())
    evaluator = loaded.evaluator(dataclasses.replace(stressed, hold_seconds=1.5))
    signals = evaluator.record_signals(loaded.weights, _STEPS)
    return {name: signals[name].reshape(len(signals[name]), -1) for name in policy.signal_shapes}
