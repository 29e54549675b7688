"""ONNX's node tests as linalg on tensors, and what mp makes of each.

The models and their data come from the installed onnx package, and the linalg from torch-mlir.
"""

import dataclasses
import enum
import re
import tempfile
import warnings

import numpy as np
import onnx
from onnx.backend.test.case import node
from torch_mlir import ir, passmanager
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras import onnx_importer

import mp_mlir as mp
from oracle import widen
from programs import call

PIPELINE = (
    "builtin.module(torch-onnx-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


@dataclasses.dataclass
class Case:
    """One test: `text` has one function, which ONNX expects to give `outputs` for `inputs`."""

    name: str
    text: str
    inputs: list
    outputs: list
    rtol: float
    atol: float


def collect():
    """All of ONNX's tests by name. The package computes their data, which takes some seconds."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return {test.name.removeprefix("test_"): test for test in node.collect_testcases(None)}


def to_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a value is a {type(value).__name__}, and no tensor")
    return np.asarray(value)


def to_linalg(model):
    """What `torch-mlir-import-onnx` and torch-mlir's two pipelines make of `model`."""
    with ir.Context() as context:
        context.enable_multithreading(False)
        torch_dialect.register_dialect(context)
        info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
        module = info.create_module(context=context).operation
        onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
        module.verify()
        passmanager.PassManager.parse(PIPELINE).run(module)
        return module.get_asm()


def import_case(name, test):
    """Raises whatever torch-mlir does. On a few tests, that ends the process."""
    inputs, outputs = ([to_array(value) for value in values] for values in test.data_sets[0])
    return Case(name, to_linalg(test.model), inputs, outputs, test.rtol, test.atol)


class Verdict(enum.StrEnum):
    RIGHT = "right"
    SIZES_FROM_DATA = "its sizes depend on data"
    REFUSED = "refused"
    WRONG = "wrong through mp"
    MISTRANSLATED = "the interpreter agrees with mp, but the linalg is not what ONNX means"


@dataclasses.dataclass
class Outcome:
    verdict: Verdict
    reason: str = ""
    scalar_loops: list[str] = dataclasses.field(default_factory=list)


def _as_signless(array):
    """torch-mlir drops the signedness of arguments and results."""
    name = array.dtype.name
    return array.view(name.removeprefix("u")) if name.startswith("uint") else array


def _compare(case, results):
    """As ONNX's own runner does."""
    results = results if isinstance(results, tuple) else [results]
    assert len(results) == len(case.outputs), f"it has {len(results)} results"
    for got, expected in zip(results, map(_as_signless, case.outputs), strict=True):
        assert got.dtype == expected.dtype, f"it gives {got.dtype} for {expected.dtype}"
        assert got.shape == expected.shape, f"it gives the shape {got.shape} for {expected.shape}"
        if "int" in got.dtype.name:
            np.testing.assert_array_equal(got.astype(np.int64), expected.astype(np.int64))
            continue
        rtol = max(case.rtol, 2**-6) if got.dtype.name == "bfloat16" else case.rtol
        np.testing.assert_allclose(widen(got), widen(expected), rtol, case.atol)


def _interpreter_fails(text, inputs):
    with tempfile.TemporaryDirectory() as folder:
        flags = []
        for i, array in enumerate(inputs):
            np.save(f"{folder}/{i}.npy", array)
            flags += ["--input", f"{folder}/{i}.npy"]
        return call("mp-run", "-", "--target=reference", *flags, text=text).stderr.startswith(
            "<stdin>:"
        )


def _summarize(error):
    return " ".join(str(error).strip().splitlines()[:4])[:300]


def judge(case, target):
    """Compiles it, and compares the results with the interpreter's and then with ONNX's."""
    # Many tests differ only in their names and data, and so can share a cache entry.
    text = re.sub(r'@"?test_[^(]*\(', "@main(", case.text, count=1)
    try:
        module = mp.compile(text, target)
    except mp.CompileError as error:
        from_data = "must follow from the sizes" in str(error)
        verdict = Verdict.SIZES_FROM_DATA if from_data else Verdict.REFUSED
        return Outcome(verdict, str(error).splitlines()[0])
    loops = [remark.splitlines()[0] for remark in module.remarks if "plain loops" in remark]
    (function,), inputs = (module[name] for name in module), list(map(_as_signless, case.inputs))
    try:
        results = function.check(*inputs)
    except (AssertionError, NotImplementedError) as error:
        return Outcome(Verdict.WRONG, _summarize(error), loops)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        verdict = Verdict.MISTRANSLATED if _interpreter_fails(text, inputs) else Verdict.WRONG
        return Outcome(verdict, _summarize(error), loops)
    try:
        _compare(case, results)
    except AssertionError as error:
        return Outcome(Verdict.MISTRANSLATED, _summarize(error), loops)
    return Outcome(Verdict.RIGHT, "", loops)
