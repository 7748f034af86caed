"""What a researcher can do with terms, by public names alone."""

import json
from importlib.util import find_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import (
    CommandPart,
    Curriculum,
    Event,
    InputError,
    InteractiveEnv,
    Intervention,
    Metric,
    ObservationGroup,
    ObservationTerm,
    Randomisation,
    Reset,
    Reward,
    Termination,
    evaluate_run,
    export_run,
    fit,
    load_config,
    load_controller,
    override,
    resume,
)
from jaxrl_loco.robots.catalogue import robot_spec
from jaxrl_loco.tasks import commands, curricula, events, observations, resets, rewards
from tests.small import BATCH, assert_same_run, read_checkpoint, read_metrics, small_config

WEIGHT = 12.743 * 9.81
PLAIN = {
    "task.randomisation": Randomisation(
        mass_scale=(1, 1), payload_share=(0, 0), gain_scale=(1, 1), action_delay=(0, 0),
        push_speed=0, start_speed=0, start_pose_offset=0,
    ),
    "task.commands.standing_share": 1,
}  # fmt: skip
TROTTING = PLAIN | {"task.standing_below": None}


def by_hand(changes):
    return InteractiveEnv(load_config("ppo_go1", PLAIN | changes))


def play(env, steps, action=0.0):
    return [env.step(action) for _ in range(steps)]


def test_a_term_reads_joints_actions_poses_and_heading():
    facing_y = Reset(lambda s: Intervention(base_quat=(1, 0, 0, 1)))
    ahead = Metric(lambda s: s.body_poses("FL_hip").pos[0, 0])
    scales = (0.1, 0.2, 0.3) * 4
    env = by_hand(
        {"task.resets.turn": facing_y, "task.metrics.hip": ahead, "task.action_scale": scales}
    )
    _, before, now = (env.step(x) for x in (0.1, 0.2, 0.3))
    s = now.situation
    np.testing.assert_allclose(s.previous_actions[:, 0], [0.2, 0.1], 1e-6)
    np.testing.assert_allclose(s.joint_acc, (s.joint_vel - before.situation.joint_vel) / 0.02, 1e-4)
    np.testing.assert_allclose(s.joint_limits[s.joints("FL_calf_joint")], [[-2.818, -0.888]])
    assert s.heading == pytest.approx(np.pi / 2, abs=0.01)
    assert now.metrics["task/hip"] == pytest.approx(0.1881, abs=0.003)
    with pytest.raises(InputError, match="only if a term of the task does"):
        s.contact_force("trunk")

    s = play(env, 60, 0.3)[-1].situation  # At rest, torque = kp (target - angle).
    np.testing.assert_allclose(
        s.joint_pos + s.joint_torque / 35 - s.home, np.multiply(scales, 0.3), atol=3e-3
    )


def test_the_base_is_the_first_body_even_if_its_model_does_not_name_it():
    model = robot_spec("go1").to_xml().replace('<body name="trunk"', "<body")
    env = by_hand({"robot.model": model, "physics.self_collision": False})
    assert env.step().situation.body_names[:2] == ("body 1", "FR_hip")


def test_the_usual_touchdown_reward_is_paid_and_a_term_keeps_its_state():
    def count(s, state):
        return state[0], state + jnp.array([1, 0])

    usual = Reward(lambda s: (s.air_time * s.foot_contact).sum(), 1.0)
    counter = Metric(count, initial_state=(10, 0))
    env = by_hand(TROTTING | {"task.rewards.air": usual, "task.metrics.count": counter})
    steps = play(env, 60)
    assert [x.metrics["task/count"] for x in steps[:3]] == [10, 11, 12]

    down = np.array([x.situation.foot_contact for x in steps[20:]])
    lands = 1 + np.argmax(down[1:, 0] & ~down[:-1, 0] & (np.arange(39) > 15))
    flight = 0.02 * np.argmax(down[:lands, 0][::-1])
    s = steps[20 + lands].situation
    assert flight > 0.05 and s.touchdown[0] and s.air_time[0] == pytest.approx(flight)
    assert steps[20 + lands].metrics["reward/air"] >= s.air_time[0]
    later = steps[21 + lands].situation
    assert (later.air_time[0], later.contact_time[0]) == (0, pytest.approx(0.04))
    env.reset()
    assert env.step().metrics["task/count"] == 10


@pytest.mark.parametrize(
    "backend",
    [
        "native",
        "mjx",
        pytest.param(
            "warp",
            marks=[
                pytest.mark.exhaustive,
                pytest.mark.skipif(not find_spec("warp"), reason="no warp"),
            ],
        ),
    ],
)
def test_forces_and_self_contacts_on_every_back_end(backend):
    changes = {
        "physics.backend": backend,
        "physics.self_collision": True,
        "physics.friction_cone": "pyramidal",
        "task.events.load": Event(lambda s: Intervention(force=(10, 0, -30))),
        "task.metrics.up": Metric(lambda s: s.foot_force[:, 2].sum()),
        "task.metrics.along": Metric(lambda s: s.contact_force("*_calf")[:, 0].sum()),
        "task.metrics.shins": Metric(rewards.collision, {"bodies": "*_calf"}),
        "task.metrics.knocks": Metric(rewards.self_collision),
    }
    env = by_hand(changes)
    settled = play(env, 80)[-1].metrics
    assert settled["task/up"] == pytest.approx(WEIGHT + 30, rel=0.02)
    assert settled["task/along"] == pytest.approx(-10, abs=1)
    assert settled["task/shins"] == settled["task/knocks"] == 0

    crossed = play(env, 40, np.array([2.5, 0, 0, -2.5, 0, 0] * 2))
    assert max(x.metrics["task/knocks"] for x in crossed) >= 1


@pytest.mark.parametrize(("collide", "least", "most"), [(False, 0.8, 0.9), (True, 0.1, 0.6)])
def test_legs_pass_through_each_other_only_without_self_collision(collide, least, most):
    hang = Event(
        lambda s: Intervention(base_pos=(0, 0, 1), base_quat=(1, 0, 0, 0), base_vel=(0, 0, 0))
    )
    env = by_hand(
        {"physics.self_collision": collide, "task.events.hang": hang, "task.rewards.torque": None}
    )
    inwards = np.array([1, 0, 0, -1, 0, 0] * 2)
    for share in np.linspace(0, 2.8, 60):
        s = env.step(share * inwards).situation
    assert least < s.joint_pos[0] < most


def test_the_policy_sees_an_events_command_before_it_is_rewarded_by_it():
    def count(s, state):
        return Intervention(draws={"turn": state + 1}), state + 1

    seen = ObservationTerm(observations.command_part, params={"name": "turn"})
    changes = {
        "task.command_parts.turn": CommandPart(commands.as_drawn, 0.0, 0.0),
        "task.observations.turn": ObservationGroup({"turn": seen}, privileged=True),
        "task.events.count": Event(count),
        "task.metrics.turn": Metric(lambda s: s.part("turn")[0]),
    }
    steps = play(by_hand(changes), 3)
    assert [x.observation["turn"][0] for x in steps] == [1, 2, 3]
    assert [x.metrics["task/turn"] for x in steps] == [0, 1, 2]


def test_a_force_lasts_as_long_as_it_is_asked_to():
    def once(s, state):
        return Intervention(force=jnp.array([127.43, 0, 0]) * (state == 0)), state + 1

    high = Reset(lambda s: Intervention(base_pos=(0, 0, 50)))
    env = by_hand({"task.resets.high": high, "task.events.shove": Event(once)})
    places = np.array([x.situation.base_pos[0] for x in play(env, 60)])
    # 127.43 N on 12.743 kg for one step of 20 ms, and the legs swing for a while.
    assert places[0] == pytest.approx(0, abs=1e-3)
    assert (places[-1] - places[9]) / 1.0 == pytest.approx(0.2, abs=0.03)

    rare = Event(lambda s: Intervention(force=(0, 0, WEIGHT)), every_seconds=1, lasts_seconds=0.2)
    env = by_hand({"task.resets.high": high, "task.events.lift": rare})
    falling = np.array([x.situation.base_pos[2] for x in play(env, 150)])
    is_lifted = np.abs(np.diff(falling, 2)) < 0.3 * 9.81 * 0.02**2
    assert 9 <= is_lifted.sum() <= 70 and np.convolve(is_lifted, np.ones(9)).max() == 9


def test_getting_up_is_a_config_and_is_evaluated_from_its_own_starts():
    changes = {
        "task.resets.fallen": Reset(resets.fallen),
        "task.terminations": {"late": Termination(lambda s: s.base_height > 9)},
        "task.rewards": {"upright": Reward(rewards.upright, 1.0)},
        "task.metrics.up": Metric(rewards.upright),
        "physics.contacts": "all",
        "total_steps": BATCH,
    }
    config = small_config("ppo_go1", changes)
    run = fit(config, quiet=True)
    assert read_metrics(run)[0]["task/up"] < 0.3
    results = evaluate_run(run, conditions=["nominal"], episodes=4)["nominal"]
    assert results["falls"] == 0 and results["up"] < 0.6


def smoothed_gyro(s, state):
    return state, 0.9 * state + 0.1 * s.gyro


def test_command_parts_and_a_terms_state_reach_the_export():
    def swap(x):
        return x[::-1]

    terms = "task.observations.sensors.terms"
    changes = {
        "task.command_parts.height": CommandPart(
            commands.as_drawn, 0.2, 0.3, "same", hold_seconds=0.1
        ),
        "task.command_parts.heading": CommandPart(commands.heading_error, -3, 3, "negated"),
        "task.command_parts.side": CommandPart(commands.one_hot, 0, 2, swap),
        f"{terms}.height": ObservationTerm(observations.command_part, "same", {"name": "height"}),
        f"{terms}.heading": ObservationTerm(
            observations.command_part, "negated", {"name": "heading"}
        ),
        f"{terms}.side": ObservationTerm(observations.command_part, swap, {"name": "side"}),
        f"{terms}.smooth": ObservationTerm(smoothed_gyro, "rotation", initial_state=(0, 1, 0)),
        "task.metrics.height": Metric(lambda s: s.command_parts["height"][0]),
        "total_steps": BATCH,
    }
    run = fit(small_config("ppo_go1", changes), quiet=True)
    assert 0.22 < read_metrics(run)[0]["task/height"] < 0.28
    assert max(export_run(run, "out").values()) < 1e-5
    assert "float side[2];" in Path("out/controller.h").read_text()
    assert "OTHER_SIGNALS 3" in Path("out/controller.h").read_text()

    controller = load_controller("out/controller.onnx")
    signals = {name: np.zeros(size) for name, size in controller.signal_sizes.items()}
    assert {name: len(signals[name]) for name in ("height", "heading", "side")} == {
        "height": 1,
        "heading": 1,
        "side": 2,
    }
    state, low = controller.step(controller.initial_state(), signals | {"gyro": [5, 0, 0]})
    _, high = controller.step(
        controller.initial_state(), signals | {"gyro": [5, 0, 0], "height": [0.3]}
    )
    assert np.abs(high - low).max() > 1e-5
    np.testing.assert_allclose(state[-3:], [0.5, -0.1, 0], atol=1e-6)
    assert (
        evaluate_run("out/controller.onnx", conditions=["nominal"], episodes=1)["nominal"]["height"]
        is None
    )


def test_curricula_move_commands_pushes_and_weights_and_survive_a_resume():
    def every_other(p, state):
        return p.value + state % 2, state + 1

    by_steps = {"until": 4 * BATCH}
    earned = {"metric": "reward/wage", "above": 2.5, "rate": 0.5}
    changes = {
        "task.rewards.wage": Reward(lambda s: 1, 5.0),
        "task.metrics.asked": Metric(lambda s: s.command[0]),
        "task.events.kick": Event(events.kick, {"speed": 0.0}),
        "task.commands.low": (0, 0, 0),
        "task.commands.hold_seconds": 0.02,
        "task.curricula": {
            "wage": Curriculum(curricula.by_steps, "task.rewards.wage.weight", 1.0, by_steps),
            "speed": Curriculum(curricula.by_success, "task.commands.high", (0, 0, 0), earned),
            "push": Curriculum(every_other, "task.randomisation.push_speed", 0.0),
            "kick": Curriculum(curricula.by_steps, "task.events.kick.params.speed", 0.1, by_steps),
        },
    }
    config = small_config("appo_go1", changes)
    whole = fit(config, quiet=True)
    rows = read_metrics(whole)
    # A rollout runs one iteration ahead of the learner.
    assert [row["reward/wage"] for row in rows] == pytest.approx([1, 1, 2, 3, 4, 5])
    assert [row["curriculum/speed_0"] for row in rows] == [0, 0, 0, 0.5, 1, 1]
    assert [row["task/asked"] > 0 for row in rows] == [False] * 5 + [True]
    assert [row["curriculum/push"] for row in rows] == [0, 1, 1, 2, 2, 3]

    half = fit(override(config, {"total_steps": 3 * BATCH}), quiet=True)
    assert_same_run(resume(half, {"total_steps": 6 * BATCH}, quiet=True), whole)


def test_an_iteration_in_which_no_episode_ends_is_no_success():
    no_falls = {"metric": "episode/fall_rate", "below": 0.1}
    changes = {
        "task.episode_seconds": 1000.0,
        "task.terminations": {},
        "task.curricula.x": Curriculum(
            curricula.by_success, "task.rewards.tilt.weight", 0, no_falls
        ),
    }
    follows = Curriculum(lambda p: p.metrics["episode/return"], "task.rewards.bounce.weight", -2)
    rows = read_metrics(
        fit(small_config("ppo_go1", changes | {"task.curricula.y": follows}), quiet=True)
    )
    assert {(row["curriculum/x"], row["curriculum/y"]) for row in rows} == {(0, -2)}


def test_a_new_term_with_a_key_leaves_every_other_draw_as_it_was():
    noise = Metric(lambda s, key: jax.random.uniform(key))
    plain, more = (
        play(InteractiveEnv(load_config("ppo_go1", changes)), 3)
        for changes in ({}, {"task.metrics.a": noise, "task.metrics.b": noise})
    )
    np.testing.assert_allclose(
        plain[-1].observation["sensors"], more[-1].observation["sensors"], atol=1e-5
    )
    assert len({x.metrics[tag] for x in more for tag in ("task/a", "task/b")}) == 6


def test_each_termination_is_counted_and_one_may_be_a_time_out():
    def third_step(s, state):
        return state == 2, state + 1

    changes = {"task.terminations.third": Termination(third_step, time_out=True)}
    run = fit(small_config("ppo_go1", changes | {"total_steps": 2 * BATCH}), quiet=True)
    row = read_metrics(run)[-1]
    assert (row["termination/third"], row["termination/tipped"]) == (1, 0)
    assert (row["episode/length"], row["episode/fall_rate"]) == (3, 0)
    assert row["policy/std"] == pytest.approx(0.45, abs=0.02)
    assert "actors:state:episodes:state:terms:terminations:third" in read_checkpoint(run)
    assert json.loads((run.path / "config.json").read_text())["fingerprints"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.rewards.torque.params.joints": "FL_claf_joint"}, "Did you mean 'FL_calf_joint'"),
        (
            {"task.rewards.hit": Reward(rewards.collision, 1, {"bodies": "tunk"})},
            "Did you mean 'trunk'",
        ),
        (
            {
                "task.rewards.hit": Reward(rewards.self_collision, 1),
                "physics.self_collision": False,
            },
            "physics.self_collision=True",
        ),
        ({"task.rewards.foot_lift.params.height": "tall"}, "must be a finite number"),
        ({"task.resets.x": Reset(lambda s: s.gyro)}, "Return an Intervention"),
        ({"task.resets.x": Reset(events.push)}, "Make it an Event"),
        ({"task.events.x": Event(lambda s: Intervention(joint_pos=(1, 2)))}, r"Give \(12,\)"),
        ({"task.metrics.x": Metric(lambda s, state: 1)}, r"Return \(value, next_state\)"),
        (
            {"task.command_parts.state": CommandPart(commands.as_drawn, 0, 1)},
            "cannot name a signal",
        ),
        ({"task.action_scale": (0.1, 0.2)}, "has 2 values"),
        ({"task.action_scale": (0.1,) + (0.2,) * 11}, "left and right"),
        (
            {"task.curricula.x": Curriculum(curricula.by_steps, "task.control_dt", 1)},
            "no number that can change",
        ),
        (
            {"task.curricula.x": Curriculum(curricula.by_steps, "task.commands.high", 1)},
            "as many values",
        ),
        (
            {
                "task.curricula.x": Curriculum(
                    curricula.by_steps, "task.randomisation.push_speed", -1
                )
            },
            "at least 0",
        ),
        (
            {
                "task.curricula.x": Curriculum(
                    curricula.by_success,
                    "task.rewards.tilt.weight",
                    0,
                    {"metric": "reward/tlit", "above": 0},
                )
            },
            "Did you mean 'reward/tilt'",
        ),
        (
            {"task.observations.sensors.terms.command.mirror": "vector"},
            "terms.command does not.*mirror='command'",
        ),
        (
            {"task.command_parts.turn": CommandPart(commands.heading_error, -3, 3, "same")},
            "command_parts.turn does not",
        ),
        ({"task.observations.sensors.terms.gyro.mirror": lambda x: 2 * x}, "is no mirror"),
        (
            {
                "task.observations.sensors.terms.x": ObservationTerm(
                    lambda s: s.joint_pos[0], "negated"
                )
            },
            "terms.x does not",
        ),
    ],
)
def test_a_mistake_is_named_before_a_run_is_made(changes, message):
    with pytest.raises(InputError, match=message):
        fit(small_config("ppo_go1", changes), quiet=True)
    assert not Path("runs").exists()


def test_a_gate_multiplies_a_reward_by_anothers_unweighted_value():
    terms = {"cost": Reward(lambda s: 2.0, -1.0, gate="goal"), "goal": Reward(lambda s: 0.25, 8.0)}
    assert by_hand({"task.rewards": terms}).step(0.0).reward == pytest.approx(0.02 * (2 - 0.5))
    with pytest.raises(InputError, match=r"'gaol', is no reward.*'goal'"):
        load_config("ppo_go1", {"task.rewards": terms, "task.rewards.cost.gate": "gaol"})
