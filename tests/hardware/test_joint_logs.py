from pathlib import Path

import numpy as np
import pytest

from jaxrl_loco import InputError, go2, override
from jaxrl_loco.hardware.identification.log import read_log
from tests.hardware.hanging import NAMES, as_text, with_gains

TIME = np.arange(200) / 50
TARGETS = np.sin(TIME[:, None] + np.arange(12))
POSITIONS = 0.5 * np.cos(TIME[:, None] + np.arange(12))
COLUMNS = {"time": TIME}
COLUMNS |= {f"{name}.target": x for name, x in zip(NAMES, TARGETS.T, strict=True)}
COLUMNS |= {f"{name}.position": x for name, x in zip(NAMES, POSITIONS.T, strict=True)}
PLAIN = as_text(COLUMNS)
GAINS = {"kp": np.full(12, 20.0), "kd": np.full(12, 1.5)}


def read(content, robot=None, gains=GAINS):
    path = Path("my log é.CSV")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_log(path, robot or go2(), gains)


def without(*parts):
    return {name: x for name, x in COLUMNS.items() if not any(part in name for part in parts)}


def with_cell(name, row, value):
    return as_text(COLUMNS | {name: [*COLUMNS[name][:row], value, *COLUMNS[name][row + 1 :]]})


FORMS = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 tabs": as_text(COLUMNS, "\t").encode("utf-16"),
    "decimal commas": "sep=;\n" + as_text(COLUMNS, ";").replace(".", ","),
    "quoted decimal commas": "".join(
        f'"{line}"\n' for line in as_text(COLUMNS, '","').replace(".", ",").splitlines()
    ),
    "titles": "2 June, in the lab, at 9,,,\n,,,\n" + PLAIN + "\n,,,\n",
    "numpy's header": "# " + as_text(COLUMNS, "  "),
    "any order and case": as_text({x.upper(): COLUMNS[x] for x in reversed(COLUMNS)}),
    "a simulator's clock": PLAIN.replace("time", "sim_time"),
    "short names with units": PLAIN.replace("_joint.", " ").replace("time", "Time (s)"),
    "an index and other columns": as_text({"": range(200), "state": ["on"] * 200} | COLUMNS),
    "a calendar's clock": as_text(COLUMNS | {"time": 1.7e9 + TIME}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_reads_alike(form):
    log = read(FORMS[form])
    np.testing.assert_allclose(log.time, TIME, atol=1e-5)
    np.testing.assert_allclose(log.targets, TARGETS, atol=1e-5)
    np.testing.assert_allclose(log.positions, POSITIONS, atol=1e-5)
    assert not log.notes


@pytest.mark.parametrize(
    ("content", "row"), [(with_cell("FL_hip_joint.target", 7, ""), 7), (PLAIN[:-30], 199)]
)
def test_a_row_that_is_not_whole_is_left_out_with_a_note(content, row):
    log = read(content)
    np.testing.assert_allclose(log.time, np.delete(TIME, row), atol=1e-5)
    assert f"1 of 200 rows, from line {row + 2}" in log.notes[0]


def test_gains_come_from_the_flags_or_the_log_or_else_the_config():
    logged = read(as_text(with_gains(COLUMNS, 25, 0.5)), gains={"kd": GAINS["kd"]})
    assert (logged.gains["kp"] == 25).all() and (logged.gains["kd"] == 1.5).all()
    assert logged.gain_sources == {"kp": "log", "kd": "flag"} and not logged.notes
    assumed = read(PLAIN, gains={})
    assert (assumed.gains["kp"] == go2().kp).all() and "give --kp" in assumed.notes[0]


def test_the_longest_stretch_of_one_stiffness_is_used():
    kp = np.repeat([0, 60, 25, 0], [5, 20, 170, 5])
    log = read(as_text(with_gains(COLUMNS, kp)), gains={})
    np.testing.assert_allclose(log.positions, POSITIONS[25:195], atol=1e-5)
    assert (log.gains["kp"] == 25).all() and "lines 27 to 196" in log.notes[0]


def test_joints_that_the_policy_does_not_drive_may_be_left_out():
    log = read(as_text(without("FR_")), override(go2(), {"driven": NAMES[6:]}))
    assert log.joint_names == NAMES[3:] and "FR_calf_joint" in log.notes[0]
    np.testing.assert_allclose(log.targets, TARGETS[:, 3:], atol=1e-5)


FAULTS = {
    "no column for RL_calf_joint.position\\. Add": as_text(without("RL_calf_joint.position")),
    "no column for time": as_text(without("time")),
    "FL_calf_joint.target and 6 more": as_text(without("target")),
    "no column for FR_thigh_joint.kp": as_text(COLUMNS | {"FR_hip_joint.kp": TIME}),
    "no numbers under RL_hip_joint.target": as_text(COLUMNS | {"RL_hip_joint.target": [""] * 200}),
    "more than one column for time": as_text(COLUMNS | {"TIME": TIME}),
    "no table with a header": PLAIN.partition("\n")[2],
    "is no table": "",
    "'n/a' on line 5": with_cell("FL_hip_joint.target", 3, "n/a"),
    "26 cells on line 5": with_cell("FL_hip_joint.target", 3, "1,5"),
    "back in time on line 52": with_cell("time", 50, 0.1),
    "every 20 s. Give times in seconds": as_text(COLUMNS | {"time": 1000 * TIME}),
    "lasts 1.98 s at most without a gap": as_text(COLUMNS | {"time": TIME + (TIME >= 2)}),
    "a kp above 0": as_text(with_gains(COLUMNS, kp=0)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_log_gets_a_message_that_names_the_cause(message):
    with pytest.raises(InputError, match=f"my log.*{message}"):
        read(FAULTS[message])
