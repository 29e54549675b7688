"""Packed weights in safetensors files. The safetensors package is the oracle of the format."""

import json
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import mp_mlir as mp
from processes import run_python

# The type of the matrix, the storage type and the group size.
FORMATS = {
    "f8E4M3FN": (np.float32, "f8E4M3FN", None),
    "f8E5M2": (np.float32, "f8E5M2", None),
    "f16": (np.float32, "f16", None),
    "bf16": (np.float32, "bf16", None),
    "f32": (np.float32, "f32", None),
    "i4 groups": (np.float32, "i4", 32),
    "i8 rows": (np.float32, "i8", None),
    "i8": (np.int8, "i8", None),
    "u8": (np.uint8, "u8", None),
    "i16": (np.int16, "i16", None),
}
MATRIX = np.random.default_rng(0).integers(0, 100, (21, 45))


def pack(name, matrix=MATRIX):
    given, storage, group_size = FORMATS[name]
    return mp.pack_weights(matrix.astype(given), storage, group_size=group_size)


def assert_same(a, b):
    assert repr(a) == repr(b)
    np.testing.assert_array_equal(a.unpack(), b.unpack(), strict=True)


@pytest.fixture
def path(tmp_path):
    """A file with the weights "w", of i4 with scales."""
    mp.save_weights(tmp_path / "w.safetensors", {"w": pack("i4 groups")})
    return tmp_path / "w.safetensors"


def split(path):
    data = path.read_bytes()
    end = 8 + struct.unpack_from("<Q", data)[0]
    return data[8:end].decode(), data[end:]


def write(path, header, data):
    header = header.encode(errors="surrogateescape")
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def test_every_format_survives(tmp_path):
    path = tmp_path / "all.safetensors"
    weights = {name: pack(name) for name in FORMATS}
    weights |= {"no rows": pack("i4 groups", MATRIX[:0]), "no columns": pack("f16", MATRIX[:, :0])}
    mp.save_weights(path, weights)
    loaded = mp.load_weights(path)
    assert list(loaded) == sorted(weights)
    for name, packed in weights.items():
        assert_same(loaded[name], packed)
    for name in ("f16", "i4 groups"):
        assert_same(pickle.loads(pickle.dumps(loaded[name])), weights[name])

    mp.save_weights(tmp_path / "again", dict(reversed(loaded.items())))
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    assert len(safetensors.deserialize(path.read_bytes())) == len(weights) + 3
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata()["mp.version"] == "1"
        assert file.metadata()["mp.packed.i4 groups"] == "21x45xi4, word16_v1, group 32"
        panels = file.get_tensor("f16.panels")
    np.testing.assert_array_equal(panels.transpose(0, 2, 1).reshape(32, 45)[:21], MATRIX)


def test_a_file_from_the_oldest_cpu_serves_every_other(target, tmp_path):
    path, x = tmp_path / "old.safetensors", np.eye(45, dtype=np.float32)[:2]
    w = MATRIX.astype(np.float32)
    weights = {dtype: mp.pack_weights(w, dtype, target="x86-64") for dtype in ("f16", "i8")}
    mp.save_weights(path, weights)
    for dtype, packed in mp.load_weights(path).items():
        expected = weights[dtype].unpack().T[:2]
        np.testing.assert_array_equal(mp.linear(x, packed, target=target), expected)


def test_the_weights_stay_mapped_while_they_live(path):
    packed = mp.load_weights(path)["w"]
    mp.save_weights(path, {})
    assert mp.load_weights(path) == {}
    x = np.ones((2, 45), np.float32)
    np.testing.assert_array_equal(mp.linear(x, packed), mp.linear(x, pack("i4 groups")))
    assert str(path) in Path("/proc/self/maps").read_text()
    del packed
    assert str(path) not in Path("/proc/self/maps").read_text()


def test_loading_for_torch(path):
    source = f"""
        import mp_mlir as mp
        print(mp.load_weights({str(path)!r}, library="torch")["w"].unpack().dtype)
        """
    assert run_python(source) == ["torch.float32"]


def test_names_are_any_text(path):
    names = ["", 'a"b\\c\n', "größe€😀", "w", "w.panels", "__metadata__"]
    mp.save_weights(path, {name: pack("f16", MATRIX + i) for i, name in enumerate(names)})
    header, data = split(path)
    for spelling in (header, json.dumps(json.loads(header), indent=1, ensure_ascii=True)):
        write(path, spelling, data)
        loaded = mp.load_weights(path)
        assert [loaded[name].unpack()[0, 0] - MATRIX[0, 0] for name in names] == list(range(6))


def test_other_writers(path):
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() | {"format": "np"}
    tensors = safetensors.numpy.load_file(path) | {"bias": np.ones((1, 1, 1, 3))}
    safetensors.numpy.save_file(tensors, path, metadata)
    assert_same(mp.load_weights(path)["w"], pack("i4 groups"))
    header, data = split(path)
    write(path, header + " ", data)
    assert_same(mp.load_weights(path)["w"], pack("i4 groups"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mp.version":"1"', '"mp.version":"2"', "version '2' of the file format"),
        ('"mp.version":"1",', "", "holds no packed weights"),
        ("word16_v1", "word16_v2", "unknown format 'i4, word16_v2, group 32'"),
        ("21x45x", "?x45x", "must have a type such as"),
        ("21x45x", "21x99x", r"need a tensor 'w.panels' of I32 \[2, 13, 16\]"),
        ("21x45x", "999999999999x999999999999x", "too large to address"),
        ("group 32", "group 64", "need a tensor 'w.scales'"),
        ("w.scales", "v.scales", "but it has none"),
        ("w.scales", "w.panels", "has 'w.panels' twice"),
        ("I32", "F32", "another type or size"),
        ("[0,", "[4,", "must start at offset 0"),
        ("[0,", "[-4,", "damaged at byte"),
        ("[0,", "[99999999999999999999,", "damaged at byte"),
        ('"dtype"', '"x":' + "[" * 9999, "damaged at byte"),
        ("w.scales", "\\ud800", "damaged at byte"),
        ("w.scales", "\udcff", "not UTF-8"),
        ("]}}", "]}}\0", "damaged at byte"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_wrong_header_is_refused(path, old, new, message):
    header, data = split(path)
    write(path, header.replace(old, new, 1), data)
    with pytest.raises((ValueError, OverflowError), match=f"{path.name}: .*{message}"):
        mp.load_weights(path)


def test_damage_is_refused_or_harmless(path, rng):
    good = path.read_bytes()
    expected = mp.load_weights(path)["w"].unpack()
    for size in [*range(12), *range(12, len(good), 37), len(good) - 1]:
        path.write_bytes(good[:size])
        with pytest.raises(ValueError, match=r"cut short|not a safetensors file"):
            mp.load_weights(path)
    for position in range(good.index(b"}}") + 2):
        path.write_bytes(good[:position] + rng.bytes(1) + good[position + 1 :])
        try:
            loaded = mp.load_weights(path)
        except ValueError:
            continue
        # A changed digit may move N or K within the padding.
        for packed in loaded.values():
            np.testing.assert_array_equal(packed.unpack()[:17, :41], expected[:17, :41])

    for data, message in [
        (good + b"\n", "too long"),
        (b"version https://git-lfs\noid sha256:00\n", "Git LFS pointer"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            mp.load_weights(path)


def test_saving_keeps_links_and_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    mp.save_weights(link, {"v": pack("f16")})
    assert list(mp.load_weights(path)) == ["v"]
    assert path.stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(path.parent)) == ["link", path.name]


def test_wrong_arguments(path):
    packed = pack("f16")
    missing = path.with_name("missing")
    for error, message, call in [
        (FileNotFoundError, "missing", lambda: mp.load_weights(missing)),
        (FileNotFoundError, "missing", lambda: mp.save_weights(missing / "w", {})),
        (IsADirectoryError, path.parent.name, lambda: mp.load_weights(path.parent)),
        (IsADirectoryError, path.parent.name, lambda: mp.save_weights(path.parent, {})),
        (ValueError, "'torch', but is 'jax'", lambda: mp.load_weights(path, library="jax")),
        (TypeError, "must map names to", lambda: mp.save_weights(path, packed)),
        (TypeError, "string, but one is 0", lambda: mp.save_weights(path, {0: packed})),
        (TypeError, "but is ndarray", lambda: mp.save_weights(path, {"w": MATRIX})),
        (ValueError, "null character", lambda: mp.save_weights(path, {"a\0b": packed})),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert list(mp.load_weights(path)) == ["w"]
