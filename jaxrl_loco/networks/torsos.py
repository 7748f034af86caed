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

# What a user's encoder gives besides its features.
Extras = dict[str, jax.Array]

_ENCODER_FIX = "Give a Flax linen class, or a function of no arguments that makes such a module."


class Inputs(NamedTuple):
    """Time-major."""

    vector: jax.Array  # [T, ..., F]
    images: dict[str, jax.Array]  # each [T, ..., H, W, C]
    start: jax.Array  # [T, ...] bool: an episode's first step
    action: jax.Array | None = None  # [T, ..., A], for a critic of actions


class Torso(nn.Module):
    convolutions: Convolutions
    encoder: Callable[[], nn.Module] | None
    cell: str
    memory_sizes: tuple[int, ...]
    sizes: tuple[int, ...]
    activation: str
    arithmetic: Arithmetic
    outputs: int
    output_gain: float
    layer_norm: bool = False

    @nn.compact
    def __call__(self, memory: Memory, inputs: Inputs) -> tuple[Memory, jax.Array, Extras]:
        """From the memory before the first step, to the memory and the output after each."""
        x, extras = self._encode(inputs)
        memories = jnp.zeros((*x.shape[:-1], 0))
        if self.memory_sizes:
            recurrent = Recurrent(self.cell, self.memory_sizes, name="memory")
            memories, recalled = recurrent(memory, x, inputs.start)
            x = jnp.concatenate([x, recalled], axis=-1)  # What is in sight need not be remembered.
        if inputs.action is not None:
            x = jnp.concatenate([x, inputs.action], axis=-1)
        for index, size in enumerate(self.sizes):
            fused = None if self.layer_norm else self.activation
            x = Dense(size, activation=fused, arithmetic=self.arithmetic, name=f"hidden_{index}")(x)
            if self.layer_norm:
                x = ACTIVATIONS[self.activation](nn.LayerNorm(name=f"norm_{index}")(x))
        # The output layer stays in float32, since a probability ratio would magnify its rounding.
        return memories, Dense(self.outputs, self.output_gain, name="output")(x), extras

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
        offered = {"images": images, "train": self.has_rng("dropout")}
        with users_code(f"The encoder {type(encoder).__name__} failed", _ENCODER_FIX):
            result = encoder(x, **{name: x for name, x in offered.items() if name in wanted})
        result = result if isinstance(result, tuple) else (result, {})
        return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), result)

    def _convolve(self, name: str, x: jax.Array) -> jax.Array:
        for index, (channels, kernel, stride) in enumerate(self.convolutions):
            x = nn.Conv(channels, (kernel, kernel), stride, name=f"convolution_{name}_{index}")(x)
            x = ACTIVATIONS[self.activation](x)
        return x.reshape(*x.shape[:-3], -1)
