"""The joystick: which velocities are asked for, and how often they change."""

from typing import Self

import jax
import jax.numpy as jnp

from jaxrl_loco.config.schema import setting, settings
from jaxrl_loco.errors import InputError
from jaxrl_loco.mdp.terms import CommandPart, Interval
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.tasks.commands import heading_error

QUARTER = jnp.pi / 2  # rad between a tile's sides

_STALE_SECONDS = 0.3  # without a frame, after which `run_robot` zeroes the command
_APPROACH_GAIN = 1.0  # 1/s
_APPROACH_SLOWING = 0.6  # the most, as a share of the speed


@settings
class Commands:
    low: tuple[float, float, float] = setting(
        (-0.6, -0.4, -0.8), "Forward m/s, left m/s, yaw rad/s.", tunable=True
    )
    high: tuple[float, float, float] = setting(
        (1.0, 0.4, 0.8), "Forward m/s, left m/s, yaw rad/s.", tunable=True
    )
    standing_share: float = setting(
        0.1, "Fraction of all-zero commands.", at_least=0, at_most=1, tunable=True
    )
    zero_axis_share: float = setting(
        0.15,
        "Probability of zeroing each axis of other commands.",
        at_least=0,
        at_most=1,
        tunable=True,
    )
    slow_share: float = setting(
        0.0, "Fraction of commands scaled by U(0, 1).", at_least=0, at_most=1
    )
    rough_speed: float | None = setting(
        None, "Maximum commanded speed on rough terrain, m/s.", above=0
    )
    approach_angle: float | None = setting(
        None,
        "On rough terrain, command walking forwards within this angle of head-on, rad.",
        at_least=0,
        at_most=0.78,
    )
    stopping_share: float = setting(
        0.0,
        "Fraction of approaches that stop. Above 0, they also stop while the picture is stale.",
        at_least=0,
        at_most=1,
    )
    most_cornering: float | None = setting(
        None, "Cap on speed times yaw rate, m/s^2; limits the yaw rate.", above=0
    )
    heading_share: float = setting(
        0.0, "Fraction of commands that track a sampled heading.", at_least=0, at_most=1
    )
    heading_gain: float = setting(0.5, "Yaw rate per heading error, 1/s.", above=0)
    hold_seconds: Interval | None = setting(
        4.0,
        "Resampling time, s: a mean or a uniform range; None is per episode.",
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
        command = jnp.where(is_zero, 0.0, self.within_cornering(command))
        if self.approach_angle is None:
            return command
        across = self._across(s, slow, turns)
        if self.stopping_share:
            # Not by a blank picture: a robot would bury its camera, to be paid for standing.
            is_stale = s.camera is not None and s.sensor("depth_outage") > _STALE_SECONDS
            across = jnp.where((stand < self.stopping_share) | is_stale, 0.0, across)
        return jnp.where(s.roughness > 0, across, command)

    def _across(self, s: Situation, pace: jax.Array, side: jax.Array) -> jax.Array:
        """A camera cannot see to the side or behind, so obstacles are met head on."""
        assert self.approach_angle is not None
        wanted = jnp.round(s.heading / QUARTER) * QUARTER + self.approach_angle * (2 * side - 1)
        turn = jnp.clip(_APPROACH_GAIN * (wanted - s.heading), self.low[2], self.high[2])
        speed = (self.rough_speed or self.high[0]) * (1 - _APPROACH_SLOWING * pace**2)
        return jnp.stack([jnp.maximum(speed, self.low[0]), 0, turn])

    def within_cornering(self, command: jax.Array) -> jax.Array:
        if not self.most_cornering:
            return command
        fastest = self.most_cornering / _speed(command)
        return command.at[2].set(jnp.clip(command[2], -fastest, fastest))


def _speed(command: jax.Array) -> jax.Array:
    return jnp.maximum(jnp.linalg.norm(command[:2]), 1e-6)
