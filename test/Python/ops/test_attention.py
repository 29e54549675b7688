"""Attention and its gradient against float64, and against the interpreter."""

import itertools
import re

import numpy as np
import pytest
import torch

import mp_mlir as mp
from error_bounds import share_of_bound
from gpu import TARGET
from oracle import DTYPES, assert_same_bits, finfo, normal, rounding_error, widen
from programs import mp_opt

# On both sides of a vector, a microkernel tile, a block of queries and a tile of keys.
LENGTHS = [1, 2, 5, 16, 17, 31, 63, 97, 130, 257, 511, 512, 513, 1030]
WIDTHS = [1, 3, 8, 24, 64, 70]


def weigh(q, k, mask=None, causal=False, offset=0, scale=None):
    """The probabilities and the log-sum-exp in float64, and the greatest size of a score."""
    q, k = widen(q), widen(k)
    k = np.repeat(k, q.shape[-3] // k.shape[-3], -3)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores, size = scale * q @ k.mT, abs(scale) * np.abs(q) @ np.abs(k).mT
    if mask is not None and mask.dtype == bool:
        scores = np.where(mask, scores, -np.inf)
    elif mask is not None:
        scores = scores + widen(mask)
        size = size + np.abs(np.nan_to_num(widen(mask), neginf=0))
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], offset, bool), scores, -np.inf)
    scores = torch.from_numpy(scores)
    p = scores.softmax(-1).where(~scores.isneginf().all(-1, keepdim=True), 0)
    return p.numpy(), scores.logsumexp(-1).numpy(), size.max(-1, keepdims=True, initial=0)


def assert_attends(y, q, k, v, *, acc="f32", logsumexp=None, **options):
    p, expected_logsumexp, size = weigh(q, k, **options)
    v = np.repeat(widen(v), q.shape[-3] // k.shape[-3], -3)
    # A score's absolute error is the relative error of its weight, and of the weights' sum.
    unit = (float(finfo(acc).eps) + float(finfo("f64").eps)) / 2
    drift = unit * ((q.shape[-1] + 4) * size + k.shape[-2] + 32)
    bound = np.expm1(2 * drift) * (p @ np.abs(v))
    dtype = next(name for name, type_ in DTYPES.items() if type_ == y.dtype)
    bound += rounding_error(np.abs(p @ v) + bound, dtype)
    assert y.shape == bound.shape
    wrong = ~(np.abs(widen(y) - p @ v) <= bound)
    assert not wrong.any(), f"{q.shape} on {v.shape} is wrong at {np.argwhere(wrong)[:5].tolist()}"
    assert not widen(y)[~p.any(-1)].any()
    if logsumexp is not None:
        seen = p.any(-1)
        assert np.isneginf(logsumexp[~seen]).all()
        assert (np.abs(logsumexp[seen] - expected_logsumexp[seen]) <= 2 * drift[seen, 0]).all()


def draw_view(rng, shape, dtype):
    """Dense, or the heads of a wider matrix, or a prefix of a longer cache."""
    batch, heads, length, width = shape
    kind = rng.integers(3)
    if kind == 0:
        return normal(rng, shape, dtype)
    if kind == 1:
        return normal(rng, (batch, length, heads + 1, width), dtype)[:, :, 1:].swapaxes(1, 2)
    return normal(rng, (batch, heads, length + 3, width + 1), dtype)[:, :, :length, :width]


def draw(rng, dtype, lengths=LENGTHS, widths=WIDTHS, groups=(1, 1, 2, 3, 11)):
    batch, shared = rng.integers(1, 3, 2)
    (queries, keys), (d, e) = rng.choice(lengths, 2), rng.choice(widths, 2)
    heads = shared * rng.choice(groups)
    queries = min(queries, 600 // heads)
    shapes = [(batch, heads, queries, d), (batch, shared, keys, d), (batch, shared, keys, e)]
    return [draw_view(rng, shape, dtype) for shape in shapes]


def draw_mask(rng, q, k, dtype):
    """It broadcasts along any dimension but the last, and hides some rows and tiles whole."""
    shape = [size if rng.random() < 0.6 else 1 for size in q.shape[:-1]] + [k.shape[-2]]
    seen = (rng.random(shape) < 0.7) & (rng.random([*shape[:-1], 1]) < 0.8)
    seen[..., : rng.choice([0, 0, 520])] = False
    if dtype == "i1":
        return seen
    return np.where(seen, rng.normal(size=shape), -np.inf).astype(DTYPES[dtype])


# Each is one kernel: the type, the mask's, and whether it is causal.
FORMS = {"f32": (None, True), "bf16": ("i1", False), "f16": ("f16", True)}


def attend(rng, dtype, q, k, v, **more):
    mask, causal = FORMS[dtype]
    options = {"causal": causal}
    if mask and k.shape[-2] > 1:
        options["mask"] = draw_mask(rng, q, k, mask)
    elif mask:
        k, v = np.repeat(k, 2, -2), np.repeat(v, 2, -2)
        return attend(rng, dtype, q, k, v, **more)
    if causal:
        options["offset"] = int(rng.choice([0, 0, k.shape[-2] - q.shape[-2], -3, 40]))
    y, logsumexp = mp.attention(q, k, v, **options, return_logsumexp=True, **more)
    assert_attends(y, q, k, v, logsumexp=logsumexp, **options)
    return (q, k, v), options, (y, logsumexp)


@pytest.mark.parametrize("dtype", FORMS)
def test_random_shapes_masks_and_strides_on_any_thread_count(dtype, rng):
    for _ in range(30):
        mp.set_num_threads(1)
        operands, options, expected = attend(rng, dtype, *draw(rng, dtype))
        for threads in (2, 5):
            mp.set_num_threads(threads)
            dense = map(np.ascontiguousarray, operands)
            results = mp.attention(*dense, **options, return_logsumexp=True)
            for result, wanted in zip(results, expected, strict=True):
                assert_same_bits(result, wanted)


@pytest.mark.parametrize("dtype", FORMS)
def test_the_interpreter_agrees(dtype, rng):
    with mp.testing.checked():
        for _ in range(6):
            attend(rng, dtype, *draw(rng, dtype, [1, 4, 9, 20], [1, 5, 16], (1, 2)))
        attend(rng, dtype, *(normal(rng, (1, 1, length, 4), dtype) for length in (3, 600, 600)))


def test_other_targets(row_target, rng):
    for _ in range(5):
        attend(rng, "bf16", *draw(rng, "bf16"), target=row_target)


def test_a_query_does_not_depend_on_the_others(rng):
    q, k, v = (normal(rng, (1, heads, 600, 24), "f32") for heads in (4, 2, 2))
    options = {"causal": True, "return_logsumexp": True}
    whole, _ = mp.attention(q, k, v, **options)
    for first, count in itertools.product([0, 14, 47, 500, 512, 530], [1, 3, 70]):
        own, end = np.s_[..., first : first + count, :], first + count
        for keys in (end, 600):
            part, _ = mp.attention(q[own], k[:, :, :keys], v[:, :, :keys], offset=first, **options)
            assert_same_bits(part, whole[own])


def test_logits_beyond_the_range_of_f16(rng):
    # Small integers times powers of two, so that every score is exact.
    q, k = (256 * rng.integers(-2, 3, (1, 2, n, 16)).astype(np.float16) for n in (20, 600))
    v, mask = normal(rng, (1, 2, 600, 8), "f16"), np.zeros((1, 1, 1, 600), np.float16)
    y, logsumexp = mp.attention(q, k, v, mask=mask, causal=True, offset=600, return_logsumexp=True)
    p, expected, _ = weigh(q, k)
    assert expected.min() > 65504
    np.testing.assert_allclose(logsumexp, expected, rtol=2**-23)
    np.testing.assert_allclose(y, p @ widen(v), rtol=2**-10, atol=2**-20)


def test_peaked_bf16_keeps_its_scores_wide(rng):
    q, k, v = (normal(rng, (1, 2, 300, 64), "bf16") for _ in range(3))
    q, mask = (q * 8).astype(q.dtype), np.ones((1, 1, 1, 300), bool)
    y, _ = mp.attention(q, k, v, mask=mask, return_logsumexp=True)
    exact = weigh(q, k)[0] @ widen(v)
    assert np.abs(widen(y) - exact).max() <= np.abs(exact).max() * 2**-8


def test_special_values(rng):
    q, k, v = (normal(rng, (1, 1, n, 4), "f16") for n in (6, 600, 600))
    mask = np.zeros((1, 1, 6, 600), np.float16)
    mask[..., 0, :] = -np.inf
    mask[..., 1, :] = np.finfo(np.float16).min
    mask[..., 2, 7], mask[..., 3, 599] = np.nan, np.inf
    mask[..., 4, :-1] = -np.inf
    with mp.testing.checked():
        y, logsumexp = mp.attention(
            q, k, v, mask=mask, causal=True, offset=2**63 - 1, return_logsumexp=True
        )
    assert not y[0, 0, 0].any()
    assert logsumexp[0, 0, 0] == -np.inf
    assert np.isnan(y[0, 0]).all(-1).tolist() == [False, False, True, True, False, False]
    assert_same_bits(y[0, 0, 4], v[0, 0, -1])
    y, _ = mp.attention(q, k, v, mask=mask, causal=True, offset=-(2**63), return_logsumexp=True)
    assert not y.any()


def test_tiles_above_the_diagonal_are_never_read(rng):
    q, k, v = (normal(rng, (1, 2, n, 8), "f32") for n in (40, 900, 900))
    expected, _ = mp.attention(q, k, v, causal=True, return_logsumexp=True)
    k[:, :, 40:] = v[:, :, 40:] = np.nan
    assert_same_bits(mp.attention(q, k, v, causal=True, return_logsumexp=True)[0], expected)


@pytest.mark.parametrize("empty", ["batch", "heads", "all_heads", "L", "S", "D", "E"])
def test_empty_sizes(empty, rng):
    n = dict.fromkeys(["batch", "heads", "all_heads", "L", "S", "D", "E"], 2) | {empty: 0}
    shared = n["all_heads"]
    q = normal(rng, (n["batch"], n["heads"] * shared, n["L"], n["D"]), "f32")
    k, v = (normal(rng, (n["batch"], shared, n["S"], n[width]), "f32") for width in "DE")
    with mp.testing.checked():
        y, logsumexp = mp.attention(q, k, v, causal=True, return_logsumexp=True)
    assert (y.shape, logsumexp.shape) == ((*q.shape[:-1], n["E"]), q.shape[:-1])
    assert np.isfinite(y).all()


def test_it_stands_in_for_pytorch():
    torch.manual_seed(0)
    q, k, v = torch.randn(2, 4, 9, 8), torch.randn(1, 2, 13, 8), torch.randn(2, 2, 13, 5)
    q, k, v, mask = q.double(), k.double(), v.double(), torch.rand(9, 1) < 0.7
    y = mp.attention(q, k, v, mask=mask, scale=-0.3, acc="f64")
    expected = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, mask, scale=-0.3, enable_gqa=True
    )
    torch.testing.assert_close(y, expected, rtol=0, atol=1e-14)


def test_one_head_of_mixed_types_into_a_given_result(rng):
    q, k, v = (
        normal(rng, (3, 16), "f32"),
        normal(rng, (70, 16), "f16"),
        normal(rng, (70, 9), "bf16"),
    )
    out = np.empty((3, 9), np.float16)
    assert mp.attention(q, k, v, out_dtype="f16", out=out) is out
    assert_attends(out[None], q[None], k[None], v[None])


def test_gradients(rng):
    for _ in range(6):
        q, k, v = draw(rng, "f32", [2, 7, 19], [1, 5, 16], (1, 3))
        dy, mask = normal(rng, (*q.shape[:-1], v.shape[-1]), "f32"), draw_mask(rng, q, k, "i1")
        mask[..., 0] = rng.random(mask.shape[:-1]) < 0.8
        with mp.testing.checked():
            gradients = mp.attention_grad(dy, q, k, v, mask=mask, causal=True, offset=1)
        leaves = [torch.from_numpy(widen(x)).requires_grad_() for x in (q, k, v)]
        seen = torch.from_numpy(mask & np.tri(q.shape[-2], k.shape[-2], 1, bool))
        y = torch.nn.functional.scaled_dot_product_attention(*leaves, seen, enable_gqa=True)
        expected = torch.autograd.grad(y, leaves, torch.from_numpy(widen(dy)))
        for gradient, wanted in zip(gradients, expected, strict=True):
            # The interpreter has checked each element's bound. This checks the formulas.
            np.testing.assert_allclose(gradient, wanted, rtol=0, atol=1e-4)


def test_on_the_gpu(rng):
    for _ in range(3):
        with mp.testing.checked():
            attend(rng, "bf16", *draw(rng, "bf16", [2, 9, 33], [5, 16], (1, 2)), target=TARGET)


HEADS = """
!fused = tensor<?x3x4x16xf32>
!split = tensor<?x4x16xf32>
!heads = tensor<4x?x16xf32>
func.func @f(%qkv: !fused) -> !split {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %qkv, %c0 : !fused
  %heads = tensor.empty(%n) : !heads
  SPLITS
  %y = mp.attention %h0, %h1, %h2 causal acc f32 : !heads, !heads, !heads -> !heads
  %split = tensor.empty(%n) : !split
  %merged = linalg.transpose ins(%y : !heads) outs(%split : !split) permutation = [1, 0, 2]
  return %merged : !split
}
""".replace(
    "SPLITS",
    "".join(
        f"""
  %s{i} = tensor.extract_slice %qkv[0, {i}, 0, 0] [%n, 1, 4, 16] [1, 1, 1, 1] : !fused to !split
  %h{i} = linalg.transpose ins(%s{i} : !split) outs(%heads : !heads) permutation = [1, 0, 2]"""
        for i in range(3)
    ),
)


def test_heads_are_split_and_merged_in_place(rng):
    qkv = normal(rng, (130, 3, 4, 16), "f32")
    assert_attends(mp.compile(HEADS).f(qkv).swapaxes(0, 1), *qkv.transpose(1, 2, 0, 3), causal=True)


def test_the_decomposed_form_agrees(rng):
    decomposed = mp_opt(HEADS, "--mp-decompose")
    assert re.findall(r"= (mp\.\w+)", decomposed) == ["mp.matmul"] * 2
    qkv = normal(rng, (37, 3, 4, 16), "f32")
    y = mp.compile(decomposed).f(qkv)
    assert_attends(y.swapaxes(0, 1), *qkv.transpose(1, 2, 0, 3), causal=True)


def test_a_transpose_that_is_passed_by_keeps_its_guard():
    for result in ("!heads", "!split"):
        wrong = HEADS.replace(f"tensor.empty(%n) : {result}", f"tensor.empty(%c0) : {result}")
        assert "linalg.transpose: dimension" in mp_opt(wrong, "--mp-to-linalg")


@pytest.mark.parametrize(
    ("types", "shapes"),
    [
        (["9x1x4", "1x1x4", "1x1x3", "1"], [(9, 1, 4), (1, 1, 4), (1, 1, 3), (1,)]),
        (["?x?x4", "?x5x?", "2x?x3", "?x1x5"], [(4, 3, 4), (2, 5, 4), (2, 5, 3), (1, 1, 5)]),
        (["?x?x4", "0x?x4", "0x?x3", "?"], [(0, 3, 4), (0, 5, 4), (0, 5, 3), (5,)]),
        (["2x3x4", "2x0x4", "2x0x3", "0"], [(2, 3, 4), (2, 0, 4), (2, 0, 3), (0,)]),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--mp-decompose"]], ids=["tiled", "decomposed"])
def test_types_that_differ_in_what_is_static(types, shapes, flags, rng):
    q, k, v, m = (f"tensor<{shape}xf32>" for shape in types)
    text = f"""
      func.func @f(%q: {q}, %k: {k}, %v: {v}, %m: {m}) -> tensor<?x?x3xf32> {{
        %y = mp.attention %q, %k, %v mask %m causal acc f32
            : {q}, {k}, {v}, {m} -> tensor<?x?x3xf32>
        return %y : tensor<?x?x3xf32>
      }}"""
    *operands, mask = (normal(rng, shape, "f32") for shape in shapes)
    y = mp.compile(mp_opt(text, *flags)).f(*operands, mask)
    if mask.size and y.size:
        assert_attends(y, *operands, mask=mask, causal=True)
    else:
        assert_same_bits(y, np.zeros((*shapes[0][:2], 3), np.float32))


def test_threads_share_no_tile_with_a_tensor_of_the_same_shape(rng):
    f = mp.compile("""
      !tile = tensor<96x32xf32>
      !q = tensor<1920x32xf32>
      func.func @f(%q: !q, %x: !tile) -> !q {
        %k = mp.softmax %x axis 1 acc f32 : !tile -> !tile
        %y = mp.attention %q, %k, %x acc f32 : !q, !tile, !tile -> !q
        return %y : !q
      }""").f
    q, x = normal(rng, (1920, 32), "f32"), normal(rng, (96, 32), "f32")
    mp.set_num_threads(4)
    assert_attends(f(q, x)[None], q[None], mp.softmax(x)[None], x[None])


def test_a_position_that_comes_from_a_tensor(rng):
    step = mp.compile("""
      !heads = tensor<4x?x8xf32>
      !cache = memref<4x?x8xf32>
      func.func @step(%x: !heads, %cache: !cache, %position: tensor<i64>) -> !heads {
        %c1 = arith.constant 1 : index
        %wide = tensor.extract %position[] : tensor<i64>
        %at = arith.index_cast %wide : i64 to index
        %count = tensor.dim %x, %c1 : !heads
        %end = arith.addi %at, %count : index
        mp.write_slice %x into %cache axis 1 start %at : !heads, !cache
        %k = mp.read_slice %cache axis 1 length %end : !cache -> !heads
        %y = mp.attention %x, %k, %k causal offset %at acc f32 : !heads, !heads, !heads -> !heads
        return %y : !heads
      }""").step
    x, cache = normal(rng, (4, 600, 8), "f32"), np.zeros((4, 600, 8), np.float32)
    for first, end in itertools.pairwise([0, 599, 600]):
        y = step(x[:, first:end], cache, np.array(first))
        assert_attends(y, x[:, first:end], x[:, :end], x[:, :end], causal=True, offset=first)
    with pytest.raises(IndexError, match="a slice of 2 from 599 on"):
        step(x[:, :2], cache, np.array(599))
    assert_same_bits(cache, x)


@pytest.mark.parametrize("target", ["host", TARGET])
def test_the_contract_holds(target, rng):
    f = mp.compile(
        """
      !x = tensor<?x16xbf16>
      func.func @f(%q: !x, %k: !x, %v: !x) -> (tensor<?x16xf32>, tensor<?xf32>) {
        %y, %lse = mp.attention %q, %k, %v acc f32 : !x, !x, !x -> tensor<?x16xf32>, tensor<?xf32>
        return %y, %lse : tensor<?x16xf32>, tensor<?xf32>
      }""",
        target,
    ).f
    (op,) = f.contract["operations"]
    assert (op["op"], op["accumulator"]) == ("mp.attention", "f32")
    assert ("batches" in op["results"][0]["same_bits"]) == (target == "host")
    shares = []
    for keys, spread in itertools.product([1, 3, 40, 1100], [0.01, 1, 10]):
        q, k, v = (normal(rng, (length, 16), "bf16") for length in (9, keys, keys))
        q = (q * spread).astype(q.dtype)
        p, logsumexp, size = (x[0] for x in weigh(q[None], k[None]))
        names = {"K": keys, "D": 16, "R": 0.25, "S": size * 4, "V": np.abs(widen(v)).max(0)}
        names["M"] = np.abs((widen(q) @ widen(k).T / 4).max(-1, keepdims=True))
        wanted = p @ widen(v), logsumexp[:, None]
        for promise, got, exact in zip(op["results"], f(q, k, v), wanted, strict=True):
            share = share_of_bound(promise, got.reshape(exact.shape), exact, **names)
            assert share.size == exact.size
            shares.append(share.max())
    assert 0.01 < max(shares) <= 1


def test_bad_input(rng):
    q, k = normal(rng, (2, 4, 3, 8), "f16"), normal(rng, (2, 2, 5, 8), "f16")
    mask = np.zeros((1, 1, 3, 5), np.float16)
    options = {"mask": mask, "causal": True, "return_logsumexp": True}
    for operands, changes, error, message in [
        ((q, k[..., :7], k), {}, ValueError, "dimension 3 of 'k' must equal dimension 3 of 'q'"),
        ((q, k, k[:, :, :4]), {}, ValueError, "dimension 2 of 'v' must equal dimension 2 of 'k'"),
        ((q[:, :3], k, k), {}, ValueError, "of 'q' must be a multiple of dimension 1 of 'k'"),
        ((q, k[:, :0], k[:, :0]), {}, ValueError, "must be a multiple"),
        ((q, k, k), {"mask": mask[:, :, :2]}, ValueError, "'mask' must equal .* of 'q', or 1"),
        ((q, k, k), {"mask": mask[..., :4]}, ValueError, "'mask' must equal dimension 2 of 'k'"),
        (
            (q, k, k),
            {"mask": mask[None]},
            ValueError,
            "mask must have rank 4 or less",
        ),
        ((q, k, k), {"mask": mask.astype(int)}, TypeError, "mask must have dtype i1"),
        ((q, k, k[[0, 0, 0]]), {}, ValueError, "before the heads of q, k and v must broadcast"),
        ((q[0, 0], k, k), {}, ValueError, "q, k and v must have one rank, .* 2, 4 and 4"),
        ((q[0, 0, 0],) * 3, {}, ValueError, "one rank, 2 or more"),
        ((q, k, k), {"acc": "f16"}, ValueError, "acc must be 'f32' or 'f64'"),
        ((q, k, widen(k)), {}, TypeError, "acc must hold every f64 value of v"),
        ((q, k, k), {"scale": 1e39}, ValueError, "'scale' must be finite in f32"),
        ((q, k, k), {"scale": "1"}, TypeError, "scale must be a number"),
        ((q, k, k), {"causal": False, "offset": 2}, ValueError, "offset must be 0 without causal"),
        ((q, k, k), {"out": q.copy()}, TypeError, "out must be None"),
    ]:
        with pytest.raises(error, match=message):
            mp.attention(*operands, **options | changes)
