# The front door. Each target first installs what it lacks, and says so.
#
#   MLIR_DIR=<prefix>/lib/cmake/mlir   uses that MLIR 22, not the packaged one
#   CMAKE_ARGS=...                     goes to CMake
#   ARGS=...                           goes to the benchmarks, or to sanitize's pytest
#   CHIPS=...                          are what gpu-check compiles for
#   SEEDS=FIRST:END                    are the programs that fuzz draws
#   RUNS=...                           is how many inputs each of its fuzzers tries

CHIPS ?= sm_80 sm_90
SEEDS ?= 0:200
RUNS ?= 3000000
PYTHON := .venv/bin/python
# Threads that spin would hold up the other processes.
PYTEST := OMP_WAIT_POLICY=passive $(PYTHON) -m pytest -n auto --maxprocesses 4

.PHONY: build run check test fuzz leaks sanitize wheel test-wheel bench gpu-check lint format docs clean
.NOTPARALLEL:

build:
	@scripts/setup.sh build
	@scripts/build.sh

run: build
	$(PYTHON) examples/gpt2_layer.py

# The lit tests that it leaves out take a third of lit's time.
check:
	@scripts/setup.sh test
	@scripts/build.sh
	.venv/bin/lit -sv --filter-out 'older_cpus|norms_kernels|npy_errors' build/test
	sed -n 's|^[a-z]|test/Python/&|p' test/Python/smoke.txt | xargs -d '\n' env $(PYTEST)

test:
	@scripts/setup.sh test
	@scripts/build.sh
	.venv/bin/lit -sv --xunit-xml-output build/lit.xml build/test
	$(PYTEST) --dist loadfile --junit-xml build/pytest.xml test/Python

# These three go on where `make test` stops. See docs/testing.md.
fuzz:
	@scripts/setup.sh test
	@scripts/build.sh
	.venv/bin/lit -sv --param runs=$(RUNS) build/test/Fuzz
	MP_PROGRAMS=$(SEEDS) $(PYTEST) test/Python/ops/test_generated.py test/Python/frontends/test_generated_linalg.py
	MP_TORCH_PROGRAMS=$(SEEDS) $(PYTEST) test/Python/torch/test_torch_generated.py
	$(PYTEST) test/Python/torch/fuzz_opinfo.py
	rm -rf build/onnx
	MP_CACHE_DIR=build/onnx/kernels MP_PTXAS= $(PYTHON) test/Python/frontends/onnx_nodes.py

leaks:
	@scripts/setup.sh test
	@scripts/build.sh
	MP_COMPILES=1000 $(PYTEST) test/Python/runtime/test_leaks.py

sanitize:
	@scripts/setup.sh test
	scripts/sanitize.sh $(ARGS)

# Each of these two compiles everything afresh.
wheel:
	@scripts/setup.sh build
	$(PYTHON) -m pip wheel --no-deps --wheel-dir dist .

test-wheel:
	@scripts/setup.sh build
	scripts/check_wheel.sh

# These variables would keep OpenBLAS from its best kernels, and OpenMP from its default.
bench:
	@scripts/setup.sh bench
	@scripts/build.sh
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u OMP_WAIT_POLICY $(PYTHON) -m benchmarks $(ARGS)

# A folder for a machine with a GPU. The cases import PyTorch, and NVIDIA's wheel has ptxas.
gpu-check:
	@scripts/setup.sh test
	@scripts/build.sh
	PATH="$$PATH:$$(echo $(CURDIR)/.venv/lib/*/site-packages/nvidia/cu13/bin)" \
	  PYTHONPATH=test/GpuCheck $(PYTHON) -m gpu_check.build build/gpu-check build/bin/mp-compile $(CHIPS)

lint:
	@scripts/setup.sh lint
	@scripts/build.sh
	$(PYTHON) scripts/check_cpp.py check-format
	$(PYTHON) scripts/check_cpp.py check-names
	$(PYTHON) scripts/check_layers.py
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(PYTHON) scripts/generate_docs.py --check
	$(PYTHON) scripts/check_cpp.py tidy

format:
	@scripts/setup.sh lint
	$(PYTHON) scripts/check_cpp.py format
	$(PYTHON) -m ruff check --select I --fix
	$(PYTHON) -m ruff format

docs:
	@scripts/setup.sh test
	@scripts/build.sh
	$(PYTHON) scripts/generate_docs.py

clean:
	rm -rf build dist .mypy_cache .pytest_cache .ruff_cache
