"""Checks that each layer includes and calls only those that docs/design.md lists for it.

All layers link into one library, so the linker would not notice. It needs an up-to-date build.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIB, HEADERS = ROOT / "lib", ROOT / "include" / "mp"


def read_layers() -> dict[str, set[str]]:
    """Maps each layer to those that it may use, itself included."""
    table = (ROOT / "docs" / "design.md").read_text().partition("\n## Layout\n")[2]
    layers: dict[str, set[str]] = {}
    for layer, cell in re.findall(r"^\| `([\w/]+)` \|.*\|(.*)\|$", table, re.MULTILINE):
        used = set(layers) if cell.strip() == "all" else set(re.findall(r"`([\w/]+)`", cell))
        if below := used - set(layers):
            sys.exit(f"docs/design.md: {layer} uses {', '.join(below)}, which is not above it")
        layers[layer] = used | {layer}
    return layers


LAYERS = read_layers()


def find_layer(path: Path) -> str:
    for layer in LAYERS:
        if path.is_relative_to(LIB / layer) or path.is_relative_to(HEADERS / layer):
            return layer
    sys.exit(f"{path.relative_to(ROOT)} is in no layer of docs/design.md")


def find_includes() -> Iterator[tuple[Path, str, Path]]:
    """Each file, one of its includes, and the file that this names."""
    for path in sorted([*LIB.rglob("*"), *HEADERS.rglob("*")]):
        if path.suffix not in {".cpp", ".h", ".td"}:
            continue
        for name in re.findall(r'^#?include "(.*)"', path.read_text(), re.MULTILINE):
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
        if find_layer(home) not in LAYERS[find_layer(user)]
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
