#!/usr/bin/env bash
# Usage: setup.sh build|test|bench|lint
#
# Installs the system packages and the Python packages that a job lacks. It
# looks for files and commands, so that an install from any source counts.
set -euo pipefail
cd "$(dirname "$0")/.."

job=${1:?usage: setup.sh build|test|bench|lint}
llvm=/usr/lib/llvm-22

say() { echo "setup: $*" >&2; }
has() { command -v "$1" >/dev/null; }

has_libgomp() {
  [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) == *libgomp.so.1* ]]
}

has_venv() { [[ -x .venv/bin/python && -x .venv/bin/pip ]]; }

has_python_headers() {
  local python=python3
  has_venv && python=.venv/bin/python
  "$python" -c 'import os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' 2>/dev/null
}

# Prints the Debian name of each missing package.
list_missing() {
  has cmake || echo cmake
  has cc || echo gcc
  has ninja || echo ninja-build
  has_libgomp || echo libgomp1
  has_venv || python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
  has_python_headers || echo python3-dev

  if [[ -z ${MLIR_DIR:-} ]]; then
    [[ -f $llvm/lib/cmake/mlir/MLIRConfig.cmake ]] || echo libmlir-22-dev
    [[ -f $llvm/lib/cmake/llvm/LLVMConfig.cmake ]] || echo llvm-22-dev
    [[ -x $llvm/bin/llvm-link ]] || echo llvm-22
    [[ -x $llvm/bin/mlir-tblgen ]] || echo mlir-22-tools
    [[ -x $llvm/bin/FileCheck ]] || echo llvm-22-tools
    [[ -x $llvm/bin/ld.lld ]] || echo lld-22
    has clang++-22 || echo clang-22
    compgen -G "$llvm/lib/clang/22/lib/*/libclang_rt.fuzzer*" >/dev/null || echo libclang-rt-22-dev
    has ccache || echo ccache
  else
    has clang++-22 || has clang++ || [[ -x $MLIR_DIR/../../../bin/clang++ ]] || echo clang-22
  fi

  case $job in
  test)
    has qemu-x86_64 || echo qemu-user
    # nvcc preprocesses with it.
    has g++ || echo g++
    ;;
  bench)
    # It builds llama.cpp, and Inductor's kernels.
    has g++ || echo g++
    ;;
  lint)
    has clang++-22 || echo clang-22
    has clang-format-22 || echo clang-format-22
    has clang-tidy-22 || echo clang-tidy-22
    ;;
  esac
}

apt_get() {
  local as_root=()
  if ((EUID != 0)); then
    as_root=(sudo)
    # Nobody could answer a prompt for a password.
    [[ -t 0 ]] || as_root+=(-n)
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 "$@" >/dev/null
}

install_packages() {
  has apt-get && { ((EUID == 0)) || has sudo; } || return
  say "installing with apt-get: $*"
  # One broken source fails the update, though the others may be enough.
  apt_get update || true
  apt_get install -y --no-install-recommends "$@"
}

if [[ -n ${MLIR_DIR:-} && ! -f $MLIR_DIR/MLIRConfig.cmake ]]; then
  say "MLIR_DIR must name <prefix>/lib/cmake/mlir, but $MLIR_DIR holds no MLIRConfig.cmake"
  exit 1
fi

read -ra missing <<<"$(list_missing | sort -u | tr '\n' ' ')"
if ((${#missing[@]})) && ! install_packages "${missing[@]}"; then
  say "cannot install what is missing. On Debian 12, run as root:"
  say "  apt-get update && apt-get install ${missing[*]}"
  say "Elsewhere, install their equivalents, and set MLIR_DIR to the"
  say "<prefix>/lib/cmake/mlir of MLIR 22."
  exit 1
fi

if ! has_venv; then
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    say "python3 must be 3.11 or later, but is $(python3 --version)"
    exit 1
  fi
  say "creating .venv"
  python3 -m venv .venv
fi

.venv/bin/python scripts/setup_venv.py "$job"
