import json

import nbformat
import pytest
from nbclient import NotebookClient

from tests.small import ROOT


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
    assert text.count("STEPS = 500_000") == 1
    notebook = nbformat.reads(text.replace("STEPS = 500_000", "STEPS = 6_000"), as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert all(part in outputs for part in shown) and "6,144 of 6,144 steps" in outputs
