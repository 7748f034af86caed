"""The joystick: which velocities are asked for, and how often they change."""

from typing import Self

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import CommandPart, Interval
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.tasks.commands import heading_error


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
    heading_share: float = setting(
        0.0, "Commands whose yaw rate steers to a drawn heading.", at_least=0, at_most=1
    )
    heading_gain: float = setting(0.5, "That yaw rate, over the heading's error, 1/s.", above=0)
    hold_seconds: Interval | None = setting(
        4.0,
        "The time between changes: a mean, or a uniform range; None is a whole episode.",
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

    def part(self) -> CommandPart:
        """Its draw is a velocity, and then the chances that `shape` goes by."""
        low, high = (*self.low, *[0.0] * 7), (*self.high, *[1.0] * 7)
        return CommandPart(self.shape, low, high, "command", hold_seconds=self.hold_seconds, size=3)

    def shape(self, s: Situation, drawn: jax.Array) -> jax.Array:
        command, axes, (stand, slow, steer, turns) = jnp.split(drawn, [3, 6])
        if self.slow_share:
            command *= jnp.minimum(slow / self.slow_share, 1)
        if self.rough_speed:
            slowing = jnp.minimum(self.rough_speed / _speed(command), 1)
            command = command.at[:2].multiply(jnp.where(s.roughness > 0, slowing, 1))
        if self.heading_share:
            error = heading_error(s, 2 * jnp.pi * turns)
            steering = jnp.clip(self.heading_gain * error, self.low[2], self.high[2])
            command = command.at[2].set(jnp.where(steer < self.heading_share, steering, command[2]))
        is_zero = (axes < self.zero_axis_share) | (stand < self.standing_share)
        return jnp.where(is_zero, 0.0, self.within_cornering(command))

    def within_cornering(self, command: jax.Array) -> jax.Array:
        if not self.most_cornering:
            return command
        fastest = self.most_cornering / _speed(command)
        return command.at[2].set(jnp.clip(command[2], -fastest, fastest))


def _speed(command: jax.Array) -> jax.Array:
    return jnp.maximum(jnp.linalg.norm(command[:2]), 1e-6)
