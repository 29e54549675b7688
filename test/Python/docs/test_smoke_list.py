"""CI does not run `make check`, so a renamed test would break it unnoticed."""

from processes import ROOT, run


def test_each_entry_names_a_test():
    lines = (ROOT / "test/Python/smoke.txt").read_text().splitlines()
    entries = [f"test/Python/{line}" for line in lines if line and not line.startswith("#")]
    printed = run("-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider", *entries)
    assert {line.partition("[")[0] for line in printed} >= {e.partition("[")[0] for e in entries}
