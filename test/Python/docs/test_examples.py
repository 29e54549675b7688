"""The examples run, and say what they should."""

import itertools
import re
import runpy

import pytest
import torch
from huggingface_hub import hf_hub_download

from processes import ROOT, run, run_python


def test_gpt2_layer_needs_no_torch():
    output = "\n".join(
        run_python("""
            import runpy, sys
            sys.modules["torch"] = None
            runpy.run_path("examples/gpt2_layer.py", run_name="__main__")
        """)
    )
    errors = [float(error) for error in re.findall(r" ms +\S+ +(\S+)", output)]
    assert len(errors) == 4
    assert max(errors) < 3072 * 2.0**-24
    assert re.search(r"acc f32: error \S+e-0[67], and 4096 ones add up to 4096", output)
    assert re.search(r"acc f16: error \S+e-0[23], and 4096 ones add up to 2048", output)


def test_transformer_block(row_target):
    example = runpy.run_path(str(ROOT / "examples" / "transformer_block.py"))
    torch.manual_seed(0)
    parameters = example["make_parameters"]()
    block = example["Block"](parameters, row_target)
    wide = [parameter.double() for parameter in parameters]
    for tokens in (1, 7, 37):
        x = torch.randn(tokens, 768).bfloat16()
        y = block(x)
        rounded = example["run_in_torch"](x.double(), wide, lambda t: t.bfloat16().double())
        # An f32 sum tips a few roundings to bf16 the other way, and each of those tips more in the
        # next layer. At worst the two runs round independently, each with this much noise.
        noise = rounded - example["run_in_torch"](x.double(), wide)
        assert (y - rounded).norm() <= 2**0.5 * noise.norm()
        assert (y - rounded).abs().max() <= 2 * noise.abs().max()

    x[20:] = -x[20:]
    assert torch.equal(block(x)[:20], y[:20])
    assert block(x[:0]).shape == (0, 768)

    x, cache = torch.randn(270, 768).bfloat16(), example["make_cache"](270).fill_(torch.nan)
    bounds = [0, 250, 253, *range(254, 271)]
    steps = [block.decode(x[first:end], cache, first) for first, end in itertools.pairwise(bounds)]
    assert torch.equal(torch.cat(steps), block(x))
    before = cache.clone()
    with pytest.raises(IndexError, match="a slice of 2 from 269 on lies outside the 270"):
        block.decode(x[:2], cache, 269)
    assert torch.equal(cache, before)


def test_transformer_block_prints_its_errors(capsys):
    runpy.run_path(str(ROOT / "examples" / "transformer_block.py"), run_name="__main__")
    errors = [float(line.split()[3]) for line in capsys.readouterr().out.splitlines()[-3:]]
    # The residual stream is rounded twice, and each branch adds about as much.
    assert max(errors) < 4 * 2.0**-8


def test_distilgpt2():
    try:
        hf_hub_download("distilbert/distilgpt2", "config.json")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    output = run("examples/distilgpt2.py")
    assert output[-2].endswith("goes on with ' America'.")
    assert output[-1] == "All 25 layers are within the bound of f32 summation."
