"""A MuJoCo model as the tables that the engine reads."""

import itertools
from collections.abc import Collection
from typing import Any, NamedTuple

import mujoco
import numpy as np

from jaxrl_loco.physics.engines.simd import support
from jaxrl_loco.physics.engines.simd.materials import can_collide, material_of
from jaxrl_loco.physics.engines.simd.records import (
    Box,
    BoxGroup,
    Geom,
    Options,
    Pair,
    Quantity,
    Sensor,
    table,
)
from jaxrl_loco.physics.engines.simd.tree import Pose, Tree
from jaxrl_loco.physics.sensors import CONTACT_COUNT, CONTACT_FORCES
from jaxrl_loco.runtime.machine import usable_cores

_GEOM = mujoco.mjtGeom
_SENSOR = mujoco.mjtSensor
_OBJECT = mujoco.mjtObj

_BOXES_IN_A_GROUP = 16

_OF_FRAMES = {
    _SENSOR.mjSENS_FRAMEPOS: Quantity.POSITION,
    _SENSOR.mjSENS_FRAMEQUAT: Quantity.ORIENTATION,
    _SENSOR.mjSENS_FRAMELINVEL: Quantity.VELOCITY,
    _SENSOR.mjSENS_FRAMEANGVEL: Quantity.SPIN,
}
_OF_CONTACTS = {CONTACT_COUNT: Quantity.CONTACT_COUNT, CONTACT_FORCES: Quantity.CONTACT_FORCE}


class Tables(NamedTuple):
    """`Model`, in cpp/model.h."""

    options: np.ndarray
    links: np.ndarray
    bodies: np.ndarray
    geoms: np.ndarray
    pairs: np.ndarray
    boxes: np.ndarray
    box_groups: np.ndarray
    heights: np.ndarray
    ceilings: np.ndarray
    sensors: np.ndarray


def make_tables(model: mujoco.MjModel, grips: Collection[int], threads: int) -> Tables:
    """Raises `Unsupported` for a model that they cannot describe whole."""
    support.check_model(model)
    tree = Tree(model)
    is_solid = (model.geom_contype | model.geom_conaffinity) != 0
    ground = np.flatnonzero(is_solid & (model.geom_bodyid == 0)).tolist()
    support.check_ground(model, ground)
    own = own_geoms(model, tree)

    geoms = [_geom(model, tree, geom, ground, grips) for geom in own]
    pairs = [
        _pair(model, own, first, second, grips)
        for first, second in itertools.combinations(range(len(own)), 2)
        if can_collide(model, own[first], own[second])
    ]
    materials = [x.on_ground for x in geoms if x.touches_ground] + [x.material for x in pairs]
    options = Options(
        timestep=model.opt.timestep,
        gravity=model.opt.gravity,
        impratio=model.opt.impratio,
        is_elliptic=model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC,
        contact_rows=6 if any(material.condim > 3 for material in materials) else 3,
        iterations=model.opt.iterations,
        threads=threads or usable_cores(),
    )

    boxes = []
    heights = ceilings = np.zeros(0)
    for geom in map(model.geom, ground):
        if geom.type[0] == _GEOM.mjGEOM_PLANE:
            options = options._replace(has_plane=True, plane_height=geom.pos[2])
        elif geom.type[0] == _GEOM.mjGEOM_HFIELD:
            reach = max((x.reach + x.on_ground.margin for x in geoms), default=0)
            options, heights, ceilings = _height_field(model, geom, options, reach)
        else:
            boxes.append(_box(geom))
    sensors = [_sensor(model, tree, own, sensor) for sensor in range(model.nsensor)]
    return Tables(
        options=table([options]),
        links=table(tree.links),
        bodies=table(tree.bodies),
        geoms=table(geoms),
        pairs=table(pairs),
        boxes=table(boxes),
        box_groups=table([_group(boxes, x) for x in range(0, len(boxes), _BOXES_IN_A_GROUP)]),
        heights=heights.astype(np.float32).reshape(-1, 1),
        ceilings=ceilings.astype(np.float32).reshape(-1, 1),
        sensors=table(sensors),
    )


def own_geoms(model: mujoco.MjModel, tree: Tree) -> list[int]:
    """Return the robot's geoms, in the order of their table."""
    own = np.flatnonzero(model.geom_bodyid).tolist()
    return sorted(own, key=lambda geom: tree.place_geom(geom)[0])


def _geom(
    model: mujoco.MjModel, tree: Tree, geom: int, ground: list[int], grips: Collection[int]
) -> Geom:
    fields = (
        "contype",
        "conaffinity",
        "priority",
        "condim",
        "margin",
        "solref",
        "solimp",
        "friction",
    )
    surfaces = np.column_stack([getattr(model, f"geom_{field}")[ground] for field in fields])
    unlike = [ground[index] for index in np.unique(surfaces, axis=0, return_index=True)[1]]
    materials = {
        material_of(model, other, geom, grips) if can_collide(model, other, geom) else None
        for other in unlike
    }
    if len(materials) > 1:
        raise support.Unsupported("parts of the ground differ in their contact parameters")
    material = next(iter(materials), None)
    if material:
        is_uneven = (model.geom_type[ground] != _GEOM.mjGEOM_PLANE.value).any()
        support.check_on_ground(model, geom, is_uneven)
    link, placement = tree.place_geom(geom)
    return Geom(
        link=link,
        body=model.geom_bodyid[geom],
        shape=model.geom_type[geom],
        placement=placement,
        size=model.geom_size[geom],
        reach=model.geom_rbound[geom],
        touches_ground=material is not None,
        on_ground=material or material_of(model, geom, geom, grips),
    )


def _pair(
    model: mujoco.MjModel, own: list[int], first: int, second: int, grips: Collection[int]
) -> Pair:
    geoms = own[first], own[second]
    for geom in geoms:
        support.check_on_limbs(model, geom)
    material = material_of(model, *geoms, grips)
    return Pair(first, second, model.geom_rbound[list(geoms)].sum() + material.margin, material)


def _box(geom: Any) -> Box:
    axes = Pose(geom.pos, geom.quat).axes()
    extent = geom.size @ np.abs(axes)
    return Box(geom.pos - extent, geom.pos + extent, geom.pos, axes, geom.size)


def _group(boxes: list[Box], first: int) -> BoxGroup:
    members = boxes[first : first + _BOXES_IN_A_GROUP]
    corners = [corner for box in members for corner in (box.low, box.high)]
    return BoxGroup(np.min(corners, axis=0), np.max(corners, axis=0), first, len(members))


def _height_field(
    model: mujoco.MjModel, geom: Any, options: Options, reach: float
) -> tuple[Options, np.ndarray, np.ndarray]:
    from scipy import ndimage  # Slow to import, and a floor has no use for it.

    field = model.hfield(geom.dataid[0])
    heights = geom.pos[2] + field.size[2] * field.data
    rows, columns = heights.shape
    cell_size = 2 * field.size[:2] / (columns - 1, rows - 1)
    window = 2 * np.ceil(reach / cell_size[::-1]).astype(int) + 3
    options = options._replace(
        field_corner=geom.pos[:2] - field.size[:2], cell_size=cell_size, field_size=(columns, rows)
    )
    return options, heights, ndimage.maximum_filter(heights, window, mode="nearest")


def _sensor(model: mujoco.MjModel, tree: Tree, own: list[int], index: int) -> Sensor:
    """One of the kinds that `Sensors` adds to a scene."""
    sensor = model.sensor(index)
    kind, of, target = _SENSOR(sensor.type[0]), _OBJECT(sensor.objtype[0]), sensor.objid[0]
    columns = sensor.adr[0], sensor.dim[0]
    place = tree.bodies[target][:2] if of == _OBJECT.mjOBJ_XBODY else (0, Pose().placement())
    is_own_geom = of == _OBJECT.mjOBJ_GEOM and target in own
    if is_own_geom:
        place = tree.place_geom(target)
    is_own = is_own_geom or (of == _OBJECT.mjOBJ_XBODY and target > 0)
    reference = _OBJECT(sensor.reftype[0]), sensor.refid[0]
    is_absolute = reference[0] == _OBJECT.mjOBJ_UNKNOWN
    is_of_ground = reference == (_OBJECT.mjOBJ_BODY, 0)

    if kind == _SENSOR.mjSENS_ACTUATORFRC:
        return Sensor(Quantity.TORQUE, *columns, model.actuator_trnid[target, 0], place[1])
    if kind in _OF_FRAMES and is_own and is_absolute:
        return Sensor(_OF_FRAMES[kind], *columns, *place)
    quantity = _OF_CONTACTS.get(tuple(model.sensor_intprm[index, :3]))
    is_of_geoms = (is_own_geom or of == _OBJECT.mjOBJ_UNKNOWN) and (is_absolute or is_of_ground)
    if kind == _SENSOR.mjSENS_CONTACT and quantity and is_of_geoms:
        geom = own.index(target) if is_own_geom else -1
        return Sensor(quantity, *columns, *place)._replace(geom=geom, is_ground_only=is_of_ground)
    name = kind.name.removeprefix("mjSENS_").lower()
    raise support.Unsupported(f"the model has a {name} sensor of its own")
