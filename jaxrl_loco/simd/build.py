"""Compiling the library, with the C++ compiler in PyPI's `ziglang`.

Installing the package runs this. After editing the C++ in a clone, run it again:

    python -m jaxrl_loco.simd.build [--check]

It imports only the standard library, since a wheel is built before anything else is installed.
"""

import functools
import hashlib
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_HERE = Path(__file__).parent
SOURCES = [
    path
    for folder in (_HERE, _HERE.parent / "physics/engines/simd/cpp", _HERE.parent / "networks")
    for path in sorted(folder.iterdir())
    if path.suffix in (".cc", ".h")
]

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
    return f"{instruction_set.lower()}-{_digest(*SOURCES)}.lib"


@functools.cache
def _digest(*sources: Path) -> str:
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def compile_library(
    output: Path, machine: str, instruction_set: str, flags: Sequence[str] = ()
) -> None:
    target = [f"--target={machine}-{_SYSTEMS[sys.platform]}"]
    target += [f"-mcpu={INSTRUCTION_SETS[machine][instruction_set]}"]
    # zig goes by the output's suffix, and on Windows writes more files beside it.
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "engine.dll" if sys.platform == "win32" else "engine.so")
        command = [sys.executable, "-m", "ziglang", "c++", *target, *FLAGS, "-s", *flags]
        units = [path for path in SOURCES if path.suffix == ".cc"]
        subprocess.run([*command, f"-I{_HERE}", *units, "-o", built], check=True)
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


def check() -> None:
    """Compile for every architecture and instruction set, with warnings as errors."""
    with tempfile.TemporaryDirectory() as scratch:
        for machine, names in INSTRUCTION_SETS.items():
            for name in names:
                compile_library(Path(scratch, name), machine, name, ("-Wall", "-Wextra", "-Werror"))


if __name__ == "__main__":
    check() if sys.argv[1:] == ["--check"] else build(_HERE.parents[1] / PACKAGE)
