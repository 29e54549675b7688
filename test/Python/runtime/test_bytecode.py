"""What a release has written stays readable, and what a later one writes is refused."""

import re

import pytest

import mp_mlir as mp
from processes import ROOT
from programs import PROGRAMS, call, mp_opt
from samples import OPS

SAMPLES = sorted((ROOT / "test/Dialect/MP/IR/Inputs/Frozen").glob("*.mlir"))
GENERIC = "--mlir-print-op-generic"


@pytest.mark.parametrize("text", SAMPLES, ids=lambda path: path.stem)
def test_frozen_text_and_bytecode_still_agree(text):
    bytecode = text.with_suffix(".mlirbc")
    assert mp_opt(None, bytecode, GENERIC) == mp_opt(None, text, GENERIC)
    assert "linalg.generic" in mp_opt(None, bytecode, "--mp-to-linalg")


def test_the_generic_form_of_version_1_still_reads():
    """It spells the sizes of operand segments, which the other text does not."""
    old = SAMPLES[0].with_suffix(".generic")
    assert mp_opt(None, old) == mp_opt(None, SAMPLES[0])


def test_no_op_lacks_a_sample():
    frozen = "".join(mp_opt(None, text.with_suffix(".mlirbc"), GENERIC) for text in SAMPLES)
    assert "matmul" in OPS
    assert set(OPS) - set(re.findall(r'"mp\.(\w+)"\(', frozen)) == set()


def test_a_newer_version_is_refused(tmp_path):
    path = tmp_path / "f.mlirbc"
    mp_opt(PROGRAMS["cast"].write(), "--emit-bytecode", "--strip-debuginfo", "-o", path)
    # Section 7 holds a dialect's version. A small number n is the byte 2n + 1.
    ours, next_ = b"\x07\x03\x05", b"\x07\x03\x07"
    assert path.read_bytes().count(ours) == 1
    assert list(mp.compile(path.read_bytes())) == ["f"]
    path.write_bytes(path.read_bytes().replace(ours, next_))

    message = "holds version 3 of the mp dialect, but this build reads up to version 2"
    done = call("mp-opt", path)
    assert done.returncode == 1
    assert message in done.stderr
    with pytest.raises(mp.CompileError, match=message):
        mp.compile(path.read_bytes())
