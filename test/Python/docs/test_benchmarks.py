"""The benchmarks run, keep their peers apart, and judge rightly. No test depends on a time."""

import functools
import json
import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

import mp_mlir as mp
from benchmarks import __main__ as cli
from benchmarks import changes
from benchmarks.harness import machine, report, timing, worker
from benchmarks.harness.accuracy import make_norm_check, make_product_check
from benchmarks.harness.suite import Accuracy, Measurement, RowError, Settings, Table, parse_row
from benchmarks.ops import sweep, weights
from processes import run


@pytest.fixture(scope="module", autouse=True)
def _close_workers():
    yield
    worker.close_workers()


@pytest.fixture
def main(monkeypatch, capsys):
    """Runs a command line in this process, on a machine whose limits need no probing."""
    monkeypatch.setattr(machine, "measure_peak", lambda *_: 1e15)
    monkeypatch.setattr(machine, "measure_bandwidth", lambda *_: 1e15)

    def call(module, *arguments):
        monkeypatch.setattr(sys, "argv", ["", *map(str, arguments)])
        try:
            status = module.main()
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().out.splitlines()

    threads = torch.get_num_threads()
    yield call
    torch.set_num_threads(threads)
    mp.set_num_threads(None)


def test_any_shape_is_timed_and_saved(main, tmp_path):
    rows = ["linear 3x50x70", "linear 17x50x70 bf16", "matmul 2x9x9x16 bf16 heads-qk"]
    rows += ["sgemm 20x30x40 f16 transposed", "dot 1000", "dot 7x9", "product 1x3x200 transposed"]
    rows += ["layer-norm 5x37 bf16", "layer-norm-grad 5x37 f16", "rms-norm 5x37 f16"]
    rows += ["softmax 5x37 bf16", "attention 4x5x37x8x2 f32 causal", "nbits 3x40x64 level4"]
    rows += ["error 64x64x100 positive transposed"]
    path = tmp_path / "run.json"
    status, output = main(cli, *rows, "--threads", 1, "--seconds", 0, "--json", path)
    assert status is None, output
    assert re.match(r"  1 thread\(s\), 13 of 14 rows: geomean \d", output[-2])
    *times, errors = json.loads(path.read_text())["results"]
    assert [result["row"] for result in [*times, errors]] == rows
    # Each of K roundings is at most 2^-24 of a positive sum, and no f32 result is exact.
    assert 2**-27 < errors["error"] < 100 * 2**-24
    assert errors["ratio"] == errors["error"] / errors["peer_error"]


def test_peers_are_held_to_avx2_and_a_chart_is_drawn(tmp_path):
    if not mp.target_runs_here("x86-64-v3"):
        pytest.skip("this CPU cannot run x86-64-v3")
    options = ["--avx2", "--chart", str(tmp_path / "chart.svg"), "--threads", "1", "--seconds", "0"]
    output = run("-m", "benchmarks", "--sweep", "--filter", "^softmax 1x768", *options)
    assert re.search(r"target x86-64-v3, PyTorch \S+ with AVX2$", output[0])
    # Without dot instructions, bf16 has the peak of f32.
    assert re.search(r"peaks in GOP/s f32 (\d+), bf16 \1, int8 \d+; memory", "".join(output))
    texts = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"softmax: narrow and very wide rows", "geomean, 1 thread(s)"} <= texts


def test_a_row_that_fails_does_not_end_the_run(main, monkeypatch):
    def fail(*_):
        raise AssertionError("wrong")

    monkeypatch.setitem(cli.WORKLOADS, "bad", fail)
    monkeypatch.setitem(cli.WORKLOADS, "good", lambda *_: [Measurement(1, 1.0, "peer", 2.0, 2.0)])
    status, output = main(cli, "bad", "good")
    assert status == "These rows failed: bad"
    assert output[-1].startswith("  1 thread(s), 1 of 2 rows: geomean 2.00")


def test_each_row_has_a_workload_and_a_name_of_its_own():
    tables = [table for family in cli.TABLES.values() for table in family]
    rows = [row for table in tables for row in table.rows]
    assert len(set(rows)) == len(rows)
    rows += [row for table in sweep.TABLES for row in table.rows]
    assert {row.split()[0] for row in rows} == set(cli.WORKLOADS)


@pytest.mark.parametrize("row", ["", "2x3", "1x2x3 a", "2x0 a", "2x3 c", "2x3 a b", "2x3 a z z"])
def test_a_misspelled_row_gets_its_usage(row):
    assert parse_row(["2x3", "a"], "op", "MxN", ["a", "b"], ["", "z"]) == [[2, 3], "a", ""]
    with pytest.raises(RowError, match=r"^op MxN a\|b \[z\]$"):
        parse_row(row.split(), "op", "MxN", ["a", "b"], ["", "z"])


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("[Bx]K", ["7", "2x7", "2x3x7"], ["", "x7", "2x"]),
        ("HxD[xHk]", ["4x8", "4x8x2"], ["4", "4x8x0", "4x8x2x2"]),
        ("[ROWSxWIDTH]", ["", "10x4"], ["10", "10x4x2"]),
    ],
)
def test_sizes_in_brackets_may_be_left_out(field, good, bad):
    for word in good:
        (sizes,) = parse_row(word.split(), "op", field)
        assert "x".join(map(str, sizes)) == word
    for word in bad:
        with pytest.raises(RowError, match=re.escape(f"op {field}")):
            parse_row(word.split(), "op", field)


def test_a_peer_has_its_own_process_and_thread_count_and_is_stopped_between_turns():
    host = worker.get_worker("PyTorch", 1)
    variable = timing.bind(os.getenv, "OPENBLAS_NUM_THREADS")
    host.load([timing.bind(os.getpid), variable, timing.bind(int, "no number")])
    pid = host.run(0)
    assert pid != os.getpid()
    assert "State:\tT (stopped)" in Path(f"/proc/{pid}/status").read_text()
    with pytest.raises(RuntimeError, match="no number"):
        host.run(2)
    assert host.run(1) == "1"


@pytest.mark.usefixtures("main")
def test_a_peer_gets_the_same_strides_and_its_result_is_checked():
    x, seen = torch.randn(6, 4).T[1:], []
    peer = timing.Peer("peer", timing.bind(torch.as_tensor, x))
    settings = Settings([1], "host", 0)
    list(timing.compare(int, [peer], int, settings, flops=0, footprint=0, verify_peer=seen.append))
    torch.testing.assert_close(seen, [x], rtol=0, atol=0, check_stride=True)


def test_gemv_weights_rotate_through_more_than_the_cache():
    assert timing.count_copies(8, 2**20) * 2**20 >= machine.count_uncached_bytes()
    assert timing.count_copies(9, 2**20) == timing.count_copies(1, 2**10) == 1
    numbers = iter(range(3))
    call = timing.rotate(lambda: functools.partial(int, next(numbers)), 3)
    assert [call() for _ in range(4)] == [0, 1, 2, 0]


def test_a_row_is_held_to_the_limit_that_binds_it(monkeypatch):
    monkeypatch.setattr(machine, "measure_peak", lambda kind, _: {"f32": 100, "bf16": 200}[kind])
    rates = {2**14: 2**14, machine.MEMORY_BYTES: 2**12}
    monkeypatch.setattr(machine, "measure_bandwidth", lambda size, _: rates[size])
    assert machine.find_limit(300, "f32", 2**14, False, 1) == (3, "f32")
    assert machine.find_limit(300, "bf16", 2**14, False, 1) == (1.5, "bf16")
    assert machine.find_limit(300, "f32", 2**14, True, 1) == (4, "reads")


@pytest.mark.parametrize(
    ("share", "limit", "verdict"),
    [
        (0.9, "bf16", "meets 1.1 by the limits"),
        (0.89, "bf16", "MISSES 1.1"),
        (0.8, "reads", "meets 1.1 by the limits"),
        (0.79, "reads", "MISSES 1.1"),
    ],
)
def test_a_row_at_its_limit_has_met_its_target(share, limit, verdict):
    rows = [
        ("a", Measurement(1, 2, "", 1, 0.5, share, limit)),
        ("b", Measurement(1, 1, "", 2, 2.0)),
    ]
    (line,) = report.summarize(Table("", ["a", "b"], geomean=1.1, floor=1.1), rows)
    assert line.endswith(f"geomean 1.00 ({verdict}), lowest 0.50 ({verdict}), 1 lost")


def test_the_losses_are_listed(capsys):
    rows = [(f"row{ratio}", Measurement(1, 1, "peer", ratio, ratio)) for ratio in (0.5, 0.95, 1.5)]
    rows += [(f"error{ratio}", Accuracy(ratio, "peer", 1, ratio, 1.5)) for ratio in (1.5, 1.6)]
    report.print_losses([(Table("", [], floor=0.9), rows)])
    losses = re.findall(r"^(\S+) .* peer +\S+ (.+)", capsys.readouterr().out, re.MULTILINE)
    assert losses == [("row0.5", "UNDER 0.9"), ("row0.95", "loss"), ("error1.6", "OVER 1.5")]


def test_two_runs_are_compared(main, tmp_path):
    def save(name, **rows):
        results = [{"row": r, "threads": 1, "seconds": s, "ratio": q} for r, (s, q) in rows.items()]
        (tmp_path / name).write_text(json.dumps({"results": results}))
        return tmp_path / name

    before = save("before", same=(1, 2), slower=(1, 2), drifted=(1, 2), gone=(1, 2))
    after = save("after", same=(1.02, 1.96), slower=(1.05, 1.9), drifted=(1.1, 2))
    status, (_, *lines, summary) = main(changes, before, after)
    verdicts = [(line.split()[0], line.split()[-1]) for line in lines]
    assert (status, verdicts) == (1, [("slower", "LOST"), ("drifted", "doubtful")])
    assert re.match("1 of 3 lost more than 3%.* 1 in one file only", summary)
    assert not main(changes, before, after, "--percent", 10)[0]


@pytest.mark.parametrize("bits", [4, 8])
def test_grouped_weights_are_stored_exactly(bits):
    grouped = weights.Grouped.quantize(torch.randn(20, 96) / 50, bits)
    w = grouped.dequantize()
    assert torch.equal(mp.pack_weights(w, f"i{bits}", group_size=weights.GROUP_SIZE).unpack(), w)
    torch.testing.assert_close(weights.Grouped.quantize(w, bits), grouped, rtol=0, atol=0)


def test_a_wrong_result_is_refused():
    a = torch.ones(4, 4)
    verify, result = make_product_check(a, a, None, torch.float32), a @ a
    verify(result)
    result[0, 0], result[1, 1] = torch.nan, 4.0001
    with pytest.raises(AssertionError, match="2 of 16 results are wrong"):
        verify(result)
    with pytest.raises(AssertionError, match="off by nan"):
        make_norm_check(a @ a, 0.1)(result)


def test_a_long_sum_that_drops_terms_is_refused():
    a = torch.randn(10**6, generator=torch.Generator().manual_seed(0))
    verify = make_product_check(a, a, None, torch.float32)
    verify((a.double() @ a.double()).float())
    with pytest.raises(AssertionError, match="1 of 1 results are wrong"):
        verify(a[2048:] @ a[2048:])
