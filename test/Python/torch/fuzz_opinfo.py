"""The part of PyTorch's own database of ops and samples that the back end lowers.

`make fuzz` runs this, in a process of its own: importing the database changes PyTorch's settings.
"""

import itertools
import math
import re
import warnings

import pytest
import torch
from torch.nn import functional as F
from torch.testing._comparison import default_tolerances
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from mp_mlir.torch._compile.decompositions import list_decompositions
from mp_mlir.torch._compile.lowering.region import has_rule
from torch_bounds import Bounds
from tracing import Compiled

with warnings.catch_warnings(action="ignore"):
    from torch.testing._internal.common_methods_invocations import op_db

# Many samples use what PyTorch has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore", "error:a region stays in PyTorch")

DTYPES = [torch.float32, torch.bfloat16, torch.int64, torch.bool]
# Tracing costs more than running, so one function has several samples.
SAMPLES, BATCH = 36, 12
DECOMPOSED = list_decompositions()


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = set()

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        self.ops.add(op)
        return op(*arguments, **keywords or {})


def is_lowered(info):
    """Whether the first sample that takes any op takes only those that the back end knows."""
    for dtype in [dtype for dtype in DTYPES if dtype in info.supported_dtypes("cpu")][:1]:
        for sample in itertools.islice(info.sample_inputs("cpu", dtype), 4):
            with Recorder() as recorder:
                result = info(sample.input, *sample.args, **sample.kwargs)
            if recorder.ops:
                gives_tensors = all(map(torch.is_tensor, tree_leaves(result)))
                return gives_tensors and all(
                    has_rule(op) or op in DECOMPOSED for op in recorder.ops
                )
    return False


with warnings.catch_warnings(action="ignore"):
    CASES = [
        pytest.param(info, dtype, id=f"{info.full_name}-{dtype}".replace("torch.", ""))
        for info in op_db
        if not re.search("dropout|jiterator", info.name) and is_lowered(info)
        for dtype in DTYPES
        if dtype in info.supported_dtypes("cpu")
        # Dynamo makes three ops of this, each of which rounds.
        and (info.name, dtype) != ("addcdiv", torch.bfloat16)
    ]


def evaluate(function, tensors):
    """The results, and the gradients of a weighted sum of them."""
    results = tree_leaves(function(*tensors))
    roots = [y for y in results if y.requires_grad]
    generator = torch.Generator().manual_seed(0)
    seeds = [torch.randn(y.shape, generator=generator).to(y.dtype) for y in roots]
    leaves = [x for x in tensors if x.requires_grad]
    gradients = roots and torch.autograd.grad(roots, leaves, seeds, materialize_grads=True)
    return [*results, *gradients]


def check(op, samples):
    leaves, structure = tree_flatten([(s.input, s.args, s.kwargs) for s in samples])
    tensors = [x.detach().requires_grad_(x.requires_grad) for x in leaves if torch.is_tensor(x)]
    others = [None if torch.is_tensor(x) else [x] for x in leaves]

    def function(*tensors):
        given = iter(tensors)
        calls = tree_unflatten([x[0] if x else next(given) for x in others], structure)
        return [op(first, *rest, **keywords) for first, rest, keywords in calls]

    actual, expected = evaluate(Compiled(function), tensors), evaluate(function, tensors)
    bounds, exact = Bounds(), None
    for position, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        is_close = torch.isclose(ours, theirs, *default_tolerances(theirs), equal_nan=True)
        if not is_close.all():
            # Sums that cancel need more than PyTorch's default tolerances.
            with bounds:
                exact = exact or evaluate(function, tensors)
            ball = bounds[exact[position].detach()]
            # PyTorch defines no integer for a float that does not fit, and kernels saturate.
            may_differ = ball.radius.isfinite() | (not ours.is_floating_point())
            wrong = ~(is_close | (ball.contains(ours) & may_differ))
            assert not wrong.any(), (position, ours[wrong], theirs[wrong], ball.radius[wrong])


def choose(samples):
    def is_small(sample):
        return all(x.numel() < 10**5 for x in tree_leaves(sample.input) if torch.is_tensor(x))

    fitting = [
        sample for sample in samples if is_small(sample) and not sample.kwargs.get("dropout_p")
    ]
    return fitting[:: math.ceil(len(fitting) / SAMPLES) or 1]


@pytest.mark.parametrize(("info", "dtype"), CASES)
def test_op(info, dtype):
    torch.manual_seed(0)
    trains = info.supports_autograd and dtype == torch.float32
    groups = [list(info.sample_inputs("cpu", dtype, requires_grad=trains))]
    if dtype == torch.float32:
        # These add infinities, NaN, extremes and other layouts.
        groups.append(itertools.islice(info.reference_inputs("cpu", dtype), len(groups[0]), 400))
    # The database wraps attention to seed its dropout, which Dynamo cannot trace.
    op = F.scaled_dot_product_attention if info.name.endswith("product_attention") else info.op
    for samples in map(choose, groups):
        for start in range(0, len(samples), BATCH):
            check(op, samples[start : start + BATCH])
