from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jaxrl_loco import Clip, InputError, g1, go2, read_clip, retarget_clip
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.folders import read_folder
from jaxrl_loco.motion.library import standing_row
from jaxrl_loco.motion.retargeting.bvh import read_bvh
from jaxrl_loco.motion.retargeting.landmarks import person_in

SPEED = 60  # cm/s


def chain(joints):
    (name, offset), *rest = joints
    offset = "OFFSET {} {} {}".format(*offset)
    if name is None:
        return f"End Site\n{{\n{offset}\n}}\n"
    return f"JOINT {name}\n{{\n{offset}\nCHANNELS 1 Xrotation\n{chain(rest)}}}\n"


def walk(named="{side}{part}"):
    """A person with y up walks along z, in strides of 1 s. The stance foot slips a little."""
    limbs = ""
    for side, x in (("Left", 1), ("Right", -1)):
        leg = {"UpLeg": (9 * x, 0, 0), "Leg": (0, -45, 0), "Foot": (0, -45, 0)}
        arm = {"Arm": (18 * x, 50, 0), "ForeArm": (4 * x, -28, 0), "Hand": (0, -25, 0)}
        for parts, tip in ((leg, (0, -6, 15)), (arm, (0, -10, 0))):
            joints = [(named.format(side=side, part=k, s=side[0]), v) for k, v in parts.items()]
            limbs += chain([*joints, (None, tip)])
    time = np.arange(181) / 60
    columns = [0 * time, 0 * time + 90, SPEED * time]
    for phase in (time % 1, (time + 0.5) % 1):
        swing = np.clip((phase - 0.6) / 0.4, 0, 1)
        ahead = SPEED * (0.3 - phase + swing - np.sin(2 * np.pi * swing) / (2 * np.pi)) + 5 * phase
        drop = 84 - 9 * np.sin(np.pi * swing) ** 2
        bend = np.arccos(np.hypot(ahead, drop) / 90)
        thigh = -np.arctan2(ahead, drop) - bend
        columns += list(np.degrees([thigh, 2 * bend, -thigh - 2 * bend, 0 * time]))
        columns += [0 * time - 90, 0 * time]
    rows = "\n".join(" ".join(f"{x:.4f}" for x in row) for row in np.transpose(columns))
    root = "ROOT Hips\n{\nOFFSET 0 0 0\nCHANNELS 3 Xposition Yposition Zposition\n"
    return f"HIERARCHY\n{root}{limbs}}}\nMOTION\nFrames: 181\nFrame Time: 0.0166667\n{rows}\n"


def test_a_bvh_files_joints_are_where_its_angles_put_them():
    capture = read_bvh(walk().encode())
    ankle = capture.places[30, capture.names.index("LeftFoot")]
    assert ankle == pytest.approx([9, 6, 0.3 * SPEED + 2.5], abs=1e-3)


def test_a_walk_becomes_the_g1s_with_feet_that_neither_slide_nor_sink():
    Path("walk.bvh").write_text(walk())
    assert retarget_clip("walk.bvh", "walk.csv", g1()) == pytest.approx(3.0)
    rows = read_clip("walk.csv", g1(), 0.02)
    assert rows[-1, 0] == pytest.approx(3 * SPEED / 90 * 0.6, rel=0.12) and abs(rows[-1, 1]) < 0.05
    kinematics = Kinematics(g1())
    placed = kinematics.placed(rows)
    soles = kinematics.sole_heights(placed)
    speeds = np.linalg.norm(np.diff(kinematics.foot_positions(placed), axis=0), axis=-1) / 0.02
    assert soles.min() > -1e-3 and soles.max() > 0.04 and soles.min(axis=1).max() < 2e-3
    assert np.percentile(speeds[np.maximum(soles[1:], soles[:-1]) < 1e-3], 90) < 0.01
    wrist, elbow = (kinematics.body(placed, f"left_{x}_link").pos for x in ("wrist_yaw", "elbow"))
    assert (wrist - elbow)[:, 0].min() > 0.15


@pytest.mark.parametrize("named", ["rig:{part}_{s}", "Bip01 {s} {part}"])
def test_other_names_and_encodings_give_the_same_clip(named):
    Path("plain.bvh").write_text(walk())
    Path("other.bvh").write_text(walk(named), "utf-16", newline="\r\n")
    for name in ("plain", "other"):
        retarget_clip(f"{name}.bvh", f"{name}.csv", g1())
    assert Path("plain.csv").read_text() == Path("other.csv").read_text()


@pytest.mark.parametrize(
    ("text", "robot", "message"),
    [
        ("hello", g1, "is no BVH file"),
        (walk()[:-200], g1, "should have 181 frames"),
        (walk().replace("}", "", 1), g1, "is damaged"),
        (walk().replace("Foot", "Paw"), g1, "has no left ankle or foot"),
        (walk().replace("OFFSET 0 -45 0", "OFFSET 0 0 0"), g1, "in one place"),
        (walk(), go2, "two legs"),
    ],
    ids=range(6),
)
def test_what_cannot_be_retargeted_is_refused(text, robot, message):
    Path("walk.bvh").write_text(text)
    with pytest.raises(InputError, match=message):
        retarget_clip("walk.bvh", "walk.csv", robot())
    assert not Path("walk.csv").exists()


@pytest.mark.parametrize("named", ["RIG:{side}{part}", "Troll:{s}{part}", "{part}{s}"])
def test_a_namespace_is_no_part_of_a_joints_name_and_a_brace_may_follow_a_word(named):
    person = person_in(read_bvh(walk(named).replace("\n{", "{").encode()))
    np.testing.assert_array_equal(person, person_in(read_bvh(walk().encode())))


def test_up_is_found_for_a_person_who_starts_lying_down():
    capture = read_bvh(walk().encode())
    falls = Rotation.from_euler("x", np.linspace(-90, 0, 60)[:, None], degrees=True).as_matrix()
    rising = capture.places[0] @ falls.mT
    person = person_in(capture._replace(places=np.vstack([rising, capture.places])))
    assert person.shoulder[-1, :, 2] == pytest.approx([140, 140])


def test_a_folder_cuts_out_a_gap_in_a_clips_times_and_passes_on_doubts(capsys):
    Path("clips").mkdir()
    times = np.r_[0:100, 150:250] * 0.02
    rows = np.column_stack([times, np.tile(standing_row(g1())[[0, 1, 2, 4, 5, 6, 3]], (200, 1))])
    np.savetxt("clips/gap.csv", np.hstack([rows, np.tile(g1().home, (200, 1))]), delimiter=",")
    (take,) = read_folder(Clip("clips"), g1(), 0.02)
    assert [len(x) for x in take.stretches] == pytest.approx([90, 90], abs=2)
    printed = capsys.readouterr().err
    assert "gap in its times: gap.csv frame 10" in printed and "taken for times" in printed
    with pytest.raises(InputError, match="used whole"):
        read_folder(Clip("clips", end_seconds=1.0), g1(), 0.02)
