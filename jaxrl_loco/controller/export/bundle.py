"""Writing an export's folder, once its controllers have been seen to follow JAX."""

import contextlib
import io
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxrl_loco.config.storage import to_json
from jaxrl_loco.controller.export.description import describe
from jaxrl_loco.controller.export.limits import safety_facts
from jaxrl_loco.controller.export.lowering import lower
from jaxrl_loco.controller.export.plain import plain_files, require_plain
from jaxrl_loco.controller.export.robot_loops import RUNTIME, loop_files
from jaxrl_loco.controller.export.to_c import template, to_c
from jaxrl_loco.controller.export.to_onnx import to_onnx
from jaxrl_loco.controller.policies import JaxPolicy, OnnxPolicy
from jaxrl_loco.errors import ExportError, InputError, warn
from jaxrl_loco.paths import PathLike, drafting, expand_home, writable
from jaxrl_loco.runs.folders import Run
from jaxrl_loco.runs.migrations import FORMAT_VERSION

# Each file that an export replaces, and the text file that shows whether an export wrote it.
_WITNESSES = {
    "controller.h": "controller.h",
    "controller.c": "controller.c",
    "check.c": "check.c",
    "README.txt": "README.txt",
    "controller.onnx": "controller.h",
    "vectors.csv": "controller.h",
}
_TOLERANCE = 1e-4  # As in check.c. Rounding alone gives about a hundredth of this.
_PLAIN = "plain"  # the folder of the plain network
_COMPILERS = ("cc", "gcc", "clang")
# With headers, as a compiler can be installed without the C library's.
_TRIVIAL_PROGRAM = "#include <math.h>\n#include <stdio.h>\nint main(void) { return 0; }\n"

# Each input or output of a controller, [T, size].
Vectors = dict[str, np.ndarray]


def write_bundle(
    out: PathLike,
    run: Run,
    policy: JaxPolicy,
    record_signals: Callable[[], Vectors],
    prefix: str,
    plain: bool = False,
) -> dict[str, float | None]:
    """Returns each language's largest difference from JAX, over the recorded signals."""
    _check_folder(expand_home(out), plain)
    if plain:
        require_plain(run.config)

    def step(inputs: dict[str, jax.Array]) -> dict[str, jax.Array]:
        state, targets = policy(inputs["state"], _shaped(policy, inputs))
        return {policy.pipeline.output: targets, "next_state": state}

    shapes = policy.signal_shapes | {"state": (policy.state_size,)}
    program = lower(step, {name: math.prod(shape) for name, shape in shapes.items()})
    for name in _WITNESSES:
        folder = writable(Path(out) / name).parent
    inputs, outputs = _replay(policy, record_signals())
    metadata = policy.facts | {"memory_size": policy.memory_size}
    if policy.facts:
        metadata |= safety_facts(run.config)
    metadata["jaxrl_loco"] = {"format_version": FORMAT_VERSION} | to_json(run.config)

    with drafting(folder) as draft:
        (draft / "controller.onnx").write_bytes(to_onnx(program, shapes, metadata))
        texts = to_c(program, metadata, run.config.name, prefix)
        texts |= {"check.c": template("check.c", prefix), "vectors.csv": _as_csv(inputs | outputs)}
        if policy.facts and not policy.facts["torque_joints"]:
            texts |= loop_files(folder, prefix)
        for name, text in texts.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")

        for name, content in plain_files(run.config, policy, metadata).items() if plain else ():
            (draft / _PLAIN).mkdir(exist_ok=True)
            (draft / _PLAIN / name).write_bytes(content)

        differences = {
            "onnx": _onnx_difference(draft, inputs, outputs),
            "c": _c_difference(draft, len(inputs["state"])),
        }
        for language, difference in differences.items():
            if difference is not None and not difference <= _TOLERANCE:
                raise ExportError(
                    f"The {language.upper()} controller differs from JAX by {difference:.2g}, so "
                    "nothing was written. Look for a term that magnifies rounding, or can be NaN."
                )
        description = describe(run, policy.iteration, metadata, inputs | outputs, differences)
        (draft / "README.txt").write_text(description, encoding="utf-8")
    return differences


def _check_folder(folder: Path, plain: bool) -> None:
    if folder.suffix.lower() in (".onnx", ".c", ".h"):
        raise InputError(f"An export is several files. Name a folder, such as {folder.stem}.")
    folders = {RUNTIME: f"{RUNTIME}/__init__.py"} | ({_PLAIN: "controller.h"} if plain else {})
    for name, witness in (_WITNESSES | folders).items():
        with contextlib.suppress(OSError):
            if b" by jaxrl_loco" in (folder / witness).read_bytes():
                continue
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder} has a {name} that no export wrote. Choose another folder, or move that."
            )


def _replay(policy: JaxPolicy, signals: Vectors) -> tuple[Vectors, Vectors]:
    """The controller's inputs and outputs at each step."""

    def step(state: jax.Array, signals: Vectors) -> tuple[jax.Array, tuple[jax.Array, ...]]:
        next_state, targets = policy(state, _shaped(policy, signals))
        return next_state, (state, targets, next_state)

    with jax.default_matmul_precision("highest"):
        _, recorded = jax.lax.scan(step, policy.initial_state(), signals)
    state, targets, next_state = jax.device_get(recorded)
    return signals | {"state": state}, {policy.pipeline.output: targets, "next_state": next_state}


def _shaped(policy: JaxPolicy, flat: Mapping[str, ArrayLike]) -> dict[str, jax.Array]:
    return {name: jnp.reshape(flat[name], shape) for name, shape in policy.signal_shapes.items()}


def _as_csv(vectors: Vectors) -> str:
    header = ",".join(f"{name}_{i}" for name, x in vectors.items() for i in range(x.shape[1]))
    text = io.StringIO()
    np.savetxt(text, np.hstack(list(vectors.values())), "%.9g", ",", header=header, comments="")
    return text.getvalue()


def _onnx_difference(folder: Path, inputs: Vectors, outputs: Vectors) -> float:
    policy = OnnxPolicy(folder / "controller.onnx")
    rows = [{name: x[t] for name, x in inputs.items()} for t in range(len(inputs["state"]))]
    results = np.array([np.concatenate(policy(row["state"], row)) for row in rows])
    return float(np.abs(results - np.hstack([outputs["next_state"], outputs[policy.output]])).max())


def _c_difference(folder: Path, steps: int) -> float | None:
    compiler = _working_compiler()
    if compiler is None:
        return None
    with tempfile.TemporaryDirectory() as build, (folder / "vectors.csv").open() as vectors:
        check = str(Path(build) / "check")
        errors = _build(compiler, folder, ("check.c", "controller.c"), check)
        if errors is not None:
            raise ExportError(f"{compiler} could not build the controller:\n{errors[:2000]}")
        printed = subprocess.run(check, stdin=vectors, capture_output=True, check=False).stdout
    return float(printed.split()[0]) if f"over {steps} steps".encode() in printed else np.nan


def _working_compiler() -> str | None:
    """The first that builds anything. Without its developer tools, macOS has stubs that fail."""
    failures = []
    working = None
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "trivial.c").write_text(_TRIVIAL_PROGRAM, encoding="utf-8")
        for compiler in filter(None, map(shutil.which, _COMPILERS)):
            errors = _build(compiler, folder, ("trivial.c",), "trivial")
            if errors is None:
                working = compiler
                break
            failures.append(f"{compiler} ({errors.splitlines()[0][:200]})")
    if failures:
        advice = "To check the C, install a compiler (on a Mac: xcode-select --install)."
        outcome = f"Using {working} instead." if working else advice
        warn(f"Even a trivial C program fails to build with {', '.join(failures)}. {outcome}")
    return working


def _build(compiler: str, folder: Path, sources: tuple[str, ...], program: str) -> str | None:
    """The compiler's errors, or None if it built the program."""
    command = [compiler, "-std=c99", "-O1", *sources, "-lm", "-o", program]
    try:
        built = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    except OSError as error:
        return str(error)
    if built.returncode == 0:
        return None
    return built.stderr.decode(errors="replace").strip() or f"exit status {built.returncode}"
