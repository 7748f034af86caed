"""How well a robot followed its joystick, from a record of its episodes."""

import numpy as np

from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.state import GRAVITY
from jaxrl_loco.tasks.evaluation import Results, StepRecord
from jaxrl_loco.tasks.robot_evaluation import EFFORT_UNITS, peaks

SECONDS = 10.0  # in an episode
_SETTLE_SECONDS = 2.0
_WINDOW_SECONDS = 1.0
_TRAVELLING = 0.3  # m/s: slower than this, the cost of transport says little

UNITS = {
    "falls": "",
    "speed_error": "m/s",
    "turn_error": "rad/s",
    "slip": "m/s",
    "cost_of_transport": "",
    **EFFORT_UNITS,
    "crossed": "",
}


def velocity(s: Situation) -> np.ndarray:
    """Return the velocity as a command has it: forward m/s, left m/s, yaw rad/s."""
    return np.concatenate([s.base_vel[..., :2], s.gyro[..., 2:]], axis=-1)


def count_crossed(records: StepRecord, distance: float) -> int:
    """Count the robots that got this far from their start, along x or y, before any fall."""
    places = records.situation.base_pos[..., :2]
    is_across = np.abs(places - places[0]).max(axis=-1) > distance
    return int((is_across & records.standing()).any(axis=0).sum())


def return_in_full(records: StepRecord) -> float:
    """The mean return, as if an episode that ended without a fall had gone on at its mean reward.

    Otherwise a robot that crosses its tile, and so ends early, would earn less than one that balks.
    """
    standing = records.standing()
    earned = np.where(standing, records.reward, 0).sum(axis=0)
    extended = earned * len(standing) / np.maximum(standing.sum(axis=0), 1)
    return float(np.where(records.falls(), earned, extended).mean())


def measure(records: StepRecord, dt: float, mass: float) -> Results:
    """All but the falls are of episodes with no fall, once they have settled."""
    falls = records.falls()
    results: Results = {"falls": int(falls.sum())}
    settle = round(_SETTLE_SECONDS / dt)
    window = round(_WINDOW_SECONDS / dt)
    counted = records.within() & ~falls
    counted[:settle] = False
    s = records.situation

    def windows(x: np.ndarray) -> np.ndarray:
        count = (len(x) - settle) // window
        return x[settle : settle + count * window].reshape(count, window, *x.shape[1:])

    is_whole = windows(counted).all(axis=1)
    if not is_whole.any():
        return results
    error = windows(velocity(s) - s.command).mean(axis=1)[is_whole]
    results["speed_error"] = float(np.linalg.norm(error[:, :2], axis=-1).mean())
    results["turn_error"] = float(np.abs(error[:, 2]).mean())
    results |= peaks(records, counted)
    if (touching := s.foot_contact & counted[..., None]).any():
        results["slip"] = float(np.linalg.norm(s.foot_vel[touching, :2], axis=-1).mean())

    travelling = counted & (np.linalg.norm(s.command[settle, :, :2], axis=-1) > _TRAVELLING)
    work = np.maximum(s.joint_torque * s.joint_vel, 0)[travelling].sum()
    travel = np.where(travelling[..., None], s.base_vel[..., :2], 0).sum(axis=0)
    if distance := np.linalg.norm(travel, axis=-1).sum():
        results["cost_of_transport"] = float(work / (mass * GRAVITY * distance))
    return results
