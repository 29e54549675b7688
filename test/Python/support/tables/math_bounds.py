"""The errors of mp-expand-math's functions, in ULPs. test_math.py holds the pass to them."""

AS_PRODUCTS = "powers as products"

# (functions, the bound with FMA, the bound without)
_ROWS = [
    (["exp", "exp2"], 1, 1.4),
    (["expm1"], 2.2, 2.3),
    (["tanh"], 3, 3),
    (["sinh", "cosh"], 2.6, 2.6),
    (["erf"], 1.1, 1.5),
    (["erfc"], 3.5, 4),
    (["log", "log1p"], 1.1, 1.1),
    (["log2", "log10"], 0.6, 0.6),
    (["asinh", "acosh", "atanh"], 2.5, 2.5),
    (["sin", "cos", "sincos"], 1.3, 1.6),
    (["tan"], 3.5, 3.5),
    (["asin", "acos"], 2.5, 2.5),
    (["atan", "atan2"], 2, 2),
    (["rsqrt"], 1.5, 1.5),
    (["cbrt", "powf", "fpowi"], 1, 1),
    ([AS_PRODUCTS], 2.5, 2.5),
]

BOUNDS = {name: bounds for names, *bounds in _ROWS for name in names}

TABLE = [["op", "with FMA", "without"]] + [
    [", ".join(name if name == AS_PRODUCTS else f"`{name}`" for name in names), *map(str, bounds)]
    for names, *bounds in _ROWS
]
