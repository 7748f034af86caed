"""What a task needs to know about a robot, beyond its MuJoCo model."""

import numpy as np

from jaxrl_loco.config.schema import REQUIRED, setting, settings
from jaxrl_loco.errors import InputError


@settings
class Robot:
    """A legged robot. Every per-joint value is in the order of `joint_names`."""

    model: str = setting(REQUIRED, "The built-in MuJoCo model.")
    joint_names: tuple[str, ...] = setting(REQUIRED, "The driven joints.")
    home: tuple[float, ...] = setting(REQUIRED, "The standing pose, rad.")
    kp: float | tuple[float, ...] = setting(
        REQUIRED, "Motor stiffness, N m/rad: one value, or one a joint.", above=0
    )
    kd: float | tuple[float, ...] = setting(
        REQUIRED, "Motor damping, N m s/rad: one value, or one a joint.", at_least=0
    )
    feet: tuple[str, ...] = setting(REQUIRED, "The geoms that it walks on.")
    gait_offsets: tuple[float, ...] = setting(
        REQUIRED, "Each foot's place in the gait cycle.", at_least=0, at_most=1
    )
    joint_feet: tuple[int, ...] = setting(REQUIRED, "The foot that each joint moves.", at_least=0)
    lift: tuple[float, ...] = setting(REQUIRED, "The change from home that lifts that foot, rad.")
    mirror_joints: tuple[int, ...] = setting(REQUIRED, "Each joint's twin on the other side.")
    mirror_signs: tuple[float, ...] = setting(REQUIRED, "-1 where the twin turns the other way.")

    def per_joint(self, value: float | tuple[float, ...]) -> np.ndarray:
        """One float32 for each joint, [J]."""
        return np.full(len(self.joint_names), value, np.float32)

    def sides_alternate(self) -> bool:
        """Whether each leg is half a gait cycle from its twin."""
        offsets = np.take(self.gait_offsets, self.joint_feet)
        has_twin = np.arange(len(offsets)) != self.mirror_joints
        return np.allclose((offsets - offsets.take(self.mirror_joints))[has_twin] % 1, 0.5)

    def check(self) -> None:
        joints = len(self.joint_names)
        for name in ("home", "kp", "kd", "joint_feet", "lift", "mirror_joints", "mirror_signs"):
            value = getattr(self, name)
            if isinstance(value, tuple) and len(value) != joints:
                raise InputError(f"{name} has {len(value)} values. Give {joints}, one a joint.")
        if len(self.gait_offsets) != len(self.feet):
            raise InputError(f"gait_offsets needs {len(self.feet)} values, one a foot.")
        if max(self.joint_feet, default=0) >= len(self.feet):
            raise InputError(f"joint_feet must number the feet from 0 to {len(self.feet) - 1}.")
        if len(set(self.joint_names)) != joints or len(set(self.feet)) != len(self.feet):
            raise InputError("joint_names or feet repeats a name. List each once.")
        if not set(self.mirror_signs) <= {-1, 1}:
            raise InputError("each of mirror_signs must be 1 or -1.")
        twins = dict(enumerate(self.mirror_joints))
        if any(twins.get(twin) != joint for joint, twin in twins.items()):
            raise InputError("mirror_joints must pair the joints, each the twin of its own twin.")
