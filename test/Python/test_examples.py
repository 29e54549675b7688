"""The examples and the benchmarks run, and say what they should."""

import itertools
import re
import runpy
from xml.etree import ElementTree

import pytest
import torch
from huggingface_hub import hf_hub_download

import mp_mlir as mp
from benchmarks.accuracy import make_product_check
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


def test_benchmarks_time_any_shape():
    rows = ["linear 3x50x70", "matmul 2x9x9x16 bf16 heads-qk", "sgemm 20x30x40 f16 transposed"]
    rows += ["layer-norm 5x37 bf16", "layer-norm-grad 5x37 f16", "rms-norm 5x37 f16"]
    rows += ["softmax 5x37 bf16", "attention 4x5x37x8x2 f32 causal"]
    output = run("-m", "benchmarks", *rows, "--threads", "1", "--seconds", "0.01")
    for row in rows:
        assert any(line.startswith(row) for line in output)
    assert re.match(r"  1 thread\(s\), 8 of 8 rows: geomean \d", output[-1])


def test_benchmarks_hold_the_peers_to_avx2_and_draw_a_chart(tmp_path):
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    options = ["--avx2", "--chart", str(tmp_path / "chart.svg"), "--seconds", "0.01"]
    output = run("-m", "benchmarks", "--sweep", "--filter", "^softmax 1x768", *options)
    assert re.search(r"target x86-64-v3, PyTorch \S+ with AVX2$", output[0])
    texts = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"softmax: narrow and very wide rows", "geomean, 2 thread(s)"} <= texts


def test_benchmarks_refuse_a_wrong_result():
    a = torch.ones(4, 4)
    verify = make_product_check(a, a, None, torch.float32)
    result = a @ a
    verify(result)
    result[0, 0], result[1, 1] = torch.nan, 4.0001
    with pytest.raises(AssertionError, match="2 of 16 results are wrong"):
        verify(result)
