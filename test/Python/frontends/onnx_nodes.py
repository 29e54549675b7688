"""Runs all of ONNX's node tests through torch-mlir and mp, and prints the reason for each miss.

Of those that torch-mlir imports and whose sizes do not depend on data, at least 95% must compile,
none may be wrong through mp, and under 3% may have scalar loops.
"""

import argparse
import collections
import fnmatch
import os
import pickle
import signal
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
sys.path += [str(ROOT / "build" / "python"), str(ROOT / "test" / "Python" / "support")]

import onnx_cases  # noqa: E402
from onnx_cases import Outcome, Verdict  # noqa: E402

SECONDS_FOR_ONE = 120


def run_in_children(names, work, deadline):
    """Calls `work` with each name, in a child process. After a crash, another goes on."""
    while names and time.monotonic() < deadline:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                for name in names:
                    if time.monotonic() > deadline:
                        break
                    os.write(writer, b".")
                    signal.alarm(SECONDS_FOR_ONE)
                    work(name)
            except Exception:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as begun:
            names = names[len(begun.read()) :]
        os.waitpid(child, 0)


def import_all(folder):
    """Leaves NAME.mlir and NAME.pickle, or NAME.refused, for each test."""
    tests = onnx_cases.collect()

    def work(name):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        refusal = folder / f"{name}.refused"
        refusal.write_text("crashed")
        try:
            case = onnx_cases.import_case(name, tests[name])
        except Exception as error:
            refusal.write_text(str(error))
            return
        (folder / f"{name}.mlir").write_text(case.text)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(case))
        refusal.unlink()

    run_in_children(list(tests), work, float("inf"))


def judge_all(names, folder, outcomes, target, deadline):
    def work(name):
        path = outcomes / name
        path.write_bytes(pickle.dumps(Outcome(Verdict.WRONG, "it crashed or hung")))
        case = pickle.loads((folder / f"{name}.pickle").read_bytes())
        path.write_bytes(pickle.dumps(onnx_cases.judge(case, target)))

    run_in_children(names, work, deadline)


def is_miss(outcome):
    return outcome.verdict not in (Verdict.RIGHT, Verdict.MISTRANSLATED) or outcome.scalar_loops


def report(outcomes):
    """Returns whether the three figures meet their targets."""
    names = collections.defaultdict(list)
    for name, outcome in outcomes.items():
        names[outcome.verdict].append(name)
    for verdict in Verdict:
        if verdict != Verdict.RIGHT and names[verdict]:
            print(f"\n{verdict}: {len(names[verdict])}")
            print(*(f"  {name}: {outcomes[name].reason}" for name in names[verdict]), sep="\n")
    slow = {
        name: outcome.scalar_loops for name, outcome in outcomes.items() if outcome.scalar_loops
    }
    print(f"\nscalar loops: {len(slow)}")
    print(*(f"  {name}: {remarks[0]}" for name, remarks in slow.items()), sep="\n")

    total = len(outcomes) - len(names[Verdict.SIZES_FROM_DATA])
    compiled, wrong = total - len(names[Verdict.REFUSED]), len(names[Verdict.WRONG])
    print(f"\nOf {total} imported tests whose sizes do not depend on data:")
    for count, what in (
        (compiled, "compile"),
        (wrong, "are wrong"),
        (len(slow), "have scalar loops"),
    ):
        print(f"  {count} {what} ({count / max(total, 1):.1%})")
    return compiled >= 0.95 * total and wrong == 0 and len(slow) < 0.03 * total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="only these tests, such as 'gather*'")
    add("--target", default="host", help="a GPU target runs on the simulator")
    add("--folder", type=Path, default=ROOT / "build" / "onnx", help="keeps the imported tests")
    add("--outcomes", type=Path, help="keeps the outcomes; the default is in --folder")
    add("--only", choices=["new", "misses"], help="keeps the outcomes of the others")
    add("--seconds", type=float, default=float("inf"), help="begins no test after that long")
    options = parser.parse_args()
    if options.target.startswith("sm_"):
        import ptxsim  # noqa: F401

    folder = options.folder
    outcomes = options.outcomes or folder / options.target
    outcomes.mkdir(parents=True, exist_ok=True)
    if not any(folder.glob("*.pickle")):
        import_all(folder)
    names = sorted(path.stem for path in folder.glob("*.pickle"))
    print(f"torch-mlir imports {len(names)} tests, and not {len(list(folder.glob('*.refused')))}")
    names = [name for name in names if any(fnmatch.fnmatch(name, p) for p in options.patterns)]

    def read():
        paths = [outcomes / name for name in names]
        return {path.name: pickle.loads(path.read_bytes()) for path in paths if path.exists()}

    for name, outcome in read().items():
        if not options.only or (options.only == "misses" and is_miss(outcome)):
            (outcomes / name).unlink()
    due = [name for name in names if not (outcomes / name).exists()]
    judge_all(due, folder, outcomes, options.target, time.monotonic() + options.seconds)
    known = read()
    passes = report(known)
    if len(known) < len(names):
        sys.exit(f"{len(names) - len(known)} tests are left: go on with --only new")
    sys.exit(not passes)


if __name__ == "__main__":
    main()
