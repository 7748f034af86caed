"""Retargeting a BVH file, by differential inverse kinematics with mink."""

from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from jaxrl_loco.errors import InputError, import_extra
from jaxrl_loco.motion.files.kinematics import Kinematics
from jaxrl_loco.motion.files.writing import write_clip
from jaxrl_loco.motion.retargeting.bvh import read_bvh
from jaxrl_loco.motion.retargeting.landmarks import Person, limbs_of, person_in
from jaxrl_loco.motion.retargeting.targets import Humanoid, Target, targets_for
from jaxrl_loco.paths import PathLike, expand_home, writable
from jaxrl_loco.physics.legged import spheres_of
from jaxrl_loco.physics.scene import at_home
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.tables import read_bytes

_PERIOD = 0.02  # s
_FIRST_ITERATIONS, _ITERATIONS = 60, 4
_POSTURE_COST = 0.08
_DAMPING = 0.1
_FASTEST_JOINT = 18.0  # rad/s


def retarget_clip(bvh: PathLike, out: PathLike, robot: Robot) -> float:
    """Write a person's motion as a humanoid's clip, at 50 frames a second. Returns its seconds.

    Args:
        bvh: a BVH file of one person on a level floor, in any units and with any axis up.
        out: a .csv file.
        robot: `g1()`, or an imported humanoid's `config.robot`.
    """
    import_extra("mink", "retarget")
    humanoid = _humanoid(robot)
    try:
        capture = read_bvh(read_bytes(expand_home(bvh)))
        person = person_in(capture)
    except InputError as error:
        raise InputError(f"{bvh} {error}") from None
    path = writable(out, (".csv",))
    times = capture.period * np.arange(len(person.hip))
    wanted = np.linspace(0, steps := max(times[-1] // _PERIOD, 2), int(steps) + 1) * _PERIOD
    person = Person(*(make_interp_spline(times, x, k=1)(wanted) for x in person))

    poses = np.array(list(_solve(humanoid, targets_for(person, humanoid, _PERIOD))))
    angles = [humanoid.model.joint(name).qposadr[0] for name in robot.joint_names]
    rows = poses[:, [*range(7), *angles]]
    rows[:, 2] -= np.minimum(Kinematics(robot).lowest_points(rows), 0)  # A target was out of reach.
    write_clip(path, rows, robot, _PERIOD)
    return float(wanted[-1])


def _humanoid(robot: Robot) -> Humanoid:
    model = robot_spec(robot.model).compile()
    home = at_home(model, robot)
    legs, *arms = limbs_of(robot, model, home)
    soles = [spheres_of(model, foot) for foot in robot.feet]
    soles.sort(key=lambda sole: -home.geom_xpos[sole, 1].mean())
    home.qpos[2] -= (home.geom_xpos[soles[0], 2] - model.geom_size[soles[0], 0]).min()
    mujoco.mj_kinematics(model, home)
    return Humanoid(model, home, legs, arms[0] if arms else [], soles)


def _solve(robot: Humanoid, targets: list[Target]) -> Iterator[np.ndarray]:
    """Yield each frame's qpos, starting from the last one's."""
    import mink

    model, home = robot.model, robot.home
    first = home.qpos.copy()
    first[:3], first[3:7] = targets[0].pos[0], targets[0].turn[0].as_quat(scalar_first=True)
    configuration = mink.Configuration(model, first)
    posture = mink.PostureTask(model, _POSTURE_COST)
    posture.set_target(home.qpos)
    tasks = [
        mink.FrameTask(model.body(x.body).name, "body", x.position_cost, x.orientation_cost)
        for x in targets
    ]
    turns = [x.turn * Rotation.from_quat(home.xquat[x.body], scalar_first=True) for x in targets]
    poses = [
        np.hstack([turn.as_quat(scalar_first=True), x.pos])
        for x, turn in zip(targets, turns, strict=True)
    ]
    hinges = (model.joint(joint).name for joint in range(1, model.njnt))
    fastest = dict.fromkeys(hinges, _FASTEST_JOINT * _PERIOD / _ITERATIONS)
    limits = [mink.ConfigurationLimit(model), mink.VelocityLimit(model, fastest)]
    for index, frame in enumerate(zip(*poses, strict=True)):
        for task, pose in zip(tasks, frame, strict=True):
            task.set_target(mink.SE3(pose))
        for _ in range(_ITERATIONS if index else _FIRST_ITERATIONS):
            step = mink.solve_ik(
                configuration, [posture, *tasks], 1, "daqp", _DAMPING, limits=limits
            )
            configuration.integrate_inplace(step, 1)
        yield configuration.q
