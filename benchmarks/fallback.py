"""Counts how much of real models' bf16 products cannot take `vdpbf16ps`.

It applies the kernels' condition to the operands that PyTorch multiplies, on the kernels' blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"]
_TOKENS = 256
_PRODUCTS = {torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default}
_ROWS, _COLUMNS, _BLOCK_K = 6, 32, 512
_LEAST_SUM = -112


def _find_least_exponents(lines: Tensor, count: int) -> Tensor:
    """Of each block of `count` lines. A subnormal counts as far below any normal number."""
    magnitudes = lines.abs().float().reshape(-1, *lines.shape[-2:])
    negated = -magnitudes.masked_fill(magnitudes == 0, torch.finfo(torch.float32).max)
    least = -functional.max_pool2d(negated, (count, _BLOCK_K), ceil_mode=True)
    return least.log2().floor().masked_fill(least < torch.finfo(lines.dtype).tiny, -1000)


class _Census(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.phase = "forward"
        self.work: dict[str, Tensor] = defaultdict(lambda: torch.zeros(2, dtype=torch.float64))
        """For each kind of product, its multiply-adds that fall back, and all of them."""

    def __torch_dispatch__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func in _PRODUCTS and args[-1].dtype == torch.bfloat16:
            a, b = args[-2:]
            left, right = _find_least_exponents(a, _ROWS), _find_least_exponents(b.mT, _COLUMNS)
            share = (left[:, :, None] + right[:, None] < _LEAST_SUM).double().mean().item()
            kind = f"{self.phase}, {'attention' if a.ndim > 2 else 'linear layers'}"
            self.work[kind] += torch.tensor([share, 1]) * a.numel() * b.shape[-1]
        return func(*args, **(kwargs or {}))


def main() -> None:
    text = (Path(__file__).parents[1] / "README.md").read_text()
    for name in _MODELS:
        tokens = transformers.AutoTokenizer.from_pretrained(name)(
            text, return_tensors="pt", truncation=True, max_length=_TOKENS
        ).input_ids
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16, attn_implementation="eager"
        )
        with _Census() as census:
            loss = model(tokens, labels=tokens).loss
            census.phase = "backward"
            loss.backward()
        for kind, (slow, total) in sorted(census.work.items()):
            print(f"{name:40} {kind:25} {slow / total:8.3%} of {total:.1e} multiply-adds")


if __name__ == "__main__":
    main()
