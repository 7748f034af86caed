"""Motrix against MuJoCo. Their contacts differ, so they agree closely only in the air."""

import dataclasses
import json
import sys
from importlib.util import find_spec

import jax
import mujoco
import numpy as np
import pytest

from jaxrl_loco import InputError, Physics, Terrain, allegro, evaluate, g1, go2
from jaxrl_loco.command_line import exit_status
from jaxrl_loco.physics.engines.motrix import MotrixEngine
from jaxrl_loco.physics.engines.native import NativeEngine
from jaxrl_loco.physics.inertials import vary_inertials
from jaxrl_loco.physics.legged import LeggedScene
from jaxrl_loco.physics.state import Hardware, PhysicsState
from jaxrl_loco.tasks.in_hand.ball import Ball
from jaxrl_loco.tasks.in_hand.scene import HandScene
from tests.small import read_output

needs_motrix = pytest.mark.skipif(not find_spec("motrixsim"), reason="Motrix is not installed")
FINE = Physics(timestep=0.002, contacts="all", self_collision=True, solver_iterations=50)

ROBOTS = 3


def varied(scene, robot, height=0.0, shift=0.02, **options):
    """What an engine takes, but for targets, for robots that differ in all that they can."""
    rng = np.random.default_rng(0)
    model = scene.model
    inertials = vary_inertials(
        model,
        mass_scale=rng.uniform(0.6, 1.4, (ROBOTS, model.nbody)),
        payload=np.linspace(0, 0.3, ROBOTS),
        centre_shift=rng.uniform(-shift, shift, (ROBOTS, 3)),
        armature_scale=rng.uniform(0.5, 2, (ROBOTS, model.nv)),
        friction_scale=rng.uniform(0, 3, (ROBOTS, model.nv)),
        **options,
    )
    scales = np.float32(rng.uniform(0.8, 1.5, (2, ROBOTS, model.nu)))
    driven = robot.only_driven()
    kp = scales[0] * driven.per_joint(driven.kp)
    kd = scales[1] * driven.per_joint(driven.kd)
    qpos = np.tile(scene.home_qpos, (ROBOTS, 1))
    qpos[:, 2] += height
    at_rest = np.zeros((ROBOTS, model.nv), np.float32)
    friction = np.float32([[0.8, 0.02]] * ROBOTS)
    return PhysicsState(qpos, at_rest, at_rest), inertials, Hardware(friction, kp, kd)


def holding(robot, steps):
    return np.tile(np.float32(robot.only_driven().home), (ROBOTS, steps, 1))


def on_both(scene, *arguments):
    engines = MotrixEngine(scene, 1), NativeEngine(scene, 1)
    return [jax.device_get(jax.jit(engine)(*arguments)) for engine in engines]


def readings(scene, output):
    return read_output(scene, output, {})


def odd_joints(spec):
    knee = spec.joint("FL_calf_joint")
    knee.ref = -1.0
    knee.pos = (0.02, 0, 0.01)
    knee.damping[0] = 0.4


@needs_motrix
@pytest.mark.parametrize(("edit", "robot"), [(odd_joints, go2()), (lambda spec: None, g1())])
def test_a_tumbling_robot_moves_and_reads_as_in_mujoco(edit, robot):
    scene = LeggedScene(robot, Physics(timestep=0.002), add_objects=edit)
    state, inertials, hardware = varied(scene, robot, height=1)
    state.qpos[:, 3:7] = (0.8, 0.2, -0.4, 0.5)  # not quite a unit
    state = state.replace(qvel=state.qvel + np.float32(np.arange(scene.model.nv) < 6))
    hardware = hardware.replace(wrench=np.float32([[30, -20, 10, 3, -2, 1]] * ROBOTS))
    targets = holding(robot, 20)
    targets += np.float32(np.random.default_rng(1).uniform(-0.7, 0.7, scene.model.nu))

    motrix, native = on_both(scene, state, inertials, hardware, targets)
    assert np.abs(native.state.qvel).max() > 5
    np.testing.assert_allclose(motrix.state.qpos, native.state.qpos, atol=2e-3)
    np.testing.assert_allclose(motrix.state.qvel, native.state.qvel, atol=0.1)
    np.testing.assert_allclose(motrix.peak_torque, native.peak_torque, atol=0.2)
    np.testing.assert_allclose(motrix.sensor_data, native.sensor_data, atol=0.2)


@needs_motrix
def test_the_floor_bears_each_robots_own_weight():
    scene = LeggedScene(go2(), FINE, requests=["foot_force", "self_contacts", "pose FL_calf"])
    state, inertials, hardware = varied(scene, go2())
    outputs = on_both(scene, state, inertials, hardware, holding(go2(), 500))
    motrix, native = (readings(scene, output) for output in outputs)
    weight = np.outer(inertials["body_mass"].sum(axis=1), [0, 0, 9.81])
    np.testing.assert_allclose(motrix._requested["foot_force"].sum(axis=1), weight, atol=4)
    assert motrix.foot_contact.all() and not motrix._requested["self_contacts"].any()
    poses = [truth._requested["pose FL_calf"][:, :7] for truth in (motrix, native)]
    np.testing.assert_allclose(*poses, atol=0.02)


@needs_motrix
def test_legs_that_cross_push_each_other():
    scene = LeggedScene(go2(), FINE, requests=["self_contacts", "force FL_calf", "force FR_calf"])
    targets = holding(go2(), 200)
    targets[..., [0, 3]] = (0.9, -0.9)
    motrix, native = (
        readings(scene, x) for x in on_both(scene, *varied(scene, go2(), height=5), targets)
    )
    for truth in (motrix, native):
        assert truth._requested["self_contacts"].all() and not truth.foot_contact.any()
        assert (truth._requested["force FL_calf"].sum(axis=1)[:, 1] > 10).all()
        assert (truth._requested["force FR_calf"].sum(axis=1)[:, 1] < -10).all()


@needs_motrix
def test_feet_with_almost_no_friction_slip():
    scene = LeggedScene(go2(), Physics())
    state, inertials, hardware = varied(scene, go2())
    state = state.replace(qvel=state.qvel + np.float32(0.5) * (np.arange(18) == 0))
    hardware.friction[0, 0] = 0.02
    output = MotrixEngine(scene, 1)(state, inertials, hardware, holding(go2(), 50))
    forward = readings(scene, output).foot_vel[..., 0].mean(axis=1)
    # Friction of 0.02 takes 0.1 m/s from the 0.5 in half a second.
    assert forward[0] > 0.3 and (np.abs(forward[1:]) < 0.05).all()


@needs_motrix
def test_robots_stand_on_the_terrain_where_mujoco_has_it():
    terrain = Terrain(("stairs_down", "slope_up", "slope_down"), levels=2, cell_size=0.1)
    scene = LeggedScene(go2(), Physics(), terrain)
    state, inertials, hardware = varied(scene, go2())
    state.qpos[:, :2] = [scene.ground.middle(*tile) for tile in [(1, 0), (0, 1), (0, 2)]]
    heights = scene.ground.height(state.qpos[:, :2])
    assert np.abs(heights).min() > 0.2
    state.qpos[:, 2] += heights
    output = MotrixEngine(scene, 1)(state, inertials, hardware, holding(go2(), 50))
    assert readings(scene, output).foot_contact.all()
    np.testing.assert_allclose(readings(scene, output).foot_height, 0, atol=0.01)


@needs_motrix
def test_a_ball_of_any_size_rests_on_the_floor_beside_a_hand():
    scene = HandScene(allegro(), FINE, Ball())
    ball = scene.model.body("ball").geomadr[0]
    sizes = {ball: np.array([0.5, 1, 1.5])}
    state, inertials, hardware = varied(scene, allegro(), shift=0, size_scales=sizes)
    state.qpos[:, :3] = (1, 0, 0.07)
    scene.model.geom_conaffinity[ball] = 1
    output = MotrixEngine(scene, 1)(state, inertials, hardware, holding(allegro(), 200))
    np.testing.assert_allclose(output.state.qpos[:, 2], [0.02, 0.04, 0.06], atol=0.002)


@needs_motrix
@pytest.mark.parametrize("speed", [np.nan, 1e4])
def test_one_broken_robot_leaves_the_others_and_the_next_step_alone(speed):
    scene = LeggedScene(go2(), Physics())
    step = jax.jit(MotrixEngine(scene, 1))
    state, *others = *varied(scene, go2()), holding(go2(), 10)
    expected = step(state, *others).state.qpos
    qvel = state.qvel.copy()
    qvel[1] = speed
    after = step(state.replace(qvel=qvel), *others).state.qpos
    assert np.isnan(after[1]).all() and np.isfinite(expected).all()
    np.testing.assert_array_equal(after[::2], expected[::2])
    np.testing.assert_array_equal(step(state, *others).state.qpos, expected)


def a_tendon(spec):
    spec.add_tendon(name="spring").wrap_joint("FL_calf_joint", 1.0)


def a_clock(spec):
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CLOCK)


@needs_motrix
@pytest.mark.parametrize(("edit", "message"), [(a_tendon, "tendons"), (a_clock, "clock")])
def test_what_it_cannot_simulate_is_refused(edit, message):
    with pytest.raises(InputError, match=f"{message}.*native"):
        MotrixEngine(LeggedScene(go2(), Physics(), add_objects=edit), 1)


@needs_motrix
def test_what_it_cannot_vary_is_refused():
    scene = LeggedScene(go2(), Physics())
    state, inertials, hardware = varied(scene, go2())
    inertials["dof_damping"] = state.qvel
    with pytest.raises(InputError, match="cannot vary dof_damping"):
        MotrixEngine(scene, 1)(state, inertials, hardware, holding(go2(), 1))


def test_mujocos_solver_settings_are_reported_as_ignored():
    assert "physics.warm_start" in dataclasses.replace(FINE, backend="motrix").ignored()
    assert not FINE.ignored()


@needs_motrix
def test_evaluate_judges_a_run_from_mujoco_on_motrix(small_run, capsys, monkeypatch):
    monkeypatch.setattr(NativeEngine, "__call__", None)
    monkeypatch.setattr("jaxrl_loco.tasks.joystick.measures.SECONDS", 0.5)
    flags = ["--backend=motrix", "--conditions=nominal", "--episodes=2", "--json"]
    assert exit_status(evaluate.main, [f"--run={small_run.path}", *flags]) == 0
    results = json.loads(capsys.readouterr().out)["nominal"]
    assert results["falls"] == 0 and results["return"] > 0


def test_a_missing_motrix_gives_its_install_command(small_run, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "motrixsim", None)
    assert exit_status(evaluate.main, [f"--run={small_run.path}", "--backend=motrix"]) == 2
    printed = capsys.readouterr()
    assert 'pip install --no-deps "motrixsim-core' in printed.err and not printed.out
