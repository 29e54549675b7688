# RUN: %run_python
"""The allowances of upstream ops admit what a correct kernel may compute, and not much more."""

import numpy as np
from upstream import admits, generic, gives, nudge, refuses

np.seterr(all="ignore")
rng = np.random.default_rng(0)
F = np.float32

# Where the kernel's order is open, as on a GPU: any, but with each term and with all digits.
MATMUL = "%0 = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c"
a, b, c = (rng.standard_normal(shape, F) for shape in [(3, 64), (64, 4), (3, 4)])
for order in (range(64), rng.permutation(64)):
    terms = [a[:, k, None] * b[k] for k in order]
    for result in (sum(terms, c), sum(terms) + c, F(np.float64(a) @ b + c)):
        admits(MATMUL, result, a=a, b=b, c=c, target="sm_80")
for result in (sum(terms[1:], c), sum(terms), np.float16(a) @ b + c):
    refuses(MATMUL, result, a=a, b=b, c=c, target="sm_80")
# x86 takes the blocked order, and adds the initial value last.
gives(MATMUL, sum(a[:, k, None] * b[k] for k in range(64)) + c, a=a, b=b, c=c, target="x86-64")

SUM = """%zero = arith.constant dense<0.0> : tensor<f32>
    %total = linalg.reduce { arith.addf } ins(%a : !a) outs(%zero : tensor<f32>) dimensions = [0]
    %s = tensor.extract %total[] : tensor<f32>
    """
RETURN = "%0 = tensor.extract %total[] : tensor<f32>"

# Multiples of a power of two are exact while 24 bits hold the sum of their magnitudes.
gives(SUM + RETURN, F(2**24 - 1) / 8, a=F([2**24 - 3, 1, 1]) / 8)
for result in (2**24, 2**24 + 2):
    admits(SUM + RETURN, F(result), a=F([2**24, 1, 1]))
for result in (np.inf, 3e38):
    admits(SUM + RETURN, F(result), a=F([3e38, 3e38, -3e38]))
for special in (np.inf, np.nan):
    gives(SUM + RETURN, F(special), a=F([1, special]))

# This sum is 0 or 1, depending on its order, and its bound is 8. Each op after it follows that.
a = F([2**24, 1, -(2**24)])
table = F([10, 20, 30])


def follows(body, function, wrong, **arguments):
    """Admits `function` of both sums, but not `wrong`."""
    for s in F([0, 1]):
        admits(SUM + body, function(s), a=a, **arguments)
    if wrong is not None:
        refuses(SUM + body, wrong, a=a, **arguments)


follows("%0 = arith.addf %s, %x : f32", lambda s: s + 100, F(110), x=F(100))
follows("%0 = arith.mulf %s, %x : f32", lambda s: s * 3, F(30), x=F(3))
follows("%0 = arith.divf %x, %s : f32", lambda s: 1 / s, None, x=F(1))
follows("%0 = arith.remf %s, %x : f32", lambda s: s % F(0.75), None, x=F(0.75))
follows("%0 = arith.maximumf %s, %x : f32", lambda s: F(20), nudge(F(20), 0, 1), x=F(20))
follows("%0 = math.tanh %s : f32", np.tanh, F(1.01))
follows("%0 = math.cos %s : f32", np.cos, F(4))
follows("%0 = math.log %s : f32", np.log, None)
follows("%0 = arith.fptosi %s : f32 to i32", np.int32, None)
follows("%0 = arith.cmpf ogt, %s, %x : f32", lambda s: s > 0.5, None, x=F(0.5))
follows("%0 = arith.cmpf ogt, %s, %x : f32", lambda s: np.False_, np.True_, x=F(20))
follows("%0 = arith.cmpf une, %s, %s : f32", lambda s: np.False_, np.True_)

TEST = "%half = arith.constant 0.5 : f32\n%holds = arith.cmpf ogt, %s, %half : f32\n"
for choice in (
    "%0 = arith.select %holds, %x, %y : f32",
    "%0 = scf.if %holds -> f32 { scf.yield %x : f32 } else { scf.yield %y : f32 }",
):
    follows(TEST + choice, lambda s: F(6 - s), F(4), x=F(5), y=F(6))
follows(TEST + "%0 = arith.uitofp %holds : i1 to f32", F, F(2))
follows(TEST + "%0 = arith.andi %holds, %no : i1", lambda s: np.False_, np.True_, no=np.False_)

INDEX = "%n = arith.fptosi %s : f32 to i32\n%i = arith.index_cast %n : i32 to index\n"
follows(INDEX + "%0 = tensor.extract %t[%i] : !t", lambda s: table[int(s)], None, t=table)
follows(
    INDEX + "%0 = tensor.insert %x into %t[%i] : !t",
    lambda s: np.where(np.arange(3) == s, F(7), table),
    None,
    t=table,
    x=F(7),
)
follows(
    INDEX
    + """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %memory = memref.alloc() : memref<f32>
    memref.store %x, %memory[] : memref<f32>
    scf.for %j = %c0 to %i step %c1 {
      memref.store %y, %memory[] : memref<f32>
    }
    %0 = memref.load %memory[] : memref<f32>""",
    lambda s: F(5 + s),
    None,
    x=F(5),
    y=F(6),
)
follows(
    INDEX
    + """%ids = tensor.from_elements %n : tensor<1xi32>
    %w = mp.pack_weights %t : !t -> !mp.packed<3x1xf32, panel16_v1>
    %0 = mp.lookup_weights %w, %ids index i32
        : !mp.packed<3x1xf32, panel16_v1>, tensor<1xi32> -> !r0""",
    lambda s: table[None, None, int(s)],
    None,
    t=table[:, None].copy(),
)
# The interpreter's own order gives 0, but a kernel that succeeded had 1.
admits(SUM + INDEX + "%0 = arith.divsi %x, %n : i32", np.int32(9), a=a, x=np.int32(9))

# Only `contract` lets a product keep its digits.
x, y = F(8193), F(-8194 * 8192)
FUSE = "%p = arith.mulf %x, %x {0} : f32\n%0 = arith.addf %p, %y {0} : f32"
gives(FUSE.format(""), F(0), x=x, y=y)
for result in (0, 1):
    admits(FUSE.format("fastmath<contract>"), F(result), x=x, y=y)
refuses(FUSE.format("fastmath<contract>"), F(2), x=x, y=y)

# `maxnumf` may give either zero, and `maximumf` only one.
zeros = {"x": F(0.0), "y": F(-0.0)}
for result in zeros.values():
    admits("%0 = arith.maxnumf %x, %y : f32", result, **zeros)
    admits(
        "%z = arith.maxnumf %x, %y : f32\n%0 = arith.divf %t, %z : f32", 1 / result, **zeros, t=x
    )
refuses("%0 = arith.maxnumf %x, %y : f32", F(1e-45), **zeros)
refuses("%0 = arith.maximumf %x, %y : f32", F(-0.0), **zeros)
gives("%z = arith.maxnumf %x, %y : f32\n%0 = arith.addf %t, %z : f32", x, **zeros, t=x)

# What tensor.empty holds is unspecified until it is written.
body = "%e = tensor.empty() : !r0\n" + generic(
    ["i", "i, i"],
    "p",
    {"%t": "!t"},
    {"%e": "!r0"},
    "^bb0(%v: f32, %o: f32):\nlinalg.yield %v : f32",
)
for rest in F([0, 7, np.nan]):
    gives(body, np.where(np.eye(3), table, rest), t=table)

# Chains of ops on an uncertain value admit every value that it can have.
STEPS = {
    "arith.addf {}, %x": lambda v, x: v + x,
    "arith.subf %x, {}": lambda v, x: x - v,
    "arith.mulf {}, %x": lambda v, x: v * x,
    "arith.mulf {0}, {0}": lambda v, x: v * v,
    "arith.divf %x, {}": lambda v, x: x / v,
    "arith.remf {}, %x": np.fmod,
    "arith.minimumf {}, %x": lambda v, x: np.where(
        (v == 0) & (x == 0), -(-v - x), np.minimum(v, x)
    ),
    "arith.maxnumf {}, %x": np.fmax,
    "math.copysign %x, {}": lambda v, x: np.copysign(x, v),
    "math.powf {}, %x": lambda v, x: F(np.float64(v) ** x),
    "math.powf %x, {}": lambda v, x: F(x ** np.float64(v)),
    "math.atan2 {}, %x": lambda v, x: F(np.arctan2(np.float64(v), x)),
    "math.absf {}": lambda v, x: np.abs(v),
    "math.floor {}": lambda v, x: np.floor(v),
    "math.sqrt {}": lambda v, x: np.sqrt(v),
}
for name in ("exp", "log1p", "sin", "tan", "cosh", "acos", "atanh", "acosh"):
    STEPS[f"math.{name} {{}}"] = lambda v, x, name=name: F(getattr(np, name)(np.float64(v)))
ROWS = """%zero = arith.constant dense<0.0> : !x
    %v0 = linalg.reduce { arith.addf } ins(%a : !a) outs(%zero : !x) dimensions = [1]
    """
for _ in range(60):
    # The first term hides some digits of the second, or none.
    middle = F(np.round(rng.standard_normal(200) * 4) / 2 + rng.standard_normal(200) / 50)
    large = F(2.0 ** rng.integers(0, 22, 200))
    a, x = np.stack([large, middle, -large], 1), F(np.round(rng.standard_normal(200) * 4) / 2 + 0)
    body, values = ROWS, [middle, (large + middle) - large, (middle - large) + large]
    for i, text in enumerate(rng.choice(list(STEPS), 3)):
        body += f"{'%0' if i == 2 else f'%v{i + 1}'} = {text.format(f'%v{i}')} : !x\n"
        values = [STEPS[text](v, x) for v in values]
    for result in values:
        admits(body, result, a=a, x=x)
