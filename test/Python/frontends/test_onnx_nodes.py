"""A sample of ONNX's node tests, through torch-mlir. onnx_nodes.py runs them all."""

import dataclasses

import pytest

import gpu

onnx_cases = pytest.importorskip("onnx_cases")

SAMPLE = [
    "argmax_keepdims_random",
    "attention_4d_gqa_causal_expanded",
    "averagepool_2d_ceil_last_window_starts_on_pad",
    "cast_FLOAT8E4M3FNUZ_to_FLOAT",
    "conv_with_autopad_same",
    "dequantizelinear_uint4",
    "gather_elements_0",
    "maxpool_2d_uint8",
    "mod_mixed_sign_float32",
    "nonmaxsuppression_identical_boxes",
    "reduce_mean_keepdims_random",
    "resize_downsample_scales_nearest",
    "scatternd_add",
    "top_k_same_values_2d",
]


@pytest.fixture(scope="module")
def import_case():
    tests = onnx_cases.collect()
    return lambda name: onnx_cases.import_case(name, tests[name])


@pytest.mark.parametrize("name", SAMPLE)
def test_sample(name, import_case):
    case = import_case(name)
    for target in "host", gpu.TARGET:
        outcome = onnx_cases.judge(case, target)
        assert outcome.verdict == onnx_cases.Verdict.RIGHT, (target, outcome.reason)


def test_misses_are_told_apart(import_case):
    def judge(case):
        return onnx_cases.judge(case, "host").verdict

    case, verdicts = import_case("add"), onnx_cases.Verdict
    other = dataclasses.replace(case, text=case.text.replace("arith.addf", "arith.subf"))
    assert judge(other) == verdicts.MISTRANSLATED
    assert judge(import_case("constant_pad_negative_pads")) == verdicts.MISTRANSLATED
    assert judge(import_case("split_variable_parts_1d_opset18")) == verdicts.SIZES_FROM_DATA
    assert judge(import_case("bernoulli")) == verdicts.REFUSED
