"""Float sums that are no contractions, bit for bit against a model of the row order."""

import re

import ml_dtypes
import numpy as np
import pytest

import mp_mlir as mp
from guard_pages import fence
from oracle import assert_same_bits, normal, sum_in_a_tree, sum_in_blocks, sum_in_row_order
from programs import Program, mp_opt

# Around a vector, a round of the chains, a step, a group, and the shapes of the tree.
LENGTHS = [0, 1, 2, 7, 17, 31, 32, 33, 50, 64, 65, 97, 2047, 2048, 2049, 2081, 4096, 6200, 10300]


def write_sum(name, sizes, summed, stored="f32", acc="f32", term=""):
    """`init + x.sum(summed)`. `term` may compute `%t` from the element `%w`."""
    kept = [dim for dim in range(len(sizes)) if dim not in summed]
    x = f"tensor<{''.join(f'{size}x' for size in sizes)}{stored}>"
    y = f"tensor<{''.join(f'{sizes[dim]}x' for dim in kept)}{acc}>"
    widen = "arith.bitcast" if stored == acc else "arith.extf"
    return f"""
func.func @{name}(%x: {x}, %init: {y}) -> {y} {{
  %y = linalg.reduce ins(%x : {x}) outs(%init : {y}) dimensions = {list(summed)}
    (%e: {stored}, %sum: {acc}) {{
      %w = {widen} %e : {stored} to {acc}
      {term}
      %next = arith.addf %sum, {"%t" if term else "%w"} : {acc}
      linalg.yield %next : {acc}
    }}
  return %y : {y}
}}"""


def check_sum(function, rng, shape, summed, stored="f32", acc="f32", threads=(1,)):
    x = normal(rng, shape, stored)
    kept = [size for dim, size in enumerate(shape) if dim not in summed]
    init = np.asarray(normal(rng, kept, acc))
    terms = np.moveaxis(x, summed, range(len(summed))).astype(init.dtype)
    terms = terms.reshape(np.prod([shape[dim] for dim in summed]), *kept)
    wanted = np.asarray(init + sum_in_row_order(terms))
    for count in threads:
        mp.set_num_threads(count)
        assert_same_bits(np.asarray(function(x, init)), wanted)


@pytest.mark.parametrize(("stored", "acc"), [("f32", "f32"), ("bf16", "f32"), ("f64", "f64")])
def test_rows_and_columns(row_target, rng, stored, acc):
    source = write_sum("rows", "??", [1], stored, acc) + write_sum(
        "middle", "???", [1], stored, acc
    )
    module = mp.compile(source, target=row_target)
    for length in LENGTHS:
        check_sum(module.rows, rng, (19 if length < 5000 else 2, length), [1], stored, acc)
        for batch, width in [(1, 1), (3, 37), (1, 130)]:
            check_sum(module.middle, rng, (batch, length, width), [1], stored, acc, (1, 3))


def test_threads_share_a_sum(rng):
    module = mp.compile(write_sum("columns", "??", [0]) + write_sum("lone", [300001], [0]))
    for shape in [(70001, 2), (5000, 100), (300, 1030), (97, 2049), (5, 9000), (4200, 257)]:
        check_sum(module.columns, rng, shape, [0], threads=(1, 2, 5, 16))
    check_sum(module.lone, rng, [300001], [0], threads=(1, 2, 5, 16))


@pytest.mark.parametrize("summed", [[0, 1, 2], [0, 2], [0, 1]], ids=str)
def test_several_loops_are_one_sum(row_target, rng, summed):
    f = mp.compile(write_sum("f", "???", summed, "bf16"), target=row_target).f
    shapes = [(1, 1, 1), (3, 7, 7), (0, 2, 3), (2, 3, 0), (700, 3, 5), (3, 2, 5000), (65, 64, 32)]
    for shape in shapes:
        check_sum(f, rng, shape, summed, "bf16", threads=(1, 3))


@pytest.mark.parametrize(("stride", "width"), [(1, 3), (1, 45), (2, 45)])
def test_a_convolution_takes_the_blocked_order_instead(row_target, rng, stride, width):
    shapes = (1, 5, stride + 3, (width - 1) * stride + 3), (4, 5, 3, 3), (1, 4, 2, width)
    tx, tw, ty = (f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in shapes)
    source = f"""
        func.func @f(%x: {tx}, %w: {tw}, %init: {ty}) -> {ty} {{
          %y = linalg.conv_2d_nchw_fchw {{strides = dense<{stride}> : vector<2xi64>}}
              ins(%x, %w : {tx}, {tw}) outs(%init : {ty}) -> {ty}
          return %y : {ty}
        }}"""
    # Products of f16 values are exact, whether they fuse or not.
    x, w, init = (normal(rng, shape, "f16").astype(np.float32) for shape in shapes)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::stride, ::stride]
    terms = np.einsum("nchwij,fcij->cijnfhw", windows, w).reshape(45, *init.shape)
    result = mp.compile(source, target=row_target).f(fence(x, at_end=True), w, init)
    assert_same_bits(result, init + sum_in_blocks(terms))


def test_static_sizes_of_one(rng):
    cases = [((1, 128, 40), [1]), ((4, 128, 1), [1]), ((2, 99, 1), [1, 2]), ((5, 1, 40), [1])]
    module = mp.compile("".join(write_sum(f"f{i}", *case) for i, case in enumerate(cases)))
    for i, case in enumerate(cases):
        check_sum(getattr(module, f"f{i}"), rng, *case)


def test_a_wider_value_in_the_body(row_target, rng):
    term = """%d = arith.extf %w : f32 to f64
      %twice = arith.addf %d, %d : f64
      %same = arith.subf %twice, %d : f64
      %t = arith.truncf %same : f64 to f32"""
    f = mp.compile(write_sum("f", "??", [1], term=term), target=row_target).f
    for length in LENGTHS:
        check_sum(f, rng, (3, length), [1])


GATHERS = """
func.func @one(%x: tensor<?xf32>, %at: tensor<?xi64>, %init: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce ins(%at : tensor<?xi64>) outs(%init : tensor<f32>) dimensions = [0] BODY
  return %y : tensor<f32>
}
func.func @batch(%x: tensor<?xf32>, %at: tensor<?x?xi64>, %init: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.reduce ins(%at : tensor<?x?xi64>) outs(%init : tensor<?xf32>) dimensions = [1] BODY
  return %y : tensor<?xf32>
}""".replace(
    "BODY",
    """(%i: i64, %sum: f32) {
      %index = arith.index_cast %i : i64 to index
      %term = tensor.extract %x[%index] : tensor<?xf32>
      %next = arith.addf %sum, %term : f32
      linalg.yield %next : f32
    }""",
)


def test_gathered_terms(rng):
    module, x, init = mp.compile(GATHERS), normal(rng, 50, "f32"), normal(rng, 3, "f32")
    for length in LENGTHS:
        at = rng.integers(50, size=(3, length))
        wanted = init + sum_in_row_order(x[at].T)
        assert_same_bits(module.batch(x, at, init), wanted)
        assert module.one(x, at[0], np.asarray(init[0])) == wanted[0]


def sum_in_blocks_of_rows(terms):
    return sum_in_a_tree([terms[i : i + 32].cumsum(0)[-1] for i in range(0, len(terms), 32)])


def test_gradients_of_a_norm_on_any_threads(row_target, rng):
    f = mp.compile(
        Program(
            "%dy: tensor<?x?xbf16>, %x: tensor<?x?xbf16>, %m: tensor<?xf32>, %v: tensor<?xf32>",
            """
%dx, %dw, %db = mp.layer_norm_grad %dy, %x, %m, %v axis -1 epsilon 0.0 acc f32 \
: tensor<?x?xbf16>, tensor<?x?xbf16>, tensor<?xf32>, tensor<?xf32> \
-> tensor<?x?xbf16>, tensor<?xf32>, tensor<?xf32>""",
        ).write(),
        target=row_target,
    ).f
    for m, n in [(1, 5), (33, 70), (129, 768), (2100, 40), (70, 4100)]:
        dy, x = normal(rng, (2, m, n), "bf16")
        # The normalized x is x itself, and f32 holds a product of two bf16.
        for threads in (1, 3):
            mp.set_num_threads(threads)
            _, dw, db = f(dy, x, np.zeros(m, np.float32), np.ones(m, np.float32))
            assert_same_bits(db, sum_in_blocks_of_rows(dy.astype(np.float32)))
            assert_same_bits(
                dw, sum_in_blocks_of_rows(dy.astype(np.float32) * x.astype(np.float32))
            )


@pytest.mark.parametrize("batch", [(), (1,), (5,)], ids=str)
def test_dot_products_are_contractions_in_any_batch(rng, batch):
    """The products are exact, so the order alone decides the bits."""
    sizes = "".join(f"{size}x" for size in batch)
    loops, kept, kinds = ("b, k", "b", '"parallel", ') if batch else ("k", "", "")
    f = mp.compile(f"""
!x = tensor<{sizes}?xf32>
!y = tensor<{sizes}f32>
#x = affine_map<({loops}) -> ({loops})>
func.func @f(%a: !x, %b: !x, %init: !y) -> !y {{
  %y = linalg.generic {{indexing_maps = [#x, #x, affine_map<({loops}) -> ({kept})>],
      iterator_types = [{kinds}"reduction"]}} ins(%a, %b : !x, !x) outs(%init : !y) {{
  ^bb0(%p: f32, %q: f32, %sum: f32):
    %product = arith.mulf %p, %q : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }} -> !y
  return %y : !y
}}""").f
    a, b = rng.standard_normal((2, *batch, 3000)).astype(ml_dtypes.bfloat16).astype(np.float32)
    result = f(a, b, np.zeros(batch, np.float32))
    assert_same_bits(np.asarray(result), np.asarray(sum_in_blocks((a * b).T)))


def test_a_product_fuses_only_within_its_own_op(rng):
    """Whether the two ops share a kernel must change nothing."""
    f = mp.compile("""
!x = tensor<?xf32>
func.func @f(%x: !x, %init: tensor<f32>) -> (!x, tensor<f32>) {
  %squares = arith.mulf %x, %x fastmath<contract> : !x
  %y = arith.addf %squares, %x fastmath<contract> : !x
  %sum = linalg.reduce { arith.addf } ins(%squares : !x) outs(%init : tensor<f32>) dimensions = [0]
  return %y, %sum : !x, tensor<f32>
}""").f
    x = normal(rng, 1000, "f32")
    y, total = f(x, np.zeros((), np.float32))
    assert_same_bits(y, x * x + x)
    assert total == sum_in_row_order(x * x)


X, ROW, COLUMN = "tensor<BxMxNxf32>", "tensor<BxMxf32>", "tensor<Nxf32>"
NORMS = Program(
    f"%x: {X}, %dy: {X}, %w: {COLUMN}",
    f"""
%y, %m, %v = mp.layer_norm %x weight %w axis -1 epsilon 1.0e-5 acc f32 \
: {X}, {COLUMN} -> {X}, {ROW}, {ROW}
%s = mp.softmax %y axis 1 acc f32 : {X} -> {X}
%g = mp.softmax_grad %dy, %s axis -1 acc f32 : {X}, {X} -> {X}
%r = mp.rms_norm %g axis -1 epsilon 1.0e-5 acc f32 : {X} -> {X}
%dx, %dw, %db = mp.layer_norm_grad %r, %x, %m, %v weight %w axis -1 epsilon 1.0e-5 acc f32 \
: {X}, {X}, {ROW}, {ROW}, {COLUMN} -> {X}, {COLUMN}, {COLUMN}""",
)


@pytest.mark.parametrize("batch", [1, 2])
def test_a_hosts_passes_change_no_bit(rng, batch):
    source = NORMS.write({"B": batch, "M": 70, "N": 100})
    operands = [*normal(rng, (2, batch, 70, 100), "f32"), normal(rng, 100, "f32")]
    wanted = mp.compile(source).f(*operands)
    lowered = mp_opt(source, "--mp-to-linalg")
    assert not re.search(r"\bmp\.", lowered)
    flags = ["generalize-named-ops", "fold-unit-extent-dims", "fuse-elementwise-ops"]
    changed = mp_opt(lowered, *(f"--linalg-{flag}" for flag in flags))
    for result, expected in zip(mp.compile(changed).f(*operands), wanted, strict=True):
        assert_same_bits(result, expected)


def test_sums_of_a_growing_slice(rng):
    """Their scratch memory is planned for the largest."""
    f = mp.compile("""
!x = tensor<?x?xf32>
!y = tensor<?xf32>
func.func @f(%x: !x, %start: !y, %rows: index, %columns: index) -> !y {
  %first = arith.constant 0 : index
  %step = arith.constant 50 : index
  %y = scf.for %i = %first to %rows step %step iter_args(%sofar = %start) -> !y {
    %end = affine.min affine_map<(i, n) -> (i + 50, n)>(%i, %rows)
    %part = tensor.extract_slice %x[0, 0] [%end, %columns] [1, 1] : !x to !x
    %next = linalg.reduce { arith.addf } ins(%part : !x) outs(%sofar : !y) dimensions = [0]
    scf.yield %next : !y
  }
  return %y : !y
}""").f
    x, start = normal(rng, (130, 40), "f32"), np.zeros(40, np.float32)
    wanted = sum(sum_in_row_order(x[:end]) for end in (50, 100, 130))
    assert_same_bits(f(x, start, *x.shape), wanted)


def write_generic(name, spec, sizes, body, results=1):
    """`spec` is that of an einsum. `body` has `%a`, `%b`, and `%s0`, ... and yields `%t0`, ..."""
    *inputs, kept = re.split(",|->", spec)
    dims = [*inputs, *[kept] * results]
    types = [f"tensor<{''.join(f'{sizes[loop]}x' for loop in own)}f32>" for own in dims]
    maps = [f"affine_map<({', '.join(sizes)}) -> ({', '.join(own)})>" for own in dims]
    kinds = ['"parallel"' if loop in kept else '"reduction"' for loop in sizes]
    outs = ", ".join(types[2:])

    def repeat(pattern):
        return ", ".join(pattern.format(i) for i in range(results))

    return f"""
func.func @{name}(%x: {types[0]}, %y: {types[1]}, %init: {types[2]}) -> ({outs}) {{
  %zero = arith.constant 0.0 : f32
  {repeat("%r{}")} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
      iterator_types = [{", ".join(kinds)}]}}
      ins(%x, %y : {types[0]}, {types[1]}) outs({repeat("%init")} : {outs}) {{
  ^bb0(%a: f32, %b: f32, {repeat("%s{}: f32")}):
    %product = arith.mulf %a, %b : f32
    %holds = arith.cmpf ogt, %b, %zero : f32
    {body}
    linalg.yield {repeat("%t{}")} : {repeat("f32")}
  }} -> ({outs})
  return {repeat("%r{}")} : {outs}
}}"""


def draw_operand(rng, shape):
    """A product of two is exact, so the order alone decides the bits of a sum."""
    return rng.standard_normal(shape).astype(np.float16).astype(np.float32)


@pytest.mark.parametrize(
    ("spec", "sizes", "order"),
    [
        ("mjk,k->m", {"m": 30, "j": 1, "k": 2100}, sum_in_row_order),
        ("mjk,mj->m", {"m": 30, "j": 300, "k": 1}, sum_in_row_order),
        ("mjk,jk->m", {"m": 30, "j": 1, "k": 300}, sum_in_blocks),
        ("mk,m->m", {"m": 30, "k": 300}, sum_in_blocks),
    ],
)
def test_static_sizes_do_not_choose_the_order(rng, spec, sizes, order):
    body = "%t0 = arith.addf %s0, %product : f32"
    module = mp.compile(
        write_generic("known", spec, sizes, body)
        + write_generic("unknown", spec, dict.fromkeys(sizes, "?"), body)
    )
    inputs = spec.split("->")[0]
    a, b = (draw_operand(rng, [sizes[loop] for loop in own]) for own in inputs.split(","))
    terms = np.einsum(f"{inputs}->{''.join(sizes)}", a, b).reshape(30, -1).T
    for f in (module.known, module.unknown):
        assert_same_bits(f(a, b, np.zeros(30, np.float32)), order(terms))


SPELLINGS = {
    "fma": ("%t0 = math.fma %a, %b, %s0 : f32", lambda a, b: sum_in_blocks(a * b)),
    "minus": ("%t0 = arith.subf %s0, %a : f32", lambda a, b: sum_in_row_order(-a)),
    "minus_product": ("%t0 = arith.subf %s0, %product : f32", lambda a, b: sum_in_blocks(-a * b)),
    "if": (
        "%n = arith.addf %a, %s0 : f32\n%t0 = arith.select %holds, %n, %s0 : f32",
        lambda a, b: sum_in_row_order(np.where(b > 0, a, 0)),
    ),
    "unless": (
        "%n = math.fma %a, %b, %s0 : f32\n%t0 = arith.select %holds, %s0, %n : f32",
        lambda a, b: sum_in_row_order(np.where(b > 0, 0, a * b)),
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_of_a_sum(rng, spelling):
    body, model = SPELLINGS[spelling]
    f = mp.compile(write_generic("f", "mk,mk->m", {"m": "?", "k": "?"}, body)).f
    a, b = draw_operand(rng, (2, 5, 2100))
    a *= np.float32(2.0) ** rng.integers(-12, 12, a.shape).astype(np.float32)
    init = normal(rng, 5, "f32")
    assert_same_bits(f(a, b, init), init + model(a.T, b.T))
    f.check(a, b, init)
    [operation] = f.contract["operations"]
    assert operation["results"][0]["error"]
    assert "tree" in operation["orders"][0]["stages"][-1]


def test_a_sum_beside_other_results(rng):
    sizes = {"m": "?", "k": "?"}
    body = "%t0 = arith.maximumf %s0, %a : f32\n%t1 = arith.addf %s1, %a : f32\n"
    module = mp.compile(
        write_generic("two", "mk,mk->m", sizes, body, 2)
        + write_generic("three", "mk,mk->m", sizes, body + "%t2 = math.fma %a, %b, %s2 : f32", 3)
    )
    a, b, init = normal(rng, (5, 2100), "f32"), np.ones((5, 2100), "f4"), normal(rng, 5, "f32")
    wanted = [a.max(1), init + sum_in_row_order(a.T), init + sum_in_blocks(a.T)]
    for f, count in [(module.two, 2), (module.three, 3)]:
        for result, expected in zip(f(a, b, init), wanted[:count], strict=True):
            assert_same_bits(result, expected)
        f.check(a, b, init)
    [operation] = module.two.contract["operations"]
    assert [bool(result["error"]) for result in operation["results"]] == [False, True]
