"""Linear, LayerNorm and EmbeddingBag against PyTorch's in f64."""

import pytest
import torch
from torch import nn
from torch.library import opcheck

import mp_mlir.torch as mpt
from torch_modules import assert_equal, draw_bags, fill, integers, traces, widen

OPS = torch.ops.mp


def make_pair(rng, name, *arguments, **options):
    """Ours and PyTorch's with the same state, the second in f64."""
    theirs = fill(rng, getattr(nn, name)(*arguments, **options))
    ours = getattr(mpt, name)(*arguments, **options)
    ours.load_state_dict(theirs.state_dict())
    theirs.load_state_dict(ours.state_dict())
    return ours, widen(theirs)


def compare(rng, ours, theirs, *inputs, check=assert_equal, call=None):
    def run(module, call, convert):
        leaves = [
            convert(x).clone().requires_grad_() if x is not None and x.is_floating_point() else x
            for x in inputs
        ]
        module.zero_grad()
        output = call(*leaves)
        grads.setdefault("output", integers(rng, *output.shape))
        output.backward(grads["output"].to(output.dtype))
        leaves = [x for x in (*leaves, *module.parameters()) if x is not None and x.requires_grad]
        return output.detach(), *(leaf.grad.to_dense() for leaf in leaves)

    grads = {}
    results = (
        run(ours, ours if call is None else call, lambda x: x),
        run(theirs, theirs, torch.Tensor.double),
    )
    for mine, exact in zip(*results, strict=True):
        check(mine, exact)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_linear(rng, dtype):
    ours, theirs = make_pair(rng, "Linear", 19, 7, dtype=dtype)
    for shape in [(), (0,), (1600,), (3, 5)]:
        compare(rng, ours, theirs, integers(rng, *shape, 19, dtype=dtype))
    compare(rng, ours, theirs, integers(rng, 5, 3, 19, dtype=dtype).transpose(0, 1))
    compare(
        rng, *make_pair(rng, "Linear", 19, 7, False, dtype=dtype), integers(rng, 2, 19, dtype=dtype)
    )


def test_results_can_be_overwritten(rng):
    ours, theirs = make_pair(rng, "Linear", 4, 3)
    relu = nn.ReLU(inplace=True)
    compare(rng, nn.Sequential(ours, relu), nn.Sequential(theirs, relu), integers(rng, 2, 5, 4))


def test_second_derivatives():
    torch.manual_seed(0)
    x, w, b = (torch.randn(s, dtype=torch.float64, requires_grad=True) for s in [(3, 4), (4, 4), 4])
    for function in (OPS.linear, lambda x, w, b: OPS.layer_norm(x, w[0], b, 1e-5)[0]):
        assert torch.autograd.gradcheck(function, (x, w, b))
        assert torch.autograd.gradgradcheck(function, (x, w, b))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast(rng, dtype):
    ours, theirs = make_pair(rng, "Linear", 19, 7)
    x = integers(rng, 4, 19)
    with torch.autocast("cpu", dtype):
        assert ours(x).dtype == mpt.LayerNorm(7)(ours(x)).dtype == dtype
        assert mpt.EmbeddingBag(3, 2)(torch.tensor([[1]])).dtype == torch.float32
    compare(rng, ours, theirs, x, call=torch.autocast("cpu", dtype)(ours))
    assert ours.weight.grad.dtype == torch.float32


@pytest.mark.parametrize("autocast", [False, True])
def test_weights_that_change_unseen_are_read_anew(rng, autocast):
    linear, x = fill(rng, mpt.Linear(19, 7, bias=False)), integers(rng, 4, 19)
    with torch.autocast("cpu", enabled=autocast):
        before = linear(x)
        linear.weight.data.mul_(2)
        assert_equal(linear(x), 2 * before)
        linear.weight.grad = linear.weight.detach().clone()
        torch.optim.SGD(linear.parameters(), 0.5, fused=True).step()
        assert_equal(linear(x), before)


def assert_rounded(ours, exact):
    """One rounding, after f32 arithmetic on a row's or a column's terms."""
    noise = 64 * torch.finfo(torch.float32).eps * float(exact.abs().max()) if exact.numel() else 0
    torch.testing.assert_close(
        ours.double(), exact, rtol=torch.finfo(ours.dtype).eps / 2, atol=noise
    )


@pytest.mark.parametrize(
    ("shape", "options", "dtype"),
    [
        ((37,), {}, torch.float32),
        ((4, 5), {}, torch.float32),
        ((37,), {"bias": False}, torch.float32),
        ((37,), {"elementwise_affine": False}, torch.float32),
        ((37,), {"dtype": torch.bfloat16}, torch.bfloat16),
        ((37,), {}, torch.bfloat16),
    ],
)
def test_layer_norm(rng, shape, options, dtype):
    ours, theirs = make_pair(rng, "LayerNorm", shape, **options)
    for rows in (0, 1600):
        compare(rng, ours, theirs, integers(rng, rows, *shape, dtype=dtype), check=assert_rounded)


def test_a_bias_gradient_is_summed_in_f32():
    for module in (mpt.Linear(19, 7, dtype=torch.bfloat16), mpt.LayerNorm(19).bfloat16()):
        module(torch.ones(1600, 19, dtype=torch.bfloat16)).sum().backward()
        assert (module.bias.grad == 1600).all()


def test_an_f32_bias_alone_gets_an_f32_gradient():
    bias = torch.zeros(5, requires_grad=True)
    OPS.layer_norm(torch.ones(257, 5, dtype=torch.bfloat16), None, bias, 1e-5)[0].sum().backward()
    assert (bias.grad == 257).all()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("padding_idx", [None, -2])
@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_embedding_bag(rng, mode, padding_idx, sparse):
    check = assert_equal if mode == "sum" else assert_rounded
    for include_last_offset in (False, True):
        options = {"mode": mode, "padding_idx": padding_idx, "sparse": sparse}
        pair = make_pair(
            rng, "EmbeddingBag", 5, 9, include_last_offset=include_last_offset, **options
        )
        indices, offsets = draw_bags(rng, 5, 30)
        offsets = offsets if include_last_offset else offsets[:-1]
        square = indices[:12].view(4, 3)
        for batch in [(indices, offsets), (square, None), (indices[:0], offsets[:3] * 0)]:
            compare(rng, *pair, *batch, check=check)
            if mode == "sum":
                compare(rng, *pair, *batch, integers(rng, *batch[0].shape))
        assert pair[0].weight.grad.is_sparse == sparse


def test_embedding_bag_in_f16_with_i32_indices(rng):
    pair = make_pair(rng, "EmbeddingBag", 2, 9, mode="sum", dtype=torch.float16)
    indices, offsets = draw_bags(rng, 2, 3, torch.int32, lengths=[5000])
    compare(rng, *pair, indices, offsets[:-1])


def test_other_forms_of_bags(rng):
    ours, theirs = make_pair(rng, "EmbeddingBag", 5, 9, mode="sum", include_last_offset=True)
    indices, offsets = draw_bags(rng, 5, 6)
    expected = theirs(indices, offsets)
    assert_equal(ours(torch.nested.nested_tensor_from_jagged(indices, offsets)), expected)
    assert ours(indices, offsets[:1]).shape == (0, 9)
    assert_equal(ours(indices[:0].view(2, 0)), torch.zeros(2, 9))
    # Indices after the last offset belong to no bag.
    weights = torch.ones(len(indices) + 1, requires_grad=True)
    output = ours(torch.cat([indices, torch.tensor([99])]), offsets, weights)
    output.sum().backward()
    assert_equal(output, expected)
    assert_equal(weights.grad, torch.cat([theirs.weight[indices].sum(1), torch.zeros(1)]))

    columns = integers(rng, 5, 20)[:, 3:12]
    ours = mpt.EmbeddingBag.from_pretrained(columns, mode="sum")
    assert_equal(ours(indices[None]), columns[indices].sum(0, keepdim=True))


def test_max_norm(rng):
    ours, theirs = make_pair(rng, "EmbeddingBag", 5, 9, mode="sum", max_norm=1.0)
    before = ours.weight.clone()
    with pytest.raises(IndexError):
        ours(torch.tensor([[0, 5]]))
    assert_equal(ours.weight, before)
    compare(rng, ours, theirs, torch.tensor([[0, 3], [3, 1]]), check=assert_rounded)
    assert_rounded(ours.weight.detach(), theirs.weight.detach())


def bag(indices, offsets=None, weights=None, **options):
    tensors = [None if x is None else torch.tensor(x) for x in (indices, offsets, weights)]
    return mpt.EmbeddingBag(4, 2, **options)(*tensors)


def differentiate_a_bag_twice():
    module = mpt.EmbeddingBag(4, 2)
    loss = module(torch.tensor([[1]])).square().sum()
    torch.autograd.grad(loss, module.weight, create_graph=True)[0].sum().backward()


MISTAKES = {
    r"input must be \[..., K\].* are \[2, 4\] and \[2, 3\]": lambda: mpt.Linear(3, 2)(
        torch.ones(2, 4)
    ),
    "weight must have dtype torch.float16": lambda: mpt.Linear(3, 2)(torch.ones(3).half()),
    r"must end in the shape \[2, 3\]": lambda: mpt.LayerNorm([2, 3])(torch.ones(3, 2)),
    "must be 'sum' or 'mean', but is 'max'": lambda: mpt.EmbeddingBag(4, 2, mode="max"),
    "scale_grad_by_freq": lambda: mpt.EmbeddingBag(4, 2, scale_grad_by_freq=True),
    "index 4 at position 1": lambda: bag([0, 4], [0]),
    "index -1 at position 2": lambda: bag([1, 1, -1], [0], padding_idx=1),
    "offset 2 must be from 2 to 3, but is 1": lambda: bag([1, 1, 1], [0, 2, 1], padding_idx=1),
    "offsets must start at 0, but start at 1": lambda: bag([0, 1], [1]),
    "offset 1 must be from 0 to 2, but is 3": lambda: bag([0, 1], [0, 3], include_last_offset=True),
    "offsets must have an element or more": lambda: bag([0], [], include_last_offset=True),
    "offsets must be a tensor of rank 1": lambda: bag([0, 1]),
    "offsets must be None": lambda: bag([[0, 1]], [0]),
    "input must have rank 1 or 2": lambda: bag([[[0]]]),
    "indices must have dtype i32 or i64": lambda: bag([[0.0]]),
    "must have the shape of input": lambda: bag([[0, 1]], None, [1.0, 1.0], mode="sum"),
    "per_sample_weights go with pooling sum": lambda: bag([[0]], None, [[1.0]]),
    "differentiate twice": differentiate_a_bag_twice,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    with pytest.raises((TypeError, ValueError, IndexError, RuntimeError), match=message):
        MISTAKES[message]()


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_forward_mode_is_refused_rather_than_zero():
    bag, indices = mpt.EmbeddingBag(4, 2, mode="sum"), torch.tensor([[0, 1]])
    tables = mpt.EmbeddingTables([bag])
    for function in (
        mpt.Linear(2, 2),
        mpt.LayerNorm(2),
        lambda x: bag(indices, None, x),
        lambda x: tables([indices], None, [x]),
    ):
        with pytest.raises(NotImplementedError, match="no forward-mode derivatives"):
            torch.func.jvp(function, (torch.ones(1, 2),), (torch.ones(1, 2),))


@traces
def test_opcheck(rng):
    x, w, b, table = (integers(rng, *s).requires_grad_() for s in [(2, 3, 4), (4, 4), (4,), (5, 4)])
    indices, offsets = draw_bags(rng, 5, 3, lengths=[2, 4])
    weights, grad = integers(rng, len(indices)), integers(rng, 3, 4)
    _, mean, variance = OPS.layer_norm(grad, None, None, 1e-5)
    opcheck(OPS.linear, (x, w, b))
    opcheck(OPS.layer_norm, (x[0], b, w[0], 1e-5))
    opcheck(OPS.layer_norm_backward, (grad, grad + 1, mean, variance, None, 1e-5))
    opcheck(OPS.embedding_bag_backward, (grad, 5, indices, offsets, weights, "sum", 1))
    opcheck(
        OPS.embedding_bag_weights_backward, (grad, table.detach(), indices, offsets, weights, 1)
    )
    opcheck(OPS.embedding_bag, (table, indices, offsets, weights.requires_grad_(), "sum", 1, False))


class Model(nn.Module):
    def __init__(self, library, sparse):
        super().__init__()
        self.bag = library.EmbeddingBag(5, 37, mode="sum", padding_idx=1, sparse=sparse)
        self.linear, self.norm = library.Linear(37, 37), library.LayerNorm(37)

    def forward(self, indices, offsets, weights):
        return self.norm(self.linear(self.bag(indices, offsets, weights)))


@pytest.mark.parametrize(("backend", "sparse"), [("mp", False), ("aot_eager", True)])
@traces
def test_compiled_training(rng, backend, sparse):
    torch.compiler.reset()
    ours, theirs = fill(rng, Model(mpt, sparse)), Model(nn, sparse).double()
    theirs.load_state_dict(ours.state_dict())
    compiled = torch.compile(ours, backend=backend, fullgraph=not sparse, dynamic=True)
    for samples in (6, 11):
        indices, offsets = draw_bags(rng, 5, samples, lengths=[4, 7])
        batch = (indices, offsets[:-1].clone(), integers(rng, len(indices)))
        with torch.compiler.set_stance("default" if samples == 6 else "fail_on_recompile"):
            compare(rng, ours, theirs, *batch, check=assert_rounded, call=compiled)
        for model in (ours, theirs):
            model.linear.weight.data.mul_(2)
