"""The fixtures that every folder of tests shares."""

import zlib

import numpy as np
import pytest

import mp_mlir as mp
from cpus import TARGETS

pytest.register_assert_rewrite("bags", "generators.generated", "oracle", "row_ops")


@pytest.fixture(scope="session", autouse=True)
def _compile_afresh(tmp_path_factory):
    """Leaves the user's kernel cache alone, and verifies the IR after every pass."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MP_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        patch.setenv("MP_VERIFY_EACH", "1")
        # The simulator runs PTX, so a cubin would only cost time.
        patch.setenv("MP_PTXAS", "")
        yield


@pytest.fixture(autouse=True)
def _restore_threads():
    yield
    mp.set_num_threads(None)


@pytest.fixture(params=TARGETS)
def target(request):
    if not mp.target_runs_here(request.param):
        pytest.skip(f"this CPU cannot run {request.param}")
    return request.param


@pytest.fixture(params=["x86-64", "x86-64-v3", "host"])
def row_target(request):
    """One target for each width of vectors, for the tests that compile many row programs."""
    # Without AVX-512, the host's vectors are no wider than those of x86-64-v3.
    if request.param == "x86-64-v3" and not mp.target_runs_here("x86-64-v4"):
        pytest.skip("this CPU cannot run x86-64-v4")
    return request.param


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that a test draws the same alone as in a full run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
