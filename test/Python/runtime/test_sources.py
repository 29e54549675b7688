"""Every way in reads IR as people save it, and refuses what is too large without a crash."""

import signal
import subprocess

import numpy as np
import pytest

import mp_mlir as mp
from processes import BUILD
from programs import call, mp_opt

TEXT = '// é\nfunc.func @f() -> (i8 {mp.name = "é"}) {\n%0 = arith.constant 7 : i8\nreturn %0 : i8}'
COMMANDS = {
    "mp-opt": [],
    "mp-run": ["--target", "reference"],
    "mp-compile": ["-o", "out.ll"],
}


def run(tool, contents, folder):
    """Returns the exit status, the output and the messages."""
    (folder / "é 文.mlir").write_bytes(contents)
    (folder / "out.ll").write_text("")
    command = [BUILD / "bin" / tool, "é 文.mlir", *COMMANDS[tool]]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    return done.returncode, done.stdout + (folder / "out.ll").read_text(), done.stderr


def save(encoding):
    return ("\N{BYTE ORDER MARK}" + TEXT.replace("\n", "\r\n")).encode(encoding)


@pytest.mark.parametrize("tool", COMMANDS)
def test_tools_read_what_windows_saves(tool, tmp_path):
    clean = run(tool, f"{TEXT}\n".encode(), tmp_path)
    assert clean[0] == 0
    assert "7" in clean[1]
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        assert run(tool, save(encoding), tmp_path) == clean
    status, _, messages = run(tool, save("utf-16-le")[:-1], tmp_path)
    assert status > 0
    assert "é 文.mlir: cannot read it: it starts as UTF-16" in messages


def test_python_reads_what_windows_saves():
    for source in (save("utf-8"), save("utf-8").decode(), save("utf-16-le")):
        assert mp.compile(source).f() == 7


def nest(depth):
    inert = "(" * 300
    attributes = f'a.b = "\\"{inert}", a.c = {"[" * depth}{"]" * depth}'
    return f"// {inert}\nmodule attributes {{{attributes}}} {{}}"


def define_aliases(count, value):
    """Each is `value` with the one before it for `@`, and a function takes the last."""
    lines = (f"!a{i + 1} = {value.replace('@', f'!a{i}')}\n" for i in range(count))
    return f"!a0 = i8\n{''.join(lines)}func.func @f(%x: !a{count}) {{ return }}"


def chain_calls(count, calls=1):
    bodies = (f"call @f{i + 1}() : () -> () " * calls for i in range(count))
    source = "".join(
        f"func.func {'private' * (i > 0)} @f{i}() {{ {body} return }}\n"
        for i, body in enumerate(bodies)
    )
    return source + f"func.func private @f{count}() {{ return }}"


UNREADABLE = {
    "its brackets nest deeper than the limit of 200": [
        nest(100_000),
        "#a = " + "[affine_set<(i) : (i > = 0)>, " * 100_000,
    ],
    "its aliases or expressions nest deeper than the limit of 2000": [
        define_aliases(50_000, "tuple<@>"),
        f"#m = affine_map<(i) -> ({'- ' * 200_000} i)>",
        f"#m = affine_map<(i) -> ({'i + ' * 200_000} i)>",
    ],
    "stands for more than the limit of 67108864 bytes": [define_aliases(70, "tuple<@, @>")],
    "a word in it is longer than the limit of 4096 bytes": [f"!t = tensor<{'1x' * 100_000}i8>"],
    "crashes MLIR's parser or verifier": [
        """func.func @f(%x: tensor<?xf32>) {
          %y = tensor.concat dim(-100000000) %x, %x
            : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
          return }""",
        """func.func @f(%m: memref<?xf32>) { affine.for %i = 0 to 4 {
          %a = arith.addi %a, %a : index
          %x = affine.load %m[symbol(%a)] : memref<?xf32> } return }""",
    ],
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_what_would_crash_the_parser_is_refused(message, tmp_path):
    for source in UNREADABLE[message]:
        with pytest.raises(mp.CompileError, match=message):
            mp.compile(source)
    for tool in COMMANDS:
        status, _, messages = run(tool, UNREADABLE[message][0].encode(), tmp_path)
        assert status > 0
        assert message in messages


def test_a_host_that_ignores_its_children():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with pytest.raises(mp.CompileError, match="crashes MLIR's parser"):
            mp.compile(UNREADABLE["crashes MLIR's parser or verifier"][0])
        assert mp.compile(TEXT.replace("arith.constant 7", "ub.poison")).f
    finally:
        signal.signal(signal.SIGCHLD, before)


def test_each_part_of_a_split_file_is_screened():
    source = "a syntax error\n// -----\n" + UNREADABLE["crashes MLIR's parser or verifier"][0]
    assert "crashes MLIR's parser" in call("mp-opt", "--split-input-file", text=source).stderr


def find_fatal_bytecode():
    """Returns good bytecode, and the same with damage on which MLIR's reader crashes."""
    command = [BUILD / "bin/mp-opt", "--emit-bytecode", "--strip-debuginfo"]
    good = subprocess.check_output(command, input=TEXT.encode())
    assert mp.compile(good).f() == 7
    # A count that starts with a byte of 0 takes the next 8, and so is huge.
    fatal = []
    for damaged in (good[:i] + b"\0" + good[i + 1 :] for i in range(20, 45)):
        try:
            mp.compile(damaged)
        except mp.CompileError as error:
            fatal += [damaged] * ("its bytecode is damaged" in str(error))
    return good, fatal[0]


def test_damaged_bytecode_is_refused(tmp_path):
    _, fatal = find_fatal_bytecode()
    for tool in COMMANDS:
        status, _, messages = run(tool, fatal, tmp_path)
        assert status > 0
        assert "its bytecode is damaged" in messages


def test_the_limits_of_nesting():
    assert mp.compile(nest(199).replace("{}", f"{{\n{TEXT}}}")).f() == 7
    with pytest.raises(mp.CompileError, match="nest deeper than the limit of 200"):
        mp.compile(nest(200))
    # A stack trace, as a front end gives one for a location.
    trace = "".join(f'#l{i + 1} = loc(callsite("f" at #l{i}))\n' for i in range(900))
    assert mp.compile(f"#l0 = loc(unknown)\n{trace}{TEXT} loc(#l900)").f() == 7


def test_the_limits_of_calls(tmp_path):
    assert mp.compile(chain_calls(200)).f0() is None
    for depth in (201, 20_000):
        with pytest.raises(mp.CompileError, match="'f0' nest deeper than the limit of 200"):
            mp.compile(chain_calls(depth))
    assert "deeper than the limit of 200" in run("mp-run", chain_calls(201).encode(), tmp_path)[2]
    with pytest.raises(mp.CompileError, match="has more than the limit of 200000 ops"):
        mp.compile(chain_calls(80, calls=2))


def test_the_interpreter_counts_calls_that_it_has_seen_before(tmp_path):
    source = chain_calls(250).replace("@f0() {", "@f() { call @f125() : () -> ()")
    (tmp_path / "deep.mlir").write_text(source)
    flat = "func.func @f() { return }"
    done = call("mp-run", "-", "--check-against", tmp_path / "deep.mlir", text=flat)
    assert "calls that nest deeper than the limit of 200" in done.stderr


def test_the_limit_of_arguments():
    with pytest.raises(mp.CompileError, match="more than the limit of 4096 arguments and results"):
        mp.compile(f"func.func @f({', '.join(f'%a{i}: i8' for i in range(4097))}) {{ return }}")


def test_a_long_chain_of_elementwise_ops_is_cut_into_several_row_programs():
    t = "tensor<?xf32>"
    body = "".join(f"%v{i + 1} = arith.addf %v{i}, %v0 : {t}\n" for i in range(200))
    source = f"func.func @f(%v0: {t}) -> {t} {{ {body} return %v200 : {t} }}"
    assert (
        mp_opt(source, "--convert-elementwise-to-linalg", "--mp-form-row-programs").count(
            "mpk.rows"
        )
        == 2
    )
    assert mp.compile(source).f(np.arange(3, dtype=np.float32)).tolist() == [0, 201, 402]
