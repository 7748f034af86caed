"""A robot's result is a function of that robot alone."""

import jax
import numpy as np
import pytest

from jaxrl_loco.physics.batching import vmappable
from jaxrl_loco.physics.engines.simd import calling
from jaxrl_loco.physics.engines.simd.engine import SimdEngine
from jaxrl_loco.simd import library
from tests.physics.simd.test_against_mujoco import with_boxes, with_height_field
from tests.physics.simd.trees import (
    GEOM,
    ROUND,
    add_floor,
    add_sensors,
    grips_of,
    on_simd,
    random_problem,
    random_tree,
)

ROBOTS = 150


@pytest.fixture(scope="module", params=["pyramidal", "elliptic"])
def cluttered(request):
    """Robots among boxes and bumps, whose limbs collide."""
    rng = np.random.default_rng(3)
    spec = with_boxes(random_tree(rng, ROUND, request.param, limbs_collide=True), rng)
    spec.body("0").add_geom(type=GEOM.mjGEOM_BOX, size=(0.2, 0.1, 0.03), contype=2, conaffinity=0)
    with_height_field(spec, rng.uniform(0, 0.2, (31, 41)), (2, 1.5))
    for geom in spec.worldbody.geoms:
        geom.conaffinity = 3
    spec.option.iterations = 16
    model = add_sensors(spec).compile()
    problem = random_problem(rng, model, ROBOTS, steps=10, spread=1.2)
    return model, problem, on_simd(model, problem, threads=1)


def rows(tree, which):
    return jax.tree.map(lambda x: np.asarray(x)[which], tree)


def assert_same_bits(found, expected):
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert ours.shape == theirs.shape and ours.tobytes() == theirs.tobytes()


@pytest.mark.jax_sensitive
def test_neither_lane_nor_neighbours_nor_threads_change_a_bit(cluttered):
    model, problem, expected = cluttered
    order = np.random.default_rng(0).permutation(ROBOTS)
    for which, threads in [(order, 1), (order, 4), (order[:1], 1), (order[:11], 2)]:
        assert_same_bits(on_simd(model, rows(problem, which), threads), rows(expected, which))


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e20])
def test_a_broken_robot_comes_back_failed_and_harms_no_other(cluttered, value):
    model, problem, expected = cluttered
    problem = jax.tree.map(np.array, problem)
    problem.state.qpos[1, 0] = problem.state.qpos[9, 7] = problem.state.qvel[18, 3] = value
    problem.targets[27, 4, 0] = value
    found = on_simd(model, problem)
    is_sound = np.isfinite(found.state.qpos).all(axis=1)
    assert np.flatnonzero(~is_sound).tolist() == [1, 9, 18, 27]
    assert_same_bits(rows(found, is_sound), rows(expected, is_sound))


@pytest.mark.jax_sensitive
def test_it_can_be_vmapped_and_scanned(cluttered):
    model, problem, expected = cluttered
    step = vmappable(SimdEngine(model, grips_of(model)))

    def nested(x):
        return x.reshape(2, 3, -1, *x.shape[1:])

    found = jax.device_get(jax.vmap(jax.vmap(step))(*jax.tree.map(nested, problem)))
    assert_same_bits(found, jax.tree.map(nested, expected))

    state, inertials, hardware, targets = problem
    only_targets = jax.vmap(step, (None, None, None, 0))
    found = only_targets(state, inertials, hardware, np.stack([0 * targets, targets]))
    assert_same_bits(rows(found, 1), expected)

    def substep(state, target):
        return step(state, inertials, hardware, target[:, None]).state, None

    scanned, _ = jax.lax.scan(substep, state, targets.swapaxes(0, 1))
    assert np.median(np.abs(scanned.qvel - expected.state.qvel).max(axis=1)) < 1e-3


@pytest.mark.jax_sensitive
def test_beside_an_accelerator_it_is_called_back_and_gives_the_same(cluttered, monkeypatch):
    model, problem, expected = cluttered
    monkeypatch.setattr(calling, "has_accelerator", lambda: True)
    step = jax.jit(SimdEngine(model, grips_of(model)))
    assert "pure_callback" in str(jax.make_jaxpr(step)(*problem))
    assert_same_bits(jax.device_get(step(*problem)), expected)


def test_every_build_that_this_cpu_runs_agrees(cluttered, monkeypatch):
    model, problem, _ = cluttered
    problem = problem._replace(targets=problem.targets[:, :1])
    expected = on_simd(model, problem).state.qvel
    for name in library.instruction_sets():
        monkeypatch.setattr(library, "instruction_sets", lambda name=name: [name])
        assert library.find_library().name.startswith(name.lower())
        gaps = np.abs(on_simd(model, problem).state.qvel - expected).max(axis=1)
        assert np.quantile(gaps, 0.9) < 1e-3


def test_a_robot_with_more_contacts_than_there_is_room_for_says_so():
    rng = np.random.default_rng(0)
    spec = add_floor(random_tree(rng))
    for _ in range(13):
        spec.body("0").add_geom(size=(0.9, 0, 0), mass=0.01, conaffinity=0)
    model = spec.compile()
    problem = random_problem(rng, model, robots=4, steps=1)
    problem.state.qpos[2:, 2] += 1
    assert on_simd(model, problem).troubles["overflow"].tolist() == [True, True, False, False]
