"""All that one robot carries from a control step to the next."""

import jax
from chex import ArrayTree
from flax import struct

from jaxrl_loco.mdp.calls import TermStates
from jaxrl_loco.mdp.pipeline import PipelineState
from jaxrl_loco.physics.state import Hardware, Inertials, PhysicsState


class EnvParams(struct.PyTreeNode):
    """What makes one robot differ from the others, in all its episodes."""

    inertials: Inertials
    task_state: dict[str, ArrayTree]  # what its first reset sees
    tuned: dict[str, jax.Array] = struct.field(default_factory=dict)  # by curriculum


class RobotState(struct.PyTreeNode):
    physics: PhysicsState
    hardware: Hardware
    delay: jax.Array  # [1] or [J] physics steps
    in_transit: jax.Array  # [D, J] targets on their way to the motors, oldest first
    pipeline: PipelineState
    measured: dict[str, jax.Array]  # each sensor's signal, noise and all
    commands: dict[str, jax.Array]  # each command part's signal
    draws: dict[str, jax.Array]  # what each of those was computed from
    previous_actions: jax.Array  # [2, A], newest first
    air_time: jax.Array  # [F] s
    contact_time: jax.Array  # [F] s
    terms: TermStates
    task_state: dict[str, ArrayTree]
    episode_key: jax.Array  # [2] uint32, for draws that last an episode

    @property
    def signals(self) -> dict[str, jax.Array]:
        """The controller's inputs, for the driven joints and in the base's frame."""
        return self.measured | self.commands
