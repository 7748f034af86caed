"""Tiny environments, each of which one feature alone can solve."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_loco import PPO, Config, Networks, PureJax, fit, override


class Recall:
    """A sign is shown on the first step alone. Naming it on the fourth gives 1."""

    action_choices = (2,)

    def reset(self, key):
        state = jax.random.bernoulli(key), jnp.int32(0)
        return state, self.observe(*state)

    def step(self, state, action, key):
        sign, time = state
        reward = (time == 3) & (action[0] == sign)
        return (sign, time + 1), self.observe(sign, time + 1), reward, time == 3

    def observe(self, sign, time):
        return {"cue": jnp.array([(time == 0) * (2 * sign - 1), time]), "privileged_sign": sign}


class Spot:
    """A picture has one bright pixel. Naming its column gives 1, or choosing 4 if told to pass."""

    action_choices = (5,)

    def reset(self, key):
        row, column, passes = jax.random.randint(key, 3, 0, jnp.array([4, 4, 2]))
        picture = jnp.zeros((8, 8, 1), jnp.uint8).at[2 * row, 2 * column].set(255)
        return jnp.where(passes, 4, column), {"picture": picture, "passes": passes}

    def step(self, answer, action, key):
        return *self.reset(key), action[0] == answer, True


class Reach:
    """It shows a place. Its action gives 1, less the squared distance from there."""

    action_size = 1

    def reset(self, key):
        place = jax.random.uniform(key, (1,), minval=-0.8, maxval=0.8)
        return place, place

    def step(self, place, action, key):
        miss = jnp.abs(action - place)[0]
        return *self.reset(key), 1 - miss**2, False, {"miss": miss}


def toy_config(env, algorithm=None, steps=20_000, changes=None):
    config = Config(
        task=PureJax(env, episode_steps=10) if isinstance(env, type) else env,
        algorithm=algorithm or PPO(rollout_steps=8, epochs=2, learning_rate=0.01),
        networks=Networks(actor_sizes=(16,), critic_sizes=(16,)),
        total_steps=steps,
        num_envs=32,
        checkpoint_every=10_000,
        log_to=(),
    )
    return override(config, changes or {})


def learn(config, tag="episode/return", **options):
    """The run, and the tag's mean over the last three iterations that have it."""
    rows = []
    run = fit(config, on_iteration=rows.append, quiet=True, **options)
    return run, np.mean([row[tag] for row in rows if tag in row][-3:])
