"""The simulated robot's body: MuJoCo, motors that take any gains, and a gantry."""

import dataclasses

import mujoco
import numpy as np

from jaxrl_loco.hardware.control.interface import MotorCommand
from jaxrl_loco.hardware.unitree.models import GO2_CROUCH, MODELS, Model
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.scene import FREE_BODY
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.robots.g1 import g1
from jaxrl_loco.robots.go2 import go2

_PHYSICS = Physics(timestep=0.0025, contacts="all")
_LYING_HEIGHT = 0.1  # m
_HANGING_CLEARANCE = 0.3  # m
_TETHER_SLACK = 0.15  # m
_TETHER_LENGTH = 2.0  # m


def _add_gantry(spec: mujoco.MjSpec) -> None:
    """The gantry can hold the base, or follow overhead with a slack tether to the shoulders."""
    base = spec.bodies[FREE_BODY]
    gantry = spec.worldbody.add_body(name="gantry", mocap=True)
    hold = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=gantry.name,
        name2=base.name,
    )
    hold.data[:11] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1)  # at the gantry's very pose
    hold.solref = (0.05, 1)
    gantry.add_site(name="pulley", pos=(0, 0, _TETHER_LENGTH))
    base.add_site(name="shackle", pos=(0, 0, 0.3))
    tether = spec.add_tendon(range=(0, _TETHER_LENGTH - 0.3 + _TETHER_SLACK))
    tether.wrap_site("pulley")
    tether.wrap_site("shackle")


class Body:
    """A Go2 starts lying down, unless it `stands`.

    A G1 cannot balance unaided, so it starts held by the gantry. Every G1 has the built-in body.
    """

    def __init__(
        self, model: Model, hangs: bool, stands: bool = False, terrain: Terrain | None = None
    ) -> None:
        robot = dataclasses.replace(g1() if model.is_humanoid else go2(), driven=())
        assert robot.joint_names == tuple(MODELS[model.name].joint_limits)
        self.scene = scene = LeggedScene(robot, _PHYSICS, terrain, add_objects=_add_gantry)
        self._model = scene.model
        self._model.tendon_limited[:] = model.is_humanoid
        self._data = data = mujoco.MjData(scene.model)
        self._angles = scene.joint_qpos
        self._speeds = scene.joint_qvel
        self._hangs = hangs
        self._needs_holding = hangs or model.is_humanoid
        data.qpos = scene.home_qpos
        data.qpos[2] += _HANGING_CLEARANCE * hangs
        data.mocap_pos = data.qpos[:3]
        if not self._needs_holding and not stands:
            data.qpos[2] = _LYING_HEIGHT
            data.qpos[self._angles] = GO2_CROUCH
        self.hold()
        self.first_command = MotorCommand(
            self.joint_pos, robot.per_joint(robot.kp), robot.per_joint(robot.kd)
        )
        self.drive(self.first_command)
        mujoco.mj_forward(self._model, data)

    @property
    def qpos(self) -> np.ndarray:
        return self._data.qpos.copy()

    @property
    def joint_pos(self) -> np.ndarray:
        return self._data.qpos[self._angles]

    @property
    def joint_vel(self) -> np.ndarray:
        return self._data.qvel[self._speeds]

    @property
    def torque(self) -> np.ndarray:
        return self._data.actuator_force

    @property
    def quaternion(self) -> np.ndarray:
        return self._data.qpos[3:7]

    @property
    def gyro(self) -> np.ndarray:
        return self._data.qvel[3:6]

    @property
    def height(self) -> float:
        return self._data.qpos[2]

    @property
    def sinking_speed(self) -> float:
        return -self._data.qvel[2]

    @property
    def velocity(self) -> np.ndarray:
        """Forward m/s, left m/s and yaw rad/s."""
        forward, left, _ = self._data.qvel[:3] @ self._data.xmat[FREE_BODY].reshape(3, 3)
        return np.array([forward, left, self.gyro[2]])

    def drive(self, command: MotorCommand, feedforward: np.ndarray | float = 0.0) -> None:
        """The gains are the actuators' own, so that MuJoCo integrates the damping implicitly."""
        self._data.ctrl = command.kp * command.targets + feedforward
        self._model.actuator_gainprm[:, 0] = 1
        self._model.actuator_biasprm[:, 1] = -command.kp
        self._model.actuator_biasprm[:, 2] = -command.kd

    def advance(self, seconds: float) -> None:
        if not self._data.eq_active[0]:
            self._data.mocap_pos[0, :2] = self._data.qpos[:2]
        mujoco.mj_step(self._model, self._data, round(seconds / _PHYSICS.timestep))

    def hold(self) -> None:
        self._data.eq_active[0] = self._needs_holding

    def let_go(self) -> None:
        self._data.eq_active[0] = self._hangs

    def tip(self) -> None:
        """Lay it over to its right, in the air."""
        self._data.eq_active[0] = False
        self._data.qpos[2] += 0.2
        mujoco.mju_quatIntegrate(self._data.qpos[3:7], np.array([1.0, 0, 0]), 1.2)
