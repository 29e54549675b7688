"""What release 0.1.0 pickled still loads, and works.

The files in test/Inputs/release-0.1.0 come from running this file with that release.
"""

import pickle

import numpy as np
import pytest
import torch

import mp_mlir as mp
import mp_mlir.torch as mpt
from processes import ROOT, run_python

STORED = ROOT / "test" / "Inputs" / "release-0.1.0"
MATRIX = np.arange(64, dtype=np.float32).reshape(4, 16) / 8
INDICES, OFFSETS = np.array([0, 3, 3]), np.array([0, 1, 3])
OPTIMIZERS = [mp.SGD(0.5), mp.Adagrad(0.5), mp.RowwiseAdagrad(0.5), mp.Adam(0.5)]


def train(tables):
    tables.backward(MATRIX[:2], INDICES, OFFSETS)
    return tables


def list_public(package):
    return {name: x for name in package.__all__ if callable(x := getattr(package, name))}


def make_numpy_objects():
    return {
        "weights": [mp.pack_weights(MATRIX, dtype) for dtype in ("f16", "i8", "i4")],
        "tables": [train(mp.EmbeddingTables([MATRIX], optimizer=rule)) for rule in OPTIMIZERS],
    }


def fill(module):
    for tensor in module.parameters():
        tensor.data.copy_(torch.arange(tensor.numel()).view(tensor.shape) / 8)
    return module


def make_torch_objects():
    frozen = mpt.freeze(fill(torch.nn.Linear(16, 16)), "i8")
    bag = fill(mpt.EmbeddingBag(4, 16))
    return {
        "layers": torch.nn.Sequential(bag, fill(mpt.LayerNorm(16)), fill(mpt.Linear(16, 16))),
        "frozen": frozen,
        "frozen_state": frozen.state_dict(),
        "tables": mpt.EmbeddingTables([bag], optimizer=mp.Adam(0.5)),
    }


def load(name):
    return pickle.loads((STORED / name).read_bytes())


def test_packed_weights_and_tables():
    old, new = load("numpy.pickle"), make_numpy_objects()
    for stored, fresh in zip(old["weights"], new["weights"], strict=True):
        assert repr(stored) == repr(fresh)
        np.testing.assert_array_equal(stored.unpack(), fresh.unpack(), strict=True)
    for stored, fresh in zip(old["tables"], new["tables"], strict=True):
        assert stored.optimizer == fresh.optimizer
        np.testing.assert_equal(train(stored).state_dict(), train(fresh).state_dict())


def test_torch_modules():
    def run(objects):
        indices = torch.tensor([[0, 3], [1, 1]])
        objects["tables"]([indices]).sum().backward()
        y = objects["frozen"](objects["layers"](indices))
        return y, objects["frozen_state"]["weight"].unpack(), objects["tables"]([indices])

    old = torch.load(STORED / "torch.pt", weights_only=False)
    torch.testing.assert_close(run(old), run(make_torch_objects()), rtol=0, atol=0)


def test_public_functions_and_classes():
    for package, stored in zip((mp, mpt), load("names.pickle"), strict=True):
        assert stored
        assert stored.items() <= list_public(package).items()


@pytest.mark.parametrize(("name", "needs_torch"), [("numpy", False), ("names", True)])
def test_a_process_that_has_not_imported_the_package(name, needs_torch):
    output = run_python(f"""
        import pickle, sys
        with open({str(STORED / f"{name}.pickle")!r}, "rb") as file:
            pickle.load(file)
        print("torch" in sys.modules)
    """)
    assert output == [str(needs_torch)]


if __name__ == "__main__":
    (STORED / "numpy.pickle").write_bytes(pickle.dumps(make_numpy_objects()))
    (STORED / "names.pickle").write_bytes(pickle.dumps([list_public(mp), list_public(mpt)]))
    torch.save(make_torch_objects(), STORED / "torch.pt")
