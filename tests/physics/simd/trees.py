"""Random robots, and one step of them on the vector engine and on MuJoCo."""

from typing import NamedTuple

import jax
import mujoco
import numpy as np
from mujoco.batch import Batch

from jaxrl_loco.physics.engines.native import load
from jaxrl_loco.physics.engines.simd.engine import SimdEngine
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.sensors import CONTACT_COUNT, CONTACT_FORCES
from jaxrl_loco.physics.state import Hardware, PhysicsState

GEOM = mujoco.mjtGeom
SENSOR = mujoco.mjtSensor
OBJECT = mujoco.mjtObj
ROUND = (GEOM.mjGEOM_SPHERE, GEOM.mjGEOM_CAPSULE)
EVERY_SHAPE = (*ROUND, GEOM.mjGEOM_BOX, GEOM.mjGEOM_CYLINDER, GEOM.mjGEOM_ELLIPSOID)
ROBOTS = 37  # It fills no whole number of vectors.


def unit(rng, *shape):
    x = rng.normal(size=shape)
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def random_tree(rng, shapes=ROUND, cone="pyramidal", limbs_collide=False, condims=(1, 3, 4, 6)):
    """A spec with no ground. Its bodies have no joint, one or two, and its first geom is a grip."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep = 0.005
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.cone = getattr(mujoco.mjtCone, f"mjCONE_{cone.upper()}")
    option.impratio = rng.choice([1, 10])
    option.gravity = (0.5, -0.3, -9.81)
    option.iterations, option.ls_iterations, option.tolerance = 200, 100, 1e-14

    bodies = [spec.worldbody.add_body(name="0")]
    bodies[0].add_freejoint()
    # Otherwise MuJoCo would tie the base's geom to its centre of mass, which each robot shifts.
    bodies[0].add_geom(size=(0.02, 0, 0), pos=(0.05, 0, 0), mass=1, contype=0, conaffinity=0)
    for index in range(1, rng.integers(4, 10)):
        body = rng.choice(bodies).add_body(
            name=str(index), pos=0.17 * unit(rng, 3), quat=unit(rng, 4)
        )
        bodies.append(body)
        for number in range(1 if index == 1 else rng.choice([0, 1, 1, 1, 2])):
            _add_joint(spec, body, f"{index}.{number}", rng)
    for body in bodies:
        body.add_geom(
            name=body.name,
            type=rng.choice(shapes),
            size=rng.uniform(0.03, 0.07, 3),
            pos=0.03 * unit(rng, 3),
            quat=unit(rng, 4),
            mass=rng.uniform(0.3, 2),
            contype=1,
            conaffinity=int(limbs_collide),
            condim=rng.choice(condims),
            priority=rng.integers(2),
            friction=rng.uniform((0.3, 0.005, 0.001), (1.5, 0.03, 0.01)),
            margin=rng.choice([0, 0.004]),
            solref=(rng.uniform(0.005, 0.04), 1) if rng.random() < 0.8 else (-3000, -80),
            solimp=(rng.uniform(0.5, 0.9), 0.95, 0.01, rng.uniform(0.3, 0.7), rng.choice([1, 2])),
        )
    return spec


def _add_joint(spec, body, name, rng):
    is_slide = rng.random() < 0.2
    reach = 0.05 if is_slide else 0.9
    body.add_joint(
        name=name,
        type=mujoco.mjtJoint.mjJNT_SLIDE if is_slide else mujoco.mjtJoint.mjJNT_HINGE,
        pos=0.03 * unit(rng, 3),
        axis=unit(rng, 3),
        ref=rng.uniform(-0.2, 0.2) * reach,
        range=(-reach, reach) if rng.random() < 0.7 else (0, 0),
        margin=rng.choice([0, 0.1 * reach]),
        armature=rng.uniform(0.005, 0.02),
        frictionloss=rng.choice([0, 0.3]),
        damping=rng.choice([0, 0.5]),
        stiffness=rng.choice([0, 5.0]),
        springref=0.3 * reach,
    )
    if not spec.actuators or rng.random() < 0.7:
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=20, kv=1)
        motor.forcerange = (-4, 6) if rng.random() < 0.7 else (0, 0)


def add_floor(spec):
    spec.worldbody.add_geom(type=GEOM.mjGEOM_PLANE, size=(0, 0, 1))
    return spec


def add_sensors(spec):
    """Every kind that a scene can ask for. The last is the force on geom "1"."""
    kinds = ("FRAMEPOS", "FRAMEQUAT", "FRAMELINVEL", "FRAMEANGVEL")
    with_ground = {"reftype": OBJECT.mjOBJ_BODY, "refname": "world"}
    count = {"type": SENSOR.mjSENS_CONTACT, "intprm": CONTACT_COUNT}
    for body in spec.bodies[1:]:
        for kind in (getattr(SENSOR, f"mjSENS_{name}") for name in kinds):
            spec.add_sensor(type=kind, objtype=OBJECT.mjOBJ_XBODY, objname=body.name)
        of_geom = {"objtype": OBJECT.mjOBJ_GEOM, "objname": body.name}
        spec.add_sensor(type=SENSOR.mjSENS_FRAMELINVEL, **of_geom)
        spec.add_sensor(**count, **of_geom)
        spec.add_sensor(**count, **of_geom, **with_ground)
    for motor in spec.actuators:
        spec.add_sensor(
            type=SENSOR.mjSENS_ACTUATORFRC, objtype=OBJECT.mjOBJ_ACTUATOR, objname=motor.name
        )
    spec.add_sensor(**count)
    spec.add_sensor(**count, **with_ground)
    spec.add_sensor(
        type=SENSOR.mjSENS_CONTACT, intprm=CONTACT_FORCES, objtype=OBJECT.mjOBJ_GEOM, objname="1"
    )
    return spec


class Problem(NamedTuple):
    state: PhysicsState
    inertials: dict
    hardware: Hardware
    targets: np.ndarray


def grips_of(model):
    return np.array([model.geom("0").id])


def random_problem(rng, model, robots=ROBOTS, steps=2, spread=0.0):
    """Different robots in any pose, each lowered until it is a few millimetres into the ground."""
    qpos = np.zeros((robots, model.nq))
    qpos[:, :2] = rng.uniform(-spread, spread, (robots, 2))
    qpos[:, 3:7] = unit(rng, robots, 4)
    reach = np.where(model.jnt_limited[1:], 1.1 * model.jnt_range[1:, 1], 0.1)
    qpos[:, 7:] = reach * rng.uniform(-1, 1, (robots, model.nq - 7))
    data = mujoco.MjData(model)
    for pose in qpos:
        clear, sunk = 2.0, -1.0
        for _ in range(14):
            pose[2] = (clear + sunk) / 2
            data.qpos = pose
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            on_ground = (model.geom_bodyid[data.contact.geom] == 0).any(axis=1)
            clear, sunk = (clear, pose[2]) if on_ground.any() else (pose[2], sunk)
        pose[2] -= rng.uniform(0.001, 0.012)

    qvel = rng.normal(size=(robots, model.nv))
    inertials = vary_inertials(
        model,
        mass_scale=rng.uniform(0.7, 1.3, (robots, model.nbody)),
        payload=rng.uniform(0, 0.2, robots),
        centre_shift=rng.uniform(-0.02, 0.02, (robots, 3)),
        armature_scale=rng.uniform(0.5, 2, (robots, model.nv)),
        friction_scale=rng.uniform(0, 2, (robots, model.nv)),
    )
    hardware = Hardware(
        friction=rng.uniform((0.3, 0.005), (1.5, 0.03), (robots, 2)),
        kp=rng.uniform(10, 30, (robots, model.nu)),
        kd=rng.uniform(0.3, 1.5, (robots, model.nu)),
        wrench=rng.normal(size=(robots, 6)) * (10, 10, 10, 1, 1, 1),
    )
    targets = rng.uniform(-0.5, 0.5, (robots, steps, model.nu))
    problem = Problem(PhysicsState(qpos, qvel, 0 * qvel), inertials, hardware, targets)
    return jax.tree.map(np.float32, problem)


def on_simd(model, problem, threads=0):
    return jax.device_get(jax.jit(SimdEngine(model, grips_of(model), threads))(*problem))


def on_mujoco(model, problem):
    batch = Batch(model, len(problem.targets), 1)
    load(batch, grips_of(model), *problem[:3])
    assert batch.sensordata is not None  # A batch fills only the fields that have been read.
    batch.rollout(problem.targets.shape[1], problem.targets)
    return batch


def velocity_gaps(model, problem):
    return np.abs(on_simd(model, problem).state.qvel - on_mujoco(model, problem).qvel).max(axis=1)
