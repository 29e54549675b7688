"""Libraries from mp-compile, through mp.load."""

import copy
import os
import subprocess

import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD, run_python
from samples import EVERY_OP, FUNCTIONS, Sample


def compile_library(source, path, *flags):
    command = [BUILD / "bin/mp-compile", "-", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def constant(value, name="f"):
    return f"func.func @{name}() -> i32 {{ %0 = arith.constant {value} : i32 return %0 : i32 }}"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return compile_library(EVERY_OP, tmp_path_factory.mktemp("aot") / "every_op.so")


@pytest.fixture(scope="module")
def library(path):
    return mp.load(path)


@pytest.fixture(scope="module")
def jit():
    return mp.compile(EVERY_OP)


def make_bags(indices=(4, 0, 4, 2)):
    """One table of 5 rows and 19 columns, and three bags."""
    layout, features = np.array([[0, 5, 19]]), np.array([0])
    return 19, layout, features, np.array(indices, np.int32), np.array([0, 1, 1, 4], np.int32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_bits_are_those_of_the_checked_jit(library, jit, name, rng):
    def run(function, arguments):
        results = function(*arguments)
        outputs = [*(results if isinstance(results, tuple) else [results]), *arguments]
        return [x.unpack() if isinstance(x, mp.PackedWeights) else x for x in outputs]

    arguments = Sample(name).draw_arguments(rng)
    expected = run(jit[name].check, copy.deepcopy(arguments))
    for result, wanted in zip(run(library[name], arguments), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


def test_packing_counts_what_it_clamps(library):
    with pytest.warns(RuntimeWarning, match="clamped 1 weight"):
        packed = library.pack_weights(np.array([[1e9, 2]], np.float32))
    assert packed.unpack().tolist() == [[65504, 2]]


def test_state_changes_only_on_success(library):
    tables, grad = np.zeros(5 * 19, np.float32), np.ones((3, 19), np.float32)
    with pytest.raises(IndexError, match="index 5 at position 3"):
        library.embedding_bag_update(tables, 0.5, grad, *make_bags((4, 0, 4, 5)))
    assert not tables.any()
    library.embedding_bag_update(tables, 0.5, grad, *make_bags())
    np.testing.assert_array_equal(tables, np.repeat([-0.5, 0, -0.5, 0, -1], 19))


def test_another_layout_is_refused(library):
    x = np.ones((2, 32), np.float32)
    with pytest.raises(TypeError, match="must have the layout 'panel16_v1'"):
        library.linear(x, mp.pack_weights(x, "i8"))


def test_threads_follow_the_package(path):
    lines = run_python(
        f"""
        import os, numpy as np, mp_mlir as mp
        library, a = mp.load({str(path)!r}), np.ones((512, 512), np.float32)
        before = len(os.listdir("/proc/self/task"))
        for count in (1, 3):
            mp.set_num_threads(count)
            assert (library.matmul(a, a) == 512).all()
            print(len(os.listdir("/proc/self/task")) - before)
        """
    )
    assert lines == ["0", "2"]


def test_there_is_no_source_to_check(library):
    with pytest.raises(NotImplementedError, match="no source"):
        library.packed_constant.check()


def test_names_that_mean_something_to_llvm(tmp_path):
    names = ["llvm", "llvm.trap", "\1f", "f", "f.plan", "memset"]
    spellings = ['"' + name.replace("\1", "\\01") + '"' for name in names]
    source = "\n".join(constant(i, name) for i, name in enumerate(spellings))
    for module in (mp.compile(source), mp.load(compile_library(source, tmp_path / "k.so"))):
        assert [module[name]() for name in names] == list(range(len(names)))


def test_a_file_that_was_compiled_anew_is_loaded_anew(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    functions = [mp.load(compile_library(constant(i), "k.so")).f for i in (1, 2)]
    assert [f() for f in functions] == [1, 2]


def test_a_global_library_with_the_same_symbols_is_not_called(tmp_path):
    first, second = (compile_library(constant(i), tmp_path / f"{i}.so") for i in (1, 2))
    source = f"import mp_mlir as mp; print(mp.load({str(second)!r}).f())"
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {first}"
    assert run_python(source, LD_PRELOAD=preloaded) == ["2"]


def test_a_library_of_several_objects(tmp_path):
    a, b, c = (
        compile_library(constant(i, name), tmp_path / f"{i}.o", f"--prefix=k{i}")
        for i, name in enumerate("fgf")
    )
    for name, objects in {"ab.so": [a, b], "ac.so": [a, c]}.items():
        subprocess.run(["cc", "-shared", *objects, "-o", tmp_path / name], check=True)
    both = mp.load(tmp_path / "ab.so")
    assert (both.f(), both.g()) == (0, 1)
    with pytest.raises(ValueError, match="two kernels named 'f'"):
        mp.load(tmp_path / "ac.so")


def test_other_files_are_refused(path, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.so"):
        mp.load(tmp_path / "missing.so")
    with pytest.raises(IsADirectoryError):
        mp.load(tmp_path)
    with pytest.raises(ValueError, match="null byte"):
        mp.load(f"{path}\0")
    with pytest.raises(ValueError, match="no kernels from mp-compile"):
        mp.load(BUILD / "lib/libmp.so")
    data = path.read_bytes()
    for damaged in (b"", EVERY_OP.encode(), data[: len(data) // 2], data[:-1]):
        (tmp_path / "k.so").write_bytes(damaged)
        with pytest.raises(ValueError, match="not a shared library, or is cut short"):
            mp.load(tmp_path / "k.so")

    source = "struct { int version, count; void *kernels; } k_mp_kernels = {99};"
    command = ["cc", "-shared", "-xc", "-", "-o", tmp_path / "k.so"]
    subprocess.run(command, input=source, text=True, check=True)
    with pytest.raises(ValueError, match="version 99 of the kernel ABI"):
        mp.load(tmp_path / "k.so")
