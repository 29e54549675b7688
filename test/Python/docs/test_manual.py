"""Runs the code in README.md and docs/, a page at a time, in a folder of its own.

| A block | is |
| --- | --- |
| after `<!-- From PATH -->` | looked up in that file, which is built or run in its own right |
| after `<!-- In NAME -->` | looked up in that file, which a command of its page wrote |
| after `<!-- Needs WHAT -->` | not run: a comment that readers do not see says why |
| `mlir`, `c` that begins with `// NAME` | written to that file, for the commands of its page |
| `mlir` | verified, as a module, as the body of a function or as a list of types |
| `c` | looked up in the header that its page generates |
| `python` | run, with `np`, `mp` and the names of the page's earlier blocks |
| `sh` | run, but `make` only says what it would do |
| `console` | run, and must print what it shows |
| `text` | prose, such as a formula; but a signature in it must be the function's own |
"""

import ast
import inspect
import os
import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import mp_mlir as mp
import mp_mlir.torch as mpt
import ptxsim  # noqa: F401
from cuda_tools import find_tool
from processes import BUILD, ROOT
from programs import call
from tracing import quiet

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
GENERATED = ["ops.md", "passes.md"]
_BLOCK = re.compile(r"^(?:<!-- (.*) -->\n)?```(\w*)\n((?s:.*?))^```$", re.M)


@dataclass(frozen=True)
class Block:
    comment: str
    language: str
    text: str

    @property
    def file_name(self):
        name = re.match(r"// (\S+\.(?:mlir|c))\n", self.text)
        return name and name[1]


def read_blocks(page):
    return [Block(*block) for block in _BLOCK.findall(PAGES[page].read_text())]


BLOCKS = [block for page in PAGES for block in read_blocks(page)]


def squeeze(text):
    return " ".join(text.split())


def verify_mlir(texts):
    """A value that a text lacks becomes an argument, of the type that the parser then asks for."""
    modules = [text for text in texts if "func.func" in text or "module" in text]
    bodies = [text for text in texts if text not in modules]
    bodies = [re.sub(r"(?m)^!mp.*", r"func.func private @f(\g<0>)\n// -----", b) for b in bodies]
    modules += [body for body in bodies if "func.func" in body]
    pending = {
        body: dict.fromkeys(
            set(re.findall(r"%\w+", body)) - set(re.findall(r"%\w+(?=[\w%, ]* = )", body)), "none"
        )
        for body in bodies
        if body not in modules
    }
    while True:
        functions = [
            f"func.func @f({', '.join(f'{name}: {type_}' for name, type_ in arguments.items())}) {{"
            f"\n{body}return\n}}\n"
            for body, arguments in pending.items()
        ]
        chunks = functions + modules
        done = call("mp-opt", "--split-input-file", text="\n// -----\n".join(chunks))
        mismatch = r"<stdin>:(\d+):\d+: error: use of value '(%\w+)' .*?'(.*)' vs 'none'"
        if not (wanted := re.findall(mismatch, done.stderr)):
            assert done.returncode == 0, done.stderr
            return
        ends = np.cumsum([chunk.count("\n") + 2 for chunk in functions])
        for line, name, type_ in wanted:
            list(pending.values())[np.searchsorted(ends, int(line), "right")][name] = type_


def run_command(command):
    command = re.sub(r"^make\b", f"make --dry-run -C '{ROOT}'", command)
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def run_block(block, names, folder):
    if block.comment.startswith("In "):
        rest = squeeze((folder / block.comment.removeprefix("In ")).read_text())
        for part in filter(None, map(squeeze, block.text.split("..."))):
            _, found, rest = rest.partition(part)
            assert found, f"{block.comment}: {part}"
    elif block.language == "python":
        exec(block.text, names)
    elif block.language == "sh":
        for command in block.text.replace("\\\n", "").splitlines():
            run_command(command)
    elif block.language == "console":
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block.text, re.M):
            # Diagnostics also quote the source.
            printed = re.sub(r"(?m)^(\s.*)?\n", "", run_command(command))
            assert printed == shown
    elif block.language == "c" and not block.file_name:
        (header,) = folder.glob("*.h")
        for declaration in block.text.split(";"):
            assert "".join(declaration.split()) in "".join(header.read_text().split())
    else:
        known = block.language in ("c", "mlir", "text")
        assert known, f"say what this block is, or where it is from:\n{block.text}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Looks like the checkout, with the files that a reader is expected to bring."""
    for name in ("build", "examples", "include"):
        (tmp_path / name).symlink_to(BUILD if name == "build" else ROOT / name)
    (tmp_path / "in.mlir").write_text(
        "func.func @f(%a: tensor<?x?xf16>) -> tensor<?x?xf16> {\n"
        "  %c = mp.matmul %a, %a acc f32 : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>\n"
        "  return %c : tensor<?x?xf16>\n}\n"
    )
    main = '#include "model.h"\nint main(void) { return !model_mp_target(); }\n'
    (tmp_path / "main.c").write_text(main)
    np.save(tmp_path / "a.npy", np.ones((4, 768), np.float16))
    np.save(tmp_path / "b.npy", np.ones((768, 64), np.float16))
    llvm = os.path.dirname(find_tool("mlir-opt"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(BUILD / "bin"), llvm, os.environ["PATH"]]))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def check_readme(names, printed):
    assert f"  # {printed}" in PAGES["README.md"].read_text()


def check_python(names, printed):
    assert names["y"].shape == (8, 3072)
    assert (names["gram"].astype("float16") == names["scores"]).all()


def check_embeddings(names, printed):
    assert names["pooled"][:, [0, 16]].tolist() == [[1, 0], [2, 1]]
    assert sum((table != 1).any(1).sum() for table in names["resumed"].tables) == 3


def check_numerics(names, printed):
    assert f"  # {printed}" in PAGES["numerics.md"].read_text()


def check_quantization(names, printed):
    assert (names["sums"][0, 0], names["steps"][0, 0]) == (2072640, 108)


def check_torch(names, printed):
    torch.testing.assert_close(names["y"], names["model"](names["x"]))
    assert f"```text\n{printed}```" in PAGES["torch.md"].read_text()


def check_training(names, printed):
    pairs = zip(names["tables"], names["bags"], strict=True)
    assert [int((t.weight != bag.weight.half()).any(1).sum()) for t, bag in pairs] == [2, 2]


@quiet
@pytest.mark.parametrize("page", [page for page in PAGES if page not in GENERATED])
def test_page(page, folder, capsys):
    torch.compiler.reset()
    blocks = read_blocks(page)
    assert len(blocks) * 2 == PAGES[page].read_text().count("```")
    blocks = [block for block in blocks if not block.comment.startswith(("From ", "Needs "))]
    for block in blocks:
        if block.file_name:
            (folder / block.file_name).write_text(block.text)
    names = {"np": np, "mp": mp}
    for block in blocks:
        run_block(block, names, folder)
    if check := globals().get(f"check_{page.removesuffix('.md').lower()}"):
        check(names, capsys.readouterr().out)


def test_mlir():
    texts = [block.text for block in BLOCKS if block.language == "mlir" and not block.comment]
    # The attribute is the point of these.
    types = ": tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>"
    verify_mlir([text.replace(": ...", types) for text in texts])


@pytest.mark.parametrize(
    "text", ["%y = mp.softmax %x axis 1 acc f32 : tensor<?xf32> -> tensor<?xf32>\n", "!mp.packd\n"]
)
def test_wrong_mlir_is_noticed(text):
    with pytest.raises(AssertionError, match="error: "):
        verify_mlir([text])


def test_excerpts():
    for block in BLOCKS:
        if block.comment.startswith("From "):
            source = squeeze((ROOT / block.comment.removeprefix("From ")).read_text())
            for part in re.split(r"(?m)^ *(?://|#) \.\.\.\n", block.text):
                assert squeeze(part) in source, block
        elif block.language == "python":
            ast.parse(block.text)


def test_signatures():
    texts = [block.text for block in BLOCKS if block.language == "text"]
    signatures = re.findall(r"^(mpt?)\.(\w+)\((.*?)\)(?: +#.*?)?$", "".join(texts), re.M | re.S)
    assert len(signatures) > 10
    for module, name, parameters in signatures:
        shown = inspect.signature(eval(f"lambda {squeeze(parameters)}: 0")).parameters
        actual = inspect.signature(getattr({"mp": mp, "mpt": mpt}[module], name)).parameters
        assert [(p.name, p.kind, p.default) for p in shown.values()] == [
            (p.name, p.kind, p.default)
            for p in actual.values()
            if p.name in shown or p.kind != p.KEYWORD_ONLY
        ], name


def find_anchors(path):
    headings = re.findall(r"^#+ (.*)", _BLOCK.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_paths_and_targets():
    missing = []
    targets = re.findall(r"^([\w-]+):(?!=)", (ROOT / "Makefile").read_text(), re.M)
    for page in PAGES.values():
        prose = _BLOCK.sub("", page.read_text())
        missing += [t for t in re.findall(r"`make ([a-z-]+)", prose) if t not in targets]
        paths = re.findall(r"`((?:examples|include|lib|python|scripts|test)/[\w./-]*)`", prose)
        # That one is in an install of MLIR.
        missing += [p for p in paths if not (ROOT / p).exists() and p != "lib/cmake/mlir"]
        for link in re.findall(r"\]\((?!https:)([\w./#-]+)\)", re.sub(r"`[^`]*`", "", prose)):
            name, _, anchor = link.partition("#")
            path = page.parent / name if name else page
            if not path.exists() or (anchor and anchor not in find_anchors(path)):
                missing.append(f"{page.name}: {link}")
    assert missing == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[(\S+)\]\(docs/", PAGES["README.md"].read_text(), re.M)
    assert sorted(["README.md", *listed]) == sorted(PAGES)


def test_adding_an_op_names_every_place_that_its_example_needs():
    page = PAGES["adding-an-op.md"].read_text()
    sources = [path for folder in ("include", "lib") for path in (ROOT / folder).rglob("*.*")]
    places = [p for p in sources if re.search(r"(?<!linalg::)\bSoftmaxOp", p.read_text())]
    assert len(places) > 5
    assert [place for place in places if f"`{place.relative_to(ROOT)}`" not in page] == []
