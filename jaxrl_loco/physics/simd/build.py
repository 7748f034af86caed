"""Compiling the engine, with the C++ compiler in PyPI's `ziglang`.

Installing the package runs this. After editing the C++ in a clone, run it again:

    python -m jaxrl_loco.physics.simd.build

It imports only the standard library, since a wheel is built before anything else is installed.
"""

import hashlib
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).parent / "cpp"

# The libraries are a package of their own. In a clone, `python -m` imports the source tree and
# not the installed copy, and this way it still finds them.
PACKAGE = "jaxrl_loco_simd"

# For each architecture, its instruction sets from the widest: NumPy's name for each, and zig's.
INSTRUCTION_SETS = {
    "x86_64": {"X86_V4": "x86_64_v4", "X86_V3": "x86_64_v3", "X86_V2": "x86_64_v2"},
    "aarch64": {"ASIMD": "baseline"},
}
OLDEST_GLIBC = "2.17"
_SYSTEMS = {"linux": f"linux-gnu.{OLDEST_GLIBC}", "darwin": "macos", "win32": "windows-gnu"}

FLAGS = (
    "-std=c++20", "-O3", "-shared", "-fPIC", "-fvisibility=hidden",
    "-nostdlib++", "-fno-exceptions", "-fno-rtti",
)  # fmt: skip


def architecture() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def library_name(instruction_set: str) -> str:
    """It has a digest of the sources, so that a library built from others is never loaded."""
    texts = (path.read_text(encoding="utf-8") for path in sorted(SOURCES.iterdir()))
    digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:12]
    return f"{instruction_set.lower()}-{digest}.lib"


def compile_library(
    output: Path, machine: str, instruction_set: str, flags: Sequence[str] = ()
) -> None:
    target = [f"--target={machine}-{_SYSTEMS[sys.platform]}"]
    target += [f"-mcpu={INSTRUCTION_SETS[machine][instruction_set]}"]
    # zig goes by the output's suffix, and on Windows writes more files beside it.
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "engine.dll" if sys.platform == "win32" else "engine.so")
        command = [sys.executable, "-m", "ziglang", "c++", *target, *FLAGS, "-s", *flags]
        subprocess.run([*command, SOURCES / "handler.cc", "-o", built], check=True)
        shutil.move(built, output)


def build(folder: Path) -> None:
    """Replace the folder with a library for each of this architecture's instruction sets."""
    machine = architecture()
    if machine not in INSTRUCTION_SETS or sys.platform not in _SYSTEMS:
        raise OSError(f"the engine has no build for {sys.platform} on {machine}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)

    def compile_for(instruction_set: str) -> None:
        compile_library(folder / library_name(instruction_set), machine, instruction_set)

    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_for, INSTRUCTION_SETS[machine]))


if __name__ == "__main__":
    build(Path(__file__).parents[3] / PACKAGE)
