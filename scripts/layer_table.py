"""The table of layers in docs/design.md."""

import tomllib
from pathlib import Path

LAYERS = tomllib.loads((Path(__file__).parents[1] / "lib" / "layers.toml").read_text())
TABLE = [["Folder", "Job"], *([f"`{name}`", layer["job"]] for name, layer in LAYERS.items())]
