import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl_loco import (
    Event,
    FreeBody,
    InputError,
    InteractiveEnv,
    Intervention,
    Metric,
    Object,
    Reset,
    load_config,
)
from jaxrl_loco.tasks import objects, rewards
from jaxrl_loco.tasks.conditions import NOMINAL

STILL = {"task.randomisation": NOMINAL, "task.commands.standing_share": 1}
BOX = {"task.objects.box": Object(objects.box, (2, 0, 0.1), {"size": (0.2,) * 3, "mass": 2.0})}


def test_a_loose_object_is_placed_by_a_reset_and_read_like_any_body():
    thrown = FreeBody(pos=jnp.array([3, 0, 0.1]), vel=jnp.array([0, 1.5, 0]))
    changes = {
        "task.objects.box.params.friction": 0.3,
        "task.resets.throw": Reset(lambda s: Intervention(objects={"box": thrown})),
        "task.metrics.weight": Metric(lambda s: s.contact_force("box")[0, 2]),
        "task.metrics.height": Metric(lambda s: s.body_poses("box").pos[0, 2]),
        "task.metrics.knocks": Metric(rewards.self_collision),
    }
    env = InteractiveEnv(load_config("ppo_go1", STILL | BOX | changes))
    result = [env.step() for _ in range(50)][-1]
    # It slides v^2 / (2 mu g).
    np.testing.assert_allclose(result.situation.objects["box"].pos, [3, 0.382, 0.1], atol=0.04)
    found = [result.metrics[f"task/{name}"] for name in ("weight", "height", "knocks")]
    assert found == pytest.approx([2 * 9.81, 0.1, 0], rel=0.02)


def test_fixed_scenery_is_ground_to_stand_on_in_the_vector_engine():
    changes = {
        "physics.backend": "simd",
        "task.objects.stage": Object(objects.box, (0, 0, 0.1), {"size": (2, 2, 0.2)}, fixed=True),
        "task.resets.up": Reset(lambda s: Intervention(base_pos=s.base_pos.at[2].add(0.2))),
    }
    env = InteractiveEnv(load_config("ppo_go1", STILL | changes))
    s = [env.step() for _ in range(40)][-1].situation
    assert s.foot_contact.all() and s.foot_height == pytest.approx([0.2] * 4, abs=0.02)


def test_a_task_state_outlives_an_episode():
    def count_episodes(s):
        return Intervention(task_state={"episodes": s.task_state.get("episodes", 0.0) + 1})

    env = load_config("ppo_go1", {"task.resets.count": Reset(count_episodes)}).build_env()
    env_params, state = env.draw_params(0, 1), None
    for _ in range(2):
        state, _ = jax.jit(env.reset)(env_params, jax.random.key(0), state)
    assert state.task_state["episodes"] == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.objects.box.params.size": (0.2, 0.0, 0.2)}, "task.objects.box: objects.box failed"),
        ({"task.resets.x": Reset(lambda s: Intervention(objects={"bx": FreeBody()}))}, "'box'"),
        ({"task.events.x": Event(lambda s: Intervention(task_state={"n": 1.0}))}, "no reset has"),
    ],
)
def test_a_wrong_object_or_state_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        load_config("ppo_go1", BOX | changes).build_env()
