import ast

import jaxrl_loco
from tests.small import ROOT, run_python

LAYERS = [
    "errors", "config", "robots", "physics", "networks", "envs", "tasks", "algorithms",
    "reporting", "training", "deploy", "command_line", "train", "evaluate", "__init__",
]  # fmt: skip


def test_modules_import_only_from_earlier_layers():
    package = ROOT / "jaxrl_loco"
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxrl_loco."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), path


def test_importing_the_package_loads_nothing_heavy():
    loaded = run_python("-c", "import sys, jaxrl_loco; print(*sys.modules)").split()
    assert "jaxrl_loco" in loaded
    assert not {"jax", "numpy", "mujoco", "OpenGL"} & set(loaded)


def test_every_public_name_exists():
    assert {"load_config", "fit", "load_controller", "gae", "vtrace"} < set(jaxrl_loco.__all__)
    for name in jaxrl_loco.__all__:
        assert getattr(jaxrl_loco, name).__name__ == name
