"""The layers between a network's normalised input and its output."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxrl_loco.errors import users_code
from jaxrl_loco.networks.activations import ACTIVATIONS
from jaxrl_loco.networks.dense import Arithmetic, Dense
from jaxrl_loco.networks.memory import Memory, Recurrent
from jaxrl_loco.networks.settings import Convolutions

# What a user's encoder gives besides its features, and the estimator's output.
Extras = dict[str, jax.Array]
ESTIMATE = "networks/estimate"

_ENCODER_FIX = "Give a Flax linen class, or a function of no arguments that makes such a module."


class Inputs(NamedTuple):
    """What a torso reads, with time as the first axis."""

    vector: jax.Array  # [T, ..., F]
    images: dict[str, jax.Array]  # each [T, ..., H, W, C]
    start: jax.Array  # [T, ...] bool: an episode's first step
    action: jax.Array | None = None  # [T, ..., A], for a critic of actions
    truth: jax.Array | None = None  # [T, ..., E], which the estimator estimates
    is_taught: jax.Array | None = None  # [T, ..., 1] bool: that takes the estimate's place
    agent: jax.Array | None = None  # [T, ..., K] one-hot, where teams have networks of their own


class Torso(nn.Module):
    convolutions: Convolutions
    encoder: Callable[[], nn.Module] | None
    cell: str
    memory_sizes: tuple[int, ...]
    sizes: tuple[int, ...]
    blocks: int
    activation: str
    arithmetic: Arithmetic
    outputs: int
    output_gain: float
    layer_norm: bool = False
    estimator_sizes: tuple[int, ...] = ()  # its hidden layers, and then its output

    @nn.compact
    def __call__(self, memory: Memory, inputs: Inputs) -> tuple[Memory, jax.Array, Extras]:
        """From the memory before the first step, to the memory and the output after each."""
        x, extras = self._encode(inputs)
        memories = jnp.zeros((*x.shape[:-1], 0))
        if self.memory_sizes:
            recurrent = Recurrent(self.cell, self.memory_sizes, name="memory")
            memories, recalled = recurrent(memory, x, inputs.start)
            x = jnp.concatenate([x, recalled], axis=-1)  # What is in sight need not be remembered.
        if self.estimator_sizes:
            extras = extras | {ESTIMATE: (estimate := self._estimate(x))}
            if self._is_training:  # It learns from the truth alone, and not from rewards.
                estimate = jax.lax.stop_gradient(estimate)
            if inputs.truth is not None and inputs.is_taught is not None:
                estimate = jnp.where(inputs.is_taught, inputs.truth, estimate)
            x = jnp.concatenate([x, estimate], axis=-1)
        if inputs.action is not None:
            x = jnp.concatenate([x, inputs.action], axis=-1)
        for index, size in enumerate(self.sizes):
            fused = None if self.layer_norm else self.activation
            x = Dense(size, activation=fused, arithmetic=self.arithmetic, name=f"hidden_{index}")(x)
            if self.layer_norm:
                x = ACTIVATIONS[self.activation](nn.LayerNorm(name=f"norm_{index}")(x))
        if self.blocks:
            x = self._refine(x)
        # The output layer stays in float32, since a probability ratio would magnify its rounding.
        return memories, Dense(self.outputs, self.output_gain, name="output")(x), extras

    @property
    def _is_training(self) -> bool:
        return self.has_rng("dropout")

    def _estimate(self, x: jax.Array) -> jax.Array:
        """A concurrent state estimator (Ji et al., 2022)."""
        *hidden, outputs = self.estimator_sizes
        for index, size in enumerate(hidden):
            x = Dense(size, 1.0, self.activation, self.arithmetic, name=f"estimator_{index}")(x)
        return Dense(outputs, 0.1, name=f"estimator_{len(hidden)}")(x)

    def _refine(self, x: jax.Array) -> jax.Array:
        """Apply pre-norm residual blocks, as SimBa and FlashSAC do."""
        width = x.shape[-1]
        for name in (f"block_{index}" for index in range(self.blocks)):
            y = nn.RMSNorm(name=f"{name}_norm")(x)
            y = Dense(4 * width, 1.0, self.activation, self.arithmetic, name=f"{name}_wide")(y)
            x += Dense(width, 1.0, None, self.arithmetic, name=f"{name}_narrow")(y)
        return nn.RMSNorm(name="blocks_norm")(x)

    def _encode(self, inputs: Inputs) -> tuple[jax.Array, Extras]:
        with users_code("An encoder could not be made", _ENCODER_FIX):
            encoder: Any = self.encoder() if self.encoder else None
            if encoder and encoder.name != "encoder":  # Flax would store it under its class's name.
                encoder = encoder.copy(name="encoder")
        wanted = inspect.signature(type(encoder).__call__).parameters if encoder else {}
        x = inputs.vector
        if "images" not in wanted:
            features = [self._convolve(name, image) for name, image in inputs.images.items()]
            x = jnp.concatenate([x, *features], axis=-1)
        if encoder is None:
            return x, {}

        # The user's module sees one plain batch.
        batch = inputs.start.shape
        x, images = jax.tree.map(
            lambda x: x.reshape(inputs.start.size, *x.shape[len(batch) :]), (x, inputs.images)
        )
        offered = {"images": images, "train": self._is_training}
        with users_code(f"The encoder {type(encoder).__name__} failed", _ENCODER_FIX):
            result = encoder(x, **{name: x for name, x in offered.items() if name in wanted})
        result = result if isinstance(result, tuple) else (result, {})
        return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), result)

    def _convolve(self, name: str, x: jax.Array) -> jax.Array:
        for index, (channels, kernel, stride) in enumerate(self.convolutions):
            x = nn.Conv(channels, (kernel, kernel), stride, name=f"convolution_{name}_{index}")(x)
            x = ACTIVATIONS[self.activation](x)
        return x.reshape(*x.shape[:-3], -1)
