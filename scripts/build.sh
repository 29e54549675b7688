#!/usr/bin/env bash
# Usage: build.sh [ninja target]...
#
# Configures $MP_BUILD_DIR (build/ by default) if it is new or its settings have
# changed, and builds.
set -euo pipefail
cd "$(dirname "$0")/.."

args=(-G Ninja "-DPython_EXECUTABLE=$PWD/.venv/bin/python")
if command -v clang++-22 >/dev/null; then
  args+=(-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22)
fi
if [[ -n ${MLIR_DIR:-} ]]; then
  args+=("-DMLIR_DIR=$(realpath "$MLIR_DIR")")
fi
read -ra extra <<<"${CMAKE_ARGS:-}"
args+=("${extra[@]}")

folder=${MP_BUILD_DIR:-build}
record=$folder/configure-args.txt
if [[ ! -f $folder/build.ninja || ! -f $record || $(<"$record") != "${args[*]}" ]]; then
  rm -f "$record"
  # Afresh, because the cache would keep the LLVM of an earlier MLIR_DIR.
  cmake -S . -B "$folder" --fresh --log-level=WARNING "${args[@]}"
  echo "${args[*]}" >"$record"
fi
ninja -C "$folder" "$@"
