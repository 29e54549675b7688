"""The simulator on PTX from Triton and from nvcc, which is known to be right on hardware.

A misreading of the ISA that the simulator shared with our back end would fail here.
"""

import functools
import re

import ml_dtypes
import numpy as np
import pytest

import ptxsim
from cuda_tools import compile_cuda

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

TYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "i8": np.int8,
    "i32": np.int32,
}


@pytest.fixture(scope="module", autouse=True)
def _leave_the_users_cache_alone(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


@triton.jit
def matmul(a, b, c, n, k, m, transposed: tl.constexpr, block_k: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), c.dtype.element_ty)
    for start in range(0, k, block_k):
        across = start + tl.arange(0, block_k)[None, :]
        down = start + tl.arange(0, block_k)[:, None]
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), 0)
        at = columns * k + down if transposed else down * n + columns
        right = tl.load(b + at, (columns < n) & (down < k), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def softmax(x, y, n):
    at = tl.arange(0, 1024)
    row = tl.load(x + tl.program_id(0) * n + at, at < n, -float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + tl.program_id(0) * n + at, powers / tl.sum(powers), at < n)


def compile_triton(function, types, constants, aligned):
    """Gives the PTX and its dynamic shared memory. `aligned` arguments are multiples of 16."""
    signature = dict(
        zip(function.arg_names, [*types, *["constexpr"] * len(constants)], strict=True)
    )
    attributes = {(i,): [["tt.divisibility", 16]] for i in range(aligned)}
    kernel = triton.compile(
        triton.compiler.ASTSource(function, signature, constants, attributes),
        target=triton.backends.compiler.GPUTarget("cuda", 80, 32),
        options={"num_warps": 4, "num_stages": 3},
    )
    return kernel.asm["ptx"], kernel.metadata.shared


@functools.cache
def compile_matmul(operand, total, transposed):
    types = [f"*{operand}", f"*{operand}", f"*{total}", "i32", "i32", "i32"]
    constants = {"transposed": transposed, "block_k": 64 if operand == "i8" else 32}
    return compile_triton(matmul, types, constants, aligned=5)


def multiply(ptx, shared, a, b, total, transposed):
    (m, k), n = a.shape, b.shape[1]
    c = ptxsim.empty((m, n), TYPES[total])
    operands = ptxsim.to_device(a), ptxsim.to_device(b.T if transposed else b)
    # Triton appends two pointers to scratch memory, which these kernels do not use.
    grid = -(-m // 64), -(-n // 64)
    ptxsim.Module(ptx).launch("matmul", grid, 128, *operands, c, n, k, m, 0, 0, shared=shared)
    return c.numpy()


@pytest.mark.parametrize(
    ("operand", "total", "transposed", "largest", "instruction"),
    [
        ("fp16", "fp32", False, 100, "m16n8k16.row.col.f32.f16.f16.f32"),
        ("fp16", "fp16", True, 2, "m16n8k16.row.col.f16.f16.f16.f16"),
        ("bf16", "fp32", True, 100, "m16n8k16.row.col.f32.bf16.bf16.f32"),
        ("i8", "i32", True, 127, "m16n8k32.row.col.satfinite.s32.s8.s8.s32"),
        ("i8", "i32", False, 127, "m16n8k32.row.col.satfinite.s32.s8.s8.s32"),
    ],
)
def test_triton_matmul_is_exact(rng, operand, total, transposed, largest, instruction):
    ptx, shared = compile_matmul(operand, total, transposed)
    a, b = (rng.integers(-largest - 1, largest + 1, shape) for shape in [(70, 208), (208, 80)])
    with ptxsim.count() as counts:
        c = multiply(
            ptx, shared, a.astype(TYPES[operand]), b.astype(TYPES[operand]), total, transposed
        )
    np.testing.assert_array_equal(c, a @ b)
    executed = " ".join(site.text for site in counts.sites)
    for name in [instruction, "ldmatrix", "cp.async.cg", "cp.async.wait_group"]:
        assert name in executed
    # Triton swizzles its tiles so that these have no conflicts.
    assert not any(site.conflicts for site in counts.sites if site.text.startswith("ldmatrix"))


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"bar\.sync\s+0;", "", "race in shared memory"),
        (r"(wait_group\s+\d;\s+)bar\.sync\s+0;", r"\1", "race in shared memory"),
        (r"cp\.async\.wait_group\s+\d;", "", "has not waited for its cp.async"),
        (r"wait_group\s+([1-9]);", lambda m: f"wait_group {int(m[1]) + 1};", "has not waited"),
    ],
    ids=["no barrier", "no barrier after the wait", "no wait", "one group short"],
)
def test_planted_fault_in_triton_matmul_is_caught(pattern, replacement, message):
    ptx, shared = compile_matmul("fp16", "fp32", False)
    broken, edits = re.subn(pattern, replacement, ptx)
    assert edits
    ones = np.ones((64, 256), np.float16)
    with pytest.raises(ptxsim.DriverError, match=message):
        multiply(broken, shared, ones, ones.T, "fp32", False)


def test_triton_softmax(rng):
    ptx, shared = compile_triton(softmax, ["*bf16", "*fp32", "i32"], {}, aligned=2)
    x, y = rng.normal(size=(3, 1001)).astype(TYPES["bf16"]), ptxsim.empty((3, 1001), np.float32)
    ptxsim.Module(ptx).launch("softmax", 3, 128, ptxsim.to_device(x), y, 1001, 0, 0, shared=shared)
    powers = np.exp(x.astype(np.float64))
    # The exponent, of up to 8, is rounded thrice; the sum has 15 levels.
    expected = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(y.numpy(), expected, rtol=(2 * 3 * 8 + 15 + 3) * 2.0**-24)


CUB = """
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

template <typename T, cub::BlockReduceAlgorithm algorithm>
__device__ void reduce(const T *x, T *total, int count) {
  using Reduce = cub::BlockReduce<T, 256, algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  T sum = Reduce(storage).Sum(threadIdx.x < count ? x[threadIdx.x] : T(), count);
  if (threadIdx.x == 0)
    *total = sum;
}

extern "C" {
__global__ void sum_float32(const float *x, float *total, int count) {
  reduce<float, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(x, total, count);
}
__global__ void sum_int32(const int *x, int *total, int count) {
  reduce<int, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(x, total, count);
}
__global__ void sum_float64(const double *x, double *total, int count) {
  reduce<double, cub::BLOCK_REDUCE_RAKING>(x, total, count);
}
__global__ void scan(long long *x) {
  using Scan = cub::BlockScan<long long, 96>;
  __shared__ Scan::TempStorage storage;
  long long value = x[threadIdx.x];
  Scan(storage).InclusiveSum(value, value);
  x[threadIdx.x] = value;
}
__global__ void sort(int4 *x) {
  using Sort = cub::BlockRadixSort<int, 128, 4>;
  __shared__ Sort::TempStorage storage;
  int4 loaded = x[threadIdx.x];
  int keys[] = {loaded.x, loaded.y, loaded.z, loaded.w};
  Sort(storage).Sort(keys);
  x[threadIdx.x] = {keys[0], keys[1], keys[2], keys[3]};
}
}
"""


@pytest.fixture(scope="module")
def cub():
    return compile_cuda(CUB, "sm_80")


def add_up(ptx, x):
    total = ptxsim.empty((), x.dtype)
    ptxsim.Module(ptx).launch(f"sum_{x.dtype}", 1, 256, ptxsim.to_device(x), total, len(x))
    return total.numpy()


@pytest.mark.parametrize("count", [1, 45, 256])
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.float64])
def test_cub_block_reduction(cub, rng, dtype, count):
    x = rng.integers(-1000, 1000, count)
    assert add_up(cub, x.astype(dtype)) == x.sum()


def test_cub_block_scan(cub, rng):
    values = rng.integers(-(2**50), 2**50, 96)
    x = ptxsim.to_device(values)
    ptxsim.Module(cub).launch("scan", 1, 96, x)
    np.testing.assert_array_equal(x.numpy(), values.cumsum())


def test_cub_block_sort(cub, rng):
    keys = rng.integers(-(2**31), 2**31, 512, np.int32)
    x = ptxsim.to_device(keys)
    ptxsim.Module(cub).launch("sort", 1, 128, x)
    np.testing.assert_array_equal(x.numpy(), np.sort(keys))


def test_missing_barrier_in_cub_is_caught_even_where_the_result_would_be_right(cub):
    broken, edits = re.subn(r"bar\.sync\s+0;", "", cub)
    assert edits
    # The warp that adds up the others' sums runs last.
    with ptxsim.device(reverse=True), pytest.raises(ptxsim.DriverError, match="race in shared"):
        add_up(broken, np.ones(256, np.float32))
