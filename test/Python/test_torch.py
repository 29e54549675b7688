"""PyTorch tensors, and what DLPack does not say of them."""

import numpy as np
import pytest
import torch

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


def test_tensors_that_require_grad_are_read_as_data():
    w = torch.nn.Parameter(_integers(4, 4))
    result = mp.matmul(w * 2, w)
    assert not result.requires_grad
    assert torch.equal(result, w * 2 @ w)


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
        print(mp.matmul(a, 3 * a))
        print(mp.matmul(a, 2 * a, out=torch.zeros_like(a)))
    """)
    assert output == [f"tensor([[{value}.]], dtype=torch.bfloat16)" for value in (3, 2)]
