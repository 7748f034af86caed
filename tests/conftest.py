import gc
import os

import jax
import pytest
from hypothesis import settings

import jaxrl_loco
from jaxrl_loco.runtime import devices
from tests.small import small_config

# Most of the tests' time goes on tracing and compiling, and little on running.
gc.set_threshold(100_000)
devices.omit_source_lines()
os.environ["XLA_FLAGS"] = (
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes "
    "--xla_cpu_parallel_codegen_split_count=1"
)
if jax.__version_info__ < (0, 11):
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"

# As the commands have it, before SciPy loads its BLAS. SOAP's rounding depends on the thread count.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def share_compilations(tmp_path_factory):
    """Between tests, workers and commands, and not in the user's own cache."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")
    devices.cache_compilations()


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """Six iterations of APPO, with history, a window and SOAP. Tests that change it take a copy."""
    changes = {"task.observations.sensors.history": 3, "algorithm.window": 2}
    config = small_config("appo_go1", changes | {"algorithm.soap": True})
    return jaxrl_loco.fit(config, run_dir=tmp_path_factory.mktemp("é run"), quiet=True)
