"""What a boolean mask or `causal` hides has no effect, even if it is infinite or NaN."""

import numpy as np
import pytest
import torch

import mp_mlir as mp
import ptxsim
from gpu import TARGET, launched
from oracle import assert_same_bits, normal, widen
from programs import mp_opt

SPECIALS = [np.nan, np.inf, -np.inf]


def draw(rng, dtype, queries, keys, heads=4, shared=2, width=5):
    """dy, q, k, v and a mask, in which one query sees no key."""
    shapes = [
        (heads, queries, width),
        (heads, queries, 8),
        (shared, keys, 8),
        (shared, keys, width),
    ]
    mask = rng.random((heads, queries, keys)) < 0.5
    mask[0, -1] = False
    return [normal(rng, shape, dtype) for shape in shapes], mask


def spoil(rng, array, count):
    """Returns a copy with special values in `count` places, and which rows hold one."""
    array = array.copy()
    array.flat[rng.integers(array.size, size=count)] = rng.choice(SPECIALS, count)
    return array, ~np.isfinite(widen(array)).all(-1)


def get_seen(mask, offset):
    return mask & np.tri(*mask.shape[-2:], offset, bool)


def check_forward(rng, attend, operands, seen):
    _, q, k, v = operands
    expected = attend(q, k, v)
    group = len(q) // len(k)
    for keys, values in [(0, 3), (2, 0), (1, 1)]:
        (bad_k, in_k), (bad_v, in_v) = spoil(rng, k, keys), spoil(rng, v, values)
        # No query sees these at all.
        unused = ~seen.reshape(len(k), -1, k.shape[1]).any(1)
        bad_k[unused], bad_v[unused] = np.nan, np.inf
        y, logsumexp = attend(q, bad_k, bad_v)
        meets_key = (seen & np.repeat(in_k, group, 0)[:, None]).any(-1)
        meets_value = seen @ ~np.isfinite(np.repeat(widen(bad_v), group, 0))
        spared = ~meets_key[..., None] & ~meets_value
        assert_same_bits(y[spared], expected[0][spared])
        assert_same_bits(logsumexp[~meets_key], expected[1][~meets_key])
        assert not np.isfinite(widen(y)[meets_value & ~meets_key[..., None]]).any()
        assert in_v.any() == bool(values)


def check_gradients(rng, differentiate, operands, seen):
    expected = differentiate(*operands)
    shared = len(operands[2])
    for position in range(4):
        spoiled = list(operands)
        spoiled[position], rows = spoil(rng, operands[position], 1)
        if position >= 2:
            rows = (seen & np.repeat(rows, len(seen) // shared, 0)[:, None]).any(-1)
        # The queries that see nothing, and the keys that nothing sees.
        for i, unused in enumerate([~seen.any(-1)] * 2 + [~by_key(seen, shared)] * 2):
            spoiled[i] = spoiled[i].copy()
            spoiled[i][unused] = rng.choice(SPECIALS)
        keys = by_key(seen & rows[..., None], shared)
        gradients = differentiate(*spoiled)
        reached = [rows & seen.any(-1), keys, keys]
        for gradient, wanted, touched in zip(gradients, expected, reached, strict=True):
            assert_same_bits(gradient[~touched], wanted[~touched])
        if position in (0, 3):
            assert not np.isfinite(widen(gradients[0])[reached[0]]).any()


def by_key(pairs, shared):
    return pairs.reshape(shared, -1, pairs.shape[-1]).any(1)


def check_op(rng, dtype, queries, keys, target, *, checked=False, gradients=True):
    operands, mask = draw(rng, dtype, queries, keys)
    offset = int(rng.choice([0, -1, keys - queries, keys // 2]))
    options = {"mask": mask, "causal": True, "offset": offset, "target": target}
    options["acc"] = "f64" if dtype == "f64" else "f32"

    def run(op, **more):
        def call(*arrays):
            if not checked:
                return op(*arrays, **options, **more)
            with mp.testing.checked():
                return op(*arrays, **options, **more)

        return call

    seen = get_seen(mask, offset)
    check_forward(rng, run(mp.attention, return_logsumexp=True), operands, seen)
    if gradients:
        check_gradients(rng, run(mp.attention_grad), operands, seen)


@pytest.mark.parametrize("dtype", ["bf16", "f64"])
def test_on_x86(dtype, rng):
    mp.set_num_threads(3)
    for queries, keys in [(1, 7), (1, 1100), (3, 40), (20, 20), (130, 600)]:
        check_op(rng, dtype, queries, keys, "host")


@pytest.mark.parametrize(("queries", "keys"), [(2, 5 * 2048 + 70), (3 * 2048 + 1, 6)])
def test_the_repair_of_a_gradient_adds_its_groups_in_the_same_tree(queries, keys, rng):
    (dy, q, k, v), mask = draw(rng, "f32", queries, keys, heads=1, shared=1)
    mask[..., 3] = False
    expected = mp.attention_grad(dy, q, k, v, mask=mask)
    # Nothing sees that key, and the last query sees nothing.
    k[0, 3], q[0, -1], dy[0, -1] = np.nan, np.inf, np.nan
    for gradient, wanted in zip(mp.attention_grad(dy, q, k, v, mask=mask), expected, strict=True):
        assert_same_bits(gradient, wanted)


def test_other_targets(row_target, rng):
    for queries, keys in [(1, 70), (30, 600)]:
        check_op(rng, "f32", queries, keys, row_target, gradients=False)


@pytest.mark.parametrize("target", ["host", TARGET])
def test_the_interpreter_agrees(target, rng):
    # A GPU sums up to 8 rows in another order than more.
    for queries, keys in [(1, 40), (3, 6), (11, 12)]:
        check_op(rng, "bf16", queries, keys, target, checked=True)


@pytest.mark.parametrize("target", ["host", TARGET])
@pytest.mark.parametrize("hider", ["mask", "causal"])
def test_each_way_of_hiding_alone(hider, target, rng):
    operands, mask = draw(rng, "f32", 9, 10, heads=1, shared=1)
    options = {"mask": mask[0, 0]} if hider == "mask" else {"causal": True}
    seen = np.broadcast_to(mask[0, 0] if hider == "mask" else np.tri(9, 10, 0, bool), mask.shape)

    def run(op, **more):
        def call(*arrays):
            results = op(*(x[0] for x in arrays), **options, **more, target=target)
            return [result[None] for result in results]

        return call

    check_forward(rng, run(mp.attention, return_logsumexp=True), operands, seen)
    check_gradients(rng, run(mp.attention_grad), operands, seen)


STATIC = """
!y = tensor<2x6x5xf32>
!q = tensor<2x6x8xf32>
!k = tensor<2x9x8xf32>
!v = tensor<2x9x5xf32>
!m = tensor<2x6x9xi1>
!l = tensor<2x6xf32>
func.func @forward(%q: !q, %k: !k, %v: !v, %m: !m) -> (!y, !l) {
  %y, %l = mp.attention %q, %k, %v mask %m causal acc f32 : !q, !k, !v, !m -> !y, !l
  return %y, %l : !y, !l
}
func.func @backward(%dy: !y, %q: !q, %k: !k, %v: !v, %m: !m) -> (!q, !k, !v) {
  %0:3 = mp.attention_grad %dy, %q, %k, %v mask %m causal acc f32 : !y, !q, !k, !v, !m -> !q, !k, !v
  return %0#0, %0#1, %0#2 : !q, !k, !v
}"""


@pytest.mark.parametrize("flags", [[], ["--mp-decompose"]], ids=["tiled", "decomposed"])
def test_static_shapes(flags, rng):
    module = mp.compile(mp_opt(STATIC, *flags))
    operands, mask = draw(rng, "f32", 6, 9, heads=2)
    check_forward(rng, lambda *x: module.forward(*x, mask), operands, get_seen(mask, 0))
    check_gradients(rng, lambda *x: module.backward(*x, mask), operands, get_seen(mask, 0))


@pytest.mark.parametrize("target", ["host", TARGET])
@pytest.mark.parametrize("empty", ["6", "9", "8", "5"], ids="LSDE")
def test_types_that_are_empty(empty, target, rng):
    module = mp.compile(STATIC.replace(f"x{empty}x", "x0x"), target)
    operands, mask = draw(rng, "f32", 6, 9, heads=2)
    mask[..., 1] = False
    operands[2][:, 1] = operands[3][:, 1] = np.nan
    dy, *rest = (
        x[tuple(slice(0 if str(n) == empty else n) for n in x.shape)] for x in (*operands, mask)
    )
    y, _ = module.forward.check(*rest)
    assert all(np.isfinite(x).all() for x in (y, *module.backward.check(dy, *rest)))


@pytest.mark.parametrize("target", ["host", TARGET])
def test_a_value_that_is_seen_keeps_its_kind(target):
    q, k = np.zeros((2, 4, 2), np.float32)
    v = np.array([[1, 1], [np.inf, 2], [-np.inf, 3], [1, np.nan]], np.float32)
    y, _ = mp.attention(q, k, v, causal=True, return_logsumexp=True, target=target)
    np.testing.assert_array_equal(y, [[1, 1], [np.inf, 1.5], [np.nan, 2], [np.nan, np.nan]])


DECODE = """
!one = tensor<1x16xf16>
!cache = tensor<?x16xf16>
func.func @given(%q: !one, %cache: !cache, %at: index) -> !one {
  %y = mp.attention %q, %cache, %cache causal offset %at acc f32 : !one, !cache, !cache -> !one
  return %y : !one
}
func.func @loaded(%q: !one, %cache: !cache, %position: tensor<i64>) -> !one {
  %wide = tensor.extract %position[] : tensor<i64>
  %at = arith.index_cast %wide : i64 to index
  %y = mp.attention %q, %cache, %cache causal offset %at acc f32 : !one, !cache, !cache -> !one
  return %y : !one
}"""


def test_a_gpu_decodes_from_a_long_cache(rng):
    module = mp.compile(DECODE, TARGET)
    q, clean = normal(rng, (1, 16), "f16"), normal(rng, (2000, 16), "f16")
    cache = clean.copy()
    cache[21:] = np.nan

    def decode(function, cache, at):
        arguments = [x if isinstance(x, int) else ptxsim.to_device(x) for x in (q, cache, at)]
        function(*arguments)
        y, counts = launched(lambda: function(*arguments))
        return y.numpy(), counts

    (y, counts), (expected, least) = (decode(module.given, x, 20) for x in (cache, clean[:21]))
    assert_same_bits(y, expected)
    assert (counts.global_bytes, counts.synchronizations) == (least.global_bytes, 0)
    assert_same_bits(*(decode(module.loaded, x, np.array(20))[0] for x in (cache, clean)))


def test_a_gpu_repairs_without_a_wait(rng):
    (_, q, k, v), mask = draw(rng, "bf16", 3, 6)
    q, k, v, mask = map(ptxsim.to_device, (q, k, spoil(rng, v, 3)[0], mask))
    options = {"mask": mask, "causal": True, "return_logsumexp": True, "target": TARGET}
    mp.attention(q, k, v, **options)
    assert launched(lambda: mp.attention(q, k, v, **options))[1].synchronizations == 0


def test_pytorch_compiles_to_it():
    def attend(q, k, v):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3)

    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 2, 20, 8)
    compiled = torch.compile(attend, backend="mp", fullgraph=True)
    expected = compiled(q, k, v)
    torch.testing.assert_close(expected, attend(q, k, v))
    v[..., 15, :] = torch.nan
    y = compiled(q, k, v)
    assert torch.equal(y[..., :15, :], expected[..., :15, :])
    assert y[..., 15:, :].isnan().all()
