"""The machine code for AMX, its permission and its self-check, on test/Simulators/Amx."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import mp_mlir as mp
from processes import BUILD, find_clang, run_python

pytestmark = pytest.mark.skipif(
    "amx_tile" in Path("/proc/cpuinfo").read_text() or not mp.target_runs_here("x86-64-v3"),
    reason="the simulator needs a CPU with AVX2 and without AMX",
)

SIMULATOR = BUILD / "test/Simulators/Amx/libamxsim.so"
PRELOAD = {"LD_PRELOAD": f"{os.environ.get('LD_PRELOAD', '')} {SIMULATOR}".strip()}
BYTES = """
!a = tensor<20x20xi8>
func.func @f(%a: !a) -> tensor<20x20xi32> {
  %c = mp.quantized_matmul %a, %a acc i32 : !a, !a -> tensor<20x20xi32>
  return %c : tensor<20x20xi32>
}"""
FLOATS = """
!a = tensor<20x20xbf16>
func.func @f(%a: !a) -> tensor<20x20xf32> {
  %c = mp.matmul %a, %a acc f32 flush_subnormals : !a, !a -> tensor<20x20xf32>
  return %c : tensor<20x20xf32>
}"""
OBJECTION = (
    "AMX on bytes is not trusted on this CPU: its results differ from those of portable code"
)
_PRELUDE = f"""
import ctypes, json, warnings
import ml_dtypes, numpy as np
import mp_mlir as mp

BYTES, FLOATS = {BYTES!r}, {FLOATS!r}
counts = (ctypes.c_int64 * 4).in_dll(ctypes.CDLL({str(SIMULATOR)!r}), "amxsimCounts")
a = np.random.default_rng(0).integers(-100, 100, (20, 20))

def use(get_function, dtype):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        f = get_function()
    before = counts[3]
    assert (f(a.astype(dtype)) == a @ a).all()
    requests, configurations, releases, products = counts
    assert configurations == releases
    print(json.dumps({{
        "warnings": [f"{{w.category.__name__}}: {{w.message}}" for w in caught],
        "target": f.contract["target"].partition(":")[2],
        "requests": requests,
        "probed": before > 0,
        "used": products > before,
    }}))
    return f

def use_bytes():
    use(lambda: mp.compile(BYTES).f, np.int8)

def use_floats():
    return use(lambda: mp.compile(FLOATS).f, ml_dtypes.bfloat16)
"""


def simulate(script, **environment):
    """What each `use` saw. Every result is checked, and all registers are released."""
    return [json.loads(line) for line in run_python(_PRELUDE + script, **PRELOAD, **environment)]


def _write_product(name):
    """LLVM IR that adds the product of two AMX tiles to a third. Its loops need the bitcasts."""
    lines = [f"define void @{name}(ptr %c, ptr %a, ptr %b) noinline optnone {{"]
    for x in "cab":
        lines += [f"%{x}.v = load <256 x i32>, ptr %{x}, align 4"]
        lines += [f"%{x}.t = bitcast <256 x i32> %{x}.v to x86_amx"]
    operands = "i16 16, i16 64, i16 64, x86_amx %c.t, x86_amx %a.t, x86_amx %b.t"
    lines += [f"%t = call x86_amx @llvm.x86.{name}.internal({operands})"]
    lines += ["%v = bitcast x86_amx %t to <256 x i32>", "store <256 x i32> %v, ptr %c, align 4"]
    return "\n".join([*lines, "ret void", "}", ""])


def test_the_simulator_agrees_with_llvm(tmp_path):
    """LLVM can turn these instructions into loops, which owe nothing to the simulator."""
    names = ["tdpbssd", "tdpbsud", "tdpbusd", "tdpbuud", "tdpbf16ps"]
    source = tmp_path / "products.ll"
    source.write_text("".join(map(_write_product, names)))
    for library, flags in [
        ("loops", ["-O0", "-mllvm", "-enable-x86-scalar-amx"]),
        ("amx", ["-O1"]),
    ]:
        flags += ["-mamx-int8", "-mamx-bf16", "-w", "-fPIC", "-shared"]
        subprocess.run([find_clang(), source, *flags, "-o", tmp_path / library], check=True)
    script = f"""
assert ctypes.CDLL(None).syscall(*map(ctypes.c_long, (158, 0x1023, 18))) == 0
# As bf16 these are from 1 to 2 with either sign, so their sums are exact.
tiles = np.random.default_rng(0).integers(0, 2**16, (3, 512), np.uint16) & 0x807F | 0x3F80
tiles[0, ::2] = 0
for library in ("loops", "amx"):
    for name in {names}:
        own = tiles.copy()
        getattr(ctypes.CDLL(f"{tmp_path}/{{library}}"), name)(*(x.ctypes for x in own))
        print(json.dumps([counts[3] > 0, own[0].tolist()]))
"""
    is_simulated, sums = zip(*simulate(script), strict=True)
    assert is_simulated == (False,) * 5 + (True,) * 5
    assert sums[:5] == sums[5:]
    assert len(set(map(tuple, sums))) == 5


def test_the_instructions_pass_the_tests_of_their_stand_ins():
    tests = ["-q", "-p", "no:cacheprovider", "test/Python/ops/contractions/test_matrix_unit.py"]
    script = f"import pytest\nassert pytest.main({tests}) == 0\nprint(counts[3])"
    assert int(run_python(_PRELUDE + script, **PRELOAD)[-1]) > 10_000


def test_a_process_asks_and_checks_once_and_only_for_what_it_uses():
    script = """
use(lambda: mp.compile(FLOATS.replace("flush_subnormals", "")).f, ml_dtypes.bfloat16)
use_bytes()
before = counts[3]
mp.compile(BYTES + " ")
assert counts[3] == before
"""
    # The second time all code comes from the cache.
    for _ in range(2):
        assert simulate(script) == [
            {"warnings": [], "target": "", "requests": 0, "probed": False, "used": False},
            {"warnings": [], "target": "", "requests": 1, "probed": True, "used": True},
        ]


def test_a_probe_that_cannot_run_is_no_verdict():
    command = [BUILD / "test/bin/mp-test-probes", "--fail-twice"]
    lines = subprocess.check_output(command, env=os.environ | PRELOAD, text=True).splitlines()
    warning = (
        "warning: AMX on bf16 cannot be checked now: its check failed to compile: .*; "
        "compiling for target 'bdver2:-amx-bf16' instead"
    )
    assert [bool(re.fullmatch(warning, line)) for line in lines] == [True, True]


def test_subnormals_are_flushed_as_the_contract_says():
    simulate("""
f = use_floats()
(op,) = f.contract["operations"]
assert [order["arithmetic"] for order in op["orders"]] == ["flushing"]
assert "F" in op["results"][0]["where"]
x = np.zeros((20, 20), ml_dtypes.bfloat16)
x[0, 1], x[1, 2] = 2.0**-127, 2.0**100  # A subnormal operand.
x[3, 4], x[4, 5] = 2.0**-64, 2.0**-64  # A subnormal product.
x[6, 7], x[7, 8] = 2.0**-63, 2.0**-63
assert np.argwhere(f.check(x)).tolist() == [[6, 8]]
""")


def test_a_wrong_path_steps_aside_alone_and_warns_once():
    first, second, other = simulate("use_bytes(); use_bytes(); use_floats()", AMXSIM_FAULT="int8")
    assert first["warnings"] == [
        f"RuntimeWarning: {OBJECTION}; compiling for target 'host:-amx-int8' instead"
    ]
    assert (first["target"], first["used"]) == ("-amx-int8", False)
    assert second == first | {"warnings": []}
    assert (other["warnings"], other["target"], other["used"]) == ([], "", True)


def test_the_interpreter_follows_a_path_that_stepped_aside():
    """The blocked order loses 95 half places of these terms, where that of AMX allows 80."""
    (seen,) = simulate(
        """
use_floats()
x = np.zeros((1, 4096), ml_dtypes.bfloat16)
x[0, :64] = x[0, :2049:64] = 2.0**-12
x[0, 0] = 1
source = FLOATS.replace("20x20xbf16", "1x4096xbf16").replace("20x20xf32", "1x1xf32")
assert mp.compile(source.replace("acc f32", "acc f32 transpose_b")).f.check(x) == 1
""",
        AMXSIM_FAULT="bf16",
    )
    assert (len(seen["warnings"]), seen["target"], seen["used"]) == (1, "-amx-bf16", False)


def test_refused_permission_means_vectors():
    first, second = simulate("use_bytes(); use_floats()", AMXSIM_REFUSE="1")
    assert first["warnings"] == [
        "RuntimeWarning: the system does not let this process use AMX; compiling for "
        "target 'host:-amx-tile' instead"
    ]
    assert first | {"warnings": []} == second
    assert (second["target"], second["requests"], second["used"]) == ("-amx-tile", 1, False)


def build_library(path, source, targets, **environment):
    """Returns the warnings. The library asks the simulator what the CPU has."""
    assembly = path.with_suffix(".s")
    done = subprocess.run(
        [BUILD / "bin/mp-compile", "-", "--target", targets, "-o", assembly],
        input=source,
        env=os.environ | PRELOAD | environment,
        text=True,
        capture_output=True,
        check=True,
    )
    assembly.write_text(re.sub(r"\t(cpuid|xgetbv)\n", r"\tud2\n\g<0>", assembly.read_text()))
    subprocess.run(["cc", "-shared", assembly, "-o", path, "-lm"], check=True)
    return done.stderr


def use_library(path, **environment):
    """The first call runs the probes, so it is the second that shows what is used."""
    script = f"f = mp.load({str(path)!r}).f; f(a.astype(np.int8)); use(lambda: f, np.int8)"
    (seen,) = simulate(script, **environment)
    return seen["requests"], seen["used"]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    path = tmp_path_factory.mktemp("both") / "both.so"
    assert build_library(path, BYTES, "x86-64,host") == ""
    return path


def test_a_library_falls_back_without_permission(both):
    assert use_library(both) == (1, True)
    assert use_library(both, AMXSIM_REFUSE="1") == (1, False)


def ask_for_targets(path, script, **environment):
    """What the script prints, and what reaches stderr meanwhile."""
    prelude = f"""
import os, resource, threading
os.dup2(1, 2)
get_target = ctypes.CDLL({str(path)!r}).kernels_mp_target
get_target.restype = ctypes.c_char_p
"""
    return run_python(_PRELUDE + prelude + script, **PRELOAD, **environment)


def test_a_library_checks_itself_at_first_use_and_then_no_more(both):
    script = """
for _ in range(2):
    before = counts[3]
    print(get_target(), counts[3] > before)
"""
    assert ask_for_targets(both, script) == ["b'host' True", "b'host' False"]


def test_a_library_that_is_wrong_warns_once_and_takes_its_next_target(both):
    script = """
found = []
threads = [threading.Thread(target=lambda: found.append(get_target())) for _ in range(4)]
for step in (threading.Thread.start, threading.Thread.join):
    list(map(step, threads))
print(*found, get_target())
"""
    assert ask_for_targets(both, script, AMXSIM_FAULT="int8") == [
        f"warning: {OBJECTION}; library 'kernels' does without target 'host'",
        " ".join(["b'x86-64'"] * 5),
    ]
    assert use_library(both, AMXSIM_FAULT="int8") == (1, False)
    # It has no probe of a path that it does not take.
    assert use_library(both, AMXSIM_FAULT="bf16") == (1, True)


def test_a_library_without_memory_for_its_check_tries_again(both):
    script = """
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (0, limits[1]))
first = get_target()
resource.setrlimit(resource.RLIMIT_AS, limits)
print(first, get_target())
"""
    assert ask_for_targets(both, script) == ["None b'host'"]


def test_a_library_of_one_target_returns_a_status(tmp_path):
    build_library(tmp_path / "one.so", BYTES, "host")
    with pytest.raises(AssertionError, match="the system does not let this process use AMX"):
        use_library(tmp_path / "one.so", AMXSIM_REFUSE="1")
    with pytest.raises(AssertionError, match=f"CompileError: .* target 'host': {OBJECTION}"):
        use_library(tmp_path / "one.so", AMXSIM_FAULT="int8")


def test_a_library_for_the_host_is_checked_when_it_is_compiled(tmp_path):
    warnings = build_library(tmp_path / "wrong.so", BYTES, "host", AMXSIM_FAULT="int8")
    assert warnings.startswith("warning: AMX on bytes is not trusted on this CPU")
    assert use_library(tmp_path / "wrong.so", AMXSIM_FAULT="int8") == (0, False)
