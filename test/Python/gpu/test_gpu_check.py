"""gpu-check's kernels, cases and command, on the simulator."""

import dataclasses
import json
import math
import os
import re
import subprocess
import sys
import time

import pytest
import torch

import ptxsim
import simulated_device
from cuda_tools import assert_clean
from gpu_check import main
from gpu_check.abi import Call, Library
from gpu_check.build import build
from gpu_check.case import Bench, Expected
from gpu_check.trials import CASES, run_trial
from processes import BUILD
from samples import OPS

COMPILER = BUILD / "bin" / "mp-compile"
BY_NAME = {case.name: case for case in CASES}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu-check")
    with pytest.MonkeyPatch.context() as patch:
        # The simulator runs no cubin.
        patch.setenv("MP_PTXAS", "")
        build(folder, COMPILER, ["sm_90"])
    return folder


@pytest.fixture
def library(folder):
    threads = torch.get_num_threads()
    yield Library(folder / "sm_90.so", simulated_device.SimulatedDevice())
    torch.set_num_threads(threads)


def get_cheapest(case):
    """Of the shapes that have work."""
    return min((shape for shape in case.small if all(shape)), key=math.prod)


@pytest.mark.parametrize("case", CASES, ids=BY_NAME)
def test_case(library, case):
    for shape in case.small:
        outcome = run_trial(library, case, shape, timed=False)
        assert not outcome.fault, outcome


@pytest.mark.parametrize("case", CASES, ids=BY_NAME)
def test_peer_does_the_same_work(library, case):
    trial = case.make_trial(Bench(library, 0), *case.small[0])
    theirs = trial.peer().detach().double().flatten().sort().values
    expected = next(e for e in trial.expected if e.value.numel() == len(theirs))
    ours = expected.value.double()
    # PyTorch rounds to 16 bits more often.
    allowed = 2**-7 * ours.abs() + (0 if expected.error is None else expected.error)
    assert (theirs - ours.flatten().sort().values).abs().sum() <= allowed.sum()


@pytest.mark.parametrize("defers", [False, True])
def test_which_calls_wait(library, defers):
    waiting = set()
    for case in CASES:
        trial = case.make_trial(Bench(library, 0), *get_cheapest(case))
        call = Call(library, case.name, trial.arguments)
        if defers:
            call.defer_reports()
        with ptxsim.count() as counts:
            call.start()
        waiting |= {case.name} if counts.synchronizations else set()
    reporting = {"embedding_f16_mean_error", "embedding_f32_weighted_warn"}
    reporting |= {"lookup_f16", "matmul_u8_requantized"}
    # It packs its filter, which counts the weights that it clamps.
    reporting |= {"conv_f16_nhwc"}
    # That one returns a count.
    assert waiting == {"embedding_rows_grad"} | (set() if defers else reporting)


def test_every_case_on_cuda_tensors(folder):
    """This runs the real device.py and the timing, and fails if a case mixes devices."""
    jobs = [(case.name, get_cheapest(case), True) for case in CASES]
    machine, *outcomes = main._supervise(
        folder, jobs, simulated_device.TorchDevice, time.monotonic() + 3600
    )
    assert machine.bandwidth == 2 * 16 / 1e-3
    assert [(o.case, o.fault, o.seconds) for o in outcomes] == [(n, "", 1e-3) for n in BY_NAME]
    # The stand-in for PyTorch lacks sparse tensors, a backward pass and attention.
    lacking = "embedding|grad|attention|decode"
    assert all(o.ratio == 1 for o in outcomes if not re.search(lacking, o.case))


def test_every_op_has_a_case():
    used = set(re.findall(r"mp\.(\w+)", "".join(case.source for case in CASES)))
    # These two are gone before any kernel is made.
    assert set(OPS) - used == {"packed_constant", "packed_dim"}


def test_every_kernel_assembles_cleanly(folder, tmp_path):
    ptx = re.search(rb"\.version [^\0]*", (folder / "sm_90.so").read_bytes())[0]
    assert_clean(ptx.decode(), "sm_90")
    older = tmp_path / "kernels.ptx"
    subprocess.run([COMPILER, folder / "kernels.mlir", "-o", older, "--target=sm_80"], check=True)
    assert_clean(older.read_text(), "sm_80")


def test_one_missing_term_fails_a_product(library):
    def make_trial(bench, *shape):
        trial = BY_NAME["matmul_f16"].make_trial(bench, *shape)
        trial.arguments[0][7, -1] = 0
        return trial

    case = dataclasses.replace(BY_NAME["matmul_f16"], make_trial=make_trial)
    assert run_trial(library, case, (8, 64, 1024), timed=False).fault == "output 0 is wrong"


def test_judging():
    value = torch.tensor([1.0, 1000.25], dtype=torch.float64)
    assert Expected(value).measure(value.float()) == 0
    assert Expected(value).measure(value.half()) == torch.inf
    assert 0.5 < Expected(value, 0.0).measure(value.half()) <= 1
    assert Expected(value, 0.0).measure(value.half() + 1) > 1
    assert Expected(value, 1e9).measure(value * torch.nan) == torch.inf
    assert Expected(value, 1e9).measure(value[:1]) == torch.inf


@pytest.mark.parametrize(
    ("device", "fault"),
    [
        (simulated_device.CrashingDevice, "its process ended with status 7"),
        (simulated_device.HangingDevice, "it ran out of time"),
    ],
)
def test_command_outlives_a_kernel(folder, tmp_path, monkeypatch, capsys, device, fault):
    if device is simulated_device.HangingDevice:
        monkeypatch.setattr(main, "PATIENCE", 0.1)
    pattern = "^matmul_i8$" + "|cast_to_bf16" * (device is simulated_device.CrashingDevice)
    report = tmp_path / "report.json"
    with pytest.raises(SystemExit, match=r"these failed: matmul_i8$"):
        main.main([pattern, "--small", f"--kernels={folder}", f"--json={report}"], device)
    faults = [trial["fault"] for trial in json.loads(report.read_text())["trials"]]
    passed = len(BY_NAME["cast_to_bf16"].small) if "cast" in pattern else 0
    assert faults == [fault, *["not run"] * 3, *[""] * passed]
    assert f"{passed} of {4 + passed} trials passed" in capsys.readouterr().out


def test_table_names_a_missed_target():
    outcome = main.Outcome("matmul", (8, 8), "", 0.5, 2e-3, 1e-3, 0.5, 0.6, 10**12, 10**9)
    line = main.format_outcome(outcome, main.Machine("", "", "", 2e12))
    assert " ".join(line.split()) == "matmul 8x8 0.50 2000.0 1000.0 0.50 500.0 0.25 under 0.6"
    outcome = dataclasses.replace(outcome, target=None, copy_target=0.8, peer_fault="no kernel")
    line = main.format_outcome(outcome, main.Machine("", "", "", 2e12))
    assert line.endswith("0.25  under 0.8 of copy  the peer failed: no kernel")


def test_folder_stands_alone(folder):
    # It has one of the two chips.
    assert sum(path.stat().st_size for path in folder.iterdir()) < 40e6 / 2
    needed = subprocess.check_output(["ldd", folder / "sm_90.so"], text=True)
    assert not re.search("MLIR|LLVM|libmp|libcuda", needed)
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ""}
    command = [sys.executable, folder / "check.pyz"]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd="/")
    assert result.returncode == 1
    assert "PyTorch finds no CUDA device" in result.stderr
