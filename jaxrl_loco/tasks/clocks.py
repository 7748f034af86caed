"""The built-in trajectory generators."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxrl_loco.config.schema import built_in
from jaxrl_loco.mdp.views import Senses, Tick


@built_in
def gait(
    s: Senses,
    state: jax.Array,
    frequency: ArrayLike = 2.5,
    assist: ArrayLike = 1.0,
    moving: ArrayLike = True,
    stops: bool = True,
    offsets: ArrayLike | None = None,
) -> tuple[Tick, jax.Array]:
    """Step in place, at `frequency` strides a second, by `assist` times `robot.lift`.

    Unless it is `moving`, the feet stay down, and if it `stops`, so does its phase. `offsets` take
    the place of `robot.gait_offsets`.
    """
    moving = jnp.asarray(moving)
    foot_phases = state + jnp.asarray(s.gait_offsets if offsets is None else offsets)
    swing = moving * jnp.maximum(jnp.sin(2 * jnp.pi * foot_phases), 0)
    neutral = s.home + assist * s.lift * swing[np.array(s.joint_feet)]
    phase = state + frequency * s.control_dt
    phase -= jnp.floor(phase)
    return Tick(neutral, state, moving, swing), jnp.where(moving, phase, 0.0) if stops else phase
