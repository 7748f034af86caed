import functools
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import pytest

from jaxrl_loco import InputError, Physics, go1
from jaxrl_loco.physics.engines.warp import graph_mode
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.simulator import Simulator
from jaxrl_loco.physics.state import Hardware, PhysicsState
from tests.small import simulator_of

ROBOTS = 4
FEET = {"contacts": "feet", "self_collision": False}
HOME = np.tile(np.float32(go1().home), (ROBOTS, 2, 1))
needs_warp = pytest.mark.skipif(not find_spec("warp"), reason="the warp extra is not installed")
each_back_end = pytest.mark.parametrize("backend", ["native", "simd", "mjx"])


@functools.cache
def stepper(backend, **settings):
    simulator = simulator_of(Physics(backend=backend, **FEET, **settings))
    step = jax.jit(simulator.step)
    read = jax.jit(jax.vmap(simulator.scene.read))

    def step_and_read(state, inertials, hardware, targets):
        output = step(state, inertials, hardware, targets)
        readings = read(output, inertials) | {"failed": output.failed, "troubles": output.troubles}
        return output.state, SimpleNamespace(**readings)

    return step_and_read


@pytest.fixture(scope="module")
def scene():
    return simulator_of(Physics(backend="native", **FEET)).scene


@pytest.fixture(scope="module")
def standing(scene):
    """Four robots, each different, that have settled on their feet."""
    rng, model = np.random.default_rng(0), scene.model
    scales, shifts = (
        rng.uniform(0.8, 1.2, (ROBOTS, model.nbody)),
        rng.uniform(-0.02, 0.02, (ROBOTS, 3)),
    )
    inertials = vary_inertials(
        model,
        scales,
        np.linspace(0, 0.3, ROBOTS),
        shifts,
        friction_scale=np.arange(ROBOTS)[:, None],
    )
    gains = rng.uniform(0.8, 1.2, (2, ROBOTS, 12)).astype(np.float32)
    hardware = Hardware(
        np.float32(np.outer([0.5, 0.7, 0.9, 1.1], [1, 0.02])), 35 * gains[0], gains[1]
    )
    at_rest = np.zeros((ROBOTS, model.nv), np.float32)
    state = PhysicsState(np.tile(scene.home_qpos, (ROBOTS, 1)), at_rest, at_rest)
    for _ in range(40):
        state, _ = stepper("native")(state, inertials, hardware, HOME)
    return jax.device_get(state), inertials, hardware


def flailing():
    return HOME + np.random.default_rng(1).uniform(-0.3, 0.3, HOME.shape).astype(np.float32)


@pytest.mark.parametrize("backend", ["simd", "mjx", pytest.param("warp", marks=needs_warp)])
def test_the_back_ends_agree_over_a_control_step(backend, standing):
    (native, read_native), (mjx, read_mjx) = (
        stepper(b)(*standing, flailing()) for b in ("native", backend)
    )
    assert np.abs(native.qvel).max() > 1 and read_native.foot_contact.any()
    np.testing.assert_allclose(mjx.qpos, native.qpos, atol=1e-4)
    np.testing.assert_allclose(mjx.qvel, native.qvel, atol=5e-3)
    pairs = (jax.tree.leaves(vars(x) | {"troubles": None}) for x in (read_mjx, read_native))
    for ours, theirs in zip(*pairs, strict=True):
        np.testing.assert_allclose(np.float32(ours), np.float32(theirs), atol=1e-2)


@needs_warp
def test_warp_reports_a_full_contact_buffer(standing):
    cramped = simulator_of(Physics(backend="warp", warp_contacts=1))
    assert jax.jit(cramped.step)(*standing, HOME).troubles["contacts_overflow"].any()
    assert not stepper("warp")(*standing, HOME)[1].troubles["overflow"].any()


@needs_warp
def test_warp_stages_its_buffers_on_a_gpu_alone():
    import warp

    modes = [warp.JaxCallableGraphMode[graph_mode(platform)] for platform in ("gpu", "cpu")]
    assert modes == [warp.JaxCallableGraphMode.WARP_STAGED, warp.JaxCallableGraphMode.JAX]


def knee_at_full_effort(simulate, standing):
    """The first knee's speed after 20 ms in the air, from rest and well clear of its stops."""
    state, inertials, hardware = standing
    qpos, targets = state.qpos.copy(), HOME.copy()
    qpos[:, 2] = 1
    targets[..., 2] += 5
    state = PhysicsState(qpos, 0 * state.qvel, 0 * state.warm_start)
    after, readings = simulate(state, inertials, hardware, targets)
    return after.qvel[:, 8], readings.peak_torque[:, 2]


@pytest.mark.parametrize("backend", ["simd", "mjx", pytest.param("warp", marks=needs_warp)])
def test_a_saturated_motor_is_as_strong_on_every_back_end(backend, standing):
    expected, torque = knee_at_full_effort(stepper("native"), standing)
    np.testing.assert_allclose(torque, 35.55)
    assert (expected > 40).all()
    np.testing.assert_allclose(knee_at_full_effort(stepper(backend), standing)[0], expected, 1e-3)


@each_back_end
def test_a_solver_that_stops_short_says_so(backend, standing):
    hasty = stepper(backend, solver_iterations=2)
    short, readings = hasty(*standing, flailing())
    whole, sound = stepper(backend)(*standing, flailing())
    is_wrong = np.abs(short.qvel - whole.qvel).max(axis=1) > 0.1
    assert is_wrong.any() and readings.troubles["unconverged"][is_wrong].all()
    assert not sound.troubles["unconverged"].any()


def test_a_missing_warp_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "warp", None)
    with pytest.raises(InputError, match=r"pip install .*\[warp\]"):
        simulator_of(Physics(backend="warp"))


def test_a_step_and_its_readings_match_plain_mujoco(scene, standing):
    state, inertials, hardware = jax.tree.map(lambda x: x[3], standing)
    model = simulator_of(Physics(**FEET)).scene.model
    for name in ("body_mass", "body_inertia", "body_ipos", "dof_frictionloss"):
        getattr(model, name)[:] = inertials[name]
    model.geom_friction[scene.feet, :2] = hardware.friction
    model.actuator_gainprm[:, 0] = hardware.kp
    model.actuator_biasprm[:, 1:3] = -np.stack([hardware.kp, hardware.kd], axis=1)
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    data.qpos, data.qvel, data.qacc_warmstart = state.qpos, state.qvel, state.warm_start
    peak = 0
    for target in flailing()[3]:
        data.ctrl = target
        mujoco.mj_step(model, data)
        peak = np.maximum(peak, np.abs(data.actuator_force))

    after, readings = stepper("native")(*standing, flailing())
    after, readings = jax.tree.map(lambda x: x[3], (after, vars(readings)))
    readings = SimpleNamespace(**readings)
    np.testing.assert_allclose(after.qvel, data.qvel, atol=1e-4)
    np.testing.assert_allclose(readings.peak_torque, peak, atol=1e-3)
    np.testing.assert_allclose(readings.joint_torque, data.actuator_force, atol=1e-3)
    np.testing.assert_allclose(
        readings.foot_height, data.geom_xpos[scene.feet, 2] - 0.023, atol=1e-5
    )
    mujoco.mj_forward(model, data)
    rotation = data.xmat[1].reshape(3, 3)
    np.testing.assert_allclose(readings.gravity, rotation.T @ [0, 0, -1], atol=1e-5)
    np.testing.assert_allclose(readings.base_vel, rotation.T @ data.qvel[:3], atol=1e-4)


@each_back_end
def test_feet_with_almost_no_friction_slip(backend, standing):
    state, inertials, hardware = standing
    hardware = hardware.replace(friction=np.float32([[0.02, 0.02], [1.0, 0.02]] * 2))
    state = state.replace(qvel=state.qvel + np.float32(0.5) * (np.arange(18) == 0))
    for _ in range(25):
        state, readings = stepper(backend)(state, inertials, hardware, HOME)
    forward = readings.foot_vel[..., 0].mean(axis=1)
    # Friction of 0.02 takes 0.1 m/s from the 0.5 in half a second.
    assert (forward[::2] > 0.3).all() and (np.abs(forward[1::2]) < 0.05).all()


@each_back_end
@pytest.mark.parametrize("speed", [np.nan, 1e8])
def test_one_broken_robot_leaves_the_others_and_the_next_step_alone(backend, speed, standing):
    state, inertials, hardware = standing
    expected, _ = stepper(backend)(*standing, HOME)
    qvel = state.qvel.copy()
    qvel[1] = speed
    after, readings = stepper(backend)(state.replace(qvel=qvel), inertials, hardware, HOME)
    assert readings.failed.tolist() == [False, True, False, False]
    np.testing.assert_array_equal(np.delete(after.qpos, 1, 0), np.delete(expected.qpos, 1, 0))
    np.testing.assert_array_equal(stepper(backend)(*standing, HOME)[0].qpos, expected.qpos)
    assert not list(Path().iterdir())


@each_back_end
def test_a_centre_of_mass_on_the_bases_origin_can_be_shifted(backend):
    def centre(spec):
        base = spec.bodies[1]
        base.ipos, base.fullinertia = (0, 0, 0), (0.02, 0.02, 0.02, 0, 0, 0)

    physics = Physics(backend=backend)
    scene = LeggedScene(go1(), physics, add_objects=centre)
    shifts = np.array([[0, 0, 0], [0.05, 0, 0]])
    inertials = vary_inertials(scene.model, np.ones((2, scene.model.nbody)), np.zeros(2), shifts)
    qpos = np.tile(scene.home_qpos, (2, 1)) + np.float32(np.arange(19) == 2)
    still, lift = np.zeros((2, 18), np.float32), np.float32([[0, 0, 100, 0, 0, 0]] * 2)
    gains = np.ones((2, 2, 12), np.float32)
    hardware = Hardware(np.ones((2, 2), np.float32), 35 * gains[0], gains[1], lift)
    step = jax.jit(Simulator(scene, physics).step)
    after = step(PhysicsState(qpos, still, still), inertials, hardware, HOME[:2]).state
    # A lift that acts 5 cm further forward pitches the nose up.
    assert after.qvel[1, 4] < after.qvel[0, 4] - 0.05


def test_a_payload_is_a_share_of_the_whole_robot(scene):
    ones = np.ones((1, scene.model.nbody))
    inertials = vary_inertials(scene.model, ones, np.array([0.5]), np.zeros((1, 3)))
    assert inertials["body_subtreemass"][0, 1] == pytest.approx(1.5 * 12.743, abs=1e-2)
