import ast
import graphlib

import jaxrl_loco
from tests.small import ROOT, run_python

LAYERS = [
    "errors", "names", "paths", "tables", "pretrained", "runtime", "simd", "config", "robots",
    "physics", "networks", "core", "motion", "mdp", "tasks", "adapters",
    "algorithms", "reporting", "runs", "training", "importing", "hardware", "controller",
    "evaluation", "viewing", "fitting", "exporting", "experiments", "command_line", "__init__",
    "train", "evaluate", "play", "export", "record", "retarget", "import_robot", "identify",
    "run_robot", "rehearse", "sweep", "compare", "__main__",
]  # fmt: skip


def imported_names(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def test_modules_import_only_from_earlier_layers():
    package = ROOT / "jaxrl_loco"
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            for name in imported_names(node):
                package_name, _, rest = name.partition(".")
                if package_name == "jaxrl_loco" and rest != "__version__":
                    used = (
                        rest.partition(".")[0] if rest.partition(".")[0] in LAYERS else "__init__"
                    )
                    assert LAYERS.index(used) <= LAYERS.index(layer), path


def test_no_modules_import_each_other_in_a_circle_even_for_types():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / "jaxrl_loco").rglob("*.py")
    }
    needs = {}
    for module, path in paths.items():
        names = {x for node in ast.walk(ast.parse(path.read_text())) for x in imported_names(node)}
        needs[module] = {x for name in names for x in (name, name.rpartition(".")[0]) if x in paths}
    assert "jaxrl_loco.mdp.env" in needs["jaxrl_loco.tasks.robot_task"]
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(paths)


def test_importing_the_package_loads_nothing_heavy():
    loaded = run_python("-c", "import sys, jaxrl_loco; print(*sys.modules)").split()
    assert "jaxrl_loco" in loaded
    assert not {"jax", "numpy", "mujoco", "OpenGL"} & set(loaded)


def test_every_public_name_exists():
    for name in jaxrl_loco.__all__:
        assert getattr(jaxrl_loco, name).__name__ in (name, "Literal", "Annotated")
