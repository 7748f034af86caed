"""Deciding what a log can tell, fitting that, and judging the fit on rows that it never saw."""

import dataclasses

import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.hardware.identification.least_squares import Estimate, LeastSquares
from jaxrl_loco.hardware.identification.log import Log
from jaxrl_loco.hardware.identification.replay import QUANTITIES, Parameters, Replay
from jaxrl_loco.robots.robot import Robot

_NEAR_TOP_SPEED = 0.8  # the share of it, past which a motor has little torque left
_FITTED_SHARE = 0.7
_LEAST_TRAVEL = 0.05  # rad
_VAGUE = 0.5  # A standard error past this share of its value tells nothing.
_DELAY_GAIN = 0.97  # A delay must cut the error to this share, or damping explains it as well.
_LEAST_DELAY = 5e-4  # s
_POOR_FIT = 0.03  # rad, RMS over all the joints
_POOR_JOINT = 0.05  # rad, RMS in any one
_NOTICEABLE = 0.005  # rad. An error under this is good, even if the stock model's was less.
_MOVE_MORE = "Record every joint swinging by 0.2 rad or more, both slowly and at a few hertz."


@dataclasses.dataclass(frozen=True)
class Fit:
    log: Log
    fitted_rows: int  # The rest are held out.
    parameters: Parameters
    errors: np.ndarray  # [3, J] standard errors; infinite where the model's own value stays
    before: np.ndarray  # [T, J] the stock model's replay
    after: np.ndarray  # [T, J] the fitted model's
    notes: tuple[str, ...]

    @property
    def delay(self) -> float:
        """The robot's, s. A negative one in `parameters` is only the logger's."""
        return max(self.parameters.delay, 0.0)

    def held_out_error(self, replayed: np.ndarray) -> float:
        return float(np.sqrt(np.mean((replayed - self.log.positions)[self.fitted_rows :] ** 2)))


def fit_log(log: Log, robot: Robot) -> Fit:
    replay = Replay(robot, log)
    seen = log.first(round(_FITTED_SHARE * len(log.time)))
    moves = _moving_joints(seen)
    estimate = _estimate(LeastSquares(replay, seen), replay.stock, moves, log.gains["kd"])
    fit = Fit(
        log=log,
        fitted_rows=len(seen.time),
        parameters=estimate.parameters,
        errors=estimate.errors.joints,
        before=replay(log, replay.stock),
        after=replay(log, estimate.parameters),
        notes=log.notes,
    )
    _require_good(fit)
    return dataclasses.replace(fit, notes=(*log.notes, *_doubts(fit, moves, robot)))


def _moving_joints(log: Log) -> np.ndarray:
    """[J] bool. A joint that moves under a still target is being pushed by something else."""
    travel = np.minimum(_span(log.positions), _span(log.targets))
    if travel.max() < _LEAST_TRAVEL:
        raise InputError(
            f"The log moves too little to tell: in its first {_FITTED_SHARE:.0%}, no joint follows "
            f"its target over {_LEAST_TRAVEL} rad. {_MOVE_MORE}"
        )
    return travel >= _LEAST_TRAVEL


def _span(angles: np.ndarray) -> np.ndarray:
    return np.ptp(np.percentile(angles, [1, 99], axis=0), axis=0)


def _estimate(
    problem: LeastSquares, stock: Parameters, moves: np.ndarray, kd: np.ndarray
) -> Estimate:
    free = np.tile(moves, (len(QUANTITIES), 1))
    prompt = problem.solve(stock, free, free_delay=False)
    delayed = problem.solve(prompt.parameters, free, free_delay=True)
    is_clear = abs(delayed.parameters.delay) > max(3 * delayed.errors.delay, _LEAST_DELAY)
    has_delay = is_clear and delayed.rms < _DELAY_GAIN * prompt.rms
    estimate = delayed if has_delay else prompt

    sizes = np.maximum(estimate.parameters.joints, stock.joints)
    sizes[QUANTITIES.index("damping")] += kd  # It acts as one with the motor's.
    told = estimate.errors.joints < _VAGUE * sizes
    if not told.any():
        raise InputError(
            f"The log moves too little to tell, or not as this robot would. {_MOVE_MORE} Check "
            "--kp and --kd."
        )
    if (told == free).all():
        return estimate
    joints = np.where(told, estimate.parameters.joints, stock.joints)
    return problem.solve(estimate.parameters._replace(joints=joints), told, has_delay)


def _require_good(fit: Fit) -> None:
    """One joint's error must not hide among the others', nor that of the fitted rows."""
    squares = np.nan_to_num((fit.after - fit.log.positions) ** 2, nan=np.inf)
    parts = np.split(squares, [fit.fitted_rows])
    of_joints = np.sqrt(np.max([part.mean(axis=0) for part in parts], axis=0))
    error = fit.held_out_error(fit.after)
    before = fit.held_out_error(fit.before)
    if error <= np.clip(1.1 * before, _NOTICEABLE, _POOR_FIT) and of_joints.max() <= _POOR_JOINT:
        return
    raise InputError(
        f"The fit is bad, so no config was written. Its held-out error is {error:.3f} rad "
        f"({before:.3f} before the fit), and {fit.log.joint_names[of_joints.argmax()]} is out by "
        f"{of_joints.max():.3f} rad. Check --config, --kp and --kd, and that the robot hung level "
        "and touched nothing."
    )


def _doubts(fit: Fit, moves: np.ndarray, robot: Robot) -> list[str]:
    names = np.array(fit.log.joint_names)
    doubts = []
    if not moves.all():
        doubts.append(
            f"Too little movement to tell, so the model's values stay: {', '.join(names[~moves])}."
        )
    for quantity, is_vague in zip(QUANTITIES, np.isinf(fit.errors) & moves, strict=True):
        if is_vague.any():
            doubts.append(
                f"The log does not tell the {quantity} of {', '.join(names[is_vague])}, so the "
                "model's stays. Movement that is both slower and faster would tell more."
            )
    if fit.parameters.delay < 0:
        doubts.append(
            f"Positions lead their targets by {-1e3 * fit.parameters.delay:.1f} ms, as when a "
            "row is read after its target has acted. The fit allows for that."
        )
    speeds = np.abs(np.gradient(fit.log.positions, fit.log.time, axis=0))
    tops = robot.per_joint(robot.top_speed, np.inf)[np.isin(robot.joint_names, names)]
    if (is_fast := np.percentile(speeds, 99, axis=0) > _NEAR_TOP_SPEED * tops).any():
        doubts.append(
            f"The replay ignores robot.top_speed, and these near it: {', '.join(names[is_fast])}."
        )
    return doubts
