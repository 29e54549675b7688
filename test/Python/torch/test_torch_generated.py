"""Generated PyTorch programs and their gradients, against eager PyTorch in float64.

MP_TORCH_PROGRAMS=FIRST:END chooses other seeds, as `make fuzz` does.
"""

import contextlib
import os
import random
from collections import Counter

import pytest
import torch
from torch.overrides import TorchFunctionMode

import mp_mlir as mp
from generators import torch_element_steps, torch_image_steps  # noqa: F401
from generators.torch_generator import Program
from generators.torch_steps import STEPS
from torch_bounds import Bounds
from tracing import Compiled, quiet

pytestmark = quiet

SEEDS = range(*map(int, os.environ.get("MP_TORCH_PROGRAMS", "0:150").split(":")))
# Some of PyTorch's kernels round more often than the program says, or have a coarser `erf`.
PYTORCHS_SLACK = 4


def run(program, function, case, context=None):
    """Returns the results, what became of the inputs, and the gradients, by their names."""
    inputs = {spec.name: spec.make(case) for spec in program.inputs}
    if program.sizing == "marked":
        for spec in program.inputs:
            for dim in (dim for dim, size in enumerate(spec.shape) if size[0] != size[1]):
                torch._dynamo.maybe_mark_dynamic(inputs[spec.name], dim)
    leaves = {f"{name}.grad": x for name, x in inputs.items() if x.requires_grad}
    with context or contextlib.nullcontext(), program.autocast():
        tensors = dict(zip(program.results, function(*inputs.values()), strict=True)) | inputs
    roots = [y for y in tensors.values() if y.grad_fn]
    generator = torch.Generator().manual_seed(case)
    seeds = [torch.randn(y.shape, generator=generator).to(y.dtype) for y in roots]
    if roots:
        with context or contextlib.nullcontext():
            gradients = torch.autograd.grad(
                roots, [*leaves.values()], seeds, materialize_grads=True
            )
        tensors |= zip(leaves, gradients, strict=True)
    return tensors


class WholeAttention(TorchFunctionMode):
    """mp keeps attention whole in any layout, and then its gradient reads the rounded result."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        is_attention = function is torch.nn.functional.scaled_dot_product_attention
        if not is_attention or all(x.stride(-1) == 1 for x in arguments):
            return function(*arguments, **keywords)
        dense = [x.clone(memory_format=torch.contiguous_format) for x in arguments]
        return function(*dense, **keywords)


def draw(seed):
    """Returns a program, and what eager PyTorch and the bounds make of each of its cases."""
    rng = random.Random(seed)
    while True:
        program, bounds = Program(rng, STEPS), Bounds()
        cases = range(1 if program.sizing == "static" else 2)
        try:
            for case in cases:
                run(program, program.define(), case)
        except RuntimeError:
            # PyTorch itself has no gradient, as when an update has changed what that needs.
            continue
        with WholeAttention():
            expected = [run(program, program.define(), case, bounds) for case in cases]
        return program, bounds, expected


def compare(actual, expected, bounds, slack=1):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        ours, ball = actual[name].detach(), bounds[tensor]
        assert (ours.shape, ours.dtype) == (tensor.shape, tensor.dtype), name
        wrong = ~ball.contains(ours, slack)
        assert not wrong.any(), (
            f"{name} is wrong in {wrong.sum()} of {wrong.numel()} elements, first at "
            f"{wrong.nonzero()[0].tolist()}: {ours[wrong][0].item()} for "
            f"{ball.centre[wrong][0].item()} +- {ball.radius[wrong][0].item()}"
        )


def list_aliases(tensors):
    memories = [t.untyped_storage() for name, t in tensors.items() if "grad" not in name]
    return [memories.index(memory) for memory in memories]


def check(program, function, bounds, expected, slack=1):
    for case, tensors in enumerate(expected):
        actual = run(program, function, case)
        compare(actual, tensors, bounds, slack)
        assert list_aliases(actual) == list_aliases(tensors)


def describe(error):
    """The cause, or the tensor that is wrong, without the figures."""
    cause = getattr(error, "inner_exception", error)
    return f"{type(cause).__name__}: {' '.join(str(cause).split()[:3])}"


def count_tight(ball):
    """The elements whose bound would show an error of a tenth of a typical one."""
    typical = ball.centre.double().abs().nan_to_num(0, 0).mean()
    return (ball.radius <= 0.1 * typical).sum().item()


@pytest.fixture(scope="module")
def totals():
    """Many programs prove little if PyTorch runs them, or if their bounds admit anything."""
    counts = Counter()
    yield counts
    if counts["programs"] >= 50:
        assert counts["compiled"] >= 0.85 * (counts["compiled"] + counts["in PyTorch"]), counts
        assert counts["tight"] >= 0.8 * counts["tensors"], counts


def test_the_bounds_follow_pytorchs_own_kernels():
    for seed in range(150):
        _, bounds, expected = draw(seed)
        for tensors in expected:
            compare(tensors, tensors, bounds, PYTORCHS_SLACK)


@pytest.mark.parametrize("seed", SEEDS)
def test_program(seed, totals):
    program, bounds, expected = draw(seed)
    print(program)
    mp.set_num_threads(1 + seed % 3)
    dynamic = {"static": False, "marked": None, "dynamic": True}[program.sizing]
    target = "x86-64-v3" if seed % 4 == 3 and mp.target_runs_here("x86-64-v3") else "host"
    compiled = Compiled(program.define(), dynamic, target=target, reassociate=seed % 5 == 4)
    try:
        check(program, compiled, bounds, expected)
    except Exception as error:
        # This back end traces as ours does, and then runs PyTorch's kernels.
        torch.compiler.reset()
        theirs = torch.compile(program.define(), backend="aot_eager", dynamic=dynamic)
        try:
            check(program, theirs, bounds, expected, PYTORCHS_SLACK)
        except Exception as other:
            if describe(other) == describe(error):
                pytest.xfail(f"PyTorch's tracing fails without mp too: {describe(error)}")
        raise

    given = {spec.name for spec in program.inputs}
    balls = [bounds[tensor] for name, tensor in expected[0].items() if name not in given]
    totals.update(
        {
            "programs": 1,
            "compiled": sum(len(kernel.region.nodes) for kernel in compiled.kernels),
            "in PyTorch": sum(len(graph.partition.refused) for graph in compiled.graphs),
            "tensors": len(balls),
            "tight": sum(count_tight(ball) / ball.centre.numel() for ball in balls),
        }
    )
