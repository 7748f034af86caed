"""Actions, actuators and engines of a user's own."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import (
    Action,
    Actuator,
    EngineOutput,
    InputError,
    InteractiveEnv,
    Intervention,
    Motors,
    Reset,
    export_run,
    fit,
    go1,
    load_config,
    load_controller,
    resume,
)
from jaxrl_loco.hardware.control.controller import RobotController
from jaxrl_loco.hardware.control.onnx_file import OnnxFile
from jaxrl_loco.mdp.actuation import delayed
from jaxrl_loco.tasks import actions, actuators
from jaxrl_loco.tasks.conditions import NOMINAL
from tests.small import BATCH, pipeline_of, read_metrics, small_config

KEY = jax.random.key(0)
IN_THE_AIR = {
    "task.randomisation": NOMINAL,
    "task.randomisation.start_pose_offset": 0,
    "task.randomisation.start_speed": 0,
    "task.gait_assist": 0,
    "task.limit_targets": False,
    "task.resets.high": Reset(lambda s: Intervention(base_pos=(0, 0, 9))),
    "networks.symmetric": False,
}
KNEE = 5.0 * (np.arange(12) == 2)


def first_step(changes, action):
    return InteractiveEnv(load_config("ppo_go1", IN_THE_AIR | changes)).step(action).situation


def motors(**given):
    fields = dict.fromkeys(("target", "joint_pos", "joint_vel", "torque"), 0) | {"kp": 30, "kd": 2}
    arrays = np.broadcast_arrays(*map(np.float32, (fields | given).values()))
    return Motors(
        **dict(zip(fields, arrays, strict=True)),
        torque_limits=np.array([[-20, 20]]),
        physics_dt=0.01,
    )


@pytest.mark.parametrize("backend", ["simd", "native"])
def test_the_pd_actuator_is_the_engines_own_even_where_it_saturates(backend):
    action = np.linspace(-0.5, 0.5, 12) + KNEE
    own, engines = (
        first_step({"physics.backend": backend, "task.actuators": table}, action)
        for table in ({"pd": Actuator(actuators.pd)}, {})
    )
    assert engines.peak_torque[2] == pytest.approx(35.55) and engines.joint_vel[2] > 30
    np.testing.assert_allclose(own.joint_vel, engines.joint_vel, atol=0.02)


def test_a_motor_has_all_its_torque_up_to_the_corner_and_none_at_its_top_speed():
    m = motors(torque=99, joint_vel=[-30, 0, 12, 16, 20, 25])
    torque = actuators.speed_curve(m, top_speed=20, corner_share=0.6)
    np.testing.assert_allclose(torque, [20, 20, 20, 10, 0, 0], atol=1e-5)


@pytest.mark.parametrize("timestep", [0.01, 0.002])
def test_a_motor_never_drives_its_joint_past_its_top_speed(timestep):
    s = first_step({"robot.top_speed": {"*_calf": 20}, "physics.timestep": timestep}, KNEE)
    assert s.peak_torque[2] == pytest.approx(35.55, rel=1e-3) and 15 < s.joint_vel[2] < 20


def test_backlash_gives_no_torque_within_its_gap():
    m = motors(target=[0.009, -0.009, 0.03, -0.03], joint_vel=1)
    np.testing.assert_allclose(actuators.backlash(m, KEY, gap=0.02), [0, 0, -1.4, -2.6], atol=1e-5)


def test_an_actuator_net_reads_errors_and_speeds_newest_first():
    weights = (1, 2, 3, 4, 0.5, 10, -1)
    m = motors(target=[1.0], joint_vel=0.25)
    torque, state = actuators.network(m, np.float32([[2, -1]]), weights, sizes=(4, 1, 1))
    assert torque[0] == pytest.approx(10 * 4 / 5 - 1) and state.tolist() == [[1, 0.25]]


def test_strength_torque_limit_and_delay_are_drawn_for_each_joint_that_is_named():
    changes = {
        "task.control_dt": 0.01,
        "task.randomisation.strength_scale": {"*_hip": (0.5, 0.9)},
        "task.randomisation.torque_limit_scale": {"*_calf": (0.2, 0.4)},
        "task.randomisation.joint_delay": {"*_thigh": (0.0, 0.02)},
    }
    env = load_config("ppo_go1", IN_THE_AIR | changes).build_env()
    env_params = env.draw_params(0, 200)
    state, _ = jax.jit(env.reset)(env_params, KEY)
    action = np.tile([1.0, 1, 5], (200, 4))
    torque = jax.jit(env.step_in_detail)(env_params, state, action, KEY)[2].joint_torque
    for shares, low, high in [
        (torque[:, ::3] / 10.5, 0.5, 0.9),
        (torque[:, 2::3] / 35.55, 0.2, 0.4),
    ]:
        np.testing.assert_allclose([shares.min(), shares.max()], [low, high], atol=0.01)
        assert abs(np.corrcoef(shares[:, 0], shares[:, 1])[0, 1]) < 0.2
    assert set(state.delay[:, 1].tolist()) == {0, 1, 2} and not state.delay[:, ::3].any()
    np.testing.assert_allclose(torque[:, 1], 10.5 * (state.delay[:, 1] == 0), atol=1e-3)


def test_each_joint_has_its_own_place_in_the_delay_line():
    line = jnp.array([[1.0, 10], [2, 20]])
    assert delayed(line, jnp.array([3.0, 30]), jnp.array([0, 2]), 2)[1].tolist() == [
        [3, 10],
        [3, 20],
    ]


def test_torque_targets_reach_the_motors_and_no_position_loop_will_run_them():
    direct = {"task.actuators.knees": Actuator(actuators.torque, "*_calf")}
    s = first_step(direct | {"task.action_scale": {"*_calf": 4.0}}, 0.5)
    np.testing.assert_allclose(s.joint_torque[2::3], 2, atol=1e-4)

    export_run(fit(small_config("ppo_go1", direct | {"total_steps": BATCH}), quiet=True), "out")
    controller = load_controller("out/controller.onnx")
    assert controller.kp.tolist() == [35, 35, 0] * 4 and len(controller.torque_joints) == 4
    assert not list(Path("out").glob("robot_loop*"))
    with pytest.raises(InputError, match="gives torques"):
        RobotController.from_onnx(OnnxFile(Path("out/controller.onnx")))


def test_entries_share_the_action_and_the_other_joints_keep_the_usual_one():
    table = {
        "knees": Action(actions.relative, "*_calf", {"scale": 0.1}, mirror="joints", high=2.0),
        "hips": Action(lambda s, action: jnp.full(4, action[0]), "*_hip", size=1, mirror="negated"),
    }
    pipeline = pipeline_of(load_config("ppo_go1", {"task.actions": table, "task.gait_assist": 0}))
    signals = {name: jnp.full(shape, -1.5) for name, shape in pipeline.signal_shapes.items()}
    action = jnp.array([1, 1, 1, 1, 1, 2, 3, 4, 0.25])
    targets = pipeline.act(pipeline.initial_state(), action, signals)[1]
    np.testing.assert_allclose(targets[::3], 0.25)
    np.testing.assert_allclose(targets[1::3], np.add(go1().home[1::3], 0.3), 1e-6)
    np.testing.assert_allclose(targets[2::3], [-1.4, -1.3, -1.3, -1.3], 1e-6)
    assert pipeline.action_space.mirror(np.arange(9.0)).tolist() == [1, 0, 3, 2, 5, 4, 7, 6, -8]


def puppet(scene):
    """An engine whose joints are wherever they are told to be, on a base that stays put."""

    def engine(state, inertials, hardware, targets):
        state = state.replace(qpos=state.qpos.at[:, scene.joint_qpos].set(targets[:, -1]))
        sensor_data = jnp.zeros((len(targets), scene.model.nsensordata))
        return EngineOutput(state, sensor_data, peak_torque=0 * hardware.kp, troubles={})

    return engine


def test_an_engine_of_ones_own_trains_and_is_asked_for_again_to_resume():
    s = first_step({"physics.engine": puppet}, 1.0)
    np.testing.assert_allclose(s.joint_pos - s.home, 0.3, atol=1e-6)

    config = small_config("ppo_go1", {"physics.engine": puppet, "total_steps": BATCH})
    run = fit(config, quiet=True).path
    with pytest.raises(InputError, match="your own function 'puppet'"):
        resume(run, {"total_steps": 2 * BATCH}, quiet=True)
    rows = read_metrics(resume(run, {"total_steps": 2 * BATCH}, config=config, quiet=True))
    assert [row["reward/torque"] for row in rows] == [0, 0]
