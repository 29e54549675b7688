"""The weights that mp-select-precision picks meet the budget on their worst input."""

import re
import subprocess

import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD

N, K = 19, 256
PACKED = f"!mp.packed<{N}x{K}xf32, panel16_v1>"


@pytest.mark.parametrize(
    ("budget", "storage"),
    [
        (3, "i4, word16_v1, per_channel"),
        (1.6, "i4, word16_v1, group 32"),
        (0.2, "i8, word16_v1, per_channel"),
        (0.01, "f16, panel16_v1"),
    ],
)
def test_worst_input_comes_near_the_reported_bound(budget, storage):
    w = np.random.default_rng(0).standard_normal((N, K), np.float32) / 16
    x_type, y_type = f"tensor<?x{K}xf32>", f"tensor<?x{N}xf32>"
    source = f"""func.func @f(%x: {x_type} {{mp.range = [-1.0, 1.0]}}) -> {y_type} {{
      %w = mp.packed_constant dense<"0x{w.tobytes().hex()}"> : tensor<{N}x{K}xf32> -> {PACKED}
      %y = mp.linear %x, %w acc f32 : {x_type}, {PACKED} -> {y_type}
      return %y : {y_type}
    }}"""
    command = [BUILD / "bin/mp-opt", f"--mp-select-precision=budget={budget}"]
    selected = subprocess.run(command, input=source, text=True, capture_output=True, check=True)
    assert f"selected '!mp.packed<{N}x{K}x{storage}>'" in selected.stderr
    bound = float(re.search(r"at most (\S+)", selected.stderr)[1])

    function = mp.compile(selected.stdout).f
    stored = function(np.eye(K, dtype=np.float32)).T
    x = np.sign(stored - w)
    error = np.abs(function(x) - np.float64(x) @ np.float64(w).T).max()
    assert 0.8 * bound < error <= bound <= budget


@pytest.mark.parametrize("most", [4.0, 2.0**31])
def test_bound_holds_after_a_layer_norm_whose_variance_cancels(most):
    """Near 2^31, rounding leaves some of these rows no variance, and results far above sqrt(K)."""
    k, packed = 70001, "!mp.packed<1x70001xf32, panel16_v1>"
    w = np.zeros((1, k), np.float32)
    w[0, 0] = 1.3
    source = f"""!x = tensor<?x{k}xf32>
    func.func @f(%x: !x {{mp.range = [0.0, {most}]}}) -> (!x, tensor<?x1xf32>) {{
      %h, %mean, %variance = mp.layer_norm %x axis 1 epsilon 1.0e-5 acc f32
          : !x -> !x, tensor<?xf32>, tensor<?xf32>
      %w = mp.packed_constant dense<"0x{w.tobytes().hex()}"> : tensor<1x{k}xf32> -> {packed}
      %y = mp.linear %h, %w acc f32 : !x, {packed} -> tensor<?x1xf32>
      return %h, %y : !x, tensor<?x1xf32>
    }}"""
    command = [BUILD / "bin/mp-opt", "--mp-report-ranges", "--mp-select-precision=budget=200"]
    selected = subprocess.run(command, input=source, text=True, capture_output=True, check=True)
    reach = float(re.search(r"is in \[\S+ (\S+)\]", selected.stderr)[1])
    bound = float(re.search(r"at most ([^,\s]+)", selected.stderr)[1])

    x = np.float32(np.random.default_rng(0).uniform(most / 2, most, (64, 1))).repeat(k, 1)
    x[:, 0] = np.nextafter(x[:, 0], np.inf)
    h, y = mp.compile(selected.stdout, target="x86-64").f(x)
    assert np.abs(h).max() <= reach
    assert np.abs(y - np.float64(h) @ np.float64(w).T).max() <= bound
    if most == 4:
        assert reach < 3 * k**0.5
        assert "selected" in selected.stderr
    else:
        assert np.abs(h).max() > 100 * k**0.5
