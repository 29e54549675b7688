"""Configures lit, which defines `config` and `lit_config` before it runs this."""

# ruff: noqa: F821

import os
import shutil
import sys

import lit.formats

config.name = "mp"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".cpp", ".mlir", ".test"]
config.excludes = ["Harness", "Inputs", "Python", "Simulators"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.mp_binary_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.mp_binary_dir, "bin"),
        os.path.join(config.test_exec_root, "bin"),
        config.llvm_tools_dir,
        os.environ["PATH"],
    ]
)
# Tests compile afresh, and leave the user's cache alone.
config.environment["MP_CACHE_DIR"] = ""
config.environment["MP_VERIFY_EACH"] = "1"

if os.path.exists(config.asan_library):
    config.available_features.add("sanitizers")
else:
    lit_config.note("Clang's sanitizers are missing, so the fuzzers are skipped")
with open(os.path.join(config.test_source_root, "Inputs", "asan.options")) as lines:
    config.environment["ASAN_OPTIONS"] = "".join(line for line in lines if line[0] != "#")
config.environment["UBSAN_OPTIONS"] = "abort_on_error=1:print_stacktrace=1"
if config.is_sanitized:
    config.available_features.add("sanitized")
    lit_config.note("QEMU cannot run sanitized programs, so the tests on older CPUs are skipped")
elif shutil.which("qemu-x86_64"):
    config.available_features.add("qemu")
else:
    lit_config.note("qemu-x86_64 is missing, so the tests on older CPUs are skipped")

config.substitutions += [
    ("%mp_bin_dir", os.path.join(config.mp_binary_dir, "bin")),
    ("%fuzz", f"-runs={lit_config.params.get('runs', 20_000)} -seed=1 -artifact_prefix=%t-"),
    ("%python", sys.executable),
    ("%ptxsim", os.path.join(config.test_exec_root, "PtxSim", "libcuda.so.1")),
    ("%llvm_lib_dir", config.llvm_lib_dir),
    ("%cc", config.c_compiler),
    ("%mp_lib_dir", os.path.join(config.mp_binary_dir, "lib")),
    ("%examples", os.path.join(config.mp_source_dir, "examples")),
]

with open("/proc/self/stat") as stat:
    if int(stat.read().rpartition(")")[2].split()[6]) != 0:
        config.available_features.add("process-flags")
if os.geteuid() == 0:
    config.available_features.add("root")
