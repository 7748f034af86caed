"""What the metadata of older exports lacks. The robot's computer may have no MuJoCo."""

import numpy as np

from jaxrl_loco.config.storage import Json

_DAMPING_KD = 8.0  # N m s/rad


def migrate_facts(facts: Json, stored: Json) -> Json:
    """Complete a robot controller's facts from its stored config, as far as that is possible."""
    commands = stored["task"].get("commands")
    older = {
        "command_range": (commands["low"], commands["high"]) if commands else None,
        "damping_kd": np.maximum(facts["kd"], _DAMPING_KD),
    }
    if "joint_frames" not in facts and "<" in stored["robot"]["model"]:
        older |= _of_imported_model(stored["robot"]["model"], facts["joint_names"])
    return older | facts


def _of_imported_model(scene: str, joints: list[str]) -> Json:
    try:
        from jaxrl_loco.robots.catalogue import joint_frames, joint_limits, robot_spec

        frames = joint_frames(robot_spec(scene).compile(), joints)
    except (ImportError, ValueError):
        return {}
    return {"joint_frames": frames, "joint_limits": joint_limits(scene, joints).tolist()}
