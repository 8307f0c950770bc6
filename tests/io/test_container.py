import errno
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import assocmem as am

DATA = Path(__file__).parents[1] / "data"


def test_a_memory_is_the_same_after_saving(tmp_path):
    rng = np.random.default_rng(0)
    rows = 5 + rng.normal(am.datasets.subspace(40, 34, seed=0).messages(300, seed=1), 0.05)
    rows[:, :3] *= 1000
    memory = am.learn(rows, 6, labels=[f"é{j}" for j in range(40)])
    memory.save(tmp_path / "memory")
    again = am.load(tmp_path / "memory")
    assert memory.scale is not None and again.labels == memory.labels
    assert np.array_equal(
        again.recall(rows[:5] + np.eye(5, 40, 9)).message,
        memory.recall(rows[:5] + np.eye(5, 40, 9)).message,
    )


def test_files_of_format_1_still_open():
    memory, trace, codes = (
        am.load(DATA / f"{name}-1.npz") for name in ("memory", "trace", "dictionary")
    )
    assert memory.labels == tuple("abcdefghijkl") and memory.rank == 3
    assert np.allclose(memory.recall(memory.offset + np.eye(12)[4]).message, memory.offset)
    assert trace.protocol == "Bregman" and trace.graph.is_sparse and am.check(trace).ok
    assert codes.recall(2 * codes.dictionary[:, 3] + 0.01).coefficients[3] == 2


def rewritten(source, path, header=(), **changes):
    arrays = dict(np.load(source)) | changes
    settings = json.loads(arrays["assocmem"].tobytes()) | dict(header)
    np.savez(path, **arrays | {"assocmem": np.frombuffer(json.dumps(settings).encode(), np.uint8)})


def huge_header(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("assocmem.npy", header.getvalue())


TRACE = DATA / "trace-1.npz"


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda path: path.write_bytes(TRACE.read_bytes()[:-99]), "cut short"),
        (lambda path: np.savez(path, x=[1]), "not saved by assocmem"),
        (lambda path: np.savez(path, assocmem=np.array([{}])), "pickled objects"),
        (lambda path: rewritten(TRACE, path, {"version": 3}), "version 3.*upgrade"),
        (lambda path: rewritten(TRACE, path, messages=np.arange(20) + 1), "out of range"),
        (lambda path: rewritten(TRACE, path, cue=np.zeros(3)), "do not agree"),
        (
            lambda path: rewritten(TRACE, path, **{"graph.constraint": np.full(40, 99)}),
            "not a valid",
        ),
        (
            lambda path: rewritten(TRACE, path, **{"graph.start": np.arange(21) * 3}),
            "damaged|valid",
        ),
        (huge_header, "declares an array"),
        (lambda path: None, "does not exist"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, spoil, complaint):
    spoil(tmp_path / "bad.npz")
    with pytest.raises(am.InputError, match=complaint):
        am.load(tmp_path / "bad.npz")


def test_a_full_disk_leaves_the_old_file_whole(dense, tmp_path, monkeypatch):
    path = tmp_path / "m.npz"
    dense.memory.save(path)

    def fill_disk(file, **arrays):
        file.write(b"half")
        assert am.load(path).graph == dense.memory.graph  # so a kill at this moment does no harm
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(OSError, match="No space"):
        am.Memory(np.eye(2)).save(path)
    assert am.load(path).graph == dense.memory.graph and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "rank"), [("low-rank", 2), ("hadamard", 12), ("soft", 2), ("sparse-soft", 2)]
)
def test_memories_of_format_2_still_open(name, rank):
    memory = am.load(DATA / f"{name}-2.npz")
    message = np.zeros(memory.size) if memory.offset is None else memory.offset
    result = memory.recall(message + 9 * np.eye(memory.size)[4])
    assert memory.rank == rank and result.ok and np.abs(result.message - message).max() < 0.01


def test_a_trace_of_format_2_still_opens():
    trace = am.load(DATA / "trace-2.npz")
    assert len(trace.parts) == 2 and am.check(trace).ok
    assert np.abs(trace.recalled(-1)).max() < 1e-6 < np.abs(trace.cue).max()
