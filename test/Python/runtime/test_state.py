"""What crosses a kernel's boundary besides float tensors: state, unsigned integers and statuses."""

import numpy as np
import pytest
import torch

import mp_mlir as mp

STATE = """
!any = memref<?x?xf16, strided<[?, 1], offset: ?>>
func.func @store(%cache: !any, %x: tensor<?x?xf32>) {
  %0 = mp.cast %x rounding nearest_even : tensor<?x?xf32> -> tensor<?x?xf16>
  bufferization.materialize_in_destination %0 in writable %cache : (tensor<?x?xf16>, !any) -> ()
  return
}
func.func @swap(%dense: memref<?x?xf32>, %x: tensor<?x?xf32>) -> tensor<?x?xf64> {
  %0 = bufferization.to_tensor %dense restrict : memref<?x?xf32> to tensor<?x?xf32>
  %1 = mp.cast %0 rounding nearest_even : tensor<?x?xf32> -> tensor<?x?xf64>
  bufferization.materialize_in_destination %x in writable %dense
      : (tensor<?x?xf32>, memref<?x?xf32>) -> ()
  return %1 : tensor<?x?xf64>
}
func.func @set(%cells: memref<?xi32>, %at: index, %value: i32) {
  memref.store %value, %cells[%at] : memref<?xi32>
  return
}
"""


@pytest.fixture(scope="module")
def state():
    return mp.compile(STATE)


def test_a_slice_of_state_is_updated_in_place(state, rng):
    cache, x = np.zeros((5, 40), np.float16), rng.normal(size=(3, 33)).astype(np.float32)
    expected = cache.copy()
    expected[1:4, 2:35] = x
    assert state.store.check(cache[1:4, 2:35], x) is None
    np.testing.assert_array_equal(cache, expected)


def test_state_is_read_before_it_is_written(state):
    dense = torch.ones(2, 3)
    version = dense._version
    assert state.swap.check(dense, torch.zeros(2, 3)).eq(1).all()
    assert dense.eq(0).all()
    assert dense._version > version


def test_state_that_cannot_be_updated_in_place_is_refused(state):
    x, wide = np.ones((2, 3), np.float32), np.zeros((2, 6), np.float32)
    frozen = np.zeros_like(x)
    frozen.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(wide, (2, 3), (0, 4))
    for dense, other, cause in [
        (frozen, x, "must be writable"),
        (wide[:, ::2], x, "innermost stride 1"),
        (wide[:, :3], x, "'dense' must be row-major without gaps"),
        (repeated, x, "'dense' must not overlap itself"),
        (x, x, "'dense' must not overlap argument 'x'"),
        (wide, x, "destination's shape"),
        (torch.zeros(2, 3, requires_grad=True), x, "requires grad"),
    ]:
        with pytest.raises(ValueError, match=cause):
            state.swap(dense, other)
    assert not wide.any()


def test_accesses_of_state_are_guarded(state):
    cells = np.zeros(6, np.int32)
    state.set(cells[:4], 3, 7)
    for at in (4, -1):
        with pytest.raises(ValueError, match="out-of-bounds"):
            state.set(cells[:4], at, 7)
    assert cells.tolist() == [0, 0, 0, 7, 0, 0]


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_integers_keep_their_signedness(bits):
    array, scalar = f"tensor<?xi{bits}>", f"i{bits}"
    function = mp.compile(f"""
      func.func @f(%u: {array} {{mp.unsigned}}, %s: {array}, %n: {scalar} {{mp.unsigned}})
          -> ({array}, {array} {{mp.unsigned}}, {scalar} {{mp.unsigned}}) {{
        return %u, %s, %n : {array}, {array}, {scalar}
      }}""").f
    top = 2**bits - 1
    unsigned, signed = np.array([top, 1], f"uint{bits}"), np.array([-1, 1], f"int{bits}")
    first, second, number = function.check(unsigned, signed, top)
    np.testing.assert_array_equal(first, signed, strict=True)
    np.testing.assert_array_equal(second, unsigned, strict=True)
    assert number == top
    with pytest.raises(TypeError, match=f"'u' must have element type u{bits}, but has i{bits}"):
        function(signed, signed, top)


GUARD = """
func.func @f(%x: tensor<?xi64>, %n: i64) {
  %c0 = arith.constant 0 : index
  %first = tensor.extract %x[%c0] : tensor<?xi64>
  %fits = arith.cmpi slt, %first, %n : i64
  %0 = call @detail(%fits, %first, %n) : (i1, i64, i64) -> i1
  cf.assert %0, "? is not below ?" {mp.status = 3 : i32, mp.message = ["", " is not below ", ""]}
  return
}
func.func private @detail(%ok: i1, %a: i64, %b: i64) -> i1 attributes {mp.runtime = "detail"} {
  return %ok : i1
}
"""


@pytest.mark.parametrize(
    ("lost", "error", "message"),
    [
        ("mp.nothing", IndexError, "7 is not below -2"),
        ("mp.status", ValueError, "7 is not below -2"),
        ("mp.message", IndexError, r"\? is not below \?"),
        ("mp.runtime", IndexError, r"\? is not below \?"),
    ],
)
def test_a_guard_that_loses_an_attribute_loses_only_detail(lost, error, message):
    function = mp.compile(GUARD.replace(lost, "lost.attribute")).f
    function(np.array([7]), 8)
    with pytest.raises(error, match=f"^{message}$"):
        function(np.array([7]), -2)


SLICES = """
!state = memref<2x?x?xf32, strided<[?, ?, 1], offset: ?>>
!part = tensor<2x?x?xf32>
func.func @append(%cache: !state, %x: !part, %at: index, %end: index) -> !part {
  mp.write_slice %x into %cache axis -2 start %at : !part, !state
  %0 = mp.read_slice %cache axis 1 length %end : !state -> !part
  return %0 : !part
}
func.func @shift(%cache: !state, %from: index, %to: index, %length: index) -> !part {
  %0 = mp.read_slice %cache axis 2 start %from length %length : !state -> !part
  mp.write_slice %0 into %cache axis 2 start %to : !part, !state
  return %0 : !part
}
func.func @difference(%cache: !state, %x: !part, %end: index) -> !part {
  %c0 = arith.constant 0 : index
  %0 = mp.read_slice %cache axis 1 length %end : !state -> !part
  %old = arith.negf %0 : !part
  mp.write_slice %x into %cache axis 1 start %c0 : !part, !state
  %new = mp.read_slice %cache axis 1 length %end : !state -> !part
  %1 = arith.addf %old, %new : !part
  return %1 : !part
}
"""


@pytest.fixture(scope="module")
def slices():
    return mp.compile(SLICES)


def test_a_slice_is_written_and_a_prefix_read(slices, rng):
    memory = rng.random((2, 6, 40), np.float32)
    cache, x, expected = memory[..., :33], rng.random((2, 2, 33), np.float32), memory.copy()
    expected[:, 3:5, :33] = x
    np.testing.assert_array_equal(slices.append.check(cache, x, 3, 5), expected[:, :5, :33])
    assert slices.append.check(cache, x[:, :0], 6, 0).shape == (2, 0, 33)
    for at, end in [(5, 5), (-1, 5), (2**63 - 1, 5), (-(2**63), 5), (0, 7), (0, -1)]:
        with pytest.raises(IndexError, match="lies outside the 6 of dimension 1 of 'cache'"):
            slices.append(cache, -x, at, end)
    with pytest.raises(ValueError, match="dimension 2 of 'x' must equal dimension 2 of 'cache'"):
        slices.append(memory, -x, 0, 0)
    np.testing.assert_array_equal(memory, expected)


def test_a_slice_keeps_its_values_when_the_state_changes(slices, rng):
    cache = rng.random((2, 3, 100), np.float32)
    expected = cache.copy()
    np.testing.assert_array_equal(slices.shift.check(cache, 0, 9, 90), expected[..., :90])
    expected[..., 9:99] = expected[..., :90].copy()
    np.testing.assert_array_equal(cache, expected)
    # Fusion would move the negation past the write.
    x = rng.random((2, 3, 100), np.float32)
    np.testing.assert_array_equal(slices.difference(cache, x, 3), x - expected)


def test_a_later_layer_that_fails_leaves_the_first_cache_as_it_was():
    """The position is data, so none of these guards can run on entry."""
    step = mp.compile("""
      !x = tensor<?x?xf32>
      !cache = memref<?x?xf32>
      func.func @step(%x: !x, %first: !cache, %second: !cache, %mask: tensor<?xi1>,
                      %position: tensor<i64>) {
        %c1 = arith.constant 1 : index
        %wide = tensor.extract %position[] : tensor<i64>
        %at = arith.index_cast %wide : i64 to index
        %end = arith.addi %at, %c1 : index
        mp.write_slice %x into %first axis 0 start %at : !x, !cache
        %k = mp.read_slice %first axis 0 length %end : !cache -> !x
        %y = mp.attention %x, %k, %k mask %mask acc f32 : !x, !x, !x, tensor<?xi1> -> !x
        mp.write_slice %y into %second axis 0 start %at : !x, !cache
        return
      }""").step
    x, mask, at = np.ones((1, 2), np.float32), np.array([False, False, True]), np.array(2)
    first, second = np.zeros((2, 4, 2), np.float32)
    with pytest.raises(IndexError, match="outside the 2 of dimension 0 of 'second'"):
        step(x, first, second[:2], mask, at)
    with pytest.raises(ValueError, match="dimension 0 of 'mask' must equal"):
        step(x, first, second, mask[:2], at)
    assert not first.any()
    step(x, first, second, mask, at)
    assert first.tolist() == second.tolist() == [[0, 0], [0, 0], [1, 1], [0, 0]]
