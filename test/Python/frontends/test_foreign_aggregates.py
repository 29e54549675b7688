"""Ops that stand for a loop nest, against NumPy and the interpreter, on both targets."""

import numpy as np
import pytest

import gpu
import mp_mlir as mp

on_both = pytest.mark.parametrize("device", ["host", gpu.TARGET])


def _compile(device, arguments, result, body):
    """`body` defines %r, of the type !r."""
    text = f"!r = {result} func.func @f({arguments}) -> !r {{ {body} return %r : !r }}"
    return mp.compile(text, device).f


def _count(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


@on_both
def test_pack_and_unpack_with_tiles_of_any_size(device):
    tiles = "outer_dims_perm = [2, 0, 1] inner_dims_pos = [2, 0] inner_tiles = [%t, 4]"
    plain, packed = "tensor<?x3x?xf32>", "tensor<?x?x3x?x4xf32>"
    arguments = f"%x: {plain}, %p: {packed}, %t: index"
    pack = _compile(
        device,
        f"{arguments}, %v: f32",
        packed,
        f"%r = linalg.pack %x padding_value(%v : f32) {tiles} into %p : {plain} -> !r",
    )
    unpack = _compile(
        device, arguments, plain, f"%r = linalg.unpack %p {tiles} into %x : {packed} -> !r"
    )
    for rows, columns, tile in (9, 10, 3), (8, 6, 6), (1, 1, 2), (0, 5, 2):
        x = _count(rows, 3, columns)
        padded = np.pad(x, [(0, -rows % 4), (0, 0), (0, -columns % tile)], constant_values=-1)
        split = padded.reshape(-(-rows // 4), 4, 3, -(-columns // tile), tile)
        expected = split.transpose(3, 0, 2, 4, 1)
        np.testing.assert_array_equal(pack.check(x, 0 * expected, tile, -1), expected)
        np.testing.assert_array_equal(unpack.check(0 * x, expected, tile), x)

    with pytest.raises(ValueError, match=r"linalg\.pack: .* just the tiles that cover dimension 0"):
        pack(_count(9, 3, 4), _count(2, 2, 3, 2, 4), 2, 0)
    with pytest.raises(ValueError, match=r"linalg\.unpack: the tile size of dimension 2"):
        unpack(_count(8, 3, 4), _count(2, 2, 3, 2, 4), 0)


def test_a_pack_without_a_padding_value_needs_whole_tiles():
    body = (
        "%r = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %p : tensor<?xf32> -> !r"
    )
    f = _compile("host", "%x: tensor<?xf32>, %p: !r", "tensor<?x4xf32>", body)
    np.testing.assert_array_equal(f.check(_count(8), -_count(2, 4)), _count(2, 4))
    with pytest.raises(ValueError, match="the tiles must divide dimension 0"):
        f(_count(7), _count(2, 4))


@on_both
def test_reshape(device):
    body = """
        %three = arith.constant 3 : i32
        %shape = tensor.from_elements %a, %three, %b : tensor<3xi32>
        %r = tensor.reshape %x(%shape) : (tensor<?x?xf32>, tensor<3xi32>) -> !r"""
    f = _compile(device, "%x: tensor<?x?xf32>, %a: i32, %b: i32", "tensor<?x3x?xf32>", body)
    x = _count(4, 8)[:, :6]
    np.testing.assert_array_equal(f.check(x, 2, 4), x.reshape(2, 3, 4))
    assert f.check(x[:0], 0, 5).shape == (0, 3, 5)
    for wrong in (2, 3), (-2, -4):
        with pytest.raises(ValueError, match=r"tensor\.reshape: .* as many elements as the source"):
            f(x, *wrong)


@on_both
@pytest.mark.parametrize("ones", ["", "1x"])
def test_gather_and_scatter(device, ones):
    whole, at, slices = "tensor<?x?x5xf32>", "tensor<?x2x2xi32>", f"tensor<?x2x{ones}?x{ones}f32>"
    gather = _compile(
        device,
        f"%x: {whole}, %i: {at}",
        slices,
        f"%r = tensor.gather %x[%i] gather_dims([0, 2]) : ({whole}, {at}) -> !r",
    )
    scatter = _compile(
        device,
        f"%x: !r, %i: {at}, %u: {slices}",
        whole,
        "%r = tensor.scatter %u into %x[%i] scatter_dims([0, 2]) unique"
        f" : ({slices}, !r, {at}) -> !r",
    )
    x, indices = _count(3, 7, 5), np.array([[[2, 4], [0, 1]], [[1, 0], [2, 4]]], np.int32)
    taken = gather.check(x, indices)
    np.testing.assert_array_equal(taken.reshape(2, 2, 7), x[indices[..., 0], :, indices[..., 1]])

    # Of the two updates at [2, 4], the later stays.
    updates, expected = -_count(*taken.shape), x.copy()
    for (i, k), update in zip(indices.reshape(4, 2), updates.reshape(4, 7), strict=True):
        expected[i, :, k] = update
    np.testing.assert_array_equal(scatter.check(x, indices, updates), expected)

    for wrong in 5, -1:
        indices[1, 1, 1], out = wrong, np.zeros_like(x)
        with pytest.raises(ValueError, match=r"gather: an index is out of bounds in dimension 2"):
            gather(x, indices)
        with pytest.raises(ValueError, match=r"scatter: an index is out of bounds in dimension 2"):
            scatter(x, indices, updates, out=out)
        assert not out.any()


@on_both
def test_bitcast(device):
    body = "%r = tensor.bitcast %x : tensor<?xf32> to !r"
    x = -_count(40)
    y = _compile(device, "%x: tensor<?xf32>", "tensor<?xui32>", body).check(x)
    np.testing.assert_array_equal(y, x.view(np.uint32), strict=True)


@on_both
@pytest.mark.parametrize("window", [(), (2,)])
def test_a_scatter_that_combines_takes_its_updates_in_order(device, window):
    updates = f"tensor<?x{'2x' * len(window)}f32>"
    body = f"""
        %r = tm_tensor.scatter {{dimension_map = array<i64: 1, 0>}} unique_indices(false)
            ins(%u, %i : {updates}, tensor<?x2xi64>) outs(%x : !r) {{
        ^bb0(%new: f32, %old: f32):
          %next = arith.subf %new, %old : f32
          tm_tensor.yield %next : f32
        }} -> !r"""
    f = _compile(device, f"%x: !r, %i: tensor<?x2xi64>, %u: {updates}", "tensor<?x?xf32>", body)
    x, indices = _count(2, 4), np.array([[1, 0], [2, 0], [1, 0], [0, 1]])
    new, expected = 10 * _count(4, *window), x.copy()
    for (column, row), update in zip(indices, new, strict=True):
        part = expected[row, column : column + update.size]
        part[...] = update - part
    np.testing.assert_array_equal(f.check(x, indices, new), expected)
    indices[3, 0] = 3 if window else 4
    with pytest.raises(ValueError, match="an index is out of bounds in dimension 1"):
        f(x, indices, new)


@on_both
@pytest.mark.parametrize(("axis", "predicate"), [(1, "oge"), (0, "olt")])
def test_a_sort_is_stable(device, axis, predicate, rng):
    body = f"""
        %keys, %r = tm_tensor.sort dimension({axis}) outs(%x, %i : tensor<?x?xf32>, !r) {{
        ^bb0(%a: f32, %b: f32, %p: i32, %q: i32):
          %leads = arith.cmpf {predicate}, %a, %b : f32
          tm_tensor.yield %leads : i1
        }} -> tensor<?x?xf32>, !r"""
    f = _compile(device, "%x: tensor<?x?xf32>, %i: !r", "tensor<?x?xi32>", body)
    for shape in (3, 37), (16, 2), (1, 5), (0, 3):
        x, payload = rng.integers(6, size=shape).astype(np.float32), _count(*shape, dtype=np.int32)
        order = np.argsort(-x if predicate == "oge" else x, axis, stable=True)
        np.testing.assert_array_equal(f.check(x, payload), np.take_along_axis(payload, order, axis))
    # With NaN the region is no order, but no element is lost.
    x = np.where(rng.random((9, 9)) < 0.3, np.nan, _count(9, 9) % 5)
    payload = _count(9, 9, dtype=np.int32)
    np.testing.assert_array_equal(np.sort(f.check(x, payload), axis), payload)


@on_both
@pytest.mark.parametrize("inclusive", [True, False])
def test_scan(device, inclusive):
    types = "tensor<?x?xi32>, tensor<?xi32>"
    f = mp.compile(
        f"""
        func.func @f(%x: tensor<?x?xi32>, %a: tensor<?xi32>) -> ({types}) {{
          %y, %b = tm_tensor.scan dimension(0) inclusive({str(inclusive).lower()})
              ins(%x : tensor<?x?xi32>) outs(%x, %a : {types}) {{
          ^bb0(%total: i32, %term: i32):
            %next = arith.subi %total, %term : i32
            tm_tensor.yield %next : i32
          }} -> {types}
          return %y, %b : {types}
        }}""",
        device,
    ).f
    for rows in 5, 1:
        x, first = _count(rows, 3, dtype=np.int32) ** 2, np.array([7, 8, 9], np.int32)
        expected = np.subtract.accumulate(x if inclusive else np.vstack([first, x[:-1]]))
        y, last = f.check(x, first)
        np.testing.assert_array_equal(y, expected)
        np.testing.assert_array_equal(last, expected[-1] if rows > 1 else first)


@on_both
def test_sizes_that_pass_through_small_tensors(device):
    body = """
        %shape = tensor.generate {
        ^bb0(%i: index):
          %size = tensor.dim %x, %i : tensor<?x?xf32>
          tensor.yield %size : index
        } : tensor<2xindex>
        %seven = arith.constant 7 : index
        %padded = tensor.pad %shape low[1] high[0] {
        ^bb0(%i: index):
          tensor.yield %seven : index
        } : tensor<2xindex> to tensor<3xindex>
        %n = tensor.extract %padded[%axis] : tensor<3xindex>
        %r = tensor.splat %seven[%n] : !r"""
    f = _compile(device, "%x: tensor<?x?xf32>, %axis: index", "tensor<?xindex>", body)
    assert [len(f.check(_count(2, 5), axis)) for axis in range(3)] == [7, 2, 5]
    with pytest.raises(ValueError, match="out-of-bounds"):
        f(_count(2, 5), 3)


REFUSALS = {
    "cannot compile 'arith.shli' on 'tensor<*xi32>': give the tensor a rank": """
        %u = tensor.cast %i : tensor<4xi32> to tensor<*xi32>
        %v = arith.shli %u, %u : tensor<*xi32>
        %w = tensor.cast %v : tensor<*xi32> to tensor<4xi32>
        %r = arith.sitofp %w : tensor<4xi32> to !r""",
    "cannot compile 'builtin.unrealized_conversion_cast' on 'tensor<4xi32>'": """
        %r = builtin.unrealized_conversion_cast %i : tensor<4xi32> to !r""",
    "cannot compile 'tm_tensor.attention': of this dialect, a kernel takes scatter": """
        %r = tm_tensor.attention ins(%i : tensor<4xi32>) -> !r""",
    "'__elided__' is not in the source": "%r = arith.constant dense_resource<__elided__> : !r",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_have_a_place_and_a_cause(message):
    with pytest.raises(mp.CompileError, match=r"^<source>:\d+:\d+: error: ") as refusal:
        _compile("host", "%i: tensor<4xi32>", "tensor<4xf32>", REFUSALS[message])
    assert message in str(refusal.value)
