"""How well a robot followed its joystick, from a record of its episodes."""

from typing import Any

import jax
import numpy as np

from jaxrl_loco.physics.state import GRAVITY
from jaxrl_loco.tasks.measures import EFFORT_UNITS, Figures, Moment, peaks

SECONDS = 10.0  # in an episode
_SETTLE_SECONDS, _WINDOW_SECONDS = 2.0, 1.0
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


def velocity(s: Any) -> np.ndarray:
    """In a command's terms: forward m/s, left m/s, yaw rad/s."""
    return np.concatenate([s.base_vel[..., :2], s.gyro[..., 2:]], axis=-1)


def count_crossed(moments: Moment, distance: float) -> int:
    """Robots that got this far from their start, along x or y, before any fall."""
    places = moments.situation.base_pos[..., :2]
    is_across = np.abs(places - places[0]).max(axis=-1) > distance
    return int((is_across & ~moments.over()).any(axis=0).sum())


def measure(moments: Moment, dt: float, mass: float) -> Figures:
    """From moments [T, B, ...]. All but the falls and the return are of episodes with no fall."""
    over = moments.over()
    figures: Figures = dict.fromkeys(UNITS) | moments.totals() | {"falls": int(over[-1].sum())}
    if over[-1].all():
        return figures
    settle, window = round(_SETTLE_SECONDS / dt), round(_WINDOW_SECONDS / dt)
    s = jax.tree.map(lambda x: x[settle:, ~over[-1]], moments.situation)

    error = velocity(s) - s.command
    error = (
        error[: len(error) // window * window].reshape(-1, window, *error.shape[1:]).mean(axis=1)
    )
    figures["speed_error"] = float(np.linalg.norm(error[..., :2], axis=-1).mean())
    figures["turn_error"] = float(np.abs(error[..., 2]).mean())
    figures |= peaks(s)
    if s.foot_contact.any():
        figures["slip"] = float(np.linalg.norm(s.foot_vel[s.foot_contact, :2], axis=-1).mean())

    travelling = np.linalg.norm(s.command[0, :, :2], axis=-1) > _TRAVELLING
    power = np.maximum(s.joint_torque * s.joint_vel, 0).sum(axis=-1).mean(axis=0)
    speed = np.linalg.norm(s.base_vel[..., :2].mean(axis=0), axis=-1)
    if speed[travelling].any():
        weight = mass * GRAVITY
        figures["cost_of_transport"] = float(
            power[travelling].sum() / (weight * speed[travelling].sum())
        )
    return figures
