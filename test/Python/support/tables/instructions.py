"""How the code for each instruction set extension is tested."""

from typing import NamedTuple


class Extension(NamedTuple):
    name: str
    use: str
    coverage: str
    hardware: str
    # Paths from test/, which test_support.py looks up.
    tests: list[str]


EXTENSIONS = [
    Extension(
        name="SSE2, SSE4.2, AVX2",
        use="everything",
        coverage="native, and on emulated CPUs of those levels",
        hardware="Zen 3, Zen 5",
        tests=["Integration/older_cpus.test"],
    ),
    Extension(
        name="AVX-512",
        use="everything",
        coverage="compile-only; its tile sizes and its rows of 32 lanes run with vectors split "
        "into AVX2 registers",
        hardware="Zen 5",
        tests=[
            "Codegen/X86/Target/assembly.test",
            "Python/ops/contractions/test_schedules.py",
            "Python/ops/test_wide_rows.py",
        ],
    ),
    Extension(
        name="AVX512-VNNI",
        use="integer products",
        coverage="compile-only; its tiles run with portable ops for the instruction",
        hardware="Zen 5",
        tests=[
            "Codegen/X86/Gemm/integer_assembly.mlir",
            "Python/ops/contractions/test_dot_steps.py::test_bytes",
        ],
    ),
    Extension(
        name="AVX-VNNI",
        use="integer products",
        coverage="compile-only; its tiles run with portable ops for the instruction",
        hardware="Zen 5, as `host:-avx512f`",
        tests=[
            "Codegen/X86/Gemm/integer_assembly.mlir",
            "Python/ops/quantized/test_quantized_matmul.py::test_the_host_without_avx512_takes_avx_vnni_if_it_has_it",
        ],
    ),
    Extension(
        name="AVX512-BF16",
        use="bf16 products; rounding to bf16",
        coverage="compile-only; its tiles run with portable ops for the instruction",
        hardware="Zen 5",
        tests=[
            "Codegen/X86/Gemm/bf16_assembly.mlir",
            "Python/ops/contractions/test_bf16_dot.py::test_random_sums_around_the_edge",
        ],
    ),
    Extension(
        name="[AMX](cpus.md#amx)",
        use="8-bit products; bf16 products that say `flush_subnormals`",
        coverage="simulated, as machine code; its tiles also run with portable ops",
        hardware="never",
        tests=[
            "Codegen/X86/Gemm/amx_assembly.mlir",
            "Python/ops/contractions/test_matrix_unit.py",
            "Python/ops/contractions/test_amx_simulator.py::test_the_instructions_pass_the_tests_of_their_stand_ins",
        ],
    ),
    Extension(
        name="PTX, with tensor cores",
        use="everything",
        coverage="simulated, and assembled by `ptxas`",
        hardware="[H200](performance.md#nvidia-h200): `sm_90`, through the C ABI",
        tests=[
            "Python/gpu/test_gpu_check.py::test_case",
            "Python/gpu/test_gpu_check.py::test_every_kernel_assembles_cleanly",
        ],
    ),
]

TABLE = [["Instructions", "Used for", "In `make test`", "On hardware", "Tests"]] + [
    [*cells, ", ".join(f"`{test}`" for test in tests)] for *cells, tests in EXTENSIONS
]
