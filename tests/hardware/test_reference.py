"""A general tracker's reference on the robot: blending in, following, and coming to a stand."""

import numpy as np
import pytest

from jaxrl_loco import InputError
from jaxrl_loco.hardware.control.reference import Follower, PoseStream, ReferenceFormat

DT = 0.02
STANDING = np.array([0, 0, 0.8, 1, 0, 0, 0, 0.0])
FORM = ReferenceFormat((-0.04, 0.0, 0.4), STANDING)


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
