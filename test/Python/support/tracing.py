"""Runs a function through the torch.compile back end, and compares it with PyTorch."""

import copy

import pytest
import torch
from torch.utils._pytree import tree_leaves

from mp_mlir.torch._compile.backend import Kernel, compile_with, read_options
from mp_mlir.torch._compile.explain import list_fallbacks

# PyTorch's own modules warn of this while they are imported for tracing.
quiet = pytest.mark.filterwarnings("ignore:`torch.jit.script_method` is:Warning")
both_shapes = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


class Compiled:
    """What torch.compile gives, with a record of the graphs."""

    def __init__(self, function, dynamic=False, **options):
        torch.compiler.reset()
        self.graphs = []
        settings = read_options(options)
        self.function = torch.compile(
            function,
            backend=lambda *graph: compile_with(*graph, settings, self.graphs.append),
            dynamic=dynamic,
            fullgraph=True,
        )

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)

    @property
    def kernels(self):
        return [step for graph in self.graphs for step in graph.steps if isinstance(step, Kernel)]

    @property
    def source(self):
        return "".join(kernel.source for kernel in self.kernels)

    @property
    def fallbacks(self):
        lists = (list_fallbacks(graph.partition.refused) for graph in self.graphs)
        return {fallback.op: fallback.reason for found in lists for fallback in found}


def get_layout(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def assert_same(actual, expected, **tolerances):
    """Within PyTorch's default tolerances for each dtype, and with the same strides."""
    torch.testing.assert_close(actual, expected, equal_nan=True, **tolerances)
    assert list(map(get_layout, tree_leaves(actual))) == list(
        map(get_layout, tree_leaves(expected))
    )


def check(function, *inputs, fallbacks=(), dynamic=False):
    """Compares the results, and what becomes of the inputs."""
    compiled, originals = Compiled(function, dynamic), copy.deepcopy(inputs)
    assert_same(compiled(*inputs), function(*originals))
    torch.testing.assert_close(inputs, originals, equal_nan=True)
    assert set(compiled.fallbacks) == set(fallbacks), compiled.fallbacks
    return compiled


def check_bits(function, *inputs, dynamic=False):
    """All of `function` is compiled, and its results are exact, down to the sign of a zero."""
    compiled = Compiled(function, dynamic)
    actual, expected = compiled(*inputs), function(*inputs)
    assert compiled.fallbacks == {}
    assert_same(actual, expected, rtol=0, atol=0)
    signs = ([x.signbit() & (x == 0) for x in tree_leaves(side)] for side in (actual, expected))
    torch.testing.assert_close(*signs)
    return compiled
