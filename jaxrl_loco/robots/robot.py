"""What a task needs to know about a robot, beyond its MuJoCo model."""

import dataclasses
from collections.abc import Mapping
from typing import Self

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.names import Pattern, by_name

PerJoint = float | tuple[float, ...]
# None, for all joints or for one, leaves the model's value or sets no limit.
MaybePerJoint = float | tuple[float | None, ...] | None

_BY_NAME = (
    "home", "kp", "kd", "lift", "torque_limit", "top_speed", "armature", "joint_friction",
    "joint_damping",
)  # fmt: skip
_PER_JOINT = (*_BY_NAME, "joint_feet", "mirror_joints", "mirror_signs")


@settings
class Robot:
    """A legged robot or a hand.

    A joint's setting is one value for all, a tuple in the order of `joint_names`, or a dict of
    patterns, such as `{".*_knee": 40}`, which becomes that tuple.
    """

    model: str = setting(REQUIRED, "A built-in model's name, or the text of an imported scene.")
    joint_names: tuple[str, ...] = setting(REQUIRED, "Actuated joints.")
    home: tuple[float, ...] = setting(REQUIRED, "Default joint positions, rad.", by_name=True)
    kp: PerJoint = setting(
        REQUIRED, "Motor stiffness, N m/rad. A wheel's is 0.", at_least=0, by_name=True
    )
    kd: PerJoint = setting(REQUIRED, "Motor damping, N m s/rad.", at_least=0, by_name=True)
    feet: tuple[str, ...] = setting((), "Foot geoms: each a sphere, or spheres NAME_0, NAME_1...")
    gait_offsets: tuple[float, ...] = setting(
        (), "Each foot's gait phase offset.", at_least=0, at_most=1
    )
    joint_feet: tuple[int, ...] = setting((), "The foot that each joint moves.", at_least=0)
    lift: tuple[float, ...] = setting(
        (), "Joint offset from home that lifts that foot, rad.", by_name=True
    )
    mirror_joints: tuple[int, ...] = setting((), "Each joint's left-right counterpart, if any.")
    mirror_signs: tuple[float, ...] = setting((), "-1 where mirroring flips the sign.")
    driven: tuple[str, ...] = setting((), "Policy-controlled joints; the rest hold home.")
    torque_limit: MaybePerJoint = setting(
        None, "A motor's peak torque, N m; None is the model's.", above=0, by_name=True
    )
    top_speed: MaybePerJoint = setting(
        None, "No-load motor speed, rad/s; None is no limit.", above=0, by_name=True
    )
    corner_share: float = setting(
        0.5, "Fraction of top_speed up to which torque is full.", at_least=0, at_most=1
    )
    armature: MaybePerJoint = setting(
        None, "Rotor inertia at the joint, kg m^2; None is the model's.", at_least=0, by_name=True
    )
    joint_friction: MaybePerJoint = setting(
        None, "A joint's dry friction, N m; None is the model's.", at_least=0, by_name=True
    )
    joint_damping: MaybePerJoint = setting(
        None,
        "Viscous friction beside kd, N m s/rad; None is the model's.",
        at_least=0,
        by_name=True,
    )
    wheels: tuple[str, ...] = setting(
        (), "Velocity-controlled joints (rad/s), whose angles are not observed."
    )
    imu_quat: tuple[float, float, float, float] | None = setting(
        None, "IMU orientation in the base, w x y z. Controller inputs are in this frame."
    )

    def __post_init__(self) -> None:
        for field in _BY_NAME:
            if isinstance(patterns := getattr(self, field), dict):
                default = 0 if field in ("home", "lift") else np.nan
                values = by_name(patterns, self.joint_names, f"joint for robot.{field}", default)
                if field in ("kp", "kd") and (unset := np.isnan(values)).any():
                    name = self.joint_names[unset.argmax()]
                    raise InputError(f"robot.{field} has no pattern for {name!r}. Add one.")
                as_tuple = tuple(None if np.isnan(x) else x for x in values.tolist())
                object.__setattr__(self, field, as_tuple)

    def per_joint(
        self, value: MaybePerJoint | Mapping[Pattern, PerJoint], default: float = np.nan
    ) -> np.ndarray:
        """Return one float32 for each joint, [J]."""
        return by_name(value, self.joint_names, "joint", default).astype(np.float32)  # type: ignore[arg-type]

    def is_wheel(self) -> np.ndarray:
        """[J] bool."""
        return np.array([name in self.wheels for name in self.joint_names])

    def imu_axes(self) -> np.ndarray:
        """The IMU's axes, as columns in the base's frame."""
        quat = np.array(self.imu_quat or (1, 0, 0, 0), float)
        axes = np.empty(9)
        mujoco.mju_quat2Mat(axes, quat / np.linalg.norm(quat))
        return axes.reshape(3, 3).astype(np.float32)

    def driven_indices(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.joint_names, self.driven or self.joint_names))

    def only_driven(self) -> Self:
        """Return the robot as its policy knows it."""
        kept = self.driven_indices().tolist()
        changes = {}
        for name in ("joint_names", *_PER_JOINT):
            if isinstance(value := getattr(self, name), tuple) and value:
                changes[name] = tuple(value[index] for index in kept)
        changes["wheels"] = tuple(name for name in self.wheels if name in changes["joint_names"])
        twins = changes.get("mirror_joints", ())
        if set(twins) == set(kept):
            changes["mirror_joints"] = tuple(map(kept.index, twins))
        else:
            changes |= {"mirror_joints": (), "mirror_signs": ()}
        return dataclasses.replace(self, driven=(), **changes)  # type: ignore[arg-type]

    def widen(self, driven: jax.Array | np.ndarray, others: PerJoint) -> jax.Array:
        """Go from values [..., D] of the driven joints to all [..., J]."""
        everything = jnp.broadcast_to(self.per_joint(others), (*driven.shape[:-1], len(self.home)))
        return everything.at[..., self.driven_indices()].set(driven)

    def mirror_feet(self) -> np.ndarray:
        """Each foot's twin on the other side."""
        twins = np.arange(len(self.feet))
        for joint, twin in enumerate(self.mirror_joints):
            if twin != joint:
                twins[self.joint_feet[joint]] = self.joint_feet[twin]
        return twins

    def sides_alternate(self) -> bool:
        """Whether each leg is half a gait cycle from its twin."""
        offsets = np.take(self.gait_offsets, self.joint_feet)
        has_twin = np.arange(len(offsets)) != self.mirror_joints
        return np.allclose((offsets - offsets.take(self.mirror_joints))[has_twin] % 1, 0.5)

    def check(self) -> None:
        joints = len(self.joint_names)
        for name in _PER_JOINT:
            value = getattr(self, name)
            is_unused = (name.startswith("mirror") and not self.mirror_joints) or (
                name in ("joint_feet", "lift") and not self.feet
            )
            if isinstance(value, tuple) and len(value) != joints and (value or not is_unused):
                raise InputError(f"{name} has {len(value)} values. Give {joints}, one a joint.")
        for field in ("driven", "wheels"):
            for name in getattr(self, field):
                if name not in self.joint_names:
                    raise InputError(f"{field} names {name!r}. {suggest(name, self.joint_names)}")
        self._check_wheels()
        if self.imu_quat and abs(np.linalg.norm(self.imu_quat) - 1) > 0.01:
            raise InputError("imu_quat is no rotation. Give a quaternion of length 1, or None.")
        if len(self.gait_offsets) != len(self.feet):
            raise InputError(f"gait_offsets needs {len(self.feet)} values, one a foot.")
        if max(self.joint_feet, default=-1) >= len(self.feet):
            raise InputError(f"joint_feet must number the feet from 0 to {len(self.feet) - 1}.")
        if len(set(self.joint_names)) != joints or len(set(self.feet)) != len(self.feet):
            raise InputError("joint_names or feet repeats a name. List each once.")
        if not set(self.mirror_signs) <= {-1, 1}:
            raise InputError("each of mirror_signs must be 1 or -1.")
        twins = dict(enumerate(self.mirror_joints))
        if any(twins.get(twin) != joint for joint, twin in twins.items()):
            raise InputError("mirror_joints must pair the joints, each the twin of its own twin.")

    def _check_wheels(self) -> None:
        is_wheel = self.is_wheel()
        if ((self.per_joint(self.kp) == 0) != is_wheel).any():
            raise InputError("kp must be above 0, except for each of wheels, where it must be 0.")
        if self.per_joint(self.home)[is_wheel].any() or not self.per_joint(self.kd)[is_wheel].all():
            raise InputError("each of wheels needs a home of 0, and a kd above 0 to drive it.")
