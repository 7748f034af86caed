"""The order of a file's joints and quaternions, from its names, its bodies or its poses."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from jaxrl_loco.errors import InputError
from jaxrl_loco.motion.files.frames import BodyPositions, Frames
from jaxrl_loco.motion.files.kinematics import Kinematics, sampled
from jaxrl_loco.motion.files.names import listed, match

_TOLERANCE = 0.04  # of a leg's length, since revisions of one robot differ by a centimetre or two
_BODIES = range(4, 1000)  # Fewer say too little of the joints.
_CLEARLY = 0.6  # One order's misfit is under this share of another's.
_SAID = {"robot": "in the robot's order", "breadth_first": "breadth first"}
_CHOOSE = "task.clip.joint_order=robot or breadth_first (Isaac Lab's)"


class Orders(NamedTuple):
    joints: np.ndarray  # [J] each joint's place in the file
    quaternion: str
    description: str
    is_checked: bool = False  # against the bodies
    notices: tuple[str, ...] = ()


def scalar_first(quaternions: np.ndarray, order: str) -> np.ndarray:
    return quaternions if order == "wxyz" else np.roll(quaternions, 1, axis=1)


def other_order(quaternion: str) -> str:
    return "wxyz" if quaternion == "xyzw" else "xyzw"


def find_orders(frames: Frames, kinematics: Kinematics, quaternion: str, joints: str) -> Orders:
    """`quaternion` and `joints` are the settings, each of which may be auto."""
    places = _candidates(frames, kinematics, joints)
    quaternion, errors = _fit_bodies(frames, kinematics, places, quaternion)
    tolerance = _TOLERANCE * kinematics.leg_length

    notices: tuple[str, ...] = ()
    least = min(errors.values(), default=0.0)
    if least > tolerance:
        notices = (_misfit(least, is_fatal=joints == "auto"),)
    is_checked = bool(errors) and least <= tolerance
    if is_checked:
        places = {x: y for x, y in places.items() if _CLEARLY * errors[x] <= least + 1e-3}

    is_guess = len(places) > 1
    order = _guess(frames, kinematics, places) if is_guess else next(iter(places))
    if is_guess and frames.may_be_breadth_first:
        notices = (
            f"does not name its joints. By its poses they are {_SAID[order]}, which is assumed. "
            f"To be sure, watch it with play --clip, or set {_CHOOSE}.",
        )
    description = "joints by name" if frames.is_named else f"joints {_SAID[order]}"
    if is_guess:
        description += " (assumed)"
    elif is_checked:
        description += f" (its bodies agree to {1000 * least:.0f} mm)"
    return Orders(places[order], quaternion, description, is_checked, notices)


def _candidates(frames: Frames, kinematics: Kinematics, setting: str) -> dict[str, np.ndarray]:
    if frames.foreign_names and setting == "auto":
        raise InputError(
            f"names joints ({listed(frames.foreign_names)}), and none is the robot's. Rename them "
            f"as in robot.joint_names, or go by position with {_CHOOSE}."
        )
    places = {
        "robot": np.arange(len(kinematics.limits)),
        "breadth_first": kinematics.breadth_first(),
    }
    if frames.is_named or np.array_equal(places["robot"], places["breadth_first"]):
        return {"robot": places["robot"]}
    return places if setting == "auto" else {setting: places[setting]}


def _fit_bodies(
    frames: Frames, kinematics: Kinematics, places: dict[str, np.ndarray], setting: str
) -> tuple[str, dict[str, float]]:
    """The quaternion order and its errors. It is the layout's, unless only the other fits."""
    usual = frames.quaternion_order
    tried = [usual, other_order(usual)] if setting == "auto" else [setting]
    errors = {order: _body_errors(frames, kinematics, places, order) for order in tried}
    tolerance = _TOLERANCE * kinematics.leg_length
    fitting = (order for order in tried if min(errors[order].values(), default=0) <= tolerance)
    order = next(fitting, tried[0])
    return order, errors[order]


def _body_errors(
    frames: Frames, kinematics: Kinematics, places: dict[str, np.ndarray], quaternion: str
) -> dict[str, float]:
    """For each joint order, how far it puts the bodies from the file's, in metres."""
    if frames.bodies is None:
        return {}
    some = sampled(len(frames.rows))
    rows = frames.rows[some]
    theirs = _seen_from_base(frames.bodies._replace(pos=frames.bodies.pos[some]), rows, quaternion)
    if theirs.pos.shape[1] not in _BODIES:
        return {}
    named = match(kinematics.body_names, theirs.names)
    pairs = [(kinematics.body_names.index(name), found[0]) for name, found in named.items()]
    return {
        order: _distance(kinematics.body_positions(rows[:, 7 + columns]), theirs.pos, pairs)
        for order, columns in places.items()
    }


def _seen_from_base(bodies: BodyPositions, rows: np.ndarray, quaternion: str) -> BodyPositions:
    """Without the world, or any body that was never filled in."""
    is_kept = bodies.pos.any(axis=(0, 2)) & (np.abs(bodies.pos) < 1e9).all(axis=(0, 2))
    names = [name for name, kept in zip(bodies.names, is_kept, strict=False) if kept]
    pos = bodies.pos[:, is_kept]
    if bodies.in_world:
        turns = Rotation.from_quat(scalar_first(rows[:, 3:7], quaternion), scalar_first=True)
        pos = (pos - rows[:, None, :3]) @ turns.as_matrix()
    return BodyPositions(pos, names, in_world=False)


def _distance(ours: np.ndarray, theirs: np.ndarray, pairs: list[tuple[int, int]]) -> float:
    """Unnamed bodies pair with the nearest, and either side may have some that the other lacks."""
    apart = np.linalg.norm(ours[:, :, None] - theirs[:, None], axis=-1).max(axis=0)
    if len(pairs) >= _BODIES.start:
        return float(max(apart[pair] for pair in pairs))
    return float(min(np.quantile(apart.min(axis=side), 0.9) for side in (0, 1)))


def _misfit(error: float, is_fatal: bool) -> str:
    problem = (
        f"has bodies {100 * error:.3g} cm from where its joint angles put them by forward "
        "kinematics, so its joints are in another order, or it is for another robot."
    )
    if is_fatal:
        raise InputError(
            f"{problem} Give the right `joint_names`, or read it anyway with {_CHOOSE}."
        )
    return f"{problem} It is read anyway, since task.clip.joint_order is set."


def _guess(frames: Frames, kinematics: Kinematics, places: dict[str, np.ndarray]) -> str:
    misfits = {x: _pose_misfit(frames.rows[:, 7 + y], kinematics) for x, y in places.items()}
    looks_breadth_first = misfits["breadth_first"] < _CLEARLY * misfits["robot"]
    looks_ours = _CLEARLY * misfits["breadth_first"] >= misfits["robot"]
    if frames.may_be_breadth_first and looks_breadth_first:
        return "breadth_first"
    if looks_ours or not (frames.may_be_breadth_first or looks_breadth_first):
        return "robot"
    raise InputError(
        f"does not name its joints, and they may be breadth first. Name them, or set {_CHOOSE}."
    )


def _pose_misfit(angles: np.ndarray, kinematics: Kinematics) -> float:
    """Scrambled joints pass their limits, and on average are far from the default pose."""
    from_home = np.abs(angles.mean(axis=0) - kinematics.robot.home).mean()
    past_limits = np.abs(angles - angles.clip(*kinematics.limits.T)).mean()
    return float(from_home + 10 * past_limits)
