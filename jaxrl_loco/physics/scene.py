"""A robot on a floor, with motors and sensors: the one model that every back end simulates."""

import abc
from collections.abc import Callable, Collection

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.names import by_name
from jaxrl_loco.physics.frame_sensors import FrameSensors
from jaxrl_loco.physics.ground import FlatGround, RoughGround
from jaxrl_loco.physics.rays import RayCaster
from jaxrl_loco.physics.rotations import rotate
from jaxrl_loco.physics.sensors import Sensors
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.state import EngineOutput, FreeBody, Inertials, PhysicsState
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.robots.catalogue import limits_of
from jaxrl_loco.robots.linkages import Linkages, linked_joints, on_tendon, pose_at_home, tied_by
from jaxrl_loco.robots.robot import Robot

FREE_BODY = 1  # The first body of every scene is free. Pushes and payloads go on it.

# By the names of the fields of a `Situation`.
Readings = dict[str, jax.Array | dict[str, jax.Array] | dict[str, FreeBody]]

_LIMIT_MARGIN = 0.1  # rad


class Scene(abc.ABC):
    """The compiled model, and where the robot's driven joints are in its arrays.

    `requests` names the readings that cost time, and so are compiled in only when a term asks.
    `add_objects` adds the task's own bodies and scenery to the spec.
    """

    def __init__(
        self,
        robot: Robot,
        physics: Physics,
        terrain: Terrain | None = None,
        requests: Collection[str] = (),
        add_objects: Callable[[mujoco.MjSpec], None] = lambda spec: None,
    ) -> None:
        physics = physics.resolved()
        self.robot = robot
        self.ground = RoughGround(terrain) if terrain else FlatGround()
        self.spec = spec = self.assemble(robot)
        for index, body in enumerate(spec.bodies):
            body.name = body.name or f"body {index}"
        _check_joints(spec, robot)
        _set_joints(spec, robot)
        _set_solver(spec, physics)

        self.sensors = Sensors(requests, physics)
        grips = self.choose_contacts(spec, robot, physics)
        for name in grips:
            _make_grip(spec.geom(name), physics)
        self.ground.add_to(spec)
        own_bodies = len(spec.worldbody.bodies)
        own_geoms = len(spec.worldbody.geoms)
        add_objects(spec)
        self.has_scenery = len(spec.worldbody.geoms) > own_geoms
        _check_scenery(spec.worldbody.bodies[own_bodies:])
        self.body_names = tuple(body.name for body in spec.bodies[1:] if body.name)
        base = _root(spec.joint(robot.joint_names[0]).parent)
        loose = [body.name for body in spec.worldbody.bodies if _is_free(body) and body != base]

        driven = robot.only_driven()
        _hold_undriven(spec, robot, physics)
        _add_motors(spec, driven)
        self.wheel_spheres = [name for name in grips if is_on_wheel(spec.geom(name), driven)]
        feet = grips if robot.feet else []
        self.sensors.add_to(spec, base, loose, driven.joint_names, feet, self.wheel_spheres)
        self.model = model = spec.compile()
        # MuJoCo skips frames that coincide, and the base's centre of mass moves in each robot.
        model.body_sameframe[FREE_BODY] = model.geom_sameframe[model.geom_bodyid == FREE_BODY] = 0
        self.sensors.locate(model)
        self.caster = RayCaster(model, physics)
        self._frame_sensors = jax.jit(FrameSensors(model))
        free = {name: model.joint(model.body(name).jntadr[0]) for name in loose}
        # Where each loose object begins in qpos and in qvel.
        self.objects = {name: (x.qposadr[0], x.dofadr[0]) for name, x in free.items()}

        joints = [model.joint(name).id for name in driven.joint_names]
        self.joint_qpos = model.jnt_qposadr[joints]
        self.joint_qvel = model.jnt_dofadr[joints]
        self.joint_limits = limits_of(model.jnt_range[joints], model.jnt_limited[joints])
        self.torque_range = limits_of(model.actuator_forcerange, model.actuator_forcelimited)
        self.grips = np.array([model.geom(name).id for name in grips])
        self.mass = float(model.body_subtreemass[FREE_BODY])
        self.is_wheel = driven.is_wheel()

        home = at_home(model, robot).qpos
        self.home_qpos = home.astype(np.float32)
        linkages = Linkages(model, robot.joint_names)
        # [J, nq]: how qpos follows each driven joint near home, if that moves passive ones too
        self.linkage_slopes = linkages.slopes(home, self.joint_qvel) if linkages.passive else None

    @abc.abstractmethod
    def assemble(self, robot: Robot) -> mujoco.MjSpec:
        """Return the robot and whatever moves with it, or raise an `InputError`."""

    @abc.abstractmethod
    def choose_contacts(self, spec: mujoco.MjSpec, robot: Robot, physics: Physics) -> list[str]:
        """Set which geoms collide. Returns the grips: those whose friction is randomised."""

    def decorate(self, spec: mujoco.MjSpec) -> None:  # noqa: B027
        """Add whatever only a viewer needs, to a copy of the spec."""

    def read(self, output: EngineOutput, inertials: Inertials) -> Readings:
        """Compute one robot's readings from an engine's output."""
        qpos, qvel = output.state.qpos, output.state.qvel

        def loose(place: int, dof: int) -> FreeBody:
            pos, quat = qpos[place : place + 3], qpos[place + 3 : place + 7]
            return FreeBody(pos, quat, qvel[dof : dof + 3], rotate(quat, qvel[dof + 3 : dof + 6]))

        return {
            "joint_pos": qpos[self.joint_qpos] * ~self.is_wheel,
            "joint_vel": qvel[self.joint_qvel],
            "joint_torque": self.sensors.torques(output.sensor_data),
            "peak_torque": output.peak_torque,
            "joint_limits": jnp.asarray(self.joint_limits),
            "torque_limits": jnp.asarray(self.torque_range),
            "objects": {name: loose(*starts) for name, starts in self.objects.items()},
            "_qpos": qpos,
            "_requested": self.sensors.requested(output.sensor_data, inertials),
        }

    def read_state(self, state: PhysicsState, inertials: Inertials) -> Readings:
        """Compute readings from qpos and qvel, without stepping. Forces and torques read zero."""
        sensor_data = self._frame_sensors(state.qpos, state.qvel)
        return self.read(EngineOutput(state, sensor_data, jnp.zeros(self.model.nu), {}), inertials)


def at_home(model: mujoco.MjModel, robot: Robot) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos = pose_at_home(model, robot)
    mujoco.mj_kinematics(model, data)
    return data


def is_on_wheel(geom: mujoco.MjsGeom, robot: Robot) -> bool:
    return any(joint.name in robot.wheels for joint in geom.parent.joints)


def _root(body: mujoco.MjsBody) -> mujoco.MjsBody:
    return body if body.parent.name == "world" else _root(body.parent)


def _is_free(body: mujoco.MjsBody) -> bool:
    return any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in body.joints)


def _make_grip(geom: mujoco.MjsGeom, physics: Physics) -> None:
    geom.priority = 1  # Otherwise the other geom's friction would win whenever it is larger.
    if physics.friction_cone == "pyramidal":
        geom.condim = min(geom.condim, 3)


def _check_scenery(bodies: list[mujoco.MjsBody]) -> None:
    """With self-collision, as in evaluation, the ground is what is on the world's own body."""
    for body in bodies:
        if not body.joints and any(x.contype or x.conaffinity for x in body.find_all("geom")):
            raise InputError(
                "A fixed object puts scenery on a body of its own, where a foot on it would not "
                "count as on the ground. Call add_geom on what its function is given."
            )


def _check_joints(spec: mujoco.MjSpec, robot: Robot) -> None:
    model = spec.copy().compile()  # A spec's own limits may be in degrees.
    known = [joint.name for joint in spec.joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
    for name, angle in zip(robot.joint_names, robot.home, strict=True):
        if name not in known:
            raise InputError(
                f"robot.joint_names: the model has no {name!r}. {suggest(name, known)}"
            )
        low, high = model.joint(name).range
        is_within = low - _LIMIT_MARGIN <= angle <= high + _LIMIT_MARGIN
        if model.joint(name).limited[0] and not is_within:
            raise InputError(
                f"robot.home puts {name} at {angle:g}, and its limits are {low:.3g} to {high:.3g}. "
                "Give an angle between them, in radians."
            )


def _set_joints(spec: mujoco.MjSpec, robot: Robot) -> None:
    settings = (robot.armature, robot.joint_friction, robot.joint_damping, robot.torque_limit)
    columns = (by_name(x, robot.joint_names, "joint") for x in settings)  # type: ignore[arg-type]
    rows = zip(robot.joint_names, *columns, strict=True)
    for name, armature, friction, damping, torque in rows:
        joint = spec.joint(name)
        joint.armature = np.nan_to_num(armature, nan=joint.armature)
        joint.frictionloss = np.nan_to_num(friction, nan=joint.frictionloss)
        joint.damping[0] = np.nan_to_num(damping, nan=joint.damping[0])
        joint.actfrcrange = joint.actfrcrange if np.isnan(torque) else (-torque, torque)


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
    else:
        option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
        option.impratio = 1
    if not physics.warm_start:
        option.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # One robot is always one island.


def _hold_undriven(spec: mujoco.MjSpec, robot: Robot, physics: Physics) -> None:
    """Heavy ones stay sprung, since a gait learned under a rigid waist drifts under a real one."""
    held = sorted(set(range(len(robot.home))) - set(robot.driven_indices()))
    if not held:
        return
    kp = robot.per_joint(robot.kp)
    kd = robot.per_joint(robot.kd) + robot.per_joint(robot.joint_damping, default=0)
    model = spec.copy().compile()
    posed = at_home(model, robot)
    for index in held:
        joint = spec.joint(robot.joint_names[index])
        joint.stiffness[0] = kp[index]
        joint.damping[0] = kd[index]
        joint.springref = robot.home[index]

    welded = _joints_to_weld(model, robot, physics)
    ties = [tie for index, tie in enumerate(spec.equalities) if tied_by(model, index) & welded]
    ties += [tie for index, tie in enumerate(spec.tendons) if on_tendon(model, index) & welded]
    for tie in ties:
        spec.delete(tie)
    for joint in [spec.joint(model.joint(index).name) for index in sorted(welded)]:
        _weld(joint.parent, posed)
        spec.delete(joint)
        spec.compiler.fusestatic = True


def _joints_to_weld(model: mujoco.MjModel, robot: Robot, physics: Physics) -> set[int]:
    """The light undriven ones. A linkage is welded whole, or not at all."""
    bodies = model.jnt_bodyid
    is_light = model.body_subtreemass[bodies] < physics.weld_below * model.body_mass.sum()
    can_weld = is_light & (model.body_jntnum[bodies] == 1)
    can_weld[[model.joint(name).id for name in robot.only_driven().joint_names]] = False
    linkages = linked_joints(model)
    welded: set[int] = set()
    for joint in (model.joint(name).id for name in robot.joint_names):
        together = next((group for group in linkages if joint in group), {joint})
        if can_weld[list(together)].all():
            welded |= together
    return welded


def _weld(body: mujoco.MjsBody, posed: mujoco.MjData) -> None:
    to_parent = np.zeros(4)
    ours = posed.body(body.name)
    parents = posed.body(body.parent.name)
    body.pos = (ours.xpos - parents.xpos) @ parents.xmat.reshape(3, 3)
    mujoco.mju_negQuat(to_parent, parents.xquat)
    mujoco.mju_mulQuat(body.quat, to_parent, ours.xquat)


def _add_motors(spec: mujoco.MjSpec, robot: Robot) -> None:
    gains = zip(robot.per_joint(robot.kp), robot.per_joint(robot.kd), strict=True)
    for name, (kp, kd) in zip(robot.joint_names, gains, strict=True):
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=kp, kv=kd)
        motor.forcerange = spec.joint(name).actfrcrange
