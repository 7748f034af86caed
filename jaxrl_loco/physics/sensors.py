"""A scene's MuJoCo sensors: the few that every task reads, and those that a term requests.

A request is `foot_force`, `self_contacts`, `momentum`, `force BODY`, `pose BODY` or `spin BODY`.
"""

from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.rotations import inverse, multiply, rotate
from jaxrl_loco.physics.settings import Physics
from jaxrl_loco.physics.shapes import name_geoms
from jaxrl_loco.physics.state import Inertials

_SENSOR = mujoco.mjtSensor
_OBJECT = mujoco.mjtObj
_POSE = (_SENSOR.mjSENS_FRAMEPOS, _SENSOR.mjSENS_FRAMEQUAT, _SENSOR.mjSENS_FRAMELINVEL)
_SPIN = _SENSOR.mjSENS_FRAMEANGVEL

# A contact sensor's parameters: the bits of what it gives, how it ranks contacts, and how many.
CONTACT_COUNT = (1, 0, 1)
_SLOTS = 4
# The force, normal and tangent of the strongest, since MJX has no net force.
CONTACT_FORCES = (0b1100010, 2, _SLOTS)


class Sensors:
    def __init__(self, requests: Collection[str], physics: Physics) -> None:
        if "self_contacts" in requests and not physics.self_collision:
            raise InputError(
                "A term reads self_contacts, but limbs pass through each other. Set "
                "physics.self_collision=True."
            )
        self._requests = sorted(requests)
        self._physics = physics
        self._sensors: dict[str, slice] = {}  # which sensors make each reading
        self._numbers: dict[str, slice] = {}  # where those are in `sensordata`
        self._is_foot: dict[str, np.ndarray] = {}  # for each geom of a body whose force is read
        kinds = (request.partition(" ") for request in requests)
        self.bodies_with_forces = {body for kind, _, body in kinds if kind == "force"}

    def add_to(
        self,
        spec: mujoco.MjSpec,
        base: mujoco.MjsBody,
        objects: Sequence[str],
        motors: Sequence[str],
        feet: Sequence[str],
        wheels: Sequence[str],
    ) -> None:
        """`objects` names loose bodies, `feet` spheres, and `wheels` those spheres that roll."""
        self._links = [base, *base.find_all("body")]
        self._objects = [geom for name in objects for geom in spec.body(name).find_all("geom")]
        physics = self._physics
        if physics.backend == "mjx" and physics.self_collision and len(spec.worldbody.geoms) > 1:
            raise InputError(
                "MJX cannot tell a contact with kerbs or scenery from one between limbs. Set "
                "physics.self_collision=False, or physics.backend to native or warp."
            )
        if self.bodies_with_forces or objects:
            name_geoms(spec)
        groups = {"feet": [sensor for name in feet for sensor in self._of_foot(name)]}
        groups["torques"] = [
            _sensor(_SENSOR.mjSENS_ACTUATORFRC, _OBJECT.mjOBJ_ACTUATOR, name) for name in motors
        ]
        groups["spins"] = [_sensor(_SPIN, _OBJECT.mjOBJ_GEOM, name) for name in wheels]
        groups |= {request: self._for(request, spec, feet) for request in self._requests}
        for name, sensors in groups.items():
            first = len(spec.sensors)
            self._sensors[name] = slice(first, first + len(sensors))
            for sensor in sensors:
                spec.add_sensor(**sensor)

    def locate(self, model: mujoco.MjModel) -> None:
        self._model = model
        starts = [*model.sensor_adr, model.nsensordata]
        for name, sensors in self._sensors.items():
            self._numbers[name] = slice(starts[sensors.start], starts[sensors.stop])

    def torques(self, data: jax.Array) -> jax.Array:
        return data[self._numbers["torques"]]

    def feet(self, data: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Each sphere's position, velocity and number of contacts with the ground."""
        rows = data[self._numbers["feet"]].reshape(-1, 7)
        return rows[:, :3], rows[:, 3:6], rows[:, 6]

    def spins(self, data: jax.Array) -> jax.Array:
        """Each wheel's angular velocity, in the world's frame."""
        return data[self._numbers["spins"]].reshape(-1, 3)

    def requested(self, data: jax.Array, inertials: Inertials) -> dict[str, jax.Array]:
        return {x: self._read(x, data[self._numbers[x]], inertials) for x in self._requests}

    def _of_foot(self, sphere: str) -> list[dict[str, Any]]:
        contact = _contact(sphere, CONTACT_COUNT)
        if self._physics.self_collision:
            contact |= self._with_ground()
        kinds = (_SENSOR.mjSENS_FRAMEPOS, _SENSOR.mjSENS_FRAMELINVEL)
        return [*(_sensor(kind, _OBJECT.mjOBJ_GEOM, sphere) for kind in kinds), contact]

    def _with_ground(self) -> dict[str, Any]:
        if self._physics.backend == "mjx":  # It matches geoms alone.
            return {"reftype": _OBJECT.mjOBJ_GEOM, "refname": "floor"}
        return {"reftype": _OBJECT.mjOBJ_BODY, "refname": "world"}

    def _for(self, request: str, spec: mujoco.MjSpec, feet: Sequence[str]) -> list[dict[str, Any]]:
        kind, _, body = request.partition(" ")
        if kind == "pose":
            return [_sensor(sensor, _OBJECT.mjOBJ_XBODY, body) for sensor in _POSE]
        if kind == "spin":
            return [_sensor(_SPIN, _OBJECT.mjOBJ_XBODY, body)]
        if kind == "momentum":
            kinds = (*_POSE, _SPIN)
            return [_sensor(x, _OBJECT.mjOBJ_XBODY, y.name) for y in self._links for x in kinds]
        if kind == "foot_force":
            return [_contact(sphere, CONTACT_FORCES) for sphere in feet]
        if kind == "self_contacts":
            everything = {"type": _SENSOR.mjSENS_CONTACT, "intprm": CONTACT_COUNT}
            of_objects = [_contact(geom.name, CONTACT_COUNT) for geom in self._objects]
            # All contacts, less the ground's and the objects', which have some in common.
            return [x | y for x in (everything, *of_objects) for y in ({}, self._with_ground())]
        geoms = [geom.name for geom in spec.body(body).geoms if geom.contype or geom.conaffinity]
        self._is_foot[request] = np.isin(geoms, feet)
        return [_contact(geom, CONTACT_FORCES) for geom in geoms]

    def _read(self, request: str, numbers: jax.Array, inertials: Inertials) -> jax.Array:
        kind = request.partition(" ")[0]
        if kind in ("pose", "spin"):
            return numbers
        if kind == "momentum":
            return self._angular_momentum(numbers.reshape(-1, 13), inertials)
        if kind == "self_contacts":
            off_the_ground = numbers[::2] - numbers[1::2]
            return jnp.maximum(off_the_ground[0] - off_the_ground[1:].sum(), 0)
        forces = _net_forces(numbers)
        if kind == "foot_force":
            return forces
        is_foot = self._is_foot[request][:, None]
        return jnp.stack([(~is_foot * forces).sum(axis=0), (is_foot * forces).sum(axis=0)])

    def _angular_momentum(self, frames: jax.Array, inertials: Inertials) -> jax.Array:
        """Sum over the links, about the robot's centre of mass and in the world's frame."""
        links = np.array([self._model.body(link.name).id for link in self._links])
        pos, quat, vel, spin = jnp.split(frames, [3, 7, 10], axis=1)
        mass = inertials["body_mass"][links, None]
        arm = rotate(quat, inertials["body_ipos"][links])
        centre = (mass * (pos + arm)).sum(axis=0) / mass.sum()
        axes = multiply(quat, jnp.asarray(self._model.body_iquat[links]))
        turning = rotate(axes, inertials["body_inertia"][links] * rotate(inverse(axes), spin))
        orbiting = mass * jnp.cross(pos + arm - centre, vel + jnp.cross(spin, arm))
        return (turning + orbiting).sum(axis=0)


def _sensor(kind: mujoco.mjtSensor, of: mujoco.mjtObj, name: str) -> dict[str, Any]:
    return {"type": kind, "objtype": of, "objname": name}


def _contact(geom: str, parameters: tuple[int, int, int]) -> dict[str, Any]:
    return _sensor(_SENSOR.mjSENS_CONTACT, _OBJECT.mjOBJ_GEOM, geom) | {"intprm": parameters}


def _net_forces(numbers: jax.Array) -> jax.Array:
    """Return the force on each geom, in the world's frame. A sensor gives the reaction to it."""
    force, normal, tangent = jnp.unstack(numbers.reshape(-1, _SLOTS, 3, 3), axis=2)
    frames = jnp.stack([normal, tangent, jnp.cross(normal, tangent)], axis=-2)
    return -(force[..., None] * frames).sum(axis=(1, 2))
