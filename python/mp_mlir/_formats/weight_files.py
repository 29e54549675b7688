"""Packed weights in safetensors files, which C programs read and write too."""

from collections.abc import Mapping

from .. import _native
from .._native import PackedWeights
from .._validation import FilePath, as_path


def save_weights(path: FilePath, weights: Mapping[str, PackedWeights]) -> None:
    """Writes packed weights under their names, and replaces the file atomically."""
    if not isinstance(weights, Mapping):
        raise TypeError(f"weights must map names to PackedWeights, but is {type(weights).__name__}")
    for name, packed in weights.items():
        if not isinstance(name, str):
            raise TypeError(f"each name must be a string, but one is {name!r}")
        if b"\0" in name.encode():
            raise ValueError(f"no name may hold a null character, but one is {name!r}")
        if not isinstance(packed, PackedWeights):
            raise TypeError(
                f"weights[{name!r}] must be PackedWeights, but is {type(packed).__name__}"
            )
    _native.save_weights(as_path(path), list(weights), list(weights.values()))


def load_weights(path: FilePath, *, library: str = "numpy") -> dict[str, PackedWeights]:
    """Memory-maps a file of packed weights. Do not modify the file while they are in use.

    Args:
        library: What the weights unpack to: "numpy" or "torch".

    Raises:
        OSError: The file cannot be read.
        ValueError: It is damaged, holds no packed weights, or is from a newer version of mp.
    """
    if library not in ("numpy", "torch"):
        raise ValueError(f"library must be 'numpy' or 'torch', but is {library!r}")
    if library == "torch":
        import torch  # noqa: F401
    return _native.load_weights(as_path(path), library == "torch")
