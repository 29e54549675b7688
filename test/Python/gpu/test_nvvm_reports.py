"""Warnings and errors that come from the device without a wait, on the simulator."""

import threading

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim
from gpu import TARGET, launched
from processes import run_python
from ptxsim import to_device

SOURCE = """
!counts = memref<4xi32>
func.func @count(%state: !counts, %at: tensor<i64>, %table: tensor<4xi32>) {
  %word = tensor.extract %at[] : tensor<i64>
  %i = arith.index_cast %word : i64 to index
  %step = tensor.extract %table[%i] : tensor<4xi32>
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%state : !counts) {
  ^bb0(%v: i32):
    %next = arith.addi %v, %step : i32
    linalg.yield %next : i32
  }
  return
}

func.func @read(%at: tensor<i64>, %table: tensor<4xi32>) -> i32 {
  %word = tensor.extract %at[] : tensor<i64>
  %i = arith.index_cast %word : i64 to index
  %value = tensor.extract %table[%i] : tensor<4xi32>
  return %value : i32
}
"""


@pytest.fixture(scope="module")
def module():
    return mp.compile(SOURCE, TARGET)


@pytest.fixture
def stream(monkeypatch):
    monkeypatch.setattr(ptxsim.DeviceArray, "stream", ptxsim.create_stream())
    return ptxsim.DeviceArray.stream


@pytest.fixture(scope="module")
def table():
    return to_device(np.int32([1, 2, 3, 4]))


def test_warnings_need_no_wait(stream):
    w, rows = to_device(np.float32([[1e9, 1, -np.inf]])), to_device(np.float32([[1], [2]]))
    t = mp.EmbeddingTables([rows], bounds="warn")
    batch = to_device(np.array([5, 1, -2])), to_device(np.array([0, 9]))
    for call, text in [
        (lambda: mp.pack_weights(w, "f16"), "clamped 2 weights"),
        (lambda: t.forward(*batch), "repaired 1 offset, and took row 0 for 2 indices"),
    ]:
        # The first call loads the code.
        with pytest.warns(RuntimeWarning, match=text):
            call()
        # The simulator is done at once, so the warning is there before the call returns.
        with pytest.warns(RuntimeWarning, match=text) as caught, ptxsim.capturing(stream):
            call()
        assert [warning.filename for warning in caught] == [__file__]
    mp.synchronize()


def test_scales_are_checked_without_a_wait(stream):
    x, out = to_device(np.float32([[2, 4], [6, 8]])), to_device(np.full((2, 2), 9, np.int8))
    good, bad = to_device(np.float32([1, 2])), to_device(np.float32([1, np.nan]))
    with pytest.raises(ValueError, match="'scale' must be") as at_once:
        mp.quantize(x, bad, 0, "i8", axis=1, out=out)
    with pytest.raises(ValueError) as later:  # noqa: PT011, PT012, SIM117
        with mp.deferred_errors(), ptxsim.capturing(stream):
            mp.quantize(x, bad, 0, "i8", axis=1, out=out)
            result = mp.quantize(x, good, 0, "i8", axis=1)
    assert str(later.value) == str(at_once.value)
    assert (out.numpy().tolist(), result.numpy().tolist()) == ([[9, 9]] * 2, [[2, 2], [6, 4]])
    mp.synchronize()


@pytest.mark.parametrize("index", [2, 10, -1, -(2**63), 2**63 - 1])
def test_the_device_writes_the_first_message_as_the_host_does(index):
    t = mp.EmbeddingTables([to_device(np.float32([[1], [2]]))])
    offsets = to_device(np.array([0, 2]))
    first, second = to_device(np.array([0, index])), to_device(np.array([7, 0]))
    with pytest.raises(IndexError, match=f"index {index} at position 1") as at_once:
        t.forward(first, offsets)
    with pytest.raises(IndexError) as later, mp.deferred_errors():  # noqa: PT012
        result, counts = launched(lambda: t.forward(first, offsets))
        t.forward(second, offsets)
    assert str(later.value) == str(at_once.value)
    assert (counts.synchronizations, result.written().any()) == (0, False)


def test_a_deferred_failure_leaves_state_alone(module, table):
    state = to_device(np.zeros(4, np.int32))
    with pytest.raises(ValueError, match="out-of-bounds"), mp.deferred_errors():  # noqa: PT012
        for at in (1, 4, 2):
            with mp.deferred_errors():
                module.count(state, to_device(at), table)
    assert state.numpy().tolist() == [5] * 4


def test_a_call_that_must_wait_raises_at_once(module, table):
    t = mp.EmbeddingTables([to_device(np.ones((2, 1), np.float32))], optimizer=mp.SGD(1))
    batch = [to_device(x) for x in (np.float32([[1]]), np.array([2]), np.array([0, 1]))]
    with mp.deferred_errors():
        with pytest.raises(ValueError, match="out-of-bounds"):
            module.read(to_device(4), table)
        with pytest.raises(ValueError, match="out-of-bounds"):
            module.count(np.zeros(4, np.int32), to_device(4), table)
        with pytest.raises(IndexError):
            t.backward(*batch)
    assert t.step == 0


def test_a_thread_gets_only_its_own_error(module, table):
    state = to_device(np.zeros(4, np.int32))
    with pytest.raises(ValueError, match="out-of-bounds"), mp.deferred_errors():  # noqa: PT012
        module.count(state, to_device(4), table)
        other = threading.Thread(target=mp.synchronize)
        other.start()
        other.join()


def test_what_nobody_asked_for_is_told_at_exit():
    printed = run_python(f"""
        import sys
        sys.stderr = sys.stdout
        import numpy as np
        import ptxsim
        import mp_mlir as mp

        arrays = [ptxsim.to_device(x) for x in (np.int32([0] * 4), 4, np.int32([0] * 4))]
        try:
            with mp.deferred_errors():
                mp.compile({SOURCE!r}, "sm_80").count(*arrays)
                raise KeyError
        except KeyError:
            pass
    """)
    assert "out-of-bounds" in " ".join(printed)
