"""Each op runs on each target in the types that tables/op_types.py lists, and refuses the rest."""

import re

import pytest

import mp_mlir as mp
import ptxsim
from oracle import DTYPES
from processes import ROOT
from programs import call
from samples import FUNCTIONS, OPS, SIZE, Sample
from tables.instructions import EXTENSIONS
from tables.op_types import TARGETS, TYPES

# For each role: the alias that it varies, and all types that could stand there.
ROLES = {
    "floats": ("float", list(DTYPES)),
    "accumulator": ("acc", list(DTYPES)),
    "weights": ("weights", [*DTYPES, "i8", "i4"]),
    "integers": ("integer", ["i8", "i16", "i32", "i64"]),
    "indices": ("index", ["i8", "i16", "i32", "i64"]),
    "rows": ("table", ["u8", "u4"]),
}


def get_samples(op, role):
    return [Sample(op, ROLES[role][0], type_) for type_ in TYPES[op, role]]


def test_every_op_has_a_row_and_a_function():
    assert {op for op, _ in TYPES} == set(FUNCTIONS) == set(OPS)
    assert all(f"mp.{op} " in function for op, function in FUNCTIONS.items())


def test_every_type_that_varies_has_a_row():
    # An accumulator of f32 or f64 goes with floats of those types.
    probes = {"floats": "f16", "weights": "i8", "integers": "i16", "indices": "i64"}
    for op in OPS:
        for role, type_ in probes.items():
            varies = Sample(op).body != Sample(op, ROLES[role][0], type_).body
            assert ((op, role) in TYPES) == varies, (op, role)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("op", OPS)
def test_cells(op, target, rng, tmp_path, monkeypatch):
    roles = [role for name, role in TYPES if name == op]
    claim = TARGETS[target]
    # Rows meet in the types that every_op.mlir has.
    by_body = {s.body: s for role in roles for s in get_samples(op, role)}
    source = "".join(sample.source for sample in by_body.values())
    # These two save time. Other tests have dynamic sizes, and verify each pass.
    source = source.replace("tensor<?x?x", f"tensor<{SIZE}x{SIZE}x")
    monkeypatch.delenv("MP_VERIFY_EACH")
    assert claim in (["simulated"] if target.startswith("sm_") else ["native", "compile-only"])

    if not mp.target_runs_here(target):
        done = call("mp-compile", "-", "--target", target, "-o", tmp_path / "k.o", text=source)
        assert done.returncode == 0, done.stderr
        if claim != "compile-only":
            pytest.skip(f"this CPU cannot run {target}")
        return
    module = mp.compile(source, target)
    with ptxsim.count() as counts:
        for sample in by_body.values():
            module[sample.name].check(*sample.draw_arguments(rng))
    assert bool(counts.kernels) == (claim == "simulated" and op != "packed_dim")


def test_other_types_are_refused():
    others = [
        Sample(op, ROLES[role][0], type_)
        for (op, role), types in TYPES.items()
        for type_ in ROLES[role][1]
        if type_ not in types
    ]
    others += [
        Sample(op, "acc", type_)
        for op in OPS
        if "acc !acc" in FUNCTIONS[op] and (op, "accumulator") not in TYPES
        for type_ in ("f16", "bf16")
    ]
    source = "// -----\n".join(sample.source for sample in others)
    done = call("mp-opt", "--split-input-file", text=source)
    assert re.findall(r"func @(\w+)", done.stdout) == []
    assert done.stderr.count("error: ") == len(others) > 0


def test_the_tests_of_instructions_exist():
    for extension in EXTENSIONS:
        assert extension.tests, extension
        for test in extension.tests:
            path, _, name = test.partition("::")
            assert f"def {name}(" in (ROOT / "test" / path).read_text() or not name, test
