import re
import shutil
import sys
from pathlib import Path

import pytest

from jaxrl_loco import evaluate, export, play
from jaxrl_loco.command_line import exit_status


def test_the_table_has_a_row_for_each_condition_and_the_report_its_plots(small_run, capsys):
    flags = [f"--run={small_run.path}", "--conditions=Nominal,payload", "--episodes=2"]
    assert exit_status(evaluate.main, [*flags, "--report=é/my report.HTML"]) == 0
    source, names, units, nominal, payload, wrote = capsys.readouterr().out.splitlines()
    assert wrote.startswith("Wrote ") and "my report.HTML" in wrote
    assert source == f"Run: {small_run.path}"
    assert "cost of transport" in names and "rad/s" in units
    assert re.match(r"nominal +\d/2 ", nominal) and re.match(r"payload +\d/2 ", payload)
    assert nominal.split()[2:] != payload.split()[2:]
    page = Path("é/my report.HTML").read_text()
    assert all(text in page for text in ("track_speed", "wanted", "foot_FR", "episode/return"))


@pytest.mark.parametrize("command", [evaluate, play, export])
@pytest.mark.parametrize(
    ("run", "message"), [("unfinished", "no checkpoint yet"), (".", "is not a run")]
)
def test_what_is_no_finished_run_gets_one_line(command, run, message, small_run, capsys):
    Path("unfinished").mkdir()
    shutil.copy(small_run.path / "config.json", "unfinished")
    assert exit_status(command.main, [f"--run={run}", *["--out=x"] * (command is export)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and [path.name for path in Path().iterdir()] == ["unfinished"]


@pytest.mark.parametrize(
    ("command", "flag", "absent", "message"),
    [
        (export, "--out=x", "onnx", r"pip install .*\[export\]"),
        (evaluate, "--run=x.onnx", "onnxruntime", r"pip install .*\[export\]"),
        (evaluate, "--report=x.pdf", "matplotlib", r"pip install .*\[view\]"),
        (play, "--html=x.html", "brax", r"pip install .*\[view\]"),
        (play, "--video=x.mp4", "imageio", r"pip install .*\[view\]"),
        (evaluate, "--run=x.onnx", None, "No such file"),
        (evaluate, "--conditions=pushs", None, "Did you mean 'pushes'"),
        (evaluate, "--episodes=1000000000", None, "at most 1024"),
        (play, "--video=x.avi", None, r"\.mp4 or \.gif"),
        (play, "--html=.", None, "Name a file"),
        (play, "--command=1,2", None, "3 values"),
        (play, "--seconds=1e9", None, "at most 600"),
    ],
)
def test_bad_flags_and_missing_extras_get_one_line(
    command, flag, absent, message, small_run, capsys, monkeypatch
):
    if absent:
        monkeypatch.setitem(sys.modules, absent, None)
    assert exit_status(command.main, [f"--run={small_run.path}", flag]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line) and not list(Path().iterdir())
