"""The time that one step of a run's controller takes in C, in ONNX Runtime and in JAX.

python -m benchmarks.controller_step [--run latest]
"""

import argparse
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

import jaxrl_loco
from benchmarks.report import print_table

STEPS = 20_000
TIMER = f"""
#include <stdio.h>
#include <time.h>
#include "controller.h"
int main(void) {{
    float state[CONTROLLER_STATE_SIZE] = {{0}}, targets[CONTROLLER_JOINTS];
    controller_signals signals = {{.gravity = {{0, 0, -1}}, .command = {{0.5f, 0, 0}}}};
    for (int j = 0; j < CONTROLLER_JOINTS; j++) signals.joint_pos[j] = controller_home[j];
    clock_t start = clock();
    for (int i = 0; i < {STEPS}; i++) controller_step(state, &signals, targets);
    printf("%g", (double)(clock() - start) / CLOCKS_PER_SEC / {STEPS});
}}
"""


def in_c(folder: Path) -> float:
    (folder / "timer.c").write_text(TIMER)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-O2"]
    subprocess.run(["cc", *strict, "timer.c", "controller.c", "-lm"], cwd=folder, check=True)
    return float(subprocess.check_output(folder / "a.out"))


def in_python(source: str | Path) -> float:
    controller = jaxrl_loco.load_controller(source)
    signals = {"gyro": np.zeros(3), "gravity": np.array([0, 0, -1]), "command": np.ones(3) / 4}
    signals |= {"joint_pos": controller.home, "joint_vel": 0 * controller.home}
    state, _ = controller.step(controller.initial_state(), signals)
    return timeit.timeit(lambda: controller.step(state, signals), number=STEPS) / STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", default="latest")
    run = parser.parse_args().run
    with tempfile.TemporaryDirectory() as folder:
        jaxrl_loco.export_run(run, folder)
        seconds = {
            "C, with -O2": in_c(Path(folder)),
            "ONNX Runtime, from Python": in_python(Path(folder) / "controller.onnx"),
            "JAX, from Python": in_python(run),
        }
    least = min(seconds.values())
    rows = [[name, f"{1e6 * x:.1f}", f"{x / least:.1f}"] for name, x in seconds.items()]
    print_table(["controller", "µs a step", "against the quickest"], rows)


if __name__ == "__main__":
    main()
