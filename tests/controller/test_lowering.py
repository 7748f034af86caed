import ctypes
import subprocess
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from jax import lax

from jaxrl_loco import InputError
from jaxrl_loco.controller.export.lowering import lower
from jaxrl_loco.controller.export.to_c import to_c
from jaxrl_loco.controller.export.to_onnx import to_onnx

pytestmark = pytest.mark.jax_sensitive

TABLE = np.arange(20, dtype=np.float32).reshape(5, 4) ** 2


def flax_layer(layer, shape):
    params = layer.init(jax.random.key(0), jnp.zeros(shape))
    return lambda x: layer.apply(params, x.reshape(shape))


def functions():
    """What users' terms and networks are likely to be made of."""
    unary = "abs floor ceil round exp exp2 expm1 sin cos arctan sinh cosh tanh sign square"
    activations = "relu elu gelu silu sigmoid softplus softmax leaky_relu hard_tanh"
    return [
        *(getattr(jnp, name) for name in unary.split()),
        *(getattr(jax.nn, name) for name in activations.split()),
        lambda x: jnp.arcsin(x / 9) + jnp.arccos(x / 9) + jnp.tan(x / 9) + lax.erf(x),
        lambda x: jnp.log1p(x**2) + jnp.abs(x) ** 0.3 + lax.rsqrt(1 + x**4) + (9 + x) ** -2,
        lambda x: jnp.arctan2(x[:6], x[6:]),
        lambda x: x % 0.7 + x.astype(int) // 2 + lax.round(x),
        lambda x: jnp.where((x > 0) & ~(x >= 1) | (x != x[::-1]) ^ (x <= -1), x, -2.0),
        lambda x: jnp.stack([(x > 1).any(), (x > -9).all(), jnp.isfinite(x).all()]),
        lambda x: jnp.stack([x.argmax(), x.argmin(), x.std(), (x / 2).prod(), x.min()]),
        lambda x: jnp.linalg.norm(x.reshape(3, 4), axis=0),
        lambda x: jnp.cumsum(x.reshape(3, 4), axis=0),
        lambda x: jnp.cross(x[:3], x[3:6]),
        lambda x: jnp.einsum("bij,bkj->bik", x.reshape(2, 2, 3), x[::-1].reshape(2, 2, 3)),
        lambda x: jnp.pad(jnp.roll(jnp.tile(x[np.array([5, 0, 5])], 2), 1), 1, constant_values=7),
        lambda x: x.at[2].set(1).at[np.array([0, 7])].add(x[3:5]).at[4:6].set(x[:2]),
        lambda x: jnp.asarray(TABLE)[jnp.abs(3 * x[0]).astype(int)],
        lambda x: jnp.asarray(TABLE)[jnp.abs(x[:3]).astype(int), 1:3],
        lambda x: x[x.argmax()] + lax.clamp(-0.5, x, 0.5),
        lambda x: lax.switch((x[0] + 1).astype(int), [jnp.sin, jnp.cos, jnp.negative], x),
        lambda x: jnp.append(*lax.scan(lambda c, y: (c * y + x[0], c), 1.0, x / 2, reverse=True)),
        lambda x: jnp.ones(2),
        flax_layer(nn.LayerNorm(), (3, 4)),
        flax_layer(nn.Conv(4, (3,), strides=2, feature_group_count=2), (1, 6, 2)),
        flax_layer(nn.Conv(2, (2, 2), kernel_dilation=(1, 2)), (3, 4, 1)),
        flax_layer(nn.MultiHeadAttention(2), (3, 4)),
        flax_layer(nn.RNN(nn.GRUCell(3)), (1, 3, 4)),
    ]


def test_onnx_and_c_compute_what_jax_does():
    parts = functions()

    def step(inputs):
        results = [jnp.ravel(part(inputs["x"])).astype(float) for part in parts]
        return {"joint_targets": jnp.concatenate(results), "next_state": inputs["state"]}

    program = lower(step, {"x": 12, "state": 1})
    session = onnxruntime.InferenceSession(to_onnx(program, {"x": (12,), "state": (1,)}, {}))
    size = program.outputs["joint_targets"].size
    facts = dict.fromkeys(("kp", "kd", "home", "start_pose", "damping_kd"), (0,))
    facts |= {"joint_names": ["j"] * size, "joint_limits": [(-1, 1)], "command_range": None}
    facts |= {"control_dt": 1.0, "memory_size": 0, "imu_quat": (1, 0, 0, 0), "wheels": ()}
    for name, text in to_c(program, facts, "test", "controller").items():
        Path(name).write_text(text)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "controller.c", "-lm", "-o", "c.so"], check=True)
    in_c, in_jax = ctypes.CDLL(str(Path("c.so").absolute())).controller_step, jax.jit(step)

    state, targets = np.zeros(1, np.float32), np.zeros(size, np.float32)
    for x in np.random.default_rng(0).normal(0, 1.5, (20, 12)).astype(np.float32):
        expected = in_jax({"x": x, "state": state})["joint_targets"]
        (from_onnx,), _ = session.run(None, {"x": x[None], "state": state[None]})
        in_c(state.ctypes, x.ctypes, targets.ctypes)
        np.testing.assert_allclose(from_onnx, expected, rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(targets, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (jnp.sort, "'sort'"),
        (lambda x: x.astype(int) & 3, "'bitwise and'"),
        (lambda x: lax.while_loop(lambda y: y[0] < 9, jnp.exp, x), "'while'"),
        (lambda x: x.at[x.argmax()].set(0), "place that varies"),
        (lambda x: x.at[np.array([1, 1])].add(x[:2]), "repeated places"),
    ],
)
def test_an_operation_that_cannot_be_exported_is_refused_by_name_and_place(function, name):
    with pytest.raises(InputError, match=f"{name}.* at .*test_lowering.py"):
        lower(lambda inputs: {"y": function(inputs["x"])}, {"x": 3})
