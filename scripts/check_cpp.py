"""Runs clang-format or clang-tidy on the project's C and C++ files.

clang-tidy spends about eight seconds on MLIR's headers and one on a file of ours,
so it takes files in batches. A clean verdict is remembered under a hash of all
that it depends on. It needs an up-to-date build.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
DIRECTORIES = ["benchmarks", "cmake", "examples", "include", "lib", "python", "test", "tools"]
# Tests compile these against what mp-compile and the install write, and the benchmarks
# compile their probe, so the build omits them.
BUILT_ELSEWHERE = [
    "benchmarks",
    "examples/aot",
    "examples/embed",
    "examples/gpt2_block.c",
    "test/Tools/mp-compile",
]
CLANG_FORMAT = "clang-format-22"
CLANG_TIDY = "clang-tidy-22"
BATCH_SIZE = 32
# Outside the build, as ccache's files are, so that a fresh clone gains too.
VERDICTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mp-clang-tidy"


def find_sources() -> list[Path]:
    paths = (path for directory in DIRECTORIES for path in (ROOT / directory).rglob("*"))
    return sorted(path for path in paths if path.suffix in {".c", ".cpp", ".h"})


def check_names(sources: list[Path]) -> bool:
    """Two types of one name link without a word, and then share their templates' code."""
    homes: dict[tuple[str, str], Path] = {}
    passed = True
    for header in (source for source in sources if source.suffix == ".h"):
        namespace = ""
        pattern = r"^namespace ([\w:]+) \{|^(?:struct|class|enum class) (\w+) [:{]"
        for opened, name in re.findall(pattern, header.read_text(), re.MULTILINE):
            namespace = opened or namespace
            if name and (home := homes.setdefault((namespace, name), header)) != header:
                print(f"{header} and {home} both define {namespace}::{name}")
                passed = False
    return passed


def read_dependencies() -> dict[Path, list[str]]:
    """Maps each source to the files that the compiler read for it."""
    log = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    dependencies: dict[Path, list[str]] = {}
    for record in log.split("\n\n"):
        paths = [line.strip() for line in record.splitlines()[1:]]
        for path in paths:
            if path.endswith((".c", ".cpp")):
                dependencies.setdefault((BUILD / path).resolve(), []).extend(paths)
    return dependencies


@functools.cache
def hash_file(path: str) -> str:
    """Hashes a file without the checkout's location, which CMake writes into some."""
    if path.endswith((".pch", ".gch")) or not (BUILD / path).exists():
        return ""
    return hashlib.sha256((BUILD / path).read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def get_verdict_path(source: Path, command: str, dependencies: list[str], version: str) -> Path:
    folders = (folder for folder in source.parents if folder.is_relative_to(ROOT))
    configurations = [str(folder / ".clang-tidy") for folder in folders]
    hashes = sorted({hash_file(path) for path in configurations + dependencies})
    key = "\n".join([version, command.replace(str(ROOT), ""), *hashes])
    return VERDICTS / hashlib.sha256(key.encode()).hexdigest()


def make_batches(sources: list[Path], commands: dict[Path, str]) -> list[list[Path]]:
    """Groups files that have the same flags, and no file-local name in common."""
    local = r"^(?:static|constexpr|const|struct|class|enum|using)\b[^(={;]*?(\w+) ?(?:[(={;\[]|: )"
    batches: list[tuple[str, set[str], list[Path]]] = []
    for source in sources:
        flags = commands[source].partition(" -o ")[0]
        text = re.sub(r"^using namespace .*", "", source.read_text(), flags=re.MULTILINE)
        names = set(re.findall(local, text, re.MULTILINE))
        # Each layer has names of its own, which another's `using` would make ambiguous.
        kind = f"{source.relative_to(ROOT).parts[:-1][:3]} {flags}"
        for other, taken, batch in batches:
            if other == kind and not names & taken and len(batch) < BATCH_SIZE:
                taken |= names
                batch.append(source)
                break
        else:
            batches.append((kind, names, [source]))
    return sorted((batch for _, _, batch in batches), key=len, reverse=True)


def tidy_batch(batch: list[Path], verdicts: dict[Path, Path]) -> bool:
    """Checks files as one. Only a file that is checked alone can fail."""
    *others, last = batch
    command = [CLANG_TIDY, "--quiet", "-p", BUILD, last, r"--header-filter=\.(h|c|cpp)$"]
    command += [f"--extra-arg=-include{other}" for other in others]
    command += ["--checks=-bugprone-suspicious-include"] if others else []
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        for source in batch:
            verdicts[source].touch()
        return True
    if not others:
        print(f"{last.relative_to(ROOT)}:\n{result.stdout}{result.stderr}", flush=True)
        return False
    faulty = set(re.findall(r"^(.+):\d+:\d+: error:", result.stdout, re.MULTILINE))
    suspects = [source for source in batch if str(source) in faulty] or batch
    rest = [source for source in batch if source not in suspects]
    passed = [tidy_batch(part, verdicts) for part in [*([s] for s in suspects), rest] if part]
    return all(passed)


def tidy(sources: list[Path]) -> bool:
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    dependencies = read_dependencies()
    # The later lines name the host's CPU.
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]

    units = [source for source in sources if source.suffix != ".h"]
    units = [s for s in units if not any(s.is_relative_to(ROOT / d) for d in BUILT_ELSEWHERE)]
    if unbuilt := [s for s in units if s not in commands or s not in dependencies]:
        sys.exit("clang-tidy cannot check what the build omits: " + " ".join(map(str, unbuilt)))
    verdicts = {s: get_verdict_path(s, commands[s], dependencies[s], version) for s in units}
    pending = {source: path for source, path in verdicts.items() if not path.exists()}
    print(f"clang-tidy: {len(pending)} of {len(units)} files have changed", flush=True)

    VERDICTS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(
            pool.map(lambda b: tidy_batch(b, pending), make_batches(list(pending), commands))
        )
    return all(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["format", "check-format", "check-names", "tidy"])
    parser.add_argument("files", nargs="*", type=Path, help="default: all")
    args = parser.parse_args()
    sources = [path.resolve() for path in args.files] or find_sources()
    if args.action == "check-names":
        sys.exit(0 if check_names(sources) else 1)
    if args.action == "tidy":
        sys.exit(0 if tidy(sources) else 1)
    flags = ["-i"] if args.action == "format" else ["--dry-run", "--Werror"]
    sys.exit(subprocess.run([CLANG_FORMAT, *flags, *sources]).returncode)


if __name__ == "__main__":
    main()
