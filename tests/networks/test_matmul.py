import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from jaxrl_loco.networks.matmul import dense_elu, matmul
from jaxrl_loco.simd import library

pytestmark = pytest.mark.jax_sensitive


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("build", library.instruction_sets())
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 1, 32), (13, 7, 64), (509, 401, 96), (5, 3, 12), (4, 0, 32)]
)
def test_the_products_are_numpys(rows, depth, columns, build, monkeypatch):
    monkeypatch.setattr(library, "instruction_sets", lambda: [build])
    left, right, bias = normal((rows, depth), (depth, columns), columns)
    product = left.astype(float) @ right
    np.testing.assert_allclose(matmul(left, right), product, atol=2e-4)
    np.testing.assert_allclose(matmul(left.T, right, transposed=True), product, atol=2e-4)
    expected = np.where(product + bias > 0, product + bias, np.expm1(product + bias))
    np.testing.assert_allclose(dense_elu(left, right, bias), expected, atol=2e-4)


def test_the_elu_is_exact_to_rounding_and_keeps_a_nan():
    x = np.float32([*np.linspace(-30, 3, 1001), -1e30, -np.inf, np.inf, np.nan])[:, None]
    found = dense_elu(x, np.ones((1, 32), np.float32), np.zeros(32, np.float32))[:, :1]
    np.testing.assert_allclose(found, np.where(x > 0, x, np.expm1(x)), rtol=0, atol=3e-7)


def test_a_row_has_the_same_bits_alone_as_among_enough_for_every_thread():
    left, right, bias = normal((1000, 200), (200, 128), 128)
    among = jax.jit(dense_elu)(left, right, bias)
    np.testing.assert_array_equal(dense_elu(left[777:778], right, bias), among[777:778])


def test_gradients_are_those_of_plain_jax_and_come_from_the_kernel():
    operands = normal((9, 32), (32, 64), 64)
    ours = jax.jit(jax.grad(lambda *xs: jnp.sin(dense_elu(*xs)).sum(), (0, 1, 2)))
    plain = jax.grad(lambda x, w, b: jnp.sin(jax.nn.elu(x @ w + b)).sum(), (0, 1, 2))
    for found, expected in zip(ours(*operands), plain(*operands), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert "dot_general" not in ours.lower(*operands).as_text()


def test_they_can_be_differentiated_twice_in_either_mode():
    x, kernel, bias = (0.1 * x for x in normal((32, 3), (3, 32), 32))
    check_grads(dense_elu, (x, kernel, bias - 1), order=2, eps=1e-2)


def test_they_can_be_vmapped_with_their_gradients():
    xs, kernels, bias = normal((3, 5, 4), (3, 4, 32), 32)
    gradient = jax.grad(lambda kernel, x: dense_elu(x, kernel, bias).sum())
    expected = [gradient(*pair) for pair in zip(kernels, xs, strict=True)]
    np.testing.assert_allclose(jax.vmap(gradient)(kernels, xs), expected, atol=1e-5)


def test_without_the_library_xla_multiplies(monkeypatch):
    monkeypatch.setattr(library, "instruction_sets", list)
    left, right = normal((3, 4), (4, 32))
    np.testing.assert_allclose(matmul(left, right), left @ right, atol=1e-5)
