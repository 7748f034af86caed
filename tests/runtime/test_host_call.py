import jax
import numpy as np
import pytest

from jaxrl_loco.runtime.host_call import call_host

pytestmark = pytest.mark.jax_sensitive


def test_pytrees_of_any_type_go_in_and_come_out():
    def on_host(pair, nothing):
        return {"sum": pair[0].sum(axis=1) + nothing.sum(), "odd": pair[1] % 2 == 1}

    like = {"sum": np.zeros(2, np.float32), "odd": np.zeros(3, bool)}
    call = jax.jit(lambda x, n: call_host("sums", on_host, like, (x.T, n), x[:0]))
    result = call(np.float32([[1, 2], [3, 4], [5, 6]]), np.int32([7, 8, 9]))
    assert (result["sum"].tolist(), result["odd"].tolist()) == ([9, 12], [True, False, True])


def test_a_failure_on_the_host_is_raised_to_the_caller():
    with pytest.raises(Exception, match="ZeroDivisionError"):
        jax.jit(lambda x: call_host("fails", lambda x: 1 / 0, x, x))(1.0).block_until_ready()
