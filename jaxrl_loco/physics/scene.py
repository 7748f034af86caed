"""A robot on a floor, with motors and sensors: the one model that every back end simulates."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import EngineOutput, Readings, Signals, Truth
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot

BASE_BODY = 1

_DIVERGED_SPEED = 1e3  # m/s or rad/s
_SENSOR, _OBJECT = mujoco.mjtSensor, mujoco.mjtObj


class Scene:
    """The compiled model, and where the robot's parts are in its arrays."""

    def __init__(self, robot: Robot, physics: Physics) -> None:
        spec = robot_spec(robot.model)
        _check_names("robot.joint_names", robot.joint_names, spec.joints)
        _check_names("robot.feet", robot.feet, spec.geoms)
        _set_solver(spec, physics)
        _add_floor(spec, robot, physics)
        _add_motors(spec, robot)
        _add_sensors(spec, robot)
        self.spec = spec
        self.model = model = spec.compile()
        self.mass = float(model.body_subtreemass[BASE_BODY])

        joints = [model.joint(name).id for name in robot.joint_names]
        self.joint_qpos, self.joint_qvel = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.feet = np.array([model.geom(name).id for name in robot.feet])
        self._foot_radius = model.geom_size[self.feet, 0]
        self.home_qpos = self._stand(robot)

    def read(self, output: EngineOutput) -> Readings:
        """One robot's readings."""
        state, sensor_data = output.state, output.sensor_data
        feet, torque = jnp.split(sensor_data, [sensor_data.size - len(self.joint_qpos)])
        foot_pos, foot_vel, foot_contacts = jnp.split(feet.reshape(-1, 7), [3, 6], axis=1)
        orientation = state.qpos[3:7]
        signals = Signals(
            gyro=state.qvel[3:6],
            gravity=_to_base_frame(orientation, jnp.array([0.0, 0.0, -1.0])),
            joint_pos=state.qpos[self.joint_qpos],
            joint_vel=state.qvel[self.joint_qvel],
        )
        truth = Truth(
            base_pos=state.qpos[:3],
            base_vel=_to_base_frame(orientation, state.qvel[:3]),
            foot_height=foot_pos[:, 2] - self._foot_radius,
            foot_vel=foot_vel,
            foot_contact=foot_contacts[:, 0] > 0,
            joint_torque=torque,
            peak_torque=output.peak_torque,
        )
        sound = jnp.isfinite(state.qpos).all() & (jnp.abs(state.qvel) < _DIVERGED_SPEED).all()
        return Readings(signals, truth, failed=~sound, overflowed=output.overflowed)

    def _stand(self, robot: Robot) -> np.ndarray:
        """The home pose, with the lowest foot just on the floor."""
        data = mujoco.MjData(self.model)
        data.qpos[self.joint_qpos] = robot.home
        mujoco.mj_kinematics(self.model, data)
        data.qpos[2] -= np.min(data.geom_xpos[self.feet, 2] - self._foot_radius)
        return data.qpos.astype(np.float32)


def _to_base_frame(quaternion: jax.Array, vector: jax.Array) -> jax.Array:
    w, axis = quaternion[0], quaternion[1:]
    twice_cross = 2 * jnp.cross(vector, axis)
    return vector + w * twice_cross + jnp.cross(twice_cross, axis)


def _check_names(path: str, names: tuple[str, ...], elements: list[mujoco.MjsElement]) -> None:
    known = [element.name for element in elements if element.name]
    for name in names:
        if name not in known:
            raise InputError(f"{path}: the model has no {name!r}. {suggest(name, known)}")


def _set_solver(spec: mujoco.MjSpec, physics: Physics) -> None:
    option = spec.option
    option.timestep = physics.timestep
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations = physics.solver_iterations
    option.tolerance = 1e-6
    option.ls_iterations = 10
    if physics.friction_cone == "elliptic":
        option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        option.impratio = physics.friction_hardness
    if not physics.warm_start:
        option.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # One robot is always one island.


def _add_floor(spec: mujoco.MjSpec, robot: Robot, physics: Physics) -> None:
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = 1, 0  # It touches the floor, and never the robot.
        if geom.name in robot.feet:
            geom.priority = 1  # Otherwise the floor's friction would win whenever it is larger.
            if physics.friction_cone == "pyramidal":
                geom.condim = min(geom.condim, 3)
        elif physics.contacts == "feet":
            spec.delete(geom)
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))


def _add_motors(spec: mujoco.MjSpec, robot: Robot) -> None:
    gains = zip(robot.per_joint(robot.kp), robot.per_joint(robot.kd), strict=True)
    for name, (kp, kd) in zip(robot.joint_names, gains, strict=True):
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=kp, kv=kd)
        motor.forcerange = spec.joint(name).actfrcrange


def _add_sensors(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Seven numbers for each foot, then one for each joint, in the order that `read` expects."""
    for name in robot.feet:
        foot = {"objtype": _OBJECT.mjOBJ_GEOM, "objname": name}
        spec.add_sensor(type=_SENSOR.mjSENS_FRAMEPOS, **foot)
        spec.add_sensor(type=_SENSOR.mjSENS_FRAMELINVEL, **foot)
        spec.add_sensor(type=_SENSOR.mjSENS_CONTACT, intprm=(1, 0, 1), **foot)  # the count only
    for name in robot.joint_names:
        spec.add_sensor(
            type=_SENSOR.mjSENS_ACTUATORFRC, objtype=_OBJECT.mjOBJ_ACTUATOR, objname=name
        )
