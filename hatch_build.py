"""Puts the vector engine in the wheel. If it cannot be compiled, the wheel goes without."""

import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class EngineHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        engine = runpy.run_path(str(Path(self.root, "jaxrl_loco/simd/build.py")))
        self._scratch = Path(tempfile.mkdtemp())
        try:
            engine["build"](self._scratch)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(
                f"Training will use MuJoCo, and not the vector engine: {error}"
            )
            return
        platform = next(iter(platform_tags()))
        if sys.platform == "linux":
            glibc = engine["OLDEST_GLIBC"].replace(".", "_")
            platform = f"manylinux_{glibc}_{engine['architecture']()}"
        build_data["force_include"][str(self._scratch)] = engine["PACKAGE"]
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"  # The engine does not link to Python.

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
