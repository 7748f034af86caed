"""The joystick: which velocities are asked for, and how often they change."""

from typing import Self

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.tasks.robot.sampling import Uniform
from jaxrl_loco.tasks.robot.views import Situation


@settings
class Commands:
    low: tuple[float, float, float] = setting(
        (-0.6, -0.4, -0.8), "Forward m/s, left m/s, yaw rad/s.", tunable=True
    )
    high: tuple[float, float, float] = setting(
        (1.0, 0.4, 0.8), "Forward m/s, left m/s, yaw rad/s.", tunable=True
    )
    standing_share: float = setting(
        0.1, "Commands that are all zero.", at_least=0, at_most=1, tunable=True
    )
    zero_axis_share: float = setting(
        0.15,
        "The chance that each axis of another command is zero.",
        at_least=0,
        at_most=1,
        tunable=True,
    )
    slow_share: float = setting(
        0.0, "Commands that are scaled by a uniform factor from 0 to 1.", at_least=0, at_most=1
    )
    rough_speed: float | None = setting(
        None, "The most speed that is asked for off flat ground, m/s.", above=0
    )
    most_cornering: float | None = setting(
        None, "Turns are slowed to keep speed times yaw rate under this, m/s^2.", above=0
    )
    hold_seconds: float | None = setting(
        4.0,
        "The mean time between changes; None holds one for a whole episode.",
        above=0,
        tunable=True,
    )

    @classmethod
    def always(cls, command: tuple[float, float, float]) -> Self:
        return cls(
            low=command, high=command, standing_share=0, zero_axis_share=0, hold_seconds=None
        )

    def check(self) -> None:
        if any(low > high for low, high in zip(self.low, self.high, strict=True)):
            raise InputError(f"low {self.low} exceeds high {self.high}. Lower it, or raise high.")


def command_ranges(config: Commands) -> dict[str, Uniform]:
    ranges = {
        "velocity": Uniform(config.low, config.high),
        "axis": Uniform(shape=3),
        "stand": Uniform(),
        "change": Uniform(),
    }
    return ranges | ({"slow": Uniform()} if config.slow_share else {})


def new_command(config: Commands, drawn: dict[str, jax.Array], roughness: jax.Array) -> jax.Array:
    command = jnp.asarray(drawn["velocity"])
    if config.slow_share:
        command *= jnp.minimum(drawn["slow"] / config.slow_share, 1)
    if config.rough_speed:
        slowing = jnp.minimum(config.rough_speed / _speed(command), 1)
        command = command.at[:2].multiply(jnp.where(roughness > 0, slowing, 1))
    command = within_cornering(config, command)
    zero = (drawn["axis"] < config.zero_axis_share) | (drawn["stand"] < config.standing_share)
    return jnp.where(zero, 0.0, command)


def within_cornering(config: Commands, command: jax.Array) -> jax.Array:
    if not config.most_cornering:
        return command
    fastest = config.most_cornering / _speed(command)
    return command.at[2].set(jnp.clip(command[2], -fastest, fastest))


def next_command(
    config: Commands, s: Situation, drawn: dict[str, jax.Array], dt: float
) -> jax.Array:
    if config.hold_seconds is None:
        return s.command
    changes = drawn["change"] < dt / config.hold_seconds
    return jnp.where(changes, new_command(config, drawn, s.roughness), s.command)


def _speed(command: jax.Array) -> jax.Array:
    return jnp.maximum(jnp.linalg.norm(command[:2]), 1e-6)
