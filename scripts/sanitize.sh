#!/usr/bin/env bash
# Usage: sanitize.sh [pytest argument]...
#
# Builds build/sanitize with AddressSanitizer and UBSan, and tests that.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=build/sanitize
MP_BUILD_DIR=$folder CMAKE_ARGS="${CMAKE_ARGS:-} -DMP_SANITIZE=ON" scripts/build.sh
.venv/bin/lit -sv $folder/test

# Python and PyTorch free little at exit, so test_leaks.py stands in for the leak check.
# A test of the simulator expects a plain SIGSEGV.
ASAN_OPTIONS="$(grep -v '^#' test/Inputs/asan.options) detect_leaks=0 handle_segv=0"
export ASAN_OPTIONS UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
# The tests left out link programs as a user would, without the sanitizers' flags.
LD_PRELOAD=$(sed -n 's/^MP_ASAN_LIBRARY:FILEPATH=//p' $folder/CMakeCache.txt) \
  OMP_WAIT_POLICY=passive .venv/bin/python -m pytest -n auto --maxprocesses 4 \
  --dist loadfile --capture sys -o "pythonpath=$folder/python . test/GpuCheck test/Python/support" \
  --ignore test/Python/runtime/test_install.py --ignore test/Python/docs/test_manual.py \
  --deselect test/Python/torch/test_torch_models.py::test_a_block_of_gpt2_is_called_from_c "$@"
