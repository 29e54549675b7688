"""What a contract says, and that every way to a kernel brings it along."""

import json
import math
import os
import subprocess

import pytest

import mp_mlir as mp
import ptxsim  # noqa: F401
from error_bounds import Norm, Product
from gpu import TARGET
from processes import BUILD

LAYER = """
func.func private @narrow(%x: tensor<?x64xf32>) -> tensor<?x64xf16> {
  %y = mp.cast %x rounding toward_zero : tensor<?x64xf32> -> tensor<?x64xf16>
  return %y : tensor<?x64xf16>
}
func.func @layer(%a: tensor<?x?xf16>, %b: tensor<768x64xf16>) -> tensor<?x64xf16> {
  %c = mp.matmul %a, %b acc f32 : tensor<?x?xf16>, tensor<768x64xf16> -> tensor<?x64xf32>
  %p = mp.softmax %c axis 1 acc f32 : tensor<?x64xf32> -> tensor<?x64xf32>
  %y = call @narrow(%p) : (tensor<?x64xf32>) -> tensor<?x64xf16>
  return %y : tensor<?x64xf16>
}
func.func @nothing() { return }
"""


@pytest.fixture(scope="module")
def layer():
    return mp.compile(LAYER, "x86-64").layer


def get_op(source, target):
    (op,) = mp.compile(source, target).f.contract["operations"]
    return op


def test_fields(layer):
    contract = layer.contract
    matmul, softmax, cast = contract.pop("operations")
    message = "mp.matmul: dimension 0 of 'b' must equal dimension 1 of 'a'"
    assert contract == {
        "version": 1,
        "kernel": "layer",
        "target": "x86-64",
        "addresses": "i64",
        "guards": [{"message": message, "on_entry": True}],
    }
    assert matmul == {
        "op": "mp.matmul",
        "line": 7,
        "accumulator": "f32",
        "index": None,
        "length": 768,
        "roundings": [{"of": "each addition", "to": "f32", "mode": "nearest_even"}],
        "orders": [
            {
                "when": None,
                "stages": [
                    "a chain of min(K, 64) terms in increasing order",
                    "a chain of min(ceil(K / 64), 32) blocks",
                    "a tree of ceil(K / 2048) groups",
                ],
                "arithmetic": "ieee",
            }
        ],
        "results": [
            {
                "name": "result",
                # 63 + 11 additions, each of 2^-24. Products of f16 are exact in f32.
                "error": "4.411e-06 * S",
                "where": {"S": "the sum of the magnitudes of the products"},
                "provided": ["S + error <= 3.402e+38"],
                "note": None,
                "same_bits": ["runs", "threads", "batches"],
            }
        ],
    }
    assert softmax["orders"][0]["stages"][1] == "a tree of min(K, 32) chains"
    assert (cast["line"], cast["roundings"][0]["mode"]) == (3, "toward_zero")
    assert cast["results"][0]["error"] == "2**-10 * Y + 2**-24"
    assert "operations" in layer.contract


def test_dynamic_length_gives_a_formula():
    (result,) = get_op(Product("", "f32", "f32", rows=1).write(), "x86-64")["results"]
    # A term is rounded as a product, and at each step of a block, a group and the tree.
    for k, roundings in [(1, 1), (64, 64), (65, 65), (2048, 95), (2049, 96), (2**31, 115)]:
        names = vars(math) | {"K": k, "S": 1}
        assert eval(result["error"], names) == math.expm1(roundings * 2**-24)


@pytest.mark.parametrize(("target", "rows"), [("x86-64-v3", 4), (TARGET, 8)])
def test_gemv_paths_give_up_batch_invariance(target, rows):
    op = get_op(Product("", "f32", "f32", clauses="reassociate").write(), target)
    small_and_narrow = ["the products are small", "there is one column, and at least 8 rows"]
    assert [order["when"] for order in op["orders"]] == [
        *(small_and_narrow if target != TARGET else []),
        f"there are at most {rows} rows",
        f"there are more than {rows} rows",
    ]
    assert op["results"][0]["same_bits"] == ["runs", "threads"]


@pytest.mark.parametrize("clauses", ["", "reassociate", "flush_subnormals"])
def test_says_if_all_cpus_with_fma_give_the_same_bits(clauses):
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    op = get_op(Product("", "f32", "f32", rows=1, clauses=clauses).write(), "x86-64-v3")
    assert ("cpus" in op["results"][0]["same_bits"]) == (not clauses)


def test_says_where_there_is_no_useful_bound():
    source = (
        Product("", "f16", "f16", "f16", "f16", rows=1).write().replace("x?xf16>,", "x4096xf16>,")
    )
    assert "of no use" in get_op(source, "x86-64")["results"][0]["note"]
    source = """func.func @f(%y: tensor<?xf32>) -> tensor<?xf32> {
      %0 = mp.softmax_grad %y, %y axis 0 acc f32 : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    (result,) = get_op(source, "x86-64")["results"]
    assert result["error"] is None
    assert "No bound" in result["note"]


def test_a_sum_that_no_lowering_reports_may_take_any_order():
    source = """func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %unused = mp.softmax %x axis 0 acc f32 : tensor<?xf32> -> tensor<?xf32>
      return %x : tensor<?xf32>
    }"""
    op = get_op(source, "x86-64")
    assert op["orders"][0]["stages"] == ["any order"]
    assert op["results"][0]["same_bits"] == ["runs", "threads"]


def test_ops_without_locations_keep_their_own_orders():
    source = Norm("", "softmax").write().replace("      return", "loc(unknown) return")
    op = get_op(source, "x86-64")
    assert (op["line"], op["orders"][0]["stages"][1]) == (None, "a tree of min(K, 32) chains")


def test_survives_the_cache(layer):
    def get_entries():
        return {entry.name: entry.inode() for entry in os.scandir(os.environ["MP_CACHE_DIR"])}

    before = get_entries()
    assert mp.compile(LAYER, "x86-64").layer.contract == layer.contract
    assert get_entries() == before


def test_library_has_the_contract_of_the_target_that_runs(layer, tmp_path):
    library, report, header = (tmp_path / name for name in ("f.so", "f.json", "f.h"))
    command = [BUILD / "bin/mp-compile", "-", "-o", library, "--report", report, "--header", header]
    subprocess.run([*command, "--target", "x86-64,x86-64-v3"], input=LAYER, text=True, check=True)
    reported = {
        target["name"]: {contract["kernel"]: contract for contract in target["contracts"]}
        for target in json.loads(report.read_text())["targets"]
    }
    assert reported["x86-64"]["layer"] == layer.contract
    assert reported["x86-64-v3"]["layer"]["operations"] != layer.contract["operations"]
    best = "x86-64-v3" if mp.target_runs_here("x86-64-v3") else "x86-64"
    loaded = mp.load(library)
    assert {name: loaded[name].contract for name in loaded} == reported[best]

    text = header.read_text()
    for line in [
        "Contract on x86-64-v3:",
        "Contract on x86-64-v3, x86-64:",
        "  guard on entry: mp.matmul: dimension 0 of 'b' must equal dimension 1 of 'a'",
        "  mp.matmul, line 7, acc f32, K = 768",
        "    order: a chain of min(K, 64) terms in increasing order, then a chain of",
        "    rounds result to f16 (toward_zero)",
        "    result: error <= 2**-10 * Y + 2**-24",
        "      same bits across runs, threads, batches",
    ]:
        assert f" * {line}\n" in text


def test_no_guard_is_about_the_inside_of_attention():
    guards = mp.compile("""
        !t = tensor<?x?x?xf32>
        func.func @f(%q: !t, %k: !t) -> !t {
          %y = mp.attention %q, %k, %k causal acc f32 : !t, !t, !t -> !t
          return %y : !t
        }""").f.contract["guards"]
    assert {guard["message"].partition(":")[0] for guard in guards} == {"mp.attention"}
