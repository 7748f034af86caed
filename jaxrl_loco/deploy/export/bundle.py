"""Writing an export's folder, once its controllers have been seen to follow JAX."""

import contextlib
import io
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl_loco.config.storage import FORMAT_VERSION, to_json
from jaxrl_loco.deploy.controller import Controller
from jaxrl_loco.deploy.export.description import describe
from jaxrl_loco.deploy.export.lowering import lower
from jaxrl_loco.deploy.export.to_c import template, to_c
from jaxrl_loco.deploy.export.to_onnx import to_onnx
from jaxrl_loco.deploy.laws import JaxLaw, OnnxLaw
from jaxrl_loco.deploy.ports import RobotPorts
from jaxrl_loco.deploy.subjects import subject_of
from jaxrl_loco.errors import ExportError, InputError, import_extra
from jaxrl_loco.paths import PathLike, expand_home, writable
from jaxrl_loco.tasks.conditions import Occasion
from jaxrl_loco.training.experiment import Config
from jaxrl_loco.training.recording import Recorder
from jaxrl_loco.training.runs import Run, open_run

_FACTS = ("joint_names", "kp", "kd", "home", "start_pose", "control_dt")
# Each file that an export replaces, and the text file that shows whether an export wrote it.
_WITNESSES = {
    "controller.h": "controller.h",
    "controller.c": "controller.c",
    "check.c": "check.c",
    "README.txt": "README.txt",
    "controller.onnx": "controller.h",
    "vectors.csv": "controller.h",
}
_LOOPS = ("robot_loop.c", "robot_loop.py")  # for the user to edit, and so never replaced
_STEPS = 500
_TOLERANCE = 1e-4  # As in check.c. Rounding alone gives about a hundredth of this.

# Each input or output of a controller, [T, size].
Vectors = dict[str, np.ndarray]


def export_run(
    run: PathLike, out: PathLike, *, config: Config | PathLike | None = None
) -> dict[str, float | None]:
    """Write `controller.onnx`, `controller.c`, `controller.h`, and what goes with them.

    Returns the largest difference from JAX in a step, for `"onnx"` and for `"c"`. The second is
    None if there is no C compiler here.

    Args:
        run: a run, or `"latest"`.
        out: a folder. An earlier export in it is replaced, but for its `robot_loop` files.
        config: if the actor uses your own functions, the config that defines them.
    """
    for module in ("onnx", "onnxruntime"):
        import_extra(module, "export")
    _check_folder(expand_home(out))
    opened = open_run(run, config)
    law = JaxLaw(opened)
    controller = Controller(law)

    def step(inputs: dict[str, jax.Array]) -> dict[str, jax.Array]:
        state, targets = law(inputs["state"], inputs)
        return {law.output: targets, "next_state": state}

    program = lower(step, law.signal_sizes | {"state": law.state_size})
    folder = writable(Path(out) / "controller.onnx").parent
    inputs, outputs = _record(opened, law)
    is_robot = isinstance(law.ports, RobotPorts)
    metadata = {name: np.asarray(getattr(controller, name)).tolist() for name in _FACTS if is_robot}
    metadata["memory_size"] = law.memory_size
    metadata["jaxrl_loco"] = {"format_version": FORMAT_VERSION} | to_json(opened.config)

    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        (draft / "controller.onnx").write_bytes(to_onnx(program, metadata))
        texts = to_c(program, controller, opened.config.name)
        texts |= {"check.c": template("check.c"), "vectors.csv": _as_csv(inputs | outputs)}
        loops = [name for name in _LOOPS if is_robot and not (folder / name).exists()]
        texts |= {name: template(name) for name in loops}
        for name, text in texts.items():
            (draft / name).write_text(text, encoding="utf-8")

        differences = {"onnx": _onnx_difference(draft, inputs, outputs), "c": _c_difference(draft)}
        for language, difference in differences.items():
            if difference is not None and not difference <= _TOLERANCE:
                raise ExportError(
                    f"The {language.upper()} controller differs from JAX by {difference:.2g}, so "
                    "nothing was written. Look for a term that magnifies rounding, or can be NaN."
                )
        description = describe(opened, controller, inputs | outputs, differences)
        (draft / "README.txt").write_text(description, encoding="utf-8")
        try:
            for name in (*_WITNESSES, *loops):
                shutil.copyfile(draft / name, folder / name)
        except OSError as error:
            raise ExportError(
                f"Cannot write in {folder} ({error.strerror}). Choose another."
            ) from None
    return differences


def _check_folder(folder: Path) -> None:
    if folder.suffix.lower() in (".onnx", ".c", ".h"):
        raise InputError(f"An export is several files. Name a folder, such as {folder.stem}.")
    for name, witness in _WITNESSES.items():
        with contextlib.suppress(OSError):
            if b" by jaxrl_loco" in (folder / witness).read_bytes():
                continue
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder} has a {name} that no export wrote. Choose another folder, or move that."
            )


def _record(run: Run, law: JaxLaw) -> tuple[Vectors, Vectors]:
    """A robot's episode is under every stress, with changing commands."""
    subject = subject_of(run)
    if isinstance(law.ports, RobotPorts):
        exam = subject.exam(Occasion("all", hold_seconds=1.5))
        moments = exam.record(subject.weights, 1, _STEPS)
        signals = {name: np.nan_to_num(moments.signals[name][:, 0]) for name in law.signal_sizes}
    else:
        assert isinstance(subject.driver, Recorder)
        seen = subject.driver.record(subject.weights, 1, _STEPS).observation
        signals = law.ports.signals_in({group: x[:, 0] for group, x in seen.items()})

    def step(state: Any, signals: Vectors) -> tuple[Any, tuple[Any, ...]]:
        next_state, targets = law(state, signals)
        return next_state, (state, targets, next_state)

    with jax.default_matmul_precision("highest"):
        _, recorded = jax.lax.scan(step, np.zeros(law.state_size, np.float32), signals)
    state, targets, next_state = jax.device_get(recorded)
    return signals | {"state": state}, {law.output: targets, "next_state": next_state}


def _as_csv(vectors: Vectors) -> str:
    header = ",".join(f"{name}_{i}" for name, x in vectors.items() for i in range(x.shape[1]))
    text = io.StringIO()
    np.savetxt(text, np.hstack(list(vectors.values())), "%.9g", ",", header=header, comments="")
    return text.getvalue()


def _onnx_difference(folder: Path, inputs: Vectors, outputs: Vectors) -> float:
    law = OnnxLaw(folder / "controller.onnx")
    rows = [{name: x[t] for name, x in inputs.items()} for t in range(_STEPS)]
    results = np.array([np.concatenate(law(row["state"], row)) for row in rows])
    return float(np.abs(results - np.hstack([outputs["next_state"], outputs[law.output]])).max())


def _c_difference(folder: Path) -> float | None:
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        return None
    with tempfile.TemporaryDirectory() as build, (folder / "vectors.csv").open() as vectors:
        check = str(Path(build) / "check")
        command = [compiler, "-std=c99", "-O1", "check.c", "controller.c", "-lm", "-o", check]
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if built.returncode:
            raise ExportError(f"{compiler} could not build the controller:\n{built.stderr[:2000]}")
        printed = subprocess.run(check, stdin=vectors, capture_output=True, check=False).stdout
    return float(printed.split()[0]) if f"over {_STEPS} steps".encode() in printed else np.nan
