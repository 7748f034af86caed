"""From format 1, which lacks some settings whose defaults would now change a run."""

import numpy as np

from jaxrl_loco.config.storage import Json


def migrate_manifest(stored: Json) -> None:
    task = stored["task"]
    stored.setdefault("fingerprints", {})
    stored["physics"].setdefault("self_collision", False)
    if "action_scale" in task:
        task.setdefault("limit_targets", False)
    if task["$type"] == "Playground":
        task.setdefault("action_repeat", 1)
        task.setdefault("domain_randomisation", False)


def migrate_checkpoint(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Change nothing: only unfinished episodes differ, and the migration to 3 drops those."""
    return arrays
