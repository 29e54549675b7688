"""Division, uint8, ranking, statistics and scatters under torch.compile, at their edges."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F

from tracing import Compiled, assert_same, both_shapes, check, check_bits, quiet

pytestmark = quiet
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def pair_up(values, dtype):
    return torch.tensor(list(itertools.product(values, repeat=2)), dtype=dtype).t().contiguous()


def divide(a, b):
    return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_division_and_tests_of_floats(dtype):
    def function(a, b):
        tests = a.isinf(), a.isfinite(), a.isposinf(), a.isneginf(), a.sign(), a.sgn()
        return *divide(a, b), *divide(a, -0.3), *tests, a.nan_to_num(), a.nan_to_num(2, 3.5, -1)

    check_bits(
        function, *pair_up([*SPECIAL, 1, -1, 0.1, -0.3, 2.5, -7, 6, 77.7, -301, 1e-3, 3e4], dtype)
    )


def test_division_of_integers():
    def function(a, b):
        small = b.clamp(-128, 127).char()
        return *divide(a, b), *divide(a.char(), small), *divide(a, -3), a.sign(), 7 // b, -7 % b

    a, b = pair_up([-(2**40), -127, -7, -6, -1, 1, 2, 3, 6, 127], torch.int64)
    compiled = check(function, a, b)
    b[37] = 0
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(a, b)
    least, minus = torch.full((3,), -(2**31), dtype=torch.int32), -torch.ones(3, dtype=torch.int32)
    check(lambda a, b: (a // b, a % b), least, minus)


def test_uint8():
    def function(u, f, rows):
        v = u.flip(0)
        return [
            *(u + v, u - 200, u * 3, -u, ~u, u.abs(), u / 255, u // (v | 1), u % 7, u.sign()),
            *(u > v, u < 200, u.maximum(v), u.clamp(10, 200), u + u.char(), u.bfloat16(), u.long()),
            *(f.byte(), u.char(), u.char().byte(), u.sum(), u.amax(), u.amin(), u.any(), u.all()),
            *(u.argmax(), u.topk(3).values, u.cumsum(0), u[rows], F.pad(u, (1, 1), value=255)),
            *(torch.where(u > 99, u, 250), torch.full_like(u, 130)),
        ]

    u = torch.randperm(254).add(2).byte()
    check_bits(function, u, torch.linspace(-300, 300, 99), torch.tensor([3, -1]))


@both_shapes
def test_int_mm(dynamic):
    a, b = torch.randint(-128, 128, (19, 40)).char(), torch.randint(-128, 128, (24, 40)).char()
    check(
        lambda a, b: (torch._int_mm(a, b.t()), torch._int_mm(a.byte(), b.t())),
        a,
        b,
        dynamic=dynamic,
    )


def test_int_mm_wraps_around_as_pytorchs_does():
    a = torch.full((2, 2**17 + 3), -128, dtype=torch.int8)
    exact = a.long() @ a.long().t()
    assert torch.equal(Compiled(lambda a: torch._int_mm(a, a.t()))(a), exact.int())


@both_shapes
def test_the_first_nan_and_the_first_tie_win(dynamic):
    def function(x):
        whole = x.nan_to_num(0, 9, -9).int()
        return [
            *(x.argmax(), x[1:].argmin(), x.argmax(-1), x.argmin(1, keepdim=True), *x.max(0)),
            *(*x.bfloat16().min(-1), *whole.max(1, keepdim=True), whole.argmin(), *(x > 0).max(2)),
            *(x[0, 0, 0].argmax(), x[1:].mT.argmax()),
        ]

    x = torch.randn(3, 6, 37).round()
    x[0, 1], x[0, 2], x[0, 3, [5, 20]], x[0, 4] = -math.inf, math.inf, math.nan, math.nan
    check_bits(function, x, dynamic=dynamic)


@both_shapes
def test_topk_is_a_stable_sort(dynamic):
    cases = [(1, -1, True), (5, -1, False), (6, 1, True), (32, 2, True), (2, 0, False)]

    def sort(x, k, dim, largest):
        return [part.narrow(dim, 0, k) for part in x.sort(stable=True, dim=dim, descending=largest)]

    compiled = Compiled(lambda x: [list(x.topk(*case)) for case in cases], dynamic)
    x = (4 * torch.randn(3, 6, 700)).round()
    x[0, 1, ::9], x[0, 2], x[1, 1, 3:8] = math.nan, -math.inf, torch.tensor(SPECIAL)
    expected = [sort(x, *case) for case in cases]
    torch.testing.assert_close(compiled(x), expected, rtol=0, atol=0, equal_nan=True)
    assert compiled.fallbacks == {}


@both_shapes
def test_statistics(dynamic):
    def function(x, h):
        return [
            *(torch.linalg.vector_norm(x, order, -1) for order in (0, 1, 2, 3, -math.inf)),
            *(
                x.norm(),
                h.norm(dim=(0, 2)),
                F.normalize(x),
                x.std(),
                h.std(1),
                *torch.var_mean(x, 0),
            ),
            *(*torch.std_mean(x, -1, correction=0), x.logsumexp(1), h.logsumexp((0, 2), True)),
        ]

    x = torch.randn(3, 5, 19)
    check(function, x, x.bfloat16(), dynamic=dynamic)


def test_logsumexp_and_norms_of_what_is_not_finite():
    x = pair_up([*SPECIAL, 90], torch.float32)
    check(lambda x: (x.logsumexp(0), x.norm(dim=0), x.norm(math.inf, 0), x.std(0)), x)


@both_shapes
def test_cumsum_has_pytorchs_bits(dynamic):
    def function(x):
        return x.cumsum(0), x.cumsum(-1), x.bfloat16().cumsum(1), x.cumsum(1, dtype=torch.float64)

    x = torch.randn(3, 70, 300)
    x[1, 9, 7:10] = torch.tensor([math.inf, 1, -math.inf])
    check_bits(function, x, dynamic=dynamic)


@both_shapes
def test_scatters_apply_their_updates_in_order(dynamic):
    def function(x, index, source, rows):
        wide, part = rows[:, None].expand(-1, x.shape[1]), source[:, : x.shape[1]]
        return [
            *(
                x.scatter(0, index, source),
                x.scatter(1, index, 2.5),
                x.scatter_add(0, index, source),
            ),
            *(
                x.scatter_add(0, wide, part),
                x.index_add(0, rows, part),
                x.index_copy(0, rows, part),
            ),
            *(x.t().index_add(1, rows, part.t(), alpha=2), x.index_fill(1, rows - 2, -1)),
            x.scatter_reduce(1, index, source, "amax"),
            x.scatter_reduce(0, index, source, "mean", include_self=False),
            (9 * x).long().scatter_reduce(0, index, (9 * source).long(), "mean"),
            x.index_put((rows - 3,), part, accumulate=True),
            x.index_put((index, rows[:, None]), source[0, :3], accumulate=True),
            x.index_put((x > 0,), source[0, 0]),
        ]

    x, index = torch.randn(7, 17), torch.randint(5, (6, 3))
    others = torch.randn(6, 18) * 10 ** torch.randn(6, 18), torch.tensor([2, 0, 2, 4, 2, 0])
    compiled = check_bits(function, x, index, *others, dynamic=dynamic)
    for bad in (-1, 17):
        index[5, 2] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            compiled(x, index, *others)


def test_indices_that_are_not_neighbours_come_first():
    def function(x, i, j, values):
        y = x * 2
        y[:, i, :, j] = values
        return y

    i, j = torch.tensor([[0], [2]]), torch.tensor([1, -1, 0])
    check_bits(function, torch.randn(2, 3, 4, 5), i, j, torch.randn(2, 3, 1, 4))


def test_scattered_sums_of_16_bits_do_not_stall():
    ones, zeros = torch.ones(600, 2).bfloat16(), torch.zeros(600, dtype=torch.int64)
    total = Compiled(lambda x: x[:1].index_add(0, zeros, x, alpha=1))(ones)
    assert_same(total, torch.full((1, 2), 601.0).bfloat16())


def test_ops_on_empty_tensors_stay_in_pytorch():
    def function(x, none):
        return x[:0].argmax(1), x.topk(0).indices, x.index_add(0, none, x[:0]), x[:0].norm()

    fallbacks = ["slice", "argmax", "topk", "index_add", "linalg_vector_norm"]
    check(function, torch.randn(3, 4), torch.zeros(0, dtype=torch.int64), fallbacks=fallbacks)
