"""MotrixSim, an engine that shares no code with MuJoCo, called back once a control step."""

import contextlib
import threading
from types import ModuleType
from typing import Any
from xml.etree.ElementTree import tostring

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from numpy.typing import ArrayLike

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.engines.motrix_model import to_mjcf
from jaxrl_loco.physics.engines.motrix_sensors import Stepped, add_sensors
from jaxrl_loco.physics.models import fingerprint
from jaxrl_loco.physics.scene import FREE_BODY, Scene
from jaxrl_loco.physics.state import EngineOutput, Hardware, Inertials, PhysicsState
from jaxrl_loco.runtime.host_call import call_host
from jaxrl_loco.runtime.machine import usable_cores

# It pins an absl-py older than ours, and yet runs beside ours. So it can be no extra.
INSTALL = 'pip install --no-deps "motrixsim-core==0.10.*"'

_LARGEST_INPUT = 1e6
_XYZW = [1, 2, 3, 0]
_APPLIED = {
    "body_mass", "body_inertia", "body_ipos", "dof_armature", "dof_frictionloss", "geom_size",
}  # fmt: skip
# What MuJoCo derives from those. Motrix derives its own.
_DERIVED = {
    "body_subtreemass", "body_invweight0", "dof_invweight0", "dof_M0", "geom_rbound", "geom_aabb",
}  # fmt: skip

_one_call_at_a_time = threading.Lock()  # Motrix has one thread pool for the whole process.


def import_motrix() -> ModuleType:
    try:
        import motrixsim
    except ImportError as error:
        raise InputError(f"That needs MotrixSim ({error}). Run: {INSTALL}") from None
    return motrixsim


class MotrixEngine:
    """An `Engine`. Motrix's data hides a warm start, so each call makes its own anew."""

    def __init__(self, scene: Scene, threads: int) -> None:
        self._motrix = import_motrix()
        with contextlib.suppress(RuntimeError):  # The first engine of a process has sized the pool.
            self._motrix.init_thread_pool(threads or usable_cores())
        self._nominal = scene.model
        self._grips = scene.grips
        self._joint_qpos = scene.joint_qpos
        self._joint_qvel = scene.joint_qvel
        self._torque_range = scene.torque_range

        root = to_mjcf(scene.model)
        self._read_sensors = add_sensors(root, scene.model)
        self._model = self._motrix.load_mjcf_str(tostring(root, encoding="unicode"))
        self._qpos_places, self._qvel_places = _places(scene.model, self._model)
        self._name = f"motrix {fingerprint(scene.model)} {scene.grips}"

    def __call__(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: jax.Array
    ) -> EngineOutput:
        for field in sorted(inertials.keys() - _APPLIED - _DERIVED):
            raise InputError(
                f"The motrix back end cannot vary {field} from robot to robot. Turn that "
                "randomisation off, or use the native back end."
            )
        applied = {name: values for name, values in inertials.items() if name in _APPLIED}
        shape = (len(targets), self._nominal.nsensordata)
        sensor_data: Any = jax.ShapeDtypeStruct(shape, np.float32)
        like = EngineOutput(state, sensor_data, hardware.kp, {})
        output = call_host(self._name, self._serve, like, state, applied, hardware, targets)
        # Motrix has no buffer to fill, and does not say whether its solver converged.
        return output.replace(troubles={"overflow": jnp.zeros(len(targets), bool)})

    def _serve(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: np.ndarray
    ) -> EngineOutput:
        """On NumPy's arrays. Robots whose inputs are unsound, and any that fail, become NaN."""
        sensor_data: Any = np.empty((len(targets), self._nominal.nsensordata), np.float32)
        like = EngineOutput(state, sensor_data, hardware.kp, {})
        output = jax.tree.map(lambda x: np.full_like(x, np.nan), like)
        given = jax.tree.leaves((state.qpos, state.qvel, hardware, targets))
        inputs = np.hstack([x.reshape(len(x), -1) for x in given])
        sound = np.flatnonzero((np.abs(inputs) < _LARGEST_INPUT).all(axis=1))
        with _one_call_at_a_time:
            self._fill(output, sound, (state, inertials, hardware, targets))
        return output

    def _fill(self, output: EngineOutput, rows: np.ndarray, arguments: tuple[Any, ...]) -> None:
        """One diverging robot makes Motrix give up on its whole batch, so halve that to find it."""
        if not len(rows):
            return
        try:
            part = self._simulate(*jax.tree.map(lambda x: x[rows], arguments))
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which no module exports
                raise
            for half in np.array_split(rows, 2) if len(rows) > 1 else ():
                self._fill(output, half, arguments)
            return
        for whole, values in zip(jax.tree.leaves(output), jax.tree.leaves(part), strict=True):
            whole[rows] = values

    def _simulate(
        self, state: PhysicsState, inertials: Inertials, hardware: Hardware, targets: np.ndarray
    ) -> EngineOutput:
        data = self._motrix.SceneData(self._model, batch=[len(targets)])
        self._set_state(data, state)
        self._set_bodies(data, inertials)
        self._set_joints(data, inertials)
        self._set_geoms(data, inertials, hardware)
        self._set_gains(data, hardware)

        peak: Any = np.zeros_like(hardware.kp)
        for target in targets.swapaxes(0, 1):
            angle = state.qpos[:, self._joint_qpos]
            speed = state.qvel[:, self._joint_qvel]
            wanted = hardware.kp * (target - angle) - hardware.kd * speed
            torques = np.clip(wanted, *self._torque_range.T)
            peak = np.maximum(peak, np.abs(torques))
            if hardware.wrench is not None:
                self._push(data, hardware.wrench, inertials["body_ipos"][:, FREE_BODY])
            state = self._step(data, target)
        sensor_data: Any = self._read_sensors(Stepped(self._model, data, torques))
        return EngineOutput(state, sensor_data, peak, {})

    def _push(self, data: Any, wrench: jax.Array, centre_of_mass: jax.Array) -> None:
        """For one physics step."""
        self._model.forward_kinematic(data)
        base = self._model.get_link(f"body{FREE_BODY}")
        force, torque = (wrench.reshape(-1, 2, 3) @ base.get_rotation_mat(data)).swapaxes(0, 1)
        base.add_external_force(data, _packed(force), _packed(centre_of_mass), local=True)
        base.add_external_torque(data, _packed(torque), local=True)

    def _step(self, data: Any, target: np.ndarray) -> PhysicsState:
        data.actuator_ctrls = _packed(target)
        self._model.step(data)
        qvel = data.dof_vel[:, self._qvel_places]
        return PhysicsState(data.dof_pos[:, self._qpos_places], qvel, warm_start=0 * qvel)

    def _set_state(self, data: Any, state: PhysicsState) -> None:
        qpos = np.array(state.qpos, float)
        for row in qpos:
            mujoco.mj_normalizeQuat(self._nominal, row)  # Motrix would refuse what MuJoCo mends.
        qpos = qpos[:, np.argsort(self._qpos_places)]
        qvel = state.qvel[:, np.argsort(self._qvel_places)]
        data.reset(self._model, _packed(qpos), _packed(qvel), forward_kinematic=True)

    def _set_bodies(self, data: Any, inertials: Inertials) -> None:
        for body in np.flatnonzero(self._nominal.body_weldid):  # all that can move
            link = self._model.get_link(f"body{body}")
            link.set_mass_override(data, _packed(inertials["body_mass"][:, body]))
            link.set_center_of_mass_override(data, _packed(inertials["body_ipos"][:, body]))
            moments = _packed(inertials["body_inertia"][:, body])
            axes = _packed(self._nominal.body_iquat[body, _XYZW])
            link.set_principal_inertia_override(data, moments, axes)

    def _set_joints(self, data: Any, inertials: Inertials) -> None:
        for index in np.flatnonzero(self._nominal.jnt_type != mujoco.mjtJoint.mjJNT_FREE.value):
            joint = self._model.get_joint(f"joint{index}")
            dof = self._nominal.jnt_dofadr[index]
            joint.set_armature_override(data, _packed(inertials["dof_armature"][:, dof]))
            if self._nominal.dof_frictionloss[dof]:
                friction = _packed(inertials["dof_frictionloss"][:, dof])
                joint.set_frictionloss_override(data, friction)

    def _set_geoms(self, data: Any, inertials: Inertials, hardware: Hardware) -> None:
        """Of all geoms, only a grip varies, and one that varies in size is a ball."""
        for index in self._grips:
            geom = self._model.get_geom(f"geom{index}")
            rolling = np.full(len(hardware.friction), self._nominal.geom_friction[index, 2])
            geom.set_friction_override(data, _packed(np.c_[hardware.friction, rolling]))
            if "geom_size" in inertials:
                geom.set_size_override(data, _packed(inertials["geom_size"][:, index, :1]))

    def _set_gains(self, data: Any, hardware: Hardware) -> None:
        for index, motor in enumerate(self._model.actuators):
            motor.set_gain_override(data, _packed(hardware.kp[:, index]))
            motor.set_stiffness_override(data, _packed(hardware.kp[:, index]))
            motor.set_damping_override(data, _packed(hardware.kd[:, index]))


def _packed(values: ArrayLike) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


def _places(model: mujoco.MjModel, motrix_model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where Motrix keeps each number of MuJoCo's qpos, and of its qvel."""
    positions = []
    velocities = []
    for index in range(model.njnt):
        if model.jnt_type[index] == mujoco.mjtJoint.mjJNT_FREE.value:
            base = motrix_model.get_body(f"body{model.jnt_bodyid[index]}").floatingbase
            positions += np.take(base.dof_pos_indices, [0, 1, 2, 6, 3, 4, 5]).tolist()  # w is last.
            velocities += base.dof_vel_indices
        else:
            joint = motrix_model.get_joint(f"joint{index}")
            positions.append(joint.dof_pos_index)
            velocities.append(joint.dof_vel_index)
    return np.array(positions), np.array(velocities)
