from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxrl_loco import Clip, InputError, g1, override

ROBOT = g1()
NAMES = ["x", "y", "z", "qx", "qy", "qz", "qw", *ROBOT.joint_names]


def walk(rate=30, seconds=1.0):
    """From (5, 7), facing along y, it goes forward at 1 m/s, turning left and bending a knee."""
    time = np.arange(round(rate * seconds) + 1) / rate
    rows = np.tile([5, 7, 0.78, 0, 0, 0, 1, *ROBOT.home], (len(time), 1))
    rows[:, 1] += time
    rows[:, 3:7] = Rotation.from_euler("z", (np.pi / 2 + 0.3 * time)[:, None]).as_quat()
    rows[:, 7 + 3] += 0.5 * time
    return rows


ROWS = walk()
SCALAR_FIRST = ROWS[:, [0, 1, 2, 6, 3, 4, 5, *range(7, 36)]]
BACKWARDS = [*range(7), *range(35, 6, -1)]


def text(rows=ROWS, header=(), separator=","):
    lines = [header] * bool(len(header)) + [[f"{x:.7f}" for x in row] for row in rows]
    return "".join(separator.join(line) + "\n" for line in lines)


def load(content, **options):
    path = Path("my clip é.NPZ" if isinstance(content, dict) else "my clip é.csv")
    if isinstance(content, dict):
        with path.open("wb") as file:
            np.savez(file, **content)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Clip(str(path), **options).loaded(ROBOT, 0.02).rows(ROBOT)


FORMS = {
    "plain": (text(), {}),
    "header": (text(header=[name.upper() for name in NAMES]), {}),
    "windows": (text().replace("\n", "\r\n").encode("utf-8-sig"), {}),
    "utf-16 tabs": (text(separator="\t").encode("utf-16"), {}),
    "decimal commas": ("sep=;\n" + text(separator=";").replace(".", ","), {}),
    "spaces and comments": ("# made by hand\n\n" + text(separator="  "), {}),
    "trailing commas": (text().replace("\n", ",\n"), {}),
    "joints by name": (text(ROWS[:, BACKWARDS], np.take(NAMES, BACKWARDS)), {}),
    "numpy's header": ("A walk\n# " + text(ROWS[:, BACKWARDS], np.take(NAMES, BACKWARDS)), {}),
    "scalar first": (text(SCALAR_FIRST), {"quaternion_order": "wxyz"}),
    "scalar first by header": (
        text(SCALAR_FIRST, [*"xyz", "qw", "qx", "qy", "qz", *NAMES[7:]]),
        {},
    ),
    "another rate": (text(walk(120)), {"fps": 120.0}),
    "a time column": (text(np.c_[np.arange(61) / 60, walk(60)], ["time", *NAMES]), {}),
    "a stretch": (
        text(np.vstack([walk()[::-1][:30], walk(seconds=3)])),
        {"start_seconds": 1, "end_seconds": 2},
    ),
    "qpos": ({"qpos": SCALAR_FIRST, "fps": 30}, {}),
    "names as bytes": (
        {"rows": ROWS[:, BACKWARDS], "joint_names": np.array(ROBOT.joint_names[::-1], "S")},
        {},
    ),
    "parts": ({"root_pos": ROWS[:, :3], "root_rot": ROWS[:, 3:7], "dof_pos": ROWS[:, 7:]}, {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_clip_is_the_same_motion_from_the_origin(form):
    rows, time = load(FORMS[form][0], **FORMS[form][1]), np.arange(51) * 0.02
    expected = np.tile([0, 0, 0.78, 1, 0, 0, 0, *ROBOT.home], (51, 1))
    expected[:, 0], expected[:, 3], expected[:, 6] = time, np.cos(0.15 * time), np.sin(0.15 * time)
    expected[:, 7 + 3] += 0.5 * time
    np.testing.assert_allclose(rows, expected, atol=2e-5)


def test_a_loaded_clip_is_read_again_only_when_its_settings_change():
    Path("walk.csv").write_text(text())
    clip = Clip("walk.csv").loaded(ROBOT, 0.02)
    assert len(clip.loaded(ROBOT, 0.04).rows(ROBOT)) == 26
    assert len(override(clip, {"end_seconds": 0.2}).loaded(ROBOT, 0.02).rows(ROBOT)) == 11
    Path("walk.csv").unlink()
    assert clip.loaded(ROBOT, 0.02) == clip


FAULTS = {
    "35 columns on line 1. Give 36": (text(ROWS[:, :-1]), {}),
    "but not left_hip_pitch": (text(header=[*NAMES[:7], "hip", *NAMES[8:]]), {}),
    "rise evenly": (text(np.c_[[np.inf] * 31, ROWS], ["time", *NAMES]), {}),
    "degrees": (text(np.c_[ROWS[:, :7], np.degrees(ROWS[:, 7:])]), {}),
    "metres": (text(np.c_[100 * ROWS[:, :3], ROWS[:, 3:]]), {}),
    "NaN or infinity in frame 3": (text(np.where(np.arange(31)[:, None] == 2, np.nan, ROWS)), {}),
    "quaternion_order=wxyz": (text(SCALAR_FIRST), {}),
    "quaternion_order=xyzw": (text(), {"quaternion_order": "wxyz"}),
    "no unit quaternion": (text(np.roll(ROWS, -3, axis=1)), {}),
    "far past its limits": (text(ROWS + np.eye(36)[12]), {}),
    "'n/a' on line 2": (text().replace("7.0333333", "n/a"), {}),
    "fewer than two frames": ("", {}),
    "lasts 1.00 s": (text(), {"start_seconds": 3.0}),
    "the limit is 30,000": (text(np.tile(ROWS[:1], (700, 1))), {"fps": 1.0}),
    "plain arrays": ({"qpos": np.array([print])}, {}),
    "needs `qpos`": ({"joint_pos": ROWS[:, 7:], "joint_vel": ROWS[:, 7:]}, {}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_clip_gets_a_message_that_names_the_cause(message):
    with pytest.raises(InputError, match=f"task.clip: my clip.*{message}"):
        load(FAULTS[message][0], **FAULTS[message][1])
