"""Each op that the torch.compile back end lowers, against PyTorch.

Tracing costs more than running, so each function here has many results.
"""

import math

import pytest
import torch
from torch.nn import functional as F

from oracle import sum_in_row_order
from tracing import Compiled, assert_same, both_shapes, check, quiet

pytestmark = quiet


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_functions_of_one_operand():
    names = "acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor log log10"
    names += " log1p log2 rsqrt sin sinh sqrt tan tanh trunc round abs neg reciprocal relu sigmoid"
    functions = [getattr(torch, name) for name in [*names.split(), "isnan"]]
    functions += [F.silu, F.gelu, lambda x: F.gelu(x, approximate="tanh"), F.softplus, F.elu]
    x = torch.cat([3 * torch.randn(50), torch.tensor([0, -0.0, 0.5, 1.5, 2.5, 80, -80, math.nan])])
    check(lambda x: [function(x) for function in functions], x)


def test_arithmetic_promotes_as_pytorch_does():
    def function(f, h, b, i, mask, one):
        return [
            *(f + h, h * b, h - h, b / b[0], f.double() / 3, 2 - b, h * 1e5, b * one, i * 0.5),
            *(i / (i + 9), i - 3 * i, -i.abs(), i.int() + i.char(), i & 6, ~i, i ^ 5, mask + mask),
            *(mask * i, mask | (i > 0), ~mask, torch.logical_and(f, i), torch.add(f, i, alpha=3)),
            *(f**2, f.abs() ** 0.3, 2**f, f.maximum(h), i.minimum(-i), f.clamp(-0.5, 0.2)),
            *(i.clamp(min=0), f.clamp(max=h), b == 0.1, f != f, i >= 0.5, mask < (i > 0), h <= f),
            *(torch.where(mask, h, -math.inf), i.masked_fill(mask, 2**40), f.where(mask, i)),
            *((f * 9).long(), f.bool(), i.bfloat16(), mask.half(), h.bfloat16(), b.double()),
        ]

    f, i = torch.randn(3, 21), torch.randint(-8, 8, (3, 21))
    f[0, 0] = 0
    b = torch.randn(3, 21).bfloat16()
    b[1, 1] = 0.1
    check(function, f, torch.randn(21).half(), b, i, torch.rand(3, 1) < 0.5, torch.tensor(1.001))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_numbers_are_rounded_where_pytorch_rounds_them(dtype):
    def function(x, one):
        return [
            *(x + 0.1, x - 0.1, 0.1 - x, x * 0.1, x / 0.1, x + 7e4, x * 7e4, x.clamp(max=0.1)),
            *(x + one, one - x, x * one, one * x, x / one, one / x, (x * 0 + 200) ** 0.3),
        ]

    inputs = torch.randn(200).to(dtype), torch.tensor(1.2345)
    assert_same(Compiled(function)(*inputs), function(*inputs), rtol=0, atol=0)


def test_roots_and_narrow_integers_at_their_edges():
    def function(x, large):
        roots = [y**power for y in (x, x.double(), x.half(), x.bfloat16()) for power in (0.5, -0.5)]
        return roots, large.char(), large.short()

    edges = torch.tensor([-math.inf, -1, -0.0, 0, 4, math.inf, math.nan])
    check(function, edges, torch.tensor([200.5, -200, 7e4, -7e4]).repeat(8))


def test_a_difference_of_dynamic_sizes_keeps_its_layout():
    def function(x, start):
        y = x[:, start:].transpose(1, 2) * 2
        y[0] = 5
        return y

    check(function, torch.randn(2, 9, 4), 3, dynamic=True)


def test_views_and_copies():
    def function(x, y):
        z = x + 1
        b, n, d = z.shape
        views = [
            *(z.transpose(0, 2), z.permute(1, 2, 0).reshape(n, -1), z.view(-1), z.view(b, 1, n, d)),
            *(
                z[:, 1:],
                z[..., -3:],
                z[:, ::2, 1:5:3],
                z[-1],
                z[:, n - 2],
                z[:, : n // 2],
                x[1, 2, 3],
            ),
            *(z[:, None].expand(b, 2, n, d).flatten(1, 2), x.flatten(0, 1), x[:, :1].squeeze(1)),
            *(y.t(), y[1:].flatten(), *z.split([2, d - 2], -1), z.view(b, n, 2, -1)[:, :, 1]),
        ]
        return [
            *(view * 2 for view in views),
            *(z.mT, z.mT.contiguous(), y.clone(), torch.cat([z, x.half(), z[:, :1]], 1)),
            *(torch.stack([y, y], -1), z.tril(1), z.slice_scatter(x[:, :2], 1, 1, 3)),
            *(z.select_scatter(x[0], 0, -1), torch.arange(2, 2 * d + 2, 2) * torch.ones_like(z)),
            *(torch.full((n,), 2.5) + n, x.new_zeros(d) - z),
        ]

    check(function, torch.randn(3, 5, 8), torch.randn(7, 4).t())


def test_views_of_dynamic_sizes():
    def function(x):
        z, n = x + 1, len(x)
        views = z.t().flatten(), z[1:], z[-2:], z[n - 2], z[: n // 2], z.view(n, 2, -1)[:, 1]
        return [view * 2 for view in views], torch.cat([z, x]), z[: n // 4] * z + n

    compiled, x = check(function, torch.randn(5, 8), dynamic=True), torch.randn(7, 12)
    assert_same(compiled(x), function(x))
    assert len(compiled.graphs) == 1


def test_results_alias_as_in_pytorch():
    def function(x):
        y = x * 2
        return y, y[1], y.clone(), x.t(), x.clone()

    x = torch.randn(3, 4)
    results = check(function, x)(x)
    memories = [tensor.untyped_storage().data_ptr() for tensor in (*results, x)]
    assert [memories.index(memory) for memory in memories] == [0, 0, 2, 3, 4, 3]


@both_shapes
def test_reductions_and_norms(dynamic):
    def function(x, h, gain):
        i, wide = (x * 4).int(), x[0, :, :1].expand(-1, 7) + 1
        return [
            *((wide * wide.sum(1, keepdim=True)).sum(0), i.cumsum(1), (x > 0).cumsum(-1)),
            *(x.sum(), x.sum(1), x.sum((0, 1)), x.mT.mean(-1, keepdim=True), h.mean(-1), i.sum(-1)),
            *(
                x.amax(-1),
                i.amin((0, 2)),
                (x > 1).any(-1),
                (x > -1).all(1),
                x.var(-1),
                x[:, :1].sum(1),
            ),
            *(x.softmax(1), h.log_softmax(-1), F.rms_norm(x, gain.shape, gain, 1e-6)),
            *(F.layer_norm(h, gain.shape, gain, gain), F.layer_norm(x, x.shape[1:])),
        ]

    x = torch.randn(2, 5, 19)
    check(function, x, x.bfloat16(), torch.randn(19), dynamic=dynamic)


def test_sums_of_16_bits_do_not_stall_and_variance_does_not_cancel():
    def function(ones, x):
        return ones.sum(), ones.sum(0), x.var(unbiased=False)

    total, columns, variance = Compiled(function)(
        torch.ones(2048, 2).bfloat16(), torch.full([1001], 4e4 + 0.1)
    )
    assert (total, columns.tolist(), variance) == (4096, [2048, 2048], 0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_a_variance_that_fits_its_type_is_finite(dtype):
    x = torch.zeros(3, 600)
    # What overflows f32 is the sum of the squares, one square, and the sum of the elements.
    x[0, ::2], x[1, 7], x[2] = 4e18, 1e20, 2e38
    x = x.to(dtype)
    assert_same(Compiled(lambda x: x.var(1))(x), x.double().var(1).to(dtype))


@both_shapes
def test_products(dynamic):
    def function(x, w, bias, y):
        heads = x.unflatten(-1, (2, -1)).transpose(1, 2)
        return [
            *(F.linear(x, w, bias).relu(), heads @ heads.mT, w @ x[0, 0]),
            torch.addmm(y, w, w.t(), beta=0.5, alpha=2),
        ]

    inputs = [torch.randint(-3, 4, shape).float() for shape in [(3, 5, 8), (7, 8), (7,), (7, 7)]]
    assert "tensor.collapse_shape" not in check(function, *inputs, dynamic=dynamic).source


def test_a_term_whose_factor_is_zero_does_not_count():
    def function(x, nan):
        return torch.addmm(nan, x, x, beta=0), torch.addmm(x, nan, x, alpha=0)

    check(function, torch.ones(4, 4), torch.full((4, 4), math.nan), fallbacks=["addmm"])


def test_the_accumulator_is_an_option():
    ones = torch.ones(1, 4096).half()
    assert Compiled(lambda a: a @ a.t())(ones) == 4096
    assert Compiled(lambda a: a @ a.t(), acc="f16")(ones) == 2048


def test_attention():
    def function(q, k, v, mask):
        attend = F.scaled_dot_product_attention
        repeated = [t[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for t in (k, v)]
        return attend(q, k, v, is_causal=True, enable_gqa=True), attend(
            q, *repeated, mask, scale=0.3
        )

    mask = torch.rand(2, 1, 5, 9) < 0.6
    mask[0, 0, 2] = False
    q, k, v = torch.randn(2, 5, 4, 8).transpose(1, 2), *torch.randn(2, 2, 2, 9, 8)
    source = check(function, q, k, v, mask).source
    assert source.count("mp.attention") == 2
    assert "tensor<2x4x9x8xf32>" not in source


@both_shapes
def test_lookups(dynamic):
    def function(table, ids, offsets, weights):
        flat = ids.flatten()
        return [
            *(F.embedding(ids, table), table.index_select(1, flat.int()), table.gather(0, ids)),
            *(table[ids - 4], table[None][:, ids, ids[0]]),
            F.embedding_bag(flat, table, offsets, mode="sum", per_sample_weights=weights),
            F.embedding_bag(flat, table, offsets, mode="mean"),
        ]

    table, ids = torch.randn(9, 20), torch.randint(9, (2, 3))
    others = torch.tensor([0, 2, 2, 5]), torch.randn(6)
    compiled = check(function, table, ids, *others, dynamic=dynamic)
    for bad in (9, -1, 2**40):
        ids[1, 1] = bad
        with pytest.raises(IndexError, match=f"index {bad} "):
            compiled(table, ids, *others)


def test_one_index_into_a_table_of_one_row():
    """The loop of the lookup runs once, on a buffer of the shape that the other ops have."""

    def function(x, index):
        return x.exp(), x.relu(), F.embedding(index, x.relu()) * 2

    check(function, torch.randn(1, 9), torch.tensor(0))


def test_caches_are_updated_in_place():
    def function(keys, both, x, positions, start):
        keys.index_copy_(1, positions, x * 2)
        both[0, :, start : start + 2] = x
        before = both[0].sum(1)
        both[1, :, positions - 6] = x + 1
        return keys.sum(1), before, both[:, :, : start + 2].sum(2)

    def draw():
        return torch.randn(3, 6, 8), torch.randn(2, 3, 6, 8), torch.randn(3, 2, 8)

    compiled = check(function, *draw(), torch.tensor([4, 1]), 3, dynamic=True)
    assert compiled.source.count("mp.write_slice") == 3

    inputs = draw()
    before = [tensor.clone() for tensor in inputs]
    with pytest.raises(IndexError, match="index 6 is out of bounds for a dimension of size 6"):
        compiled(*inputs, torch.tensor([0, 6]), 2)
    assert all(map(torch.equal, inputs, before))
    assert len(compiled.graphs) == 1


def test_an_overlap_that_tracing_did_not_see_is_refused():
    def function(cache, row):
        cache[0] = row + 1

    compiled, cache = Compiled(function), torch.ones(3, 4)
    compiled(cache, torch.zeros(4))
    with pytest.raises(ValueError, match="must not overlap"):
        compiled(cache, cache[0])
    assert cache.eq(1).all()


@both_shapes
@pytest.mark.parametrize("trains", [False, True], ids=["inference", "training"])
def test_any_update_of_an_input_that_begins_to_overlap_is_refused(dynamic, trains):
    def function(x, y, gain):
        return (x.mul_(5) + y) * gain

    def draw():
        return torch.arange(48.0).view(6, 8)

    compiled, gain = Compiled(function, dynamic), torch.ones((), requires_grad=trains)
    compiled(draw()[:3, :3], draw()[:3, :3], gain)
    memory = draw()
    for x, y in [(memory, memory[2:, 2:]), (memory[1:], torch.from_numpy(memory.numpy()))]:
        with pytest.raises(ValueError, match="l_x_ is updated, so it must not overlap l_y_"):
            compiled(x[:3, :3], y[:3, :3], gain)
    assert torch.equal(memory, draw())
    # Blocks of columns lie between each other, but share no element.
    assert_same(
        *(f(m[:3, :3], m[:3, 3:6], gain) for f, m in [(compiled, memory), (function, draw())])
    )


def test_inputs_that_overlapped_in_tracing_may_move():
    def function(x, y):
        return x.mul_(5) + y

    compiled = Compiled(function)
    for first, second, is_shared in [(0, 1, True), (0, 1, True), (2, 0, True), (0, 1, False)]:
        results = []
        for f in (compiled, function):
            a = torch.arange(6.0)
            b = a if is_shared else -a
            results.append((f(a[first : first + 3], b[second : second + 3]), a, b))
        assert_same(*results)


def test_updates_that_cannot_be_in_a_kernel():
    def function(shifted, kept, strided, read, x):
        shifted[1:] = shifted[:-1].clone()
        old = kept.clone()
        kept[0] = x
        strided[1] = x
        sorted_ = (read + 1).sort().values + read.cumprod(0)
        read[2] = x
        return old, sorted_, strided * 2, read.cumprod(1)

    inputs = [torch.randn(4, 5) for _ in range(4)]
    inputs[2] = torch.randn(5, 4).t()
    check(function, *inputs, torch.randn(5), fallbacks=["select_scatter", "sort", "cumprod"])


@both_shapes
def test_a_sum_follows_its_length_alone(dynamic):
    def sums(x, across):
        return [
            (x.sum(1), across.sum(1)),
            (x.sum(), across.sum()),
            (x.sum((0, 1)), across.sum((0, 1))),
            (x.mean(1)[0], x[:1].mean(1)[0]),
            ((x * x).sum(-1)[0, 0], (x[0, 0] * x[0, 0]).sum(-1)),
        ]

    x = torch.randn(4, 70, 50)
    across = x.permute(2, 0, 1).contiguous().permute(1, 2, 0)
    pairs = Compiled(sums, dynamic)(x, across)
    assert all(torch.equal(*pair) for pair in pairs)
    terms = [x.transpose(0, 1), x.flatten(), x.flatten(0, 1)]
    for (result, _), term in zip(pairs, terms, strict=False):
        assert (result.numpy() == sum_in_row_order(term.numpy())).all()
