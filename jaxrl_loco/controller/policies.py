"""A controller's step, `(state, signals) -> (state, output)`, in JAX or in ONNX."""

from pathlib import Path

from jaxrl_loco.config.own_code import require_present
from jaxrl_loco.core.policy import Policy
from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.hardware.control.onnx_file import OnnxFile
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.paths import PathLike
from jaxrl_loco.pretrained import is_pretrained
from jaxrl_loco.runs.config import Config
from jaxrl_loco.runs.folders import Run, actor_in, newest_agent, open_run
from jaxrl_loco.runs.manifest import config_in


def load_policy(run: PathLike, *, config: Config | PathLike | None = None) -> Policy:
    """Load the controller at a run's newest checkpoint, as a pure JAX function.

    Args:
        run: a run, `"latest"`, or a bundled one, such as `"pretrained:go2"`.
        config: if a run's actor uses your own functions, the config that defines them.
    """
    if is_onnx(run) and not is_pretrained(run):
        raise InputError("An ONNX file is no JAX function. Give its run, or use load_controller.")
    return JaxPolicy(open_run(run, config))


class JaxPolicy(Policy):
    """A run's newest policy."""

    def __init__(self, run: Run) -> None:
        config = run.config
        require_present(config.task)
        pipeline = config.task.controller_pipeline(config.robot, config.networks.actor_inputs)
        actor = Actor(config.networks, pipeline.spaces, pipeline.action_space)
        agent = newest_agent(run)
        self.iteration = agent.iteration
        super().__init__(pipeline, actor, actor_in(agent, actor))


class OnnxPolicy(OnnxFile):
    """An exported controller, with its run's config."""

    def __init__(self, path: Path) -> None:
        import_extra("onnxruntime", "export")
        super().__init__(path)
        self.config = config_in(self.stored_config, path)


def is_onnx(path: PathLike) -> bool:
    return is_pretrained(path) or (Path(path).suffix.lower() == ".onnx" and not Path(path).is_dir())
