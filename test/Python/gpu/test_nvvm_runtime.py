"""Arrays on a device, streams, the driver, and linalg that fits no family, on the simulator."""

import copy
import gc
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import mp_mlir as mp
import ptxsim
from cuda_tools import find_tool
from gpu import TARGET, get_kinds, launched
from oracle import assert_same_values, narrow, product, small_integers
from processes import run_python

SOURCE = """
#i = affine_map<(i) -> (i)>
func.func @gather(%x: tensor<?xf32>, %at: tensor<?xindex>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %at, %c0 : tensor<?xindex>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %y = linalg.map ins(%at : tensor<?xindex>) outs(%empty : tensor<?xf32>) (%i: index, %_: f32) {
    %v = tensor.extract %x[%i] : tensor<?xf32>
    linalg.yield %v : f32
  }
  return %y : tensor<?xf32>
}

func.func @add(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c = arith.addf %a, %b : tensor<4xf32>
  return %c : tensor<4xf32>
}

func.func @window(%x: tensor<40xf32>) -> tensor<38xf32> {
  %w = arith.constant dense<[1.0, -2.0, 4.0]> : tensor<3xf32>
  %zeros = arith.constant dense<0.0> : tensor<38xf32>
  %y = linalg.conv_1d ins(%x, %w : tensor<40xf32>, tensor<3xf32>)
      outs(%zeros : tensor<38xf32>) -> tensor<38xf32>
  return %y : tensor<38xf32>
}

func.func @scale_by_first(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %first = tensor.extract %x[%c0] : tensor<8xf32>
  %square = arith.mulf %first, %first : f32
  %empty = tensor.empty() : tensor<8xf32>
  %y = linalg.map ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>) (%v: f32, %_: f32) {
    %p = arith.mulf %v, %square : f32
    linalg.yield %p : f32
  }
  return %y : tensor<8xf32>
}

func.func @repeat(%state: memref<4xi32>, %times: tensor<i64>, %step: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = tensor.extract %times[] : tensor<i64>
  %end = arith.index_cast %count : i64 to index
  scf.for %i = %c0 to %end step %c1 {
    linalg.generic {indexing_maps = [#i], iterator_types = ["parallel"]}
        outs(%state : memref<4xi32>) {
    ^bb0(%v: i32):
      %next = arith.addi %v, %step : i32
      linalg.yield %next : i32
    }
  }
  %last = memref.load %state[%c1] : memref<4xi32>
  return %last : i32
}
"""


@pytest.fixture(scope="module")
def module():
    return mp.compile(SOURCE, TARGET)


@pytest.fixture(scope="module")
def add(module):
    return module.add


def test_a_guard_on_the_device_is_reported(module):
    x = np.arange(50, dtype=np.float32)
    at = np.arange(300) * 7 % 50
    assert_same_values(module.gather(x, at), x[at])
    at[[40, 200]] = 50, -1
    with pytest.raises(ValueError, match="out-of-bounds access"):
        module.gather(x, at)


def test_constants_are_copied_once(module):
    x = np.arange(40, dtype=np.float32) ** 2
    expected = np.correlate(x, np.float32([1, -2, 4]))
    assert_same_values(module.window(x), expected)
    on_device = ptxsim.to_device(x)
    result, counts = launched(lambda: module.window(on_device))
    assert counts.synchronizations == 0
    assert_same_values(result.numpy(), expected)


def test_a_scalar_goes_from_launch_to_launch_without_a_wait(module):
    x = np.arange(3, 11, dtype=np.float32)
    on_device = ptxsim.to_device(x)
    module.scale_by_first(on_device)
    result, counts = launched(lambda: module.scale_by_first(on_device))
    assert (get_kinds(counts), counts.synchronizations) == (["scalars", "pointwise"], 0)
    assert_same_values(result.numpy(), 9 * x)


def test_state_scalars_and_a_loop_that_depends_on_data(module):
    state = np.arange(4, dtype=np.int32)
    on_device = ptxsim.to_device(state)
    assert module.repeat(state, np.array(3), 10) == 31
    assert module.repeat(on_device, np.array(2), 5) == 11
    assert (state.tolist(), on_device.numpy().tolist()) == ([30, 31, 32, 33], [10, 11, 12, 13])


def test_an_op_is_compiled_for_the_chip_of_its_arrays():
    """In a process of its own, as a device's chip is looked up only once."""
    printed = run_python("""
        import numpy as np
        import ptxsim
        import mp_mlir as mp

        with ptxsim.device(capability=80):
            print(mp.cast(ptxsim.to_device(np.float32([1.5])), "f16").numpy())
    """)
    assert printed == ["[1.5]"]


def test_an_op_runs_on_the_device_and_the_stream_of_its_arrays(rng, monkeypatch):
    x, w = small_integers(rng, (20, 48), "f32"), small_integers(rng, (40, 48), "f32")
    packed = mp.pack_weights(ptxsim.to_device(w), "f16")
    given, bias = ptxsim.to_device(x), ptxsim.to_device(w[:, 0])
    expected = narrow(product(x, w.T, w[:, 0]), "f32")
    assert_same_values(mp.linear(given, copy.copy(packed), bias).numpy(), expected)

    stream = ptxsim.create_stream()
    monkeypatch.setattr(ptxsim.DeviceArray, "stream", stream)
    wide = ptxsim.empty((20, 50), np.float32)
    _, counts = launched(lambda: mp.linear(given, packed, bias, out=wide[:, 3:43]))
    assert (counts.streams, counts.synchronizations, counts.allocations) == ({stream}, 0, 0)
    assert_same_values(wide[:, 3:43].numpy(), expected)
    assert wide.written().sum() == expected.size
    assert given.streams == [1, stream]


@pytest.mark.parametrize(
    ("named", "chosen", "waits"),
    [
        # The streams of both operands, and of `out` or the result. "a" and "b" are side streams.
        (("a", "a", "a"), "a", 0),
        ((0, 1, 1), 1, 0),
        ((None, None, None), 1, 1),
        ((1, None, 1), 1, 1),
        ((None, "a", "a"), "a", 1),
        (("a", "b", "a"), "a", 1),
        (("a", "a", "b"), "a", 1),
        (("a", "a", None), "a", 1),
    ],
)
@pytest.mark.parametrize("has_out", [False, True])
def test_arrays_of_other_streams_are_ordered(add, monkeypatch, named, chosen, waits, has_out):
    handles = {name: ptxsim.create_stream() for name in "ab"}
    *named, chosen = (handles.get(name, name) for name in (*named, chosen))
    a, b, out = (ptxsim.to_device(np.full(4, value, np.float32)) for value in (1, 2, 0))
    add(a, b)
    a.stream, b.stream = named[:2]
    monkeypatch.setattr(ptxsim.DeviceArray, "stream", named[2])
    result, counts = launched(lambda: add(a, b, out=out if has_out else None))
    assert (counts.streams, counts.synchronizations) == ({chosen}, waits)
    assert [array.streams[-1] for array in (a, b, result)] == [chosen] * 3
    assert result.numpy().tolist() == [3] * 4


def test_an_exporter_from_before_dlpack_1_is_told_the_stream(add):
    class Old(ptxsim.DeviceArray):
        __cuda_array_interface__ = property()

        def __dlpack__(self, stream=None):
            return super().__dlpack__(stream=stream)

    a = ptxsim.to_device(np.ones(4, np.float32))
    a.stream, old = ptxsim.create_stream(), Old(a._layout)
    assert add(old, a).numpy().tolist() == [2] * 4
    assert old.streams == [1, a.stream]


def test_a_result_needs_a_library_that_can_make_it(add):
    class Bare(ptxsim.DeviceArray):
        __array_namespace__ = property()

    a = ptxsim.to_device(np.ones(4, np.float32))
    with pytest.raises(TypeError, match="like this Bare, as it has no __array_namespace__"):
        add(Bare(a._layout), a)


def test_a_graph_cannot_capture_a_step_that_the_host_counts(monkeypatch):
    stream = ptxsim.create_stream()
    monkeypatch.setattr(ptxsim.DeviceArray, "stream", stream)
    table, grad = (ptxsim.to_device(np.ones((rows, 4), np.float32)) for rows in (3, 1))
    t = mp.EmbeddingTables([table], optimizer=mp.SGD(1), bounds="none")
    batch = ptxsim.to_device(np.array([2])), ptxsim.to_device(np.array([0, 1]))
    with ptxsim.capturing(stream):
        assert t.forward(*batch).numpy().tolist() == [[1] * 4]
        with pytest.raises(RuntimeError, match=r"cannot be captured .* updates argument 'step'"):
            t.backward(grad, *batch)
    assert (t.step, t.tables[0].numpy().min()) == (0, 1)
    t.backward(grad, *batch)
    assert (t.step, t.tables[0].numpy().min()) == (1, 0)


def test_a_kernel_that_a_graph_has_captured_stays_loaded(monkeypatch):
    stream = ptxsim.create_stream()
    monkeypatch.setattr(ptxsim.DeviceArray, "stream", stream)
    source = """func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %c = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %y = arith.addf %x, %c : tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    x, y = (ptxsim.to_device(np.ones(2, np.float32)) for _ in range(2))
    dropped, captured = (mp.compile(source, TARGET).f for _ in range(2))
    dropped(x, out=y), captured(x, out=y)
    with ptxsim.capturing(stream):
        captured(x, out=y)
    # Unloading frees the constant.
    gc.collect()
    before = ptxsim.live_allocations()
    del captured
    assert ptxsim.live_allocations() == before
    del dropped
    assert ptxsim.live_allocations() < before


def test_pytorch_tensors():
    """test_torch_cuda.py, but for graphs, which the simulator cannot replay."""
    printed = run_python("""
        import sys
        import pytest
        import torch_on_ptxsim

        torch_on_ptxsim.install()
        sys.exit(pytest.main(["-q", "test/Python/gpu/test_torch_cuda.py", "-k", "not graph"]))
    """)
    assert "skipped" not in printed[-1]


def test_staging_leaves_the_gaps_between_rows(rng):
    x = small_integers(rng, (5, 24), "f32")
    wide = np.full((5, 30), 7, np.float16)
    mp.cast(x, "f16", target=TARGET, out=wide[:, 1:25])
    assert_same_values(wide, np.pad(x, [(0, 0), (1, 5)], constant_values=7).astype(np.float16))


def test_what_a_device_cannot_do_is_refused():
    x = ptxsim.to_device(np.zeros((4, 4), np.float32))
    options = {"dtype": "f16", "target": TARGET}
    with pytest.raises(TypeError, match="x must be in the CPU's memory, but is on a CUDA device"):
        mp.cast(x, "f16", target="x86-64")
    with pytest.raises(ValueError, match="x is on a CUDA device, so it must be aligned, and have"):
        mp.cast(x[:, ::2], **options)
    with pytest.raises(ValueError, match="out is on a CUDA device, so it must overlap no operand"):
        mp.cast(x, **options, out=ptxsim.empty((4, 8), np.float16)[:, ::2])
    with pytest.raises(NotImplementedError, match="cannot read a CUDA"), mp.testing.checked():
        mp.cast(x, **options)
    with pytest.raises(ValueError, match="unknown target 'sm_75': the NVIDIA targets are sm_80"):
        mp.cast(x, "f16", target="sm_75")


CONSTANT = """
func.func @f() -> tensor<2xi32> {
  %x = arith.constant dense<[3, 4]> : tensor<2xi32>
  return %x : tensor<2xi32>
}
"""


def test_a_device_that_is_too_old():
    with ptxsim.device(capability=80):
        assert (mp.target_runs_here("sm_80"), mp.target_runs_here("sm_90")) == (True, False)
        with pytest.raises(RuntimeError, match="compiled for sm_90, but CUDA device 0 is sm_80"):
            mp.compile(CONSTANT, "sm_90").f()


def test_a_module_gives_back_its_memory():
    gc.collect()
    before = ptxsim.live_allocations()
    module = mp.compile(CONSTANT, TARGET)
    assert module.f().tolist() == [3, 4]
    assert ptxsim.live_allocations() == before + 1
    del module
    assert ptxsim.live_allocations() == before


def test_without_a_driver(tmp_path):
    script = f"""
        import mp_mlir as mp
        assert not mp.target_runs_here("sm_80")
        mp.compile({CONSTANT!r}, "sm_80").f()
    """
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env={**os.environ, "MP_CUDA_DRIVER": str(tmp_path / "libcuda.so.1")},
        capture_output=True,
        text=True,
    )
    assert f"this kernel needs an NVIDIA GPU and its CUDA driver: {tmp_path}" in result.stderr


def test_a_cubin_is_optional(monkeypatch, tmp_path):
    temporary = tmp_path / "50% off"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    # The simulator refuses a cubin, as a later chip does, and then gets the PTX.
    for ptxas in ("", find_tool("ptxas")):
        folder = tmp_path / str(bool(ptxas))
        folder.mkdir()
        monkeypatch.setenv("MP_DUMP_DIR", str(folder))
        monkeypatch.setenv("MP_PTXAS", ptxas)
        assert mp.compile(CONSTANT, TARGET).f().tolist() == [3, 4]
        (host_code,) = folder.glob("*.ll")
        assert ('c"\\7FELF' in host_code.read_text()) == bool(ptxas)
    monkeypatch.setenv("MP_PTXAS", "/bin/false")
    with pytest.warns(RuntimeWarning, match="there is no cubin.*'/bin/false' failed"):
        assert mp.compile(CONSTANT, TARGET).f().tolist() == [3, 4]
