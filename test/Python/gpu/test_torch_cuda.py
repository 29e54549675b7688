"""PyTorch's CUDA tensors, on a GPU.

Other tests make the simulator the driver of their process, so this file must run alone. One of them
runs it on the simulator, with torch_on_ptxsim.py.
"""

import copy
import os

import pytest
import torch

import mp_mlir as mp


@pytest.fixture(autouse=True)
def _require_gpu():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no CUDA device")
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("the CUDA device is older than sm_80")
    if "MP_CUDA_DRIVER" in os.environ and torch.cuda.get_device_name() != "simulator":
        pytest.skip("MP_CUDA_DRIVER replaces PyTorch's driver: run this file alone")


def integers(*shape, dtype=torch.float16):
    """On the CPU. Their products and sums are exact."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-3, 4, shape, generator=generator).to(dtype)


def assert_equal(result, expected):
    assert result.is_cuda
    assert torch.equal(result.cpu().double(), expected.double())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_results_are_tensors_on_the_device(dtype):
    for m, n, k in [(33, 19, 24), (0, 3, 2), (3, 2, 0)]:
        a, b = integers(m, k, dtype=dtype), integers(k, n, dtype=dtype)
        result = mp.matmul(a.cuda(), b.cuda(), out_dtype=dtype)
        assert result.dtype == dtype
        assert_equal(result, a.double() @ b.double())


def test_a_call_takes_its_turn_on_a_side_stream():
    x = integers(64, 64)
    source, given = x.cuda(), torch.zeros_like(x).cuda()
    mp.cast(given, "f32")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A launch on any other stream would overtake the copy.
        torch.cuda._sleep(10**8)
        given.copy_(source)
        assert_equal(mp.cast(given, "f32") + 1, x + 1)


def test_strided_inputs():
    a, b = integers(40, 48), integers(24, 24)
    for view in (lambda x: x[:, ::2], lambda x: x[1:, 3:27], lambda x: x[:24].T):
        result = mp.matmul(view(a.cuda()), b.cuda().T)
        assert_equal(result, view(a).double() @ b.double().T)


def test_out():
    x = integers(16, 16)
    for columns in (slice(3, 19), slice(0, 32, 2)):
        wide, expected = torch.zeros(16, 32).cuda(), torch.zeros(16, 32)
        out, expected[:, columns] = wide[:, columns], x
        assert mp.cast(x.cuda(), "f32", out=out) is out
        assert_equal(wide, expected)
    square = x.cuda()
    mp.matmul(square, square, out_dtype="f16", out=square)
    assert_equal(square, x.double() @ x.double())


@pytest.mark.parametrize("dtype", ["f16", "i8"])
def test_packed_weights(dtype):
    x, w, bias = integers(20, 64), integers(40, 64), integers(40)
    # This makes each row's scale 1.
    w[:, 0] = 127
    packed = mp.pack_weights(w.cuda(), dtype)
    assert_equal(packed.unpack(), w)
    for weights in (packed, copy.copy(packed)):
        result = mp.linear(x.cuda(), weights, bias.cuda())
        assert_equal(result, x.double() @ w.double().T + bias)


def test_embedding_tables():
    table, grad = integers(10, 8), integers(3, 8, dtype=torch.float32)
    indices, offsets = torch.tensor([4, 1, 4, 9]), torch.tensor([0, 3, 3, 4])
    bags = torch.tensor([0, 0, 0, 2])
    t = mp.EmbeddingTables([table.cuda()], optimizer=mp.SGD(1))
    before, batch = t.state_dict(), (indices.cuda(), offsets.cuda())
    assert_equal(t.forward(*batch), torch.zeros(3, 8).index_add(0, bags, table[indices].float()))
    t.backward(grad.cuda(), *batch)
    assert t.step == 1
    assert_equal(t.tables[0], table.float().index_add(0, indices, -grad[bags]))
    for state in (before, {name: x.cpu() for name, x in before.items()}):
        t.backward(grad.cuda(), *batch)
        t.load_state_dict(state)
        assert t.step == 0
        assert_equal(t.tables[0], table)


def test_reports_that_come_later():
    w, scales = torch.full((3, 8), 1e9).cuda(), torch.tensor([1, 0, 1.0]).cuda()
    with pytest.warns(RuntimeWarning, match="clamped 24 weights"):  # noqa: PT031
        mp.pack_weights(w, "f16")
        mp.synchronize()
    out = torch.full((3, 8), 5, dtype=torch.int8).cuda()
    with pytest.raises(ValueError, match="'scale' must be"), mp.deferred_errors():
        mp.quantize(w, scales, 0, "i8", axis=0, out=out)
    assert_equal(out, torch.full((3, 8), 5))


def test_a_graph_replays_an_op_and_refuses_a_step():
    x = integers(1, 8)
    given, batch = torch.zeros_like(x).cuda(), (torch.tensor([0]).cuda(), torch.arange(2).cuda())
    t = mp.EmbeddingTables([given], optimizer=mp.SGD(1), bounds="none")
    t.backward(mp.cast(given, "f32"), *batch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = mp.cast(given, "f32")
        with pytest.raises(RuntimeError, match="cannot be captured in a CUDA graph"):
            t.backward(result, *batch)
    given.copy_(x)
    graph.replay()
    assert_equal(result, x)
    assert t.step == 1
