"""A compiled module keeps the compiler's remarks."""

import pytest

import mp_mlir as mp

# Without FMA, `math.fma` is a call of libm, which gets a remark.
SLOW = """func.func @f(%x: f32) -> f32 {
  %y = math.fma %x, %x, %x : f32
  return %y : f32
}"""


def test_remarks_have_a_place_and_survive_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MP_CACHE_DIR", str(tmp_path))
    first = mp.compile(SLOW, "x86-64", source_name="slow.mlir")
    (remark,) = first.remarks
    assert remark.startswith("slow.mlir:2:8: remark: 'math.fma' calls libm")
    assert "%y = math.fma" in remark

    entries = {path: path.stat().st_ino for path in tmp_path.iterdir()}
    assert mp.compile(SLOW, "x86-64", source_name="slow.mlir").remarks == [remark]
    assert {path: path.stat().st_ino for path in tmp_path.iterdir()} == entries != {}
    assert list(first) == ["f"]


def test_a_module_may_have_no_remarks():
    assert mp.compile("func.func @f() { return }").remarks == []


def test_a_function_may_be_called_remarks():
    module = mp.compile(SLOW.replace("@f", "@remarks"), "x86-64")
    assert module.remarks(2.0) == pytest.approx(6)
