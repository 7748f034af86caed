"""An actuator net: the Go1's motors are a network, fitted to a log. Copy this file anywhere.

python -m jaxrl_loco.train --config=actuator_net.py

The run stores the net's weights, so it resumes, evaluates and exports without this file.
"""

import flax.linen as nn
import jax
import numpy as np
import optax
from chex import ArrayTree

from jaxrl_loco import Actuator, Config, load_config
from jaxrl_loco.tasks import actuators

SIZES = (4, 16, 1)
UNITS = np.array([0.3, 8.0, 0.3, 8.0])  # of the inputs, as the fit scales them
TORQUE = 10.0  # N m, likewise


def motor_log() -> tuple[np.ndarray, np.ndarray]:
    """Position error and speed, now and one physics step ago [N, 4], and the torque [N].

    Put your robot's log here. This one is made up: a PD loop that lags, and saturates softly.
    """
    rng = np.random.default_rng(0)
    now = rng.normal(0, UNITS[:2], (4096, 2))
    before = now + rng.normal(0, UNITS[:2] / 2, (4096, 2))
    wanted = 35 * (0.7 * now[:, 0] + 0.3 * before[:, 0]) - now[:, 1]
    return np.hstack([now, before]), 24 * np.tanh(wanted / 24)


def fit_weights(inputs: np.ndarray, torques: np.ndarray) -> tuple[float, ...]:
    net = nn.Sequential([nn.Dense(SIZES[1]), nn.soft_sign, nn.Dense(1)])
    adam = optax.adam(optax.cosine_decay_schedule(0.03, 2000))

    def descend(_: int, state: tuple[ArrayTree, optax.OptState]) -> tuple:
        def loss(params: dict) -> jax.Array:
            predicted = jax.numpy.ravel(net.apply(params, inputs / UNITS))  # type: ignore[arg-type]
            return optax.l2_loss(predicted, torques / TORQUE).mean()

        change, moments = adam.update(jax.grad(loss)(state[0]), state[1])
        return optax.apply_updates(state[0], change), moments

    first = net.init(jax.random.PRNGKey(0), inputs)
    hidden, last = jax.lax.fori_loop(0, 2000, descend, (first, adam.init(first)))[0][
        "params"
    ].values()
    layers = (
        hidden["kernel"] / UNITS[:, None],
        hidden["bias"],
        TORQUE * last["kernel"],
        TORQUE * last["bias"],
    )
    return tuple(np.concatenate(layers, axis=None).tolist())


def get_config() -> Config:
    net = Actuator(actuators.network, params={"weights": fit_weights(*motor_log()), "sizes": SIZES})
    # The net has no gains to randomise, so its strength varies instead.
    changes = {"task.actuators.net": net, "task.randomisation.strength_scale": (0.85, 1.15)}
    return load_config("appo_go1", changes)
