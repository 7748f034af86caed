import os
import struct
import sys
from contextlib import closing
from pathlib import Path

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import masked_crc32c

from jaxrl_loco.reporting.jsonl import MetricsFile
from jaxrl_loco.reporting.tensorboard import TensorBoard
from jaxrl_loco.reporting.terminal import terminal_view

ROW = {"iteration": 1, "steps": 3_000_000_000, "seconds": 61.0, "time/steps_per_second": 1e7}


def show(row, capsys):
    with closing(terminal_view(Path("[bold]\x1b[2J"), 4_000_000_000, "Layout: cpu")) as view:
        view.report(row)
    return capsys.readouterr().out


def test_piped_output_is_plain_lines(capsys):
    assert show(ROW, capsys).splitlines() == [
        r"Run: [bold]\x1b[2J",
        "Layout: cpu",
        "3,000,000,000 of 4,000,000,000 steps | 10,000,000 steps/s | 0:01:01 gone, 0:01:40 left"
        " | return - | fall rate -",
    ]


def test_an_overflow_rate_is_shown_when_it_is_not_zero(capsys):
    assert "overflow" not in show(ROW | {"physics/overflow_rate": 0}, capsys)
    assert show(ROW | {"physics/overflow_rate": 0.25}, capsys).endswith("| overflow rate 0.25\n")


def test_a_closed_pipe_does_not_stop_training(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        terminal_view(Path("run"), 1, "").report(ROW)
        assert os.path.samestat(os.fstat(writer), Path(os.devnull).stat())


def test_a_terminal_gets_the_reward_terms(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    screen = show(ROW | {"reward/hop": 0.125, "episode/return": 7.5}, capsys)
    assert all(text in screen for text in ("hop", "0.125", "7.5", "0:01:40 left"))


def test_reopening_metrics_cuts_later_rows_and_half_written_ones():
    path = Path("metrics.jsonl")
    first, second = '{"iteration": 1, "seconds": 2.5}\n', '{"iteration": 2, "seconds": 4}\n'
    for rest in (second, second[:9]):
        path.write_text(first + rest)
        with closing(MetricsFile(path, after_iteration=1)) as log:
            assert log.earlier_seconds == 2.5
            log.report({"iteration": 2, "seconds": 4})
        assert path.read_text() == first + second


def test_a_stray_line_in_the_metrics_costs_no_rows():
    path = Path("metrics.jsonl")
    path.write_text(text := '{"iteration": 1, "seconds": 1}\n\n7\n{"iteration": 2, "seconds": 4}')
    with closing(MetricsFile(path, after_iteration=2)) as log:
        assert log.earlier_seconds == 4
        log.report({"iteration": 3, "seconds": 5})
    assert path.read_text() == text + '\n{"iteration": 3, "seconds": 5}\n'


def read_events(data):
    while data:
        length, checksum = struct.unpack_from("<QI", data)
        record = data[12 : 12 + length]
        assert checksum == masked_crc32c(data[:8])
        assert struct.unpack_from("<I", data, 12 + length) == (masked_crc32c(record),)
        yield Event.FromString(record)
        data = data[16 + length :]


def test_tensorboardx_reads_the_events():
    long_tag = "reward/" + "é" * 100
    with closing(TensorBoard(Path(), after_steps=300)) as board:
        board.report(ROW | {long_tag: -0.5})
    version, start, row = read_events(next(Path().glob("events.out.tfevents.*")).read_bytes())
    assert version.file_version == "brain.Event:2"
    assert (start.step, start.session_log.status) == (301, SessionLog.START)
    assert row.step == 3_000_000_000 and row.wall_time > 1e9
    values = {value.tag: value.simple_value for value in row.summary.value}
    assert values == {"time/steps_per_second": 1e7, long_tag: -0.5}
