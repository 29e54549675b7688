"""The types that each op takes, and how far each target is tested. test_support.py checks both."""

TARGETS = {
    "x86-64": "native",
    "x86-64-v3": "native",
    "x86-64-v4": "compile-only",
    "sm_80": "simulated",
}

_FP8 = ["f8E4M3FN", "f8E5M2"]
_FLOATS = ["f16", "bf16", "f32", "f64"]
_PACKED = ["pack_weights", "unpack_weights", "lookup_weights", "packed_constant", "packed_dim"]
_BAGS = [
    "embedding_bag",
    "embedding_bag_weights_grad",
    "embedding_bag_rows_grad",
    "embedding_bag_update",
]

# (ops, the role that a type has in them, the types that they take in that role)
_ROWS = [
    (["matmul", "linear", "conv"], "floats", _FP8 + _FLOATS),
    (["matmul", "linear", "conv"], "accumulator", _FLOATS),
    (["linear", "conv", *_PACKED], "weights", [*_FP8, "f16", "bf16", "f32", "i8", "i4"]),
    (["pack_weights", "flatten_filter"], "floats", _FP8 + _FLOATS),
    (["cast", "read_slice", "write_slice"], "floats", _FP8 + _FLOATS),
    (["quantize", "dequantize", "quantized_matmul"], "floats", _FP8 + _FLOATS),
    (["quantize", "quantized_matmul", "conv", "flatten_filter"], "integers", ["i8", "i16"]),
    (["dequantize"], "integers", ["i8", "i16", "i32"]),
    (["layer_norm", "rms_norm", "softmax"], "floats", _FLOATS),
    (["layer_norm_grad", "rms_norm_grad", "softmax_grad"], "floats", _FLOATS),
    (["attention", "attention_grad"], "floats", _FLOATS),
    (["lookup_weights"], "floats", _FLOATS),
    (["lookup_weights"], "indices", ["i32", "i64"]),
    (_BAGS, "floats", _FLOATS),
    (_BAGS, "accumulator", _FLOATS),
    (_BAGS, "indices", ["i32", "i64"]),
    (["embedding_bag"], "rows", ["u8", "u4"]),
]

TYPES = {(op, role): types for ops, role, types in _ROWS for op in ops}

TABLE = [["Ops", "Of", "Types", *(f"`{target}`" for target in TARGETS)]] + [
    [", ".join(f"`{op}`" for op in ops), role, ", ".join(types), *TARGETS.values()]
    for ops, role, types in _ROWS
]
