"""Telling MuJoCo models apart, for the names of calls to the host."""

import hashlib

import mujoco
import numpy as np


def fingerprint(model: mujoco.MjModel) -> str:
    content = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, buffer=content)
    return hashlib.sha256(content.data).hexdigest()
