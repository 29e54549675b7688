"""The one op that `nn.TransformerEncoderLayer` calls for inference, in ordinary ops."""

from torch import Tensor
from torch.nn import functional

_KEY_PADDING = 1


def encode(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    first_gain: Tensor,
    first_shift: Tensor,
    second_gain: Tensor,
    second_shift: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    """Stands for `aten._transformer_encoder_layer_fwd` on a tensor that is not nested."""
    if mask is not None:
        mask = mask[:, None, None] if mask_type == _KEY_PADDING else mask
        # The layer adds a float mask to the scores, as its documentation says and as it does in
        # training. PyTorch's own kernel of this op hides each key whose entry is not 0.
        mask = mask.to(x.dtype) if mask.is_floating_point() else mask == 0

    def attend(x: Tensor) -> Tensor:
        qkv = functional.linear(x, qkv_weight, qkv_bias).view(
            *x.shape[:2], 3, heads, width // heads
        )
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        y = functional.scaled_dot_product_attention(query, key, value, mask)
        return functional.linear(y.transpose(1, 2).flatten(2), out_weight, out_bias)

    def feed(x: Tensor) -> Tensor:
        y = functional.linear(x, up_weight, up_bias)
        return functional.linear(
            functional.gelu(y) if use_gelu else y.relu(), down_weight, down_bias
        )

    for step, gain, shift in ((attend, first_gain, first_shift), (feed, second_gain, second_shift)):
        if norm_first:
            x = step(functional.layer_norm(x, (width,), gain, shift, eps)) + x
        else:
            x = functional.layer_norm(step(x) + x, (width,), gain, shift, eps)
    return x
