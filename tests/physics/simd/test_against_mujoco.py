import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.physics.simd.trees import (
    EVERY_SHAPE,
    GEOM,
    ROUND,
    add_floor,
    add_sensors,
    on_mujoco,
    on_simd,
    random_problem,
    random_tree,
    unit,
    velocity_gaps,
)

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
both_cones = pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
few = settings(max_examples=8)


def net_force(slots):
    force, normal, tangent = np.moveaxis(slots.reshape(len(slots), -1, 3, 3), 2, 0)
    frames = np.stack([normal, tangent, np.cross(normal, tangent)], axis=-2)
    return (force[..., None] * frames).sum(axis=(1, 2))


def assert_same_step(model, problem):
    ours, theirs = on_simd(model, problem), on_mujoco(model, problem)
    assert not any(x.any() for x in ours.troubles.values())
    np.testing.assert_allclose(ours.state.qvel, theirs.qvel, atol=3e-3)
    assert np.median(np.abs(ours.state.qvel - theirs.qvel).max(axis=1)) < 2e-4
    np.testing.assert_allclose(ours.state.qpos, theirs.qpos, atol=3e-5)
    np.testing.assert_allclose(ours.state.warm_start, theirs.qacc_warmstart, atol=0.5)

    forces = model.sensor_adr[-1]
    found, expected = ours.sensor_data, theirs.sensordata
    np.testing.assert_allclose(found[:, :forces], expected[:, :forces], atol=5e-3)
    np.testing.assert_allclose(
        net_force(found[:, forces:]), net_force(expected[:, forces:]), rtol=2e-3, atol=0.2
    )
    on_ground = expected[:, forces - 1]
    return on_ground, expected[:, forces - 2] - on_ground


@both_cones
@pytest.mark.parametrize("condims", [(1, 3), (1, 3, 4, 6)])
@few
@given(rng=seeds)
def test_random_trees_of_every_shape_step_on_a_floor_as_in_mujoco(cone, condims, rng):
    model = add_sensors(add_floor(random_tree(rng, EVERY_SHAPE, cone, False, condims))).compile()
    on_ground, _ = assert_same_step(model, random_problem(rng, model))
    assert on_ground.any()


@both_cones
@pytest.mark.parametrize("condims", [(1, 3), (1, 3, 4, 6)])
def test_limbs_collide_as_in_mujoco(cone, condims):
    between_limbs = []
    for rng in map(np.random.default_rng, range(8)):
        model = add_sensors(add_floor(random_tree(rng, ROUND, cone, True, condims))).compile()
        between_limbs.append(assert_same_step(model, random_problem(rng, model))[1])
    assert np.mean(np.array(between_limbs) > 0) > 0.2 and np.max(between_limbs) >= 3


def with_boxes(spec, rng):
    for x, y in np.ndindex(3, 3):
        size = rng.uniform(0.15, 0.3, 3)
        spec.worldbody.add_geom(
            type=GEOM.mjGEOM_BOX, pos=(x / 2 - 0.5, y / 2 - 0.5, 0), size=size, quat=unit(rng, 4)
        )
    return add_floor(spec)


@both_cones
@few
@given(rng=seeds)
def test_spheres_meet_turned_boxes_as_in_mujoco(cone, rng):
    model = add_sensors(with_boxes(random_tree(rng, ROUND[:1], cone), rng)).compile()
    assert_same_step(model, random_problem(rng, model, spread=0.6))


@few
@given(rng=seeds)
def test_most_capsules_meet_boxes_as_in_mujoco(rng):
    """The rest have a second contact that the two engines place differently."""
    model = with_boxes(random_tree(rng, ROUND[1:], "elliptic"), rng).compile()
    assert np.quantile(velocity_gaps(model, random_problem(rng, model, spread=0.6)), 0.6) < 0.01


def with_height_field(spec, heights, half_size):
    rows, columns = heights.shape
    size = (*half_size, np.ptp(heights), 2)
    spec.add_hfield(name="f", size=size, nrow=rows, ncol=columns, userdata=heights.ravel())
    spec.worldbody.add_geom(type=GEOM.mjGEOM_HFIELD, hfieldname="f", pos=(0, 0, heights.min()))
    return spec


@few
@given(rng=seeds)
def test_a_sloping_height_field_acts_as_mujocos_tilted_plane(rng):
    seed, slope = rng.integers(2**32), rng.uniform(-0.4, 0.4, 2)
    shapes = (*ROUND, GEOM.mjGEOM_BOX)
    field, plane = (random_tree(np.random.default_rng(seed), shapes, "elliptic") for _ in "ab")
    y, x = np.meshgrid(np.linspace(-1.5, 1.5, 41), np.linspace(-2, 2, 81), indexing="ij")
    field = with_height_field(field, slope[0] * x + slope[1] * y, (2, 1.5)).compile()
    mujoco.mju_quatZ2Vec(add_floor(plane).worldbody.geoms[0].quat, np.array([*-slope, 1]))
    plane = plane.compile()
    problem = random_problem(rng, plane, spread=0.5)
    found, expected = on_simd(field, problem).state.qvel, on_mujoco(plane, problem).qvel
    assert np.quantile(np.abs(found - expected).max(axis=1), 0.9) < 5e-3


@few
@given(rng=seeds)
def test_most_spheres_meet_bumps_as_in_mujoco(rng):
    bumps = rng.uniform(0, 0.06, (13, 17))
    model = with_height_field(random_tree(rng, ROUND[:1], "elliptic"), bumps, (2, 1.5)).compile()
    assert np.quantile(velocity_gaps(model, random_problem(rng, model, spread=1)), 0.6) < 0.01
