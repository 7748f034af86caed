"""A general tracker's reference on the robot: blending in, following, and coming to a stand."""

import dataclasses

import numpy as np
import pytest

from jaxrl_loco import InputError
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.interface import Reading, StandUp
from jaxrl_loco.hardware.control.reference import Follower, PoseStream, ReferenceFormat
from jaxrl_loco.hardware.control.repertoire import Repertoire
from jaxrl_loco.hardware.control.states import StateMachine

DT = 0.02
STANDING = np.array([0, 0, 0.8, 1, 0, 0, 0, 0.0])
FORM = ReferenceFormat((-0.04, 0.0, 0.4), STANDING, np.array([[-3.0, 3.0]]), upright_only=True)


def pose(time):
    """It faces along y, and goes that way at 1 m/s, while its one joint turns from 1 rad."""
    return np.array([5, time, 0.7, np.sqrt(0.5), 0, 0, np.sqrt(0.5), 1 + 0.1 * time])


def streamed(poses, steps):
    stream, said = PoseStream(FORM), []
    stream.put(np.r_[-100, pose(0)])
    follower = Follower(FORM, DT, stream, said.append)
    frames = []
    for step in range(steps):
        if (row := poses(step)) is not None:
            stream.put(row)
        frames.append(follower.frames(must_stand=False))
    return np.array(frames), said, follower


def test_a_clip_is_blended_in_followed_in_its_own_heading_and_blended_out():
    follower = Follower(FORM, DT, np.array([pose(DT * x) for x in range(101)]), print)
    frames = np.array([follower.frames(must_stand=False) for _ in range(180)])
    np.testing.assert_allclose(frames[[0, -1], 1], [STANDING] * 2, atol=1e-6)
    np.testing.assert_allclose(frames[85, :, 0], FORM.times, atol=1e-6)
    np.testing.assert_allclose(frames[85, 1], [0, 0, 0.7, 1, 0, 0, 0, 1.1], atol=1e-6)
    assert follower.has_finished and np.abs(np.diff(frames[:, 1, -1])).max() < 0.06


def test_a_stream_is_followed_late_by_the_look_ahead():
    frames, said, _ = streamed(lambda step: np.r_[DT * step, pose(DT * step)], 101)
    np.testing.assert_allclose(frames[100, :, -1], 1 + 0.1 * (1.5 + np.array(FORM.times)))
    assert not said


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (lambda time: None if time < 3 else np.r_[time, pose(time)], "stopped"),
        (lambda time: np.r_[time, pose(time + 2)], "leapt"),
        (lambda time: np.r_[time - 1, pose(time)], "leapt"),
        (lambda time: np.r_[time, pose(time) - 2 * (time - 2) * np.eye(8)[2]], "the floor"),
        (lambda time: np.r_[5 * time - 8, pose(5 * time - 8)], "come too fast"),
    ],
)
def test_a_stream_that_goes_wrong_ends_in_a_stand_that_lasts(later, cause):
    def poses(step):
        return np.r_[DT * step, pose(DT * step)] if step < 100 else later(DT * step)

    frames, said, follower = streamed(poses, 250)
    assert len(said) == 1 and cause in said[0] and follower.has_finished
    np.testing.assert_array_equal(frames[160:], np.broadcast_to(STANDING, frames[160:].shape))
    assert np.abs(np.diff(frames[:, 1], axis=0)).max() < 0.06


@pytest.mark.parametrize("row", [np.ones(8), np.r_[np.nan, pose(0)], np.r_[0, 2 * pose(0)]])
def test_a_pose_that_is_no_pose_is_refused(row):
    with pytest.raises(InputError, match="9 finite numbers"):
        PoseStream(FORM).put(row)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [(0, 1.7e9, "from the stream's start"), (3, 70, "metres"), (8, 57, "radians")],
)
def test_a_pose_in_other_units_is_refused(column, value, message):
    row = np.r_[0, pose(0)]
    row[column] = value
    with pytest.raises(InputError, match=message):
        PoseStream(FORM).put(row)


@pytest.mark.parametrize("base", [(0, 0, 0, 1, 0, 0, 0), (0, 0, 0.8, 0, 0, 0.6, 0.8)])
def test_a_stream_that_starts_in_the_floor_or_upside_down_is_not_followed(base):
    frames, said, _ = streamed(lambda step: np.r_[DT * step, base, 1], 50)
    assert (frames == STANDING).all() and len(said) == 1 and "upright" in said[0]


def test_a_whole_clip_sent_at_once_is_not_followed():
    stream, said = PoseStream(FORM), []
    follower = Follower(FORM, DT, stream, said.append)
    for time in DT * np.arange(500):
        stream.put(np.r_[time, pose(time)])
    frames = [follower.frames(must_stand=False) for _ in range(5)]
    assert (np.array(frames) == STANDING).all() and "too fast" in said[0]


@pytest.mark.parametrize("detour", ["skill", "fall"])
def test_after_a_skill_or_a_fall_only_a_starts_the_motion_again(detour):
    zero, one = np.zeros(1), np.ones(1)
    still = RobotController(
        lambda state, signals: (state, zero), 1, {}, DT, ("joint",), one, one, one, zero,
        FORM.joint_limits, None, seconds=0.5,
    )  # fmt: skip
    tracker = dataclasses.replace(
        still,
        step=lambda state, signals: (state, signals["reference"][1, 7:]),
        seconds=np.inf,
        reference=FORM,
        motion=np.tile(pose(0), (500, 1)),
    )
    machine = StateMachine(tracker, Repertoire(still, {"B": still}), StandUp(), 1.0, print)

    def target_after(seconds, *buttons, quaternion=(1, 0, 0, 0)):
        for step in range(round(seconds / DT)):
            held = frozenset(buttons if step == 1 else ())
            command = machine.step(Reading(zero, zero, quaternion, np.zeros(3), held), None)
        return command.targets[0]

    target_after(3, "start")
    assert target_after(1, "A") == pytest.approx(1)
    if detour == "fall":
        target_after(0.1, quaternion=(0, 1, 0, 0))
        target_after(0.1, "start", quaternion=(0, 1, 0, 0))
    assert target_after(3, *["B"] * (detour == "skill")) == 0
    assert target_after(1, "A") == pytest.approx(1)
