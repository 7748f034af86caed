"""The scene of a robot with a free base and feet."""

import re
from collections.abc import Callable, Collection

import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.errors import InputError, suggest
from jaxrl_loco.physics.rotations import inverse, rotate, yaw
from jaxrl_loco.physics.scene import Readings, Scene, at_home, is_on_wheel
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.shapes import AWKWARD_SHAPES, BOX, add_round_twins, make_round
from jaxrl_loco.physics.state import EngineOutput, Inertials, PhysicsState
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.robots.robot import Robot
from jaxrl_loco.robots.visuals import show_visuals

_AROUND = np.array([[0.15, 0], [-0.15, 0], [0, 0.15], [0, -0.15]], np.float32)
FLOOR, LIMBS = 1, 2  # bits of MuJoCo's contact masks


class LeggedScene(Scene):
    def __init__(
        self,
        robot: Robot,
        physics: Physics,
        terrain: Terrain | None = None,
        requests: Collection[str] = (),
        add_objects: Callable[[mujoco.MjSpec], None] = lambda spec: None,
    ) -> None:
        super().__init__(robot, physics, terrain, requests, add_objects)
        self.feet = self.grips  # every foot's spheres
        self._foot_radius = self.model.geom_size[self.feet, 0]
        self._rolls = np.isin(self.feet, [self.model.geom(name).id for name in self.wheel_spheres])

        sizes = [len(sole) for sole in self._soles]
        self.soles = sole_places(sizes)
        self._of_foot = np.repeat(np.eye(len(sizes), dtype=bool), sizes, axis=1)

        standing = at_home(self.model, robot)
        standing.qpos[2] -= np.min(standing.geom_xpos[self.feet, 2] - self._foot_radius)
        self.home_qpos = standing.qpos.astype(np.float32)

    def assemble(self, robot: Robot) -> mujoco.MjSpec:
        spec = robot_spec(robot.model)
        if spec.joints[0].type != mujoco.mjtJoint.mjJNT_FREE or not robot.feet:
            raise InputError("This task is for a robot with a free base and feet. Choose another.")
        self._soles = [_sole(spec, foot) for foot in robot.feet]
        return spec

    def choose_contacts(self, spec: mujoco.MjSpec, robot: Robot, physics: Physics) -> list[str]:
        spheres = [name for sole in self._soles for name in sole]
        for geom in spec.geoms:
            geom.conaffinity = 0
            is_watched = geom.parent.name in self.sensors.bodies_with_forces
            is_needed = geom.name in spheres or is_watched or physics.contacts == "all"
            if geom.name in spheres and is_on_wheel(geom, robot):
                geom.contype = FLOOR  # It is far wider than the tyre that it stands for.
            elif physics.self_collision and geom.contype:
                geom.contype = LIMBS | (FLOOR if is_needed else 0)
                geom.conaffinity = LIMBS
            elif not is_needed:
                spec.delete(geom)
        _simplify_shapes(spec, physics)
        if physics.self_collision:
            _exclude_overlaps(spec, robot)
        return spheres

    def decorate(self, spec: mujoco.MjSpec) -> None:
        show_visuals(spec, self.robot.model)

    def read(self, output: EngineOutput, inertials: Inertials) -> Readings:
        qpos = output.state.qpos
        qvel = output.state.qvel
        pos, vel, contacts = self.sensors.feet(output.sensor_data)
        # A wheel's velocity is that of its lowest point, so that rolling is no slip.
        if self._rolls.any():
            down = self._foot_radius[self._rolls, None] * np.array([0, 0, -1], np.float32)
            vel = vel.at[self._rolls].add(jnp.cross(self.sensors.spins(output.sensor_data), down))
        under = self.ground.height(pos[:, :2])
        sphere_heights = pos[:, 2] - self._foot_radius - under
        rises = self.ground.height(pos[:, None, :2] + _AROUND).max(axis=1) - under
        to_base = inverse(qpos[3:7])

        requested = self.sensors.requested(output.sensor_data, inertials)
        if "foot_force" in requested:  # So far, it is each sphere's.
            forces = self._of_foot[..., None] * requested["foot_force"]
            requested["foot_force"] = forces.sum(axis=1)

        return super().read(output, inertials) | {
            "gyro": qvel[3:6],
            "gravity": rotate(to_base, jnp.array([0.0, 0.0, -1.0])),
            "base_pos": qpos[:3],
            "base_quat": qpos[3:7],
            "heading": yaw(qpos[3:7]),
            "base_vel": rotate(to_base, qvel[:3]),
            "base_height": qpos[2] - self.ground.height(qpos[:2] + _AROUND).mean(),
            "standing_height": jnp.asarray(self.home_qpos[2]),
            "foot_height": sphere_heights[self.soles].min(axis=1),
            "ground_rise": jnp.maximum(rises[self.soles].max(axis=1), 0),
            "foot_vel": vel[self.soles].mean(axis=1),
            "foot_contact": contacts[self.soles].max(axis=1) > 0,
            "_requested": requested,
        }

    def read_state(self, state: PhysicsState, inertials: Inertials) -> Readings:
        readings = super().read_state(state, inertials)
        return readings | {"foot_contact": jnp.less(readings["foot_height"], 0)}  # type: ignore[arg-type]


def is_of_foot(geom: str, foot: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(foot)}(_\d+)?", geom))


def spheres_of(model: mujoco.MjModel, foot: str) -> list[int]:
    return [geom for geom in range(model.ngeom) if is_of_foot(model.geom(geom).name, foot)]


def sole_places(sizes: list[int]) -> np.ndarray:
    """[F, S]: each foot's places among all the spheres. One with fewer than S repeats them."""
    places = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    return np.array([np.resize(sole, max(sizes)) for sole in places])


def touching_links(model: mujoco.MjModel, data: mujoco.MjData) -> list[tuple[int, int]]:
    """Return the pairs of bodies that touch at `data.qpos`, leaving out the floor."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    pairs = np.sort(model.geom_bodyid[data.contact.geom]).tolist()
    return sorted({(first, second) for first, second in pairs if first})


def _sole(spec: mujoco.MjSpec, foot: str) -> list[str]:
    known = [g.name for g in spec.geoms if g.name and g.type == mujoco.mjtGeom.mjGEOM_SPHERE]
    spheres = [name for name in known if is_of_foot(name, foot)]
    if not spheres:
        raise InputError(f"robot.feet: the model has no sphere {foot!r}. {suggest(foot, known)}")
    return spheres


def _simplify_shapes(spec: mujoco.MjSpec, physics: Physics) -> None:
    """Limbs meet one another as capsules, which every back end collides alike, and quickly."""
    if physics.round_shapes:
        for geom in spec.geoms:
            make_round(geom)
    if physics.round_boxes:
        boxes = [geom for geom in spec.geoms if geom.type == BOX and geom.contype]
        add_round_twins(spec, boxes)
        for box in boxes:
            spec.delete(box)

    awkward = [g for g in spec.geoms if g.conaffinity and g.type in (BOX, *AWKWARD_SHAPES)]
    for twin in add_round_twins(spec, awkward):
        twin.contype = LIMBS
        twin.rgba[3] = 0
    for geom in awkward:
        geom.contype &= FLOOR
        geom.conaffinity = 0


def _exclude_overlaps(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Links whose simplified shapes overlap in the home pose would push each other for ever."""
    model = spec.copy().compile()
    for first, second in touching_links(model, at_home(model, robot)):
        spec.add_exclude(bodyname1=model.body(first).name, bodyname2=model.body(second).name)
