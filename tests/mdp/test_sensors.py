import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import onnxruntime
import pytest

from jaxrl_loco import (
    Event,
    InputError,
    InteractiveEnv,
    Intervention,
    Metric,
    Networks,
    ObservationGroup,
    ObservationTerm,
    Sensor,
    Space,
    export_run,
    fit,
    load_config,
    load_controller,
)
from jaxrl_loco.networks.actor_critic import Actor
from jaxrl_loco.networks.spaces import Mirror
from jaxrl_loco.tasks import observations, rewards, sensors
from jaxrl_loco.tasks.conditions import NOMINAL
from tests.small import BATCH, small_config


def count(s, state):
    return state, state + 1


def by_hand(changes):
    return InteractiveEnv(load_config("ppo_go1", {"task.randomisation": NOMINAL} | changes))


def test_a_sensor_is_as_late_as_rare_and_as_noisy_as_it_says():
    table = {
        "now": Sensor(count),
        "late": Sensor(count, latency=0.03),
        "rare": Sensor(count, hz=20.0),
        "biased": Sensor(lambda s: jnp.zeros(200), (200,), bias=0.5),
        "noisy": Sensor(lambda s: jnp.zeros(200), (200,), noise=0.5),
        "doubled": Sensor(count, noise=lambda value, key: 2 * value),
    }
    env = by_hand({"task.sensors": table})
    steps = [env.step() for _ in range(8)]
    seen = {name: np.array([x.signals[name] for x in steps]).squeeze() for name in table}
    assert seen["now"].tolist() == [1, 2, 3, 4, 5, 6, 7, 8] == (seen["doubled"] / 2).tolist()
    np.testing.assert_allclose(seen["late"], np.maximum(seen["now"] - 1.5, 0), atol=1e-5)
    assert seen["rare"].tolist() == [0, 0, 3, 3, 5, 5, 5, 8]  # Due at 2.5, 5 and 7.5 steps.
    assert steps[-1].situation.sensor("late") == 8

    assert not np.ptp(seen["biased"], axis=0).any() and np.ptp(seen["noisy"], axis=0).all()
    for name in ("biased", "noisy"):
        np.testing.assert_allclose([seen[name].min(), seen[name].max()], [-0.5, 0.5], atol=0.03)


def test_commands_and_events_can_recur_at_uniform_intervals():
    def note(s, state):
        return Intervention(friction=jnp.array([1 + state, 0.02])), state + 1

    changes = {"task.commands.hold_seconds": (0.1, 0.2), "task.commands.standing_share": 0}
    env = by_hand(changes | {"task.events.note": Event(note, every_seconds=(0.06, 0.06))})
    steps = [env.step() for _ in range(150)]
    commands = np.array([x.signals["command"] for x in steps])
    gaps = np.diff(np.flatnonzero(np.diff(commands, axis=0).any(axis=1)))
    assert gaps.min() >= 5 and gaps.max() <= 10 and len(set(gaps)) > 3
    assert [x.situation.friction[0] for x in steps[3:10]] == [1, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize("backend", ["simd", "native"])
def test_angular_momentum_and_a_links_spin_are_mujocos(backend):
    changes = {
        "physics.backend": backend,
        "physics.timestep": 0.02,  # So that sensors, a physics step old, are of the state before.
        "task.metrics.a": Metric(rewards.angular_momentum),
        "task.metrics.b": Metric(rewards.body_wobble, {"bodies": "FL_calf"}),
    }
    env = by_hand(changes)
    before, s = (env.step(np.linspace(-1, 1, 12)).situation for _ in range(2))
    data = mujoco.MjData(env.model)
    data.qpos = [*before.base_pos, *before.base_quat, *before.joint_pos]
    data.qvel[3:] = [*before.gyro, *before.joint_vel]
    mujoco.mj_forward(env.model, data)
    mujoco.mj_subtreeVel(env.model, data)
    assert np.linalg.norm(s.angular_momentum) > 0.01
    np.testing.assert_allclose(s.angular_momentum, data.subtree_angmom[1], atol=1e-4)
    np.testing.assert_allclose(s.body_spins("FL_calf")[0], data.body("FL_calf").cvel[:3], atol=1e-4)


def picture(s):
    """Rows ahead, and columns from the left."""
    return s.base_height + jnp.outer(jnp.arange(6.0), jnp.linspace(1, -1, 8)) * s.gravity[1]


def test_a_picture_keeps_its_shape_through_the_encoder_to_the_export():
    seen = {"depth": ObservationTerm(observations.sensor, "image", {"name": "depth"})}
    changes = {
        "task.sensors.depth": Sensor(picture, (6, 8), hz=25.0, latency=0.02),
        "task.sensors.base_vel": Sensor(sensors.reading, (3,), {"name": "base_vel"}, noise=0.1),
        "task.observations.camera": ObservationGroup(seen, image=True, history=2),
        "networks.actor_convolutions": ((2, 3, 2),),
        "networks.critic_convolutions": ((2, 3, 2),),
        "total_steps": BATCH,
    }
    run = fit(small_config("ppo_go1", changes), quiet=True)
    assert max(export_run(run, "out").values()) < 1e-5
    inputs = onnxruntime.InferenceSession("out/controller.onnx").get_inputs()
    assert {x.name: x.shape for x in inputs if x.name in ("depth", "base_vel")} == {
        "depth": [1, 6, 8],
        "base_vel": [1, 3],
    }
    controller = load_controller("out/controller.onnx")
    signals = {name: np.zeros(shape) for name, shape in controller.signal_shapes.items()}
    dark, bright = (
        controller.step(controller.initial_state(), signals | {"depth": np.full((6, 8), x)})[1]
        for x in (0, 5)
    )
    assert np.abs(dark - bright).max() > 1e-5


def test_a_symmetric_actor_mirrors_its_action_with_its_picture():
    same, swap = Mirror(np.arange(1), np.ones(1)), Mirror(np.array([1, 0]), np.ones(2))
    actor = Actor(Networks(), {"camera": Space(1, same, image=(6, 8))}, Space(2, swap))
    weights = actor.init(jax.random.key(0))
    image = np.random.default_rng(0).normal(size=(6, 8, 1))
    action, of_flipped = (
        actor.step(weights, actor.first_memory(), {"camera": x}, False).policy.mode()
        for x in (image, image[:, ::-1])
    )
    assert abs(action[0] - action[1]) > 1e-5
    np.testing.assert_allclose(of_flipped, action[::-1], atol=1e-7)
    with pytest.raises(InputError, match="mirror image of all"):
        Actor(Networks(), {"camera": Space(1, image=(6, 8))}, Space(2, swap))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.sensors.x": Sensor(lambda s: s.gyro, (4,))}, r"shape \(3,\). Give \(4,\)"),
        ({"task.sensors.int": Sensor(count)}, "cannot name a signal"),
        (
            {
                "task.sensors.x": Sensor(count, privileged=True),
                "task.observations.sensors.terms.x": ObservationTerm(lambda s: s.sensor("x")),
            },
            "Senses has no sensor 'x'",
        ),
    ],
)
def test_a_wrong_sensor_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_config("ppo_go1", changes).build_env()
