"""PyTorch tensors, and what DLPack does not say of them."""

import itertools
import warnings

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import mp_mlir as mp
from processes import run_python

DTYPES = [torch.float16, torch.bfloat16, torch.float32]


def _integers(*shape, dtype=torch.float32):
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))).to(
        dtype
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_torch_in_gives_torch_out(dtype):
    for m, n, k in [(5, 19, 7), (0, 3, 2), (3, 2, 0)]:
        a, b = _integers(m, k, dtype=dtype), _integers(n, k, dtype=dtype).T
        result = mp.matmul(a, b, acc=torch.float32, out_dtype=dtype)
        assert type(result) is torch.Tensor
        assert result.dtype == dtype
        assert result.is_contiguous()
        assert result.data_ptr() % 64 == 0
        assert torch.equal(result.float(), a.float() @ b.float())


def test_result_of_rank_0():
    assert torch.equal(mp.matmul(torch.ones(3), torch.ones(3)), torch.tensor(3.0))


def test_the_first_array_decides_the_library():
    tensor, array = torch.ones(2, 2), np.ones((2, 2), np.float32)
    assert type(mp.matmul(tensor, array)) is torch.Tensor
    assert type(mp.matmul(array, tensor)) is np.ndarray
    assert type(mp.linear(array, mp.pack_weights(tensor))) is np.ndarray
    assert type(mp.linear(tensor[:, ::2].expand(2, 2), mp.pack_weights(array))) is torch.Tensor
    assert torch.equal(mp.pack_weights(tensor).unpack(), tensor.half())


def test_views():
    a, b = _integers(9, 12)[1::2, 2:], _integers(20, 7)[::2, 1:]
    assert torch.equal(mp.matmul(a, b), a @ b)


def test_negative_bit():
    values, b = _integers(4, 4), _integers(4, 3)
    negated = torch.complex(values, values).conj().imag
    assert negated.is_neg()
    assert torch.equal(mp.matmul(negated, b), -values @ b)
    with pytest.raises(ValueError, match=r"out .* negative bit"):
        mp.matmul(values, values, out=negated)


_SCALE = """func.func @f(%x: tensor<?x?xf32>, %s: f32) -> tensor<?x?xf32> {
  %y = linalg.map ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) (%a: f32, %b: f32) {
    %p = arith.mulf %a, %s : f32
    linalg.yield %p : f32
  }
  return %y : tensor<?x?xf32>
}"""
_ONES, _FIRST_TWO = torch.ones(4, 4), (torch.arange(2), torch.tensor([0, 2]))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("a", lambda w: mp.matmul(w * 2, _ONES)),
        ("b", lambda w: mp.matmul(_ONES.numpy(), w)),
        ("a", lambda w: mp.matmul(w[:, ::2], _ONES[:2], out=torch.empty(4, 4))),
        ("x", lambda w: mp.linear(w, mp.pack_weights(_ONES))),
        ("x", lambda w: mp.cast(w, "f16")),
        ("x", mp.softmax),
        ("weight", lambda w: mp.rms_norm(_ONES, w[0])),
        ("scale", lambda w: mp.dequantize(_ONES.to(torch.int8), w[0, 0].abs() + 1)),
        ("per_sample_weights", lambda w: mp.EmbeddingTables([w]).forward(*_FIRST_TWO, w[0, :2])),
        ("x", lambda w: mp.compile(_SCALE).f(w, 2)),
        ("s", lambda w: mp.compile(_SCALE).f(_ONES, w[0, 0])),
    ],
    ids=itertools.count(),
)
def test_no_gradient_is_dropped(name, call):
    w = torch.nn.Parameter(_integers(4, 4))
    with pytest.raises(ValueError, match=rf"^{name} requires grad, .* pass {name}\.detach\(\)"):
        call(w)
    expected = call(w.detach()).tolist()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert call(w).tolist() == expected


def test_no_tangent_is_dropped():
    forward_ad = torch.autograd.forward_ad
    with warnings.catch_warnings(action="ignore"), forward_ad.dual_level():
        with pytest.raises(ValueError, match="b requires grad"):
            mp.matmul(_ONES, forward_ad.make_dual(_ONES, _ONES))
        assert torch.equal(mp.matmul(_ONES, _ONES), 4 * _ONES)


def test_results_without_a_gradient_take_a_parameter():
    w = torch.nn.Parameter(_integers(4, 4))
    assert torch.equal(mp.pack_weights(w).unpack().float(), w)
    assert torch.equal(mp.quantize(w, 1.0).float(), w)


def test_an_autograd_function_can_call_ops():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, w):
            ctx.save_for_backward(w)
            return mp.matmul(w, w)

        @staticmethod
        def backward(ctx, grad):
            (w,) = ctx.saved_tensors
            return mp.matmul(grad, w.T) + mp.matmul(w.T, grad)

    w = torch.nn.Parameter(_integers(4, 4))
    got, expected = (torch.autograd.grad(y.sum(), w)[0] for y in (Square.apply(w), w @ w))
    assert torch.equal(got, expected)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda f, x: make_fx(f)(x)])
def test_no_result_is_traced_as_a_constant(trace):
    ones = torch.ones(4, 4)
    with pytest.raises(RuntimeError, match="would take its result for a constant"):
        trace(lambda x: mp.matmul(x, ones) + 0, ones)

    @torch.library.custom_op("test::product", mutates_args=())
    def product(x: torch.Tensor) -> torch.Tensor:
        return mp.matmul(x, ones)

    product.register_fake(torch.empty_like)
    assert (trace(lambda x: product(x), ones)(2 * ones) == 8).all()


def test_out_that_requires_grad():
    a, out = torch.ones(2, 2), torch.zeros(2, 2, requires_grad=True)
    with pytest.raises(ValueError, match="out requires grad"):
        mp.matmul(a, a, out=out)
    with torch.no_grad():
        assert torch.equal(mp.matmul(a, a, out=out), 2 * a)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T], ids=["in place", "copied back"])
def test_autograd_notices_that_out_was_written(view):
    w, saved = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    loss = (w * saved).sum()
    mp.matmul(torch.ones(2, 2), torch.ones(2, 2), out=view(saved))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode():
    with torch.inference_mode():
        a = torch.ones(2, 2)
        assert torch.equal(mp.matmul(a, a, out=torch.empty(2, 2)), 2 * a)


def _freed():
    view = torch.ones(5, 4)[1:]
    view.untyped_storage().resize_(0)
    return view


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4, 4, device="meta"),
        lambda: torch.eye(4).to_sparse(),
        lambda: torch.eye(4).to_mkldnn(),
        lambda: torch._efficientzerotensor(4, 4),
        _freed,
    ],
    ids=["meta", "sparse", "mkldnn", "zero tensor", "freed storage"],
)
def test_tensors_without_plain_memory(make):
    with pytest.raises(TypeError, match="b must be a dense array in CPU or CUDA memory"):
        mp.matmul(torch.ones(4, 4), make())


def test_unsupported_dtypes():
    a = torch.ones(2, 2)
    with pytest.raises(TypeError, match=r"a has dtype torch\.complex64"):
        mp.matmul(a.to(torch.complex64), a)
    with pytest.raises(TypeError, match=r"out_dtype must be .*, but is i32"):
        mp.matmul(a, a, out_dtype=torch.int32)


def test_flush_denormal_changes_nothing():
    tiny = torch.full((300, 1), 1e-40)
    ones = torch.ones(1, 300)
    assert torch.set_flush_denormal(True)
    try:
        result = mp.matmul(tiny, ones)
    finally:
        torch.set_flush_denormal(False)
    assert (result == tiny).all()


def test_torch_is_imported_by_the_user_or_never():
    output = run_python("""
        import sys, array, mp_mlir as mp
        v = array.array("f", [1, 2])
        print(mp.matmul(v, v), "torch" in sys.modules)
        import torch
        print(mp.matmul(torch.ones(2), v))
    """)
    assert output == ["5.0 False", "tensor(3.)"]


def test_torch_without_the_exchange_api():
    output = run_python("""
        import torch, mp_mlir as mp
        del torch.Tensor.__dlpack_c_exchange_api__
        a = torch.ones(1, 1, dtype=torch.bfloat16, requires_grad=True)
        torch.set_grad_enabled(False)
        print(mp.matmul(a, 3 * a))
        print(mp.matmul(a, 2 * a, out=torch.zeros_like(a)))
    """)
    assert output == [f"tensor([[{value}.]], dtype=torch.bfloat16)" for value in (3, 2)]
