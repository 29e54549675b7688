"""Checks that each layer includes and calls only those that lib/layers.toml lists for it.

All layers link into one library, so the linker would not notice. It needs an up-to-date build.
"""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIB, HEADERS = ROOT / "lib", ROOT / "include" / "mp"
LAYERS = tomllib.loads((LIB / "layers.toml").read_text())


def may_use(user: str, used: str) -> bool:
    names, uses = list(LAYERS), LAYERS[user]["uses"]
    return user == used or (
        names.index(used) < names.index(user) and (uses == "all" or used in uses)
    )


def find_layer(path: Path) -> str:
    for name, layer in LAYERS.items():
        places = [LIB / name, HEADERS / name, *(HEADERS / h for h in layer.get("headers", []))]
        if any(path.is_relative_to(place) for place in places):
            return name
    sys.exit(f"{path.relative_to(ROOT)} is in no layer of lib/layers.toml")


def find_includes() -> Iterator[tuple[Path, str, Path]]:
    """Each file, one of its includes, and the file that this names."""
    for path in sorted([*LIB.rglob("*"), *HEADERS.rglob("*")]):
        if path.suffix not in {".cpp", ".h", ".td"}:
            continue
        for name in re.findall(r'^#?include "(.*)"', path.read_text(), re.MULTILINE):
            if name.endswith(".inc"):
                continue
            if name.startswith("mp/"):
                yield path, f"includes {name}", HEADERS.parent / name
            elif (path.parent / name).exists():
                yield path, f"includes {name}", (path.parent / name).resolve()


def find_references() -> Iterator[tuple[Path, str, Path]]:
    """Each source, a symbol that its object needs, and the source that defines it."""
    database = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    homes: dict[str, list[Path]] = {}
    needs = []
    for entry in database:
        source = Path(entry["file"]).resolve()
        if not source.is_relative_to(LIB):
            continue
        output = Path(entry["directory"], entry["command"].partition(" -o ")[2].split()[0])
        symbols = subprocess.check_output(["nm", "--extern-only", "--demangle", output], text=True)
        for kind, name in re.findall(r"^.{16} ([UTDRB]) (.*)", symbols, re.MULTILINE):
            if kind == "U":
                needs.append((source, name))
            else:
                homes.setdefault(name, []).append(source)
    for source, name in needs:
        for home in homes.get(name, []):
            yield source, f"needs {name}", home


def main() -> None:
    faults = [
        f"{user.relative_to(ROOT)} {use}, but {find_layer(user)} may not use {find_layer(home)}"
        for user, use, home in [*find_includes(), *find_references()]
        if not may_use(find_layer(user), find_layer(home))
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
