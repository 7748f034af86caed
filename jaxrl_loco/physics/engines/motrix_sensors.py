"""A scene's MuJoCo sensors, read from Motrix into MuJoCo's layout.

Motrix has no sensor of motor force, and its contact sensors each watch one pair of geoms.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from jaxrl_loco.errors import InputError
from jaxrl_loco.physics.engines.motrix_model import add, colliding_pairs
from jaxrl_loco.physics.sensors import CONTACT_COUNT, CONTACT_FORCES

_SENSOR = mujoco.mjtSensor
_OBJECT = mujoco.mjtObj
_FRAME_SENSORS = {
    _SENSOR.mjSENS_FRAMEPOS: "framepos",
    _SENSOR.mjSENS_FRAMEQUAT: "framequat",
    _SENSOR.mjSENS_FRAMELINVEL: "framelinvel",
    _SENSOR.mjSENS_FRAMEANGVEL: "frameangvel",
}
_FRAMES = {_OBJECT.mjOBJ_GEOM: ("geom", "geom"), _OBJECT.mjOBJ_XBODY: ("xbody", "body")}
_POINTS = 8  # of contact between one pair, the strongest first


class Stepped(NamedTuple):
    """Motrix's model and data after a physics step, and that step's motor torques [B, J]."""

    model: Any
    data: Any
    torques: np.ndarray


Reader = Callable[[Stepped], np.ndarray]


def add_sensors(root: Element, model: mujoco.MjModel) -> Reader:
    """Add to the MJCF what these sensors need. Returns what reads them all, [B, nsensordata]."""
    sensors = add(root, "sensor")
    pairs = np.array(list(colliding_pairs(model)), int).reshape(-1, 2)
    readers = [_add_sensor(sensors, model, index, pairs) for index in range(model.nsensor)]
    return lambda stepped: np.hstack([read(stepped) for read in readers], dtype=np.float32)


def _add_sensor(sensors: Element, model: mujoco.MjModel, index: int, pairs: np.ndarray) -> Reader:
    kind = _SENSOR(model.sensor_type[index])
    owner = _OBJECT(model.sensor_objtype[index])
    target = model.sensor_objid[index]
    parameters = tuple(model.sensor_intprm[index])
    name = f"sensor{index}"
    if kind == _SENSOR.mjSENS_ACTUATORFRC:
        return lambda stepped: stepped.torques[:, [target]]
    if kind in _FRAME_SENSORS and owner in _FRAMES and model.sensor_refid[index] < 0:
        frame, prefix = _FRAMES[owner]
        add(sensors, _FRAME_SENSORS[kind], name=name, objtype=frame, objname=f"{prefix}{target}")
        order = [3, 0, 1, 2] if kind == _SENSOR.mjSENS_FRAMEQUAT else [0, 1, 2]
        return lambda stepped: stepped.model.get_sensor_value(name, stepped.data)[:, order]
    if kind == _SENSOR.mjSENS_CONTACT and parameters == CONTACT_COUNT:
        return functools.partial(_count_touching, _watched(model, index, pairs))
    if kind == _SENSOR.mjSENS_CONTACT and parameters == CONTACT_FORCES:
        return _add_forces(sensors, name, _watched(model, index, pairs), model.sensor_dim[index])
    raise InputError(
        f"The motrix back end cannot read the scene's {kind.name.removeprefix('mjSENS_').lower()} "
        "sensor. Take it out of the scene, or use the native back end."
    )


def _watched(model: mujoco.MjModel, sensor: int, pairs: np.ndarray) -> np.ndarray:
    """The pairs [P, 2] that a contact sensor matches, each with the sensor's own side first."""
    own = _geoms_of(model, model.sensor_objtype[sensor], model.sensor_objid[sensor])
    other = _geoms_of(model, model.sensor_reftype[sensor], model.sensor_refid[sensor])
    forwards = own[pairs[:, 0]] & other[pairs[:, 1]]
    backwards = own[pairs[:, 1]] & other[pairs[:, 0]] & ~forwards
    return np.vstack([pairs[forwards], pairs[backwards, ::-1]])


def _geoms_of(model: mujoco.MjModel, kind: int, index: int) -> np.ndarray:
    if kind == _OBJECT.mjOBJ_GEOM.value:
        return np.arange(model.ngeom) == index
    if kind == _OBJECT.mjOBJ_BODY.value:
        return model.geom_bodyid == index
    if kind == _OBJECT.mjOBJ_UNKNOWN.value:
        return np.ones(model.ngeom, bool)
    raise InputError(
        "The motrix back end matches contacts by geom or by body alone. Change the scene's contact "
        "sensor, or use the native back end."
    )


def _count_touching(pairs: np.ndarray, stepped: Stepped) -> np.ndarray:
    """A pair counts once, however many points it touches at."""
    if not len(pairs):
        return np.zeros((len(stepped.torques), 1))
    geoms = np.array([stepped.model.get_geom_index(f"geom{x}") for x in range(pairs.max() + 1)])
    touching = stepped.model.get_contact_query(stepped.data).is_colliding(np.uint32(geoms[pairs]))
    return touching.sum(axis=1, keepdims=True)


def _add_forces(sensors: Element, name: str, pairs: np.ndarray, size: int) -> Reader:
    names = [f"{name} {first} {second}" for first, second in pairs]
    for pair_name, (first, second) in zip(names, pairs, strict=True):
        match = {"geom1": f"geom{first}", "geom2": f"geom{second}"}
        report = {"data": "force normal tangent", "reduce": "maxforce"}
        add(sensors, "contact", name=pair_name, num=_POINTS, **match, **report)
    return functools.partial(_net_force, names, size)


def _net_force(names: list[str], size: int, stepped: Stepped) -> np.ndarray:
    """As one contact, whose normal and tangent are the world's x and y."""
    reading = np.zeros((len(stepped.torques), size))
    reading[:, 3:9] = (1, 0, 0, 0, 1, 0)
    for name in names:
        points = stepped.model.get_sensor_value(name, stepped.data).reshape(-1, _POINTS, 3, 3)
        force, normal, tangent = np.moveaxis(points, 2, 0)
        frames = np.stack([normal, tangent, np.cross(normal, tangent)], axis=2)
        reading[:, :3] += np.einsum("bpi,bpij->bj", force, frames)
    return reading
