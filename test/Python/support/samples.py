"""The functions of every_op.mlir in any types, and arguments for them."""

import re
from dataclasses import dataclass

import numpy as np

import mp_mlir as mp
from oracle import DTYPES
from processes import BUILD, ROOT


def _list_ops():
    """The ops that the dialect declares, from the header that mlir-tblgen generates for them."""
    (definitions,) = (ROOT / "include").rglob("MPOps.td")
    header = BUILD / definitions.relative_to(ROOT).with_suffix(".h.inc")
    return sorted(set(re.findall(r'"mp\.(\w+)"', header.read_text())))


OPS = _list_ops()
EVERY_OP = (ROOT / "test/Inputs/every_op.mlir").read_text()
FUNCTIONS = {f[1]: f[0] for f in re.finditer(r"^func\.func @(\w+).*?^}\n", EVERY_OP, re.M | re.S)}
_ALIASES = dict(re.findall(r"^!(\w+) = (.*)", EVERY_OP, re.M))
_NUMPY = DTYPES | {f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)}
# Every dynamic size but those of the tables and the offsets.
SIZE = 22


@dataclass(frozen=True)
class Sample:
    """The function of `op`, in which one of the aliases is `type`."""

    op: str
    alias: str = "float"
    type: str = "f32"

    @property
    def name(self):
        return f"{self.op}_{self.alias}_{self.type}"

    @property
    def source(self):
        text = FUNCTIONS[self.op].replace(f"@{self.op}", f"@{self.name}")
        aliases = _ALIASES | {self.alias: self.type}
        if self.alias == "acc":
            aliases["float"] = self.type
            aliases["weights"] = f"!mp.packed<?x?x{self.type.replace('64', '32')}, panel16_v1>"
        elif self.alias == "weights":
            scales = {"i8": "per_channel", "i4": "group 128"}.get(self.type)
            layout = f"word16_v1, {scales}" if scales else "panel16_v1"
            aliases["weights"] = f"!mp.packed<?x?x{self.type}, {layout}>"
            # That is the type of the values.
            text = text.replace("xf16>", f"x{'f32' if scales else self.type}>")
        elif self.alias == "table":
            aliases["table"] = "i8"
            text = text.replace("%tables columns", f"%tables format {self.type} columns")
        elif self.type == "f64":
            aliases["acc"] = "f64"
        while re.search(r"!\w+\b(?!\.)", text):
            text = re.sub(r"!(\w+)\b(?!\.)", lambda alias: aliases[alias[1]], text)
        return text

    @property
    def body(self):
        return self.source.partition("(")[2]

    def draw_arguments(self, rng):
        signature = self.source.partition(")")[0]
        arguments = re.findall(r"%(\w+): ([\w!.]+(?:<.*?>)?)", signature)
        return [self._draw(rng, name, type_) for name, type_ in arguments]

    def _draw(self, rng, name, type_):
        if packed := re.match(r"!mp\.packed<\?x\?x(\w+)", type_):
            return mp.pack_weights(rng.uniform(-1, 1, (SIZE, SIZE)), packed[1])
        if "<" not in type_:
            return 2**-5 if type_ in DTYPES else 0 if name == "start" else SIZE
        dtype = _NUMPY[re.search(r"(\w+)>", type_.replace("x", " "))[1]]
        if name == "tables" and self.alias == "table":
            return _quantized_rows(rng, self.type)
        # One table, in which some bags are empty and some rows are read several times.
        bags = {
            "layout": [[0, SIZE, SIZE]],
            "features": [0],
            "indices": rng.integers(SIZE, size=SIZE),
            "offsets": [0, *np.sort(rng.integers(SIZE, size=SIZE - 1)), SIZE],
        }
        if name in bags:
            return np.array(bags[name], dtype)
        shape = SIZE * SIZE if name == "tables" else [SIZE] * type_.count("?")
        if np.issubdtype(dtype, np.integer):
            return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        return rng.uniform(0 if name == "variance" else -1, 1, shape).astype(dtype)


def _quantized_rows(rng, row_format):
    width, parameter = {"u8": (SIZE, np.float32), "u4": (SIZE // 2, np.float16)}[row_format]
    integers = rng.integers(-128, 128, (SIZE, width), np.int8)
    scales_and_biases = rng.uniform(-1, 1, (SIZE, 2)).astype(parameter)
    return np.hstack([integers, scales_and_biases.view(np.int8)]).ravel()
