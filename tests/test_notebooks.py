import json
import tomllib
from unittest.mock import patch

import nbformat
import pytest
from nbclient import NotebookClient
from packaging.requirements import Requirement

from tests.small import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SHORTEN = """
import functools, jaxrl_loco
def shortened(fit, config, **options):
    return fit(jaxrl_loco.override(config, {"total_steps": 6000}), **options)
jaxrl_loco.fit = functools.partial(shortened, jaxrl_loco.fit)
"""


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("walk", ["image/png", "<iframe", "<progress"]),
        ("reward_and_export", ["speed_error", "kp 35"]),
    ],
)
def test_a_notebook_runs_at_a_small_size(name, shown, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # Importing EnvPool sets it.
    text = (ROOT / f"notebooks/{name}.ipynb").read_text()
    assert "num_envs" not in text and "decay_steps" not in text  # The layout chooses those.
    notebook = nbformat.reads(text, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SHORTEN))
    NotebookClient(notebook, timeout=300).execute()
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert all(part in outputs for part in shown) and "6,144 of 6,144 steps" in outputs


@pytest.mark.parametrize(("name", "own"), [("walk", "view"), ("reward_and_export", "export")])
@pytest.mark.parametrize(
    ("installed", "builds"),
    [
        ([], []),
        (["jax_cuda12_plugin"], ["cuda12"]),
        (["jax_cuda12_plugin", "jax_cuda13_plugin"], ["cuda12", "cuda13"]),
    ],
)
def test_a_notebook_upgrades_the_installed_plugins_along_with_jax(name, own, installed, builds):
    cell = nbformat.read(ROOT / f"notebooks/{name}.ipynb", as_version=4).cells[1].source
    code, _, command = cell.rpartition("\n")
    variables = {}
    with patch("importlib.util.find_spec", lambda module: module in installed or None):
        exec(code, variables)
    assert command.format(**variables).endswith(f'"..[{",".join([own, *builds])}]"')
    for build in builds:
        assert PROJECT["optional-dependencies"][build] == [f"jax[{build}]"]


def test_the_ml_dtypes_that_the_newest_jax_needs_can_be_installed():
    """JAX 0.12.2 needs Python 3.12 and ml-dtypes 0.7.0."""
    for requirement in map(Requirement, PROJECT["dependencies"]):
        applies = not requirement.marker or requirement.marker.evaluate({"python_version": "3.12"})
        assert not (applies and requirement.name == "ml-dtypes") or "0.7.0" in requirement.specifier
