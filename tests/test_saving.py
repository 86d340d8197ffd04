"""Saved models: they last, they continue alike, and a bad file harms nothing."""

import json
import os
import struct
import subprocess
import sys
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_128

import nextsym
from nextsym.inference.learned import Learned
from nextsym.io import files
from tests.answers import assert_alike
from tests.saved import CASES, FOLDER, continued, learned

every_case = pytest.mark.parametrize("name", CASES)


@pytest.fixture
def restorations(monkeypatch):
    """A list that grows whenever a file's arrays are used."""
    calls, restored = [], Learned.restored
    monkeypatch.setattr(Learned, "restored", lambda *a: calls.append(a) or restored(*a))
    return calls


def parts_of(data):
    lengths = struct.unpack_from("<QQQ", data, 12)
    ends = np.cumsum([36, *lengths])
    return [data[start:stop] for start, stop in pairwise(ends)]


def forged(path, recipe, data, arrays=b""):
    """A file with a right checksum, written from the format's description."""
    body = b"NEXTSYM\n" + struct.pack("<IQQQ", 1, len(recipe), len(data), len(arrays))
    body += recipe + data + arrays
    path.write_bytes(body + xxh3_128(body).digest())
    return path


def packed(value):
    return zlib.compress(json.dumps(value).encode())


def piece(labels, stream, kind="|i1", shape=None):
    header = packed({"labels": labels, "shape": shape or np.shape(stream), "type": kind})
    return struct.pack("<I", len(header)) + header + zlib.compress(np.array(stream, kind).tobytes())


def recipe(**fields):
    model = fields.pop("model", {"type": "markov", "prior": 1.0})
    return packed({"asked": model, "model": model, "seed": 0, "ends": False, **fields})


def test_another_process_continues_as_if_never_saved(tmp_path):
    for name in CASES:
        learned(name).save(tmp_path / name)
    program = """import json, sys, nextsym; from tests.saved import CASES, continued
print(json.dumps([continued(nextsym.load(f"{sys.argv[1]}/{n}"), n) for n in CASES]))"""
    answers = json.loads(subprocess.check_output([sys.executable, "-c", program, tmp_path]))
    for name, answer in zip(CASES, answers, strict=True):
        assert_alike(answer, continued(learned(name), name), ignored=())


@every_case
@pytest.mark.parametrize("arrays", ["used", "absent", "stale", "foreign"])
def test_the_arrays_change_no_answer(name, arrays, tmp_path, monkeypatch, restorations):
    learned(name).save(tmp_path / "model", arrays=arrays != "absent")
    if arrays == "stale":
        monkeypatch.setattr(files, "CODE_STAMP", "other sources")
    if arrays == "foreign":
        monkeypatch.setattr(files, "user_data_path", lambda _: tmp_path)
        (tmp_path / "signing-key").write_bytes(bytes(32))
    loaded = nextsym.load(tmp_path / "model")
    assert len(restorations) == (arrays == "used")
    assert_alike(continued(loaded, name), continued(learned(name), name), ignored=())


@every_case
def test_the_files_of_earlier_releases_open_whole(name):
    paths = sorted(FOLDER.glob(f"*/{name}.nextsym"))
    assert paths
    for path in paths:
        assert_alike(
            continued(nextsym.load(path), name), continued(learned(name), name), ignored=()
        )


def test_a_file_written_from_the_formats_description_opens(tmp_path):
    path = forged(tmp_path / "model", recipe(), piece(["y", "x"], [-2, 1, 0, -2, -2, 1, -1, 1]))
    expected = nextsym.predict(["x", None, "x"], history=["xy"], model=nextsym.MarkovSpec(prior=1))
    assert_alike(nextsym.load(path).predict(), expected)


@pytest.mark.parametrize("labels", [["é\ud800", "\0", "=1"], [-5, 2**70], list(range(40_000)), []])
def test_labels_come_back_as_they_were(labels, tmp_path):
    nextsym.Predictor(labels, model="iid").save(tmp_path / "model", arrays=False)
    listed = nextsym.load(tmp_path / "model").predict(top_k=50_000).distribution
    assert {entry.symbol for entry in listed} == set(labels)


def test_changed_arrays_are_never_used(tmp_path, restorations):
    learned("context").save(tmp_path / "model")
    first, second, arrays = parts_of((tmp_path / "model").read_bytes())
    arrays = arrays[:32] + arrays[32:-16].replace(bytes(8), b"\x7f" * 8)
    loaded = nextsym.load(
        forged(tmp_path / "forged", first, second, arrays + xxh3_128(arrays[32:]).digest())
    )
    assert not restorations
    assert_alike(loaded.predict(), learned("context").predict())


def test_every_cut_and_every_changed_byte_is_refused_by_name(tmp_path):
    path = tmp_path / "my model"
    learned("markov").save(path)
    whole = path.read_bytes()
    for place in [*range(60), *range(60, len(whole), 997), len(whole) - 1]:
        changed = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for data in (whole[:place], changed, whole + b"\n"):
            path.write_bytes(data)
            with pytest.raises(nextsym.InvalidRequest, match=r"my model: It is "):
                nextsym.load(path)
    path.write_bytes(whole[:8] + struct.pack("<I", 2) + whole[12:])
    with pytest.raises(nextsym.InvalidRequest, match=r"format 2, from a later release"):
        nextsym.load(path)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        (recipe(), piece(["a", "b"], [0, 2]), "malformed"),
        (recipe(), piece(["a", "b"], [0, -3]), "malformed"),
        (recipe(), piece(["a", "a"], [0, 1]), "malformed"),
        (recipe(), piece(["a", 1], [0, 1]), "malformed"),
        (recipe(), piece(["a", "b"], [0, 1], shape=[5]), "malformed"),
        (recipe(), piece(["a", "b"], [0] * 9, shape=[2]), "malformed"),
        (recipe(), b"", "malformed"),
        (recipe(), piece(None, [[1.0]], "<f8"), "another kind of data"),
        (recipe(model={"type": "real"}), piece(None, [[1.0, np.inf]], "<f8"), "malformed"),
        (recipe(model={"type": "real", "states": 0}), piece(None, [[1.0]], "<f8"), "malformed"),
        (recipe(model={"type": "real", "states": 99}), piece(None, [[1.0]], "<f8"), "limit of 32"),
        (recipe(model={"type": "lstm"}), piece(["a"], [0]), "later release"),
        (recipe(model={"type": "markov", "order": 999}), piece(["a"], [0]), "limit of 64"),
        (recipe(model={"type": "renewal", "method": "nml"}), piece([1], [0]), "total length"),
        (recipe(model={"type": "renewal"}), piece([0, 1, 2], [0, 1, 2]), "two symbols"),
        (recipe(alphabet=["b", "c"]), piece(["a"], [0]), "other labels"),
        (zlib.compress(b"[" * 100_000), piece(["a"], [0]), "malformed"),
        (recipe(), piece(["a"], [0], shape=[10**12]), "over the limit"),
        (recipe(), piece(["a" * 3_000_000], [0]), "unpack to over"),
        (recipe(), piece(["a"], [0] * 1500), "over the limit of 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_forged_file_is_refused_by_name(settings, data, message, tmp_path):
    limits = nextsym.Limits(symbols=1000, memory_bytes=64 << 20)
    with pytest.raises(nextsym.RequestError, match=f"forged: .*{message}"):
        nextsym.load(forged(tmp_path / "forged", settings, data), limits=limits)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    learned("iid").save(path)
    path.chmod(0o600)
    learned("markov").save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model"):
        learned("iid").save(path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)
    assert list(Path(tmp_path).iterdir()) == [path]


def test_a_real_predictor_that_has_learned_nothing_can_be_saved(tmp_path):
    predictor = nextsym.RealPredictor(states=1)
    predictor.save(tmp_path / "model", arrays=False)
    assert nextsym.load(tmp_path / "model").predict([1.0, 2.0]) == predictor.predict([1.0, 2.0])
