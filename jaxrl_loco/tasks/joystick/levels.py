"""The terrain curriculum: a robot's tile depends on how far it got in its last episode."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxrl_loco.mdp.terms import Intervention
from jaxrl_loco.mdp.views import Situation
from jaxrl_loco.physics.ground import RoughGround
from jaxrl_loco.physics.rotations import about_z
from jaxrl_loco.physics.terrain import Terrain
from jaxrl_loco.tasks.joystick.commands import QUARTER

_GOOD, _POOR = 0.65, 0.35  # shares of the commanded distance


class TerrainProgress(struct.PyTreeNode):
    """One robot's tile, and how this episode has gone. It is `task_state["terrain"]`."""

    level: jax.Array
    kind: jax.Array
    asked: jax.Array  # m that it has been told to go
    made: jax.Array  # m that it has gone that way
    farthest: jax.Array  # m from its tile's middle, along x or y
    fell: jax.Array

    @classmethod
    def at(cls, level: jax.Array, kind: jax.Array) -> "TerrainProgress":
        zero = jnp.zeros(level.shape)
        return cls(level, kind, zero, zero, zero, zero > 0)


class Levels:
    """Its methods are the terms of a joystick task on rough ground."""

    def __init__(self, terrain: Terrain, approach_angle: float | None = None) -> None:
        self._approach_angle = approach_angle
        self._terrain = terrain
        self._is_flat = np.array(terrain.kinds) == "flat"

    def first(self, count: int, seed: int) -> TerrainProgress:
        kinds = np.random.default_rng([seed, 2]).integers(len(self._is_flat), size=count)
        return TerrainProgress.at(jnp.zeros(count, int), jnp.asarray(kinds))

    def next_level(self, last: TerrainProgress, any_level: jax.Array) -> jax.Array:
        """A robot that passes the top level goes to any level, so that none is forgotten."""
        is_far = last.farthest > self._terrain.crossing / 2
        failed = last.fell | ((last.asked > 1) & (last.made < _POOR * last.asked))
        passed = is_far & (last.made > _GOOD * last.asked)
        level = jnp.where(failed, jnp.maximum(last.level - 1, 0), last.level + passed)
        level = jnp.where(level < self._terrain.levels, level, any_level)
        return jnp.where(jnp.asarray(self._is_flat)[last.kind], 0, level)

    def place(self, s: Situation, key: jax.Array) -> Intervention:
        """Move a robot from the origin to its next tile, facing any way that it may."""
        last = _progress(s)
        share, turns = jax.random.uniform(key, (2,))
        level = self.next_level(last, (share * self._terrain.levels).astype(int))
        xy = _ground(s).middle(level, last.kind)
        heading = 2 * jnp.pi * turns
        if self._approach_angle is not None:
            side, aside = jnp.divmod(4 * turns, 1)
            heading = side * QUARTER + self._approach_angle * (2 * aside - 1)
        heading *= ~jnp.asarray(np.array(self._terrain.kinds) == "course")[last.kind]
        return Intervention(
            base_pos=jnp.append(xy, s.base_pos[2] + s.ground.height(xy)),
            base_quat=about_z(heading),
            task_state={"terrain": TerrainProgress.at(level, last.kind)},
        )

    def record_progress(self, s: Situation) -> Intervention:
        progress = _progress(s)
        speed = jnp.linalg.norm(s.command[:2])
        along = (s.base_vel[:2] * s.command[:2]).sum() / jnp.maximum(speed, 1e-6)
        away = jnp.abs(s.base_pos[:2] - _ground(s).middle(progress.level, progress.kind)).max()
        progress = progress.replace(
            asked=progress.asked + s.control_dt * speed,
            made=progress.made + s.control_dt * along,
            farthest=jnp.maximum(progress.farthest, away),
            fell=s.fallen,
        )
        return Intervention(task_state={"terrain": progress})

    def level(self, s: Situation) -> jax.Array:
        return _progress(s).level

    def roughness(self, s: Situation) -> jax.Array:
        """Return its tile's share of the top level's sizes."""
        is_flat = jnp.asarray(self._is_flat)[_progress(s).kind]
        return jnp.where(is_flat, 0, (self.level(s) + 1) / self._terrain.levels)

    def is_at_edge(self, s: Situation) -> jax.Array:
        """Of the field; or of its own tile, for a robot that is sent across that."""
        at_edge = _ground(s).is_at_edge(s.base_pos[:2])
        if self._approach_angle is None:
            return at_edge
        is_across = _progress(s).farthest > self._terrain.tile_size / 2
        return at_edge | (is_across & (self.roughness(s) > 0))


def _progress(s: Situation) -> TerrainProgress:
    progress = s.task_state["terrain"]
    assert isinstance(progress, TerrainProgress)
    return progress


def _ground(s: Situation) -> RoughGround:
    assert isinstance(s.ground, RoughGround)
    return s.ground
