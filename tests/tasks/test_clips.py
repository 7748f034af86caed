import io
import json
import pickle
import warnings
import zlib
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from jaxrl_loco import Clip, InputError, g1, go2, override, read_clip
from jaxrl_loco.robots.catalogue import robot_spec
from tests.small import migrated_task

ROBOT = g1()
JOINTS = ROBOT.joint_names
NAMES = ["x", "y", "z", "qx", "qy", "qz", "qw", *JOINTS]
# The G1's joints as Isaac Lab lists them.
ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26]
ISAAC += [20, 27, 21, 28]
RIGHT_LEG_FIRST = [*range(6, 12), *range(6), *range(12, 29)]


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


def saved(content):
    if isinstance(content, str | bytes):
        return content.encode() if isinstance(content, str) else content
    file = io.BytesIO()
    np.savez(file, **content) if isinstance(content, dict) else np.save(file, content)
    return file.getvalue()


def load(content, name="", **options):
    path = Path(f"my clip é{name}.{'NPZ' if isinstance(content, dict) else 'csv'}")
    path.write_bytes(saved(content))
    return read_clip(Clip(str(path), **options), ROBOT, 0.02)


def body_poses():
    """With MuJoCo's world as body 0."""
    model = robot_spec("g1").compile()
    data = mujoco.MjData(model)
    poses = []
    for row in SCALAR_FIRST:
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        poses.append(np.c_[data.xpos, data.xquat])
    return np.array(poses), np.array([model.body(i).name for i in range(model.nbody)])


POSES, BODIES = body_poses()
TIME = np.arange(31) / 30
ANGLES = ROWS[:, 7:]
PARTS = {"root_pos": ROWS[:, :3], "root_rot": ROWS[:, 3:7], "dof_pos": ANGLES}
LOCAL = (POSES[:, 1:, :3] - ROWS[:, None, :3]) @ Rotation.from_quat(ROWS[:, 3:7]).as_matrix()
GMR = PARTS | {
    "fps": np.float64(30),
    "local_body_pos": LOCAL,
    "link_body_list": BODIES[1:].tolist(),
}
NONES = {"local_body_pos": None, "link_body_list": None}
COUNTED = np.c_[np.arange(31), ROWS]
Y_UP = Rotation.from_euler("x", -np.pi / 2)


def with_bodies(bodies, joints=slice(None), **more):
    poses = {"body_pos_w": POSES[:, bodies, :3], "body_quat_w": POSES[:, bodies, 3:]}
    return {"joint_pos": ANGLES[:, joints], "fps": [30]} | poses | more


def as_joblib(arrays, name="take"):
    """Each array is a pickled description, some padding, and then its bytes."""

    def pickled(value):
        return pickle.dumps(value, protocol=2)[2:-1]

    content = b"\x80\x02}" + pickled(name) + b"}"
    for key, array in arrays.items():
        state = {"shape": array.shape, "order": "F", "dtype": array.dtype}
        content += pickled(key) + b"cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81"
        content += pickled(state | {"numpy_array_alignment_bytes": 16}) + b"b\x02\xff\xff"
        content += array.tobytes("F") + b"s"
    return content + b"s."


def changed(frames, column, change):
    rows = ROWS.copy()
    rows[frames, column] += change
    return text(rows), {}


PHC = {"root_trans_offset": ROWS[:, :3], "root_rot": ROWS[:, 3:7], "dof": np.float32(ANGLES)}
MOTION_IMITATION = {"LoopMode": "Wrap", "FrameDuration": 1 / 60, "Frames": walk(60).tolist()}


def spelt(spell):
    """With the right leg first, so that only the names can put it right."""
    names = [spell(JOINTS[i].removesuffix("_joint")) for i in RIGHT_LEG_FIRST]
    return text(np.c_[ROWS[:, :7], ANGLES[:, RIGHT_LEG_FIRST]], [*NAMES[:7], *names]), {}


FORMS = {
    "plain": (text(), {}),
    "header": (text(header=[name.upper() for name in NAMES]), {}),
    "windows": (text().replace("\n", "\r\n").encode("utf-8-sig"), {}),
    "utf-16 tabs": (text(separator="\t").encode("utf-16"), {}),
    "decimal commas": ("sep=;\n" + text(separator=";").replace(".", ","), {}),
    "spaces and comments": ("# made by hand\n\n" + text(separator="  "), {}),
    "a row commented out": ("#" + text(ROWS[:1]) + text(), {}),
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
    "parts": (PARTS, {}),
    "npy": (ROWS, {}),
    "names with units": spelt("{}_joint (rad)".format),
    "names as words": spelt(lambda name: name.replace("_", " ").title()),
    "names in camel case": spelt(lambda name: name.title().replace("_", "")),
    "names with a prefix": spelt("robot/dof_{}.pos".format),
    "names with short sides": spelt(lambda name: name.replace("left", "L").replace("right", "R")),
    "numbered names": (text(header=[f"q{i}" for i in range(36)]), {}),
    "foreign names by place": (
        text(header=[*NAMES[:7], *"ab" * 14, "c"]),
        {"joint_order": "robot"},
    ),
    "every column reversed": (text(ROWS[:, ::-1], NAMES[::-1]), {}),
    "speeds and remarks too": (
        text(np.c_[-ANGLES, ROWS], [*(f"{x}_vel" for x in JOINTS), *NAMES]).replace("\n", ",ok\n"),
        {},
    ),
    "named units": (
        text(
            np.c_[1e3 * TIME, 100 * ROWS[:, :3], ROWS[:, 3:7], np.degrees(ANGLES)],
            ["time_ms", "x [cm]", "y [cm]", "z [cm]", *NAMES[3:7], *(f"{x}_deg" for x in JOINTS)],
        ),
        {},
    ),
    "a row of units": (
        ",".join(NAMES) + "\n" + text(np.c_[ROWS[:, :7], np.degrees(ANGLES)], "mmm----" + "°" * 29),
        {},
    ),
    "a title and a time": ("Take 3,,\n,,\n" + text(np.c_[TIME, ROWS], ["Time (s)", *NAMES]), {}),
    "an index and a time": (text(np.c_[np.arange(31), TIME, ROWS], ["", "time", *NAMES]), {}),
    "rounded times": (text(np.c_[TIME.round(2), ROWS], ["t", *NAMES]), {}),
    "uneven times": (
        text(np.c_[np.arange(121) / 120, walk(120)][np.arange(121) % 5 != 3], ["t", *NAMES]),
        {},
    ),
    "an unnamed index": (text(COUNTED), {}),
    "an unnamed time": (text(np.c_[np.arange(61) / 60, walk(60)]), {}),
    "an index as R writes it": (text(COUNTED, NAMES), {}),
    "pandas' numbered columns": (text(COUNTED, ["", *map(str, range(36))]), {}),
    "a code fence": (f"```csv\n{text()}```\n".replace("-", "\N{MINUS SIGN}"), {}),
    "a rate in the name": (text(walk(60)), {"name": "_2_fps_60"}),
    "a rate in a title": ("Frame rate,60\n" + text(walk(60)), {"name": "_120hz"}),
    "a rate as dt": ({"rows": walk(60), "dt": 1 / 60}, {}),
    "a rate as times": ({"rows": walk(60), "timestamps": 1e3 + np.arange(61) / 60}, {}),
    "a short gap": (text(np.delete(COUNTED, [9, 10], axis=0), ["frame", *NAMES]), {}),
    "a long gap after the stretch": (
        text(np.vstack([COUNTED, COUNTED + 60 * np.eye(37)[0]]), ["frame", *NAMES]),
        {"end_seconds": 1},
    ),
    "names as objects, with a hand's": (
        PARTS
        | {"dof_pos": np.c_[TIME, ANGLES[:, ::-1]]}
        | {"dof_names": np.array(["thumb", *JOINTS[::-1]], object)},
        {},
    ),
    "UniLab": (with_bodies(slice(None)), {}),
    "UniLab, with the base alone": (with_bodies([0, 1]), {}),
    "holosoma": (
        with_bodies(slice(None), joint_pos=SCALAR_FIRST, joint_names=JOINTS, body_names=BODIES),
        {},
    ),
    "holosoma's retargeting": ({"qpos": np.c_[SCALAR_FIRST, SCALAR_FIRST[:, :7]]}, {}),
    "BeyondMimic": (with_bodies([1, *np.add(ISAAC, 2)], ISAAC), {}),
    "BeyondMimic, with the base alone": (with_bodies([1], ISAAC), {}),
    "mjlab": (with_bodies(slice(1, None)), {}),
    "the base by name": (with_bodies(slice(None, None, -1), body_names=BODIES[::-1]), {}),
    "bodies that show xyzw": (
        with_bodies(slice(None), body_quat_w=np.roll(POSES[..., 3:], -1, axis=2)),
        {},
    ),
    "breadth first": (text(np.c_[ROWS[:, :7], ANGLES[:, ISAAC]]), {"joint_order": "breadth_first"}),
    "GMR": (pickle.dumps(GMR | NONES, protocol=4), {}),
    "GMR, with bodies": (pickle.dumps(GMR | {"dof_pos": ANGLES[:, ISAAC]}, protocol=5), {}),
    "GMR, as old lists": (pickle.dumps(GMR | {"dof_pos": ANGLES.tolist()}, protocol=2), {}),
    "GMR, saved by numpy": (GMR | NONES, {}),
    "PHC, by joblib": (as_joblib(PHC), {}),
    "PHC, compressed": (zlib.compress(as_joblib(PHC)), {}),
    "motion_imitation": (json.dumps(MOTION_IMITATION, indent=1).encode("utf-8-sig"), {}),
    "angles from 0 to a whole turn": (text(np.c_[ROWS[:, :7], ANGLES % (2 * np.pi)]), {}),
    "an angle that wraps for a frame": changed(9, 10, -2 * np.pi),
    "a glitch in a joint": changed(slice(9, 11), 10, 1.7),
    "a glitch in the base": changed(9, 0, 2.0),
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
    with pytest.raises(InputError, match="far past its limits"):
        override(clip, {"joint_order": "breadth_first"}).loaded(ROBOT, 0.02)
    Path("walk.csv").unlink()
    assert clip.loaded(ROBOT, 0.02) == clip


def test_a_clip_that_an_earlier_release_stored_is_not_read_again():
    stored = "# ('gone_60hz.csv', None, 0.0, None, 'auto', 0.02)\n" + text(SCALAR_FIRST)
    clip = {"$type": "Clip", "file": "gone_60hz.csv", "stored_frames": stored}
    rows = read_clip(migrated_task(clip, version=2), ROBOT, 0.02)
    np.testing.assert_allclose(rows, SCALAR_FIRST, atol=1e-6)


def test_one_line_says_what_was_read(capsys):
    load(with_bodies(slice(1, None), ISAAC), start_seconds=0.2)
    assert capsys.readouterr().err == (
        "Clip my clip é.NPZ: NPZ of body_pos_w (body 0 as the base) and joint_pos, wxyz, joints "
        "breadth first (its bodies agree to 0 mm); 31 frames at 30 Hz (from the file); 0.80 s "
        "from 0.2 s on, 0.80 m travelled.\n"
    )


@pytest.mark.parametrize(
    ("form", "notice"),
    [
        ("plain", "30 frames a second is assumed"),
        ("a short gap", "interpolated. Of its 1 gap(s), the longest is from 0.267 to 0.367 s"),
        ("an unnamed time", "column 1, which is taken for times"),
        ("BeyondMimic, with the base alone", "breadth first, which is assumed"),
        ("names as objects, with a hand's", "left out: thumb"),
    ],
)
def test_a_guess_is_said(form, notice, capsys):
    load(FORMS[form][0])
    assert notice in capsys.readouterr().err


def test_bodies_that_disagree_are_only_a_warning_once_the_order_is_set(capsys):
    load(with_bodies(slice(None), RIGHT_LEG_FIRST), joint_order="robot")
    assert "It is read anyway" in capsys.readouterr().err


def test_a_robot_on_a_platform_is_not_taken_for_y_up():
    rows = ROWS.copy()
    rows[:, 1:3] = np.c_[0.6 + 0.3 * TIME, 1.5 + 0 * TIME]
    assert load(text(rows))[0, 2] == 1.5


def test_a_quadrupeds_joints_are_put_back_from_breadth_first():
    robot = go2()
    angles = np.add(robot.home, 0.01 * np.arange(12))
    parts = ("hip", "thigh", "calf")
    listed = [f"{leg}_{part}_joint" for part in parts for leg in ("FL", "FR", "RL", "RR")]
    theirs = [angles[robot.joint_names.index(name)] for name in listed]
    Path("dog.csv").write_text(text([[0, 0, 0.3, 0, 0, 0, 1, *theirs]] * 2))
    rows = read_clip(Clip("dog.csv", joint_order="breadth_first"), robot, 0.02)
    np.testing.assert_allclose(rows[0, 7:], angles, atol=1e-5)


STANDING = np.tile(ROWS[0], (90, 1))


def test_a_drifting_floor_is_levelled_and_a_leap_is_kept():
    rows = np.tile(ROWS[0], (300, 1))
    rows[:, 2] += np.linspace(0, 0.2, 300)
    rows[140:155, 2] += 0.3 * np.sin(np.linspace(0, np.pi, 15))
    heights = load(text(rows))[:, 2]
    assert np.ptp(np.r_[heights[:220], heights[270:]]) < 0.03
    assert heights.max() - np.median(heights) == pytest.approx(0.3, abs=0.02)


def test_a_first_frame_of_calibration_is_left_out_and_joints_keep_to_their_limits():
    rows = STANDING.copy()
    rows[0, 7 + JOINTS.index("left_shoulder_roll_joint")] += 1.5
    rows[:, 7 + 3] = -0.3
    expected = np.tile(ROBOT.home, (149, 1))
    expected[:, 3] = robot_spec("g1").joint("left_knee_joint").range[0]
    np.testing.assert_allclose(load(text(rows))[:, 7:], expected, atol=1e-5)


def test_a_robot_may_lie_on_its_side():
    rows = STANDING.copy()
    rows[:, 2:7] = 0.2, 0.5**0.5, 0, 0, 0.5**0.5
    np.testing.assert_allclose(load(text(rows))[0, 3:7], [0.5**0.5, 0.5**0.5, 0, 0], atol=1e-5)


@pytest.mark.parametrize("legs", [("FR", "FL", "RR", "RL"), ("FL", "FR", "RL", "RR")])
def test_an_amp_frame_has_its_legs_in_the_order_of_its_toes(legs):
    robot = go2()
    angles = dict(zip(robot.joint_names, np.add(robot.home, 0.01 * np.arange(12)), strict=True))
    theirs = [angles[f"{leg}_{part}_joint"] for leg in legs for part in ("hip", "thigh", "calf")]
    toes = [(0.2 if x == "F" else -0.2, 0.13 if y == "L" else -0.13, -0.3) for x, y in legs]
    frame = [0, 0, 0.3, 0, 0, 0, 1, *theirs, *np.ravel(toes), *[0.5] * 30]
    Path("trot.txt").write_text(json.dumps({"FrameDuration": 0.02, "Frames": [frame] * 3}))
    rows = read_clip("trot.txt", robot, 0.02)
    np.testing.assert_allclose(rows[:, 7:], [list(angles.values())] * 3, atol=1e-5)


class Toucher:
    def __reduce__(self):
        return open, ("touched", "w")


@pytest.mark.parametrize("in_npz", [False, True])
def test_a_pickles_code_never_runs(in_npz):
    content = PARTS | {"fps": Toucher()}
    with pytest.raises(InputError, match=r"it would run _?io.open.*numpy.savez"):
        load(content if in_npz else pickle.dumps(content))
    assert not Path("touched").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3, ROBOT, 0.02), "a Clip or"),
        (("x.csv", "g1", 0.02), "a Robot"),
        (("x.csv", ROBOT, 50), "control period"),
        ((Clip("x.csv", fps=0), ROBOT, 0.02), "fps must be at least 1"),
        ((Path("x.csv"), ROBOT, 0.02), "x.csv cannot be read"),
    ],
)
def test_read_clip_checks_its_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        read_clip(*arguments)


FAULTS = {
    "35 columns of numbers. Give 36": (text(ROWS[:, :-1]), {}),
    "35 columns on line 32": (text() + text(ROWS[:, :-1]), {}),
    "left_knee_joint more than once": (text(np.c_[ROWS, TIME], [*NAMES, "LEFT_KNEE_JOINT"]), {}),
    "none is the robot's": (PARTS | {"dof_names": [*"ab" * 14, "c"]}, {}),
    "three angles": (text(ROWS[:, 1:], [*"xyz", "roll", "pitch", "yaw", *JOINTS]), {}),
    "but not the base": (with_bodies([4, 5], body_names=BODIES[4:6]), {}),
    "by forward kinematics": (with_bodies(slice(None), RIGHT_LEG_FIRST), {}),
    "the right `joint_names`": (
        with_bodies(slice(None), RIGHT_LEG_FIRST, joint_names=JOINTS, body_names=BODIES),
        {},
    ),
    "joint_order=robot or breadth_first": (text(np.c_[ROWS[:, :7], ANGLES[:, ISAAC]]), {}),
    "gap from 0.300 to 0.667 s, where 10 frames": (
        text(np.delete(COUNTED, range(10, 20), axis=0), ["Frame", *NAMES]),
        {},
    ),
    "its times have 30. Set task.clip.fps": (PARTS | {"fps": 60, "time": TIME}, {}),
    "up axis is y": (text(np.c_[ROWS[:, [1, 2]], 0 * TIME, ROWS[:, 3:]]), {}),
    "height along y": (
        text(
            np.c_[
                Y_UP.apply(ROWS[:, :3] - [0, 12, 0]),
                (Y_UP * Rotation.from_quat(ROWS[:, 3:7])).as_quat(),
                ANGLES,
            ]
        ),
        {},
    ),
    "in the floor. Make z the up axis": (text(ROWS - 0.78 * np.eye(36)[2]), {}),
    "NaN or infinity in frame 1": (text(np.vstack([np.nan * ROWS[0], ROWS])), {}),
    "lists are too large": (pickle.dumps({"qpos": [[[0.0] * 999] * 999] * 999}), {}),
    "but not left_hip_pitch": (text(header=[*NAMES[:7], "hip", *NAMES[8:]]), {}),
    "time of NaN or infinity": (text(np.c_[[np.inf] * 31, ROWS], ["time", *NAMES]), {}),
    "does not rise, at frame 2": (text(np.c_[0 * TIME, ROWS], ["time", *NAMES]), {}),
    "'#DIV/0!' on line 1": (text().replace("5.0000000", "#DIV/0!", 1), {}),
    "git lfs pull": ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", {}),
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
    "base jump at 0.500 s": changed(slice(15, None), 0, 2.0),
    "holds 2 motions .a, b.": (pickle.dumps({"a": PARTS, "b": PARTS}), {}),
    "no JSON file.*line 1": ('{"Frames": [[0, 1],]}', {}),
    "lying in the air": (text(np.c_[ROWS[:, :3], np.full((31, 4), 0.5), ANGLES]), {}),
    "stands 0.50 m higher": (text(np.vstack([STANDING, STANDING + 0.5 * np.eye(36)[2]])), {}),
    "plain arrays": ({"qpos": np.array([print])}, {}),
    "needs `qpos`": ({"joint_pos": ROWS[:, 7:], "joint_vel": ROWS[:, 7:]}, {}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_clip_gets_a_message_that_names_the_cause(message):
    with pytest.raises(InputError, match=f"task.clip: my clip.*{message}"):
        load(FAULTS[message][0], **FAULTS[message][1])


def test_axes_go_by_their_letters_whatever_else_their_names_say():
    header = ["com_y", "com_x", "com_z", "qz", "qy", "qx", "qw", *JOINTS]
    shuffled = ROWS[:, [1, 0, 2, 5, 4, 3, 6, *range(7, 36)]]
    np.testing.assert_allclose(load(text(shuffled, header)), load(text()), atol=1e-5)


def test_two_sets_of_joint_angles_are_ambiguous():
    header = [*NAMES[:7], *(f"{x}_{kind}" for kind in ("target", "measured") for x in JOINTS)]
    with pytest.raises(InputError, match="more than once"):
        load(text(np.c_[ROWS, ROWS[:, 7:]], header))


def assert_read_or_refused(content):
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            rows = load(content)
        except InputError:
            return
    assert rows.shape[1] == 36 and np.isfinite(rows).all()


SCRAPS = [
    b"",
    b",",
    b"\n",
    b'"',
    b"\0",
    b"\xff",
    b"-",
    b"nan",
    b"1e999",
    b"9" * 30,
    b"time,",
    b" 0hz",
]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(SCRAPS))


@settings(max_examples=50)
@given(st.sampled_from(list(FORMS)), st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_refused(form, edits):
    content = saved(FORMS[form][0])
    for share, cut, scrap in edits:
        place = int(share**3 * len(content))  # Headers matter most.
        content = content[:place] + scrap + content[place + cut :]
    assert_read_or_refused(content)


KEYS = [*GMR, *with_bodies([1]), "qpos", "dt", "time", "frame", "joint_names", "body_names"]
SHAPES = [(), (0,), (29,), (31,), (31, 0), (31, 3), (31, 36), (1, 36), (31, 31, 3), (31, 31, 4)]
ODD_ARRAYS = st.builds(
    np.full, st.sampled_from(SHAPES), st.sampled_from([0, 0.5, -1, np.nan, 1e300, "knee", 1j, None])
)


@settings(max_examples=50)
@given(
    st.sampled_from([form for form in FORMS if isinstance(FORMS[form][0], dict)]),
    st.dictionaries(st.sampled_from(KEYS), ODD_ARRAYS, min_size=1, max_size=2),
)
def test_odd_arrays_are_read_or_refused(form, changes):
    assert_read_or_refused(FORMS[form][0] | changes)
