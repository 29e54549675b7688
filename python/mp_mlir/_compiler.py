"""Compiles the caller's own MLIR, or loads what was compiled ahead of time."""

from collections.abc import Iterable, Iterator

from . import _native
from ._native import Function
from ._validation import FilePath, as_flag, as_path, as_text


class _Remarks:
    """Unlike a property, it gives way to a function of its name."""

    def __get__(self, module: "Module | None", owner: type) -> list[str]:
        return [] if module is None else list(module._all_remarks)


class Module:
    """The public functions of compiled MLIR, as `module.name` or `module["name"]`.

    Iterating gives their names. No public attribute hides a function.

    Attributes:
        remarks: What the compiler remarked, such as why an op missed a faster kernel. Each
            begins with its place in the source. A loaded library has none.
    """

    __slots__ = ("__dict__", "_all_remarks")
    remarks = _Remarks()

    def __init__(self, functions: Iterable[Function], remarks: Iterable[str] = ()) -> None:
        vars(self).update({function.name: function for function in functions})
        self._all_remarks = tuple(remarks)

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(f"{self!r} has no public function {name!r}")

    def __getitem__(self, name: str) -> Function:
        function: Function = vars(self)[name]
        return function

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __repr__(self) -> str:
        return f"<Module of {', '.join(self) or 'no functions'}>"


def compile(
    mlir_text: str | bytes,
    target: str = "host",
    *,
    source_name: str | None = None,
    check_ranges: bool = False,
) -> Module:
    """Compiles a module of mp ops and linalg on tensors.

    Args:
        mlir_text: MLIR text or bytecode.
        target: "host", an LLVM x86 CPU name such as "x86-64-v3", or an NVIDIA chip such as
            "sm_80".
        source_name: The file name that messages give.
        check_ranges: Whether a call raises ValueError for an argument outside its `mp.range`.

    Raises:
        CompileError: The IR was refused, or this CPU cannot run the target.
    """
    if not isinstance(mlir_text, str | bytes):
        raise TypeError(f"mlir_text must be str or bytes, but is {type(mlir_text).__name__}")
    if source_name is not None:
        source_name = as_text("source_name", source_name)
    checks = as_flag("check_ranges", check_ranges)
    return Module(*_native.compile(mlir_text, as_text("target", target), source_name, checks))


def load(path: FilePath) -> Module:
    """Loads a shared library that mp-compile made. As any library, it runs code of its own.

    Raises:
        OSError: The file cannot be read.
        ValueError: It is no such library.
    """
    return Module(_native.load(as_path(path)))


def target_runs_here(target: str) -> bool:
    """Whether `target` is known and this CPU, or CUDA device 0, can run its code."""
    return _native.target_runs_here(as_text("target", target))
