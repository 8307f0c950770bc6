"""Failure rates over a grid of settings."""

from __future__ import annotations

import csv
import hashlib
import itertools
import pickle
import re
import threading
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..datasets import MODELS
from ..errors import InputError
from ..graph import Graph
from ..hardware import share_or_nodes
from ..inputs import one_of, own_generator, whole
from ..io.files import parsing, replacing, writable
from ..io.table import guarded, unguarded
from ..memory.constraints import Memory
from ..progress import progress_bar
from ..protocols.base import Protocol
from ..protocols.catalogue import source_of
from ..threads import in_parallel, thread_count
from .cluster import on_dask
from .fingerprint import fingerprint
from .trials import (
    DEFAULTS,
    RESULTS,
    check_settings,
    protocol_at,
    protocol_constants,
    rehearse,
    run_point,
    with_protocol,
)

Row = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Sweep:
    """What `sweep` returns. `result["failure_rate"]` is one column, as an array.

    Attributes
    ----------
    rows : list of dict
        One for each point, with all its settings and then its results.
    varied : tuple of str
        The settings that took more than one value.
    """

    rows: list[Row]
    varied: tuple[str, ...]

    def __getitem__(self, column: str) -> Any:
        values = [row[column] for row in self.rows]
        has_lists = any(isinstance(value, tuple) for value in values)
        return np.fromiter(values, object) if has_lists else np.array(values)

    def __repr__(self) -> str:
        columns = [*self.varied, "failure_rate", "low", "high", "false_ok", "mean_rounds"]
        table = [columns] + [[_short(row[name]) for name in columns] for row in self.rows]
        widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in table)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def sweep(
    memory: Memory | None = None,
    *,
    out: str | Path | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Measure how often recall fails, at every combination of the settings given as lists.

    Parameters
    ----------
    memory : Memory, optional
        Its graph takes the place of a drawn one.
    out : path, optional
        A CSV file that gets each finished point. Points that are there already are not run again,
        unless their protocol has been edited since.
    scheduler : str or distributed.Client, optional
        The Dask cluster to run on.
    progress : bool
        Whether to show a bar.
    **settings
        `k`, `n`, `m`, `model`, `errors`, `protocol`, `missing`, `burst`, `rounds`, `trials`,
        `tolerance`, `seed`, any field of Hardware, and any constant of the protocol.

    Returns
    -------
    Sweep
        A row for each point. Index it by a setting or a result to get that column.

    Examples
    --------
    >>> import assocmem as am
    >>> am.sweep(n=40, k=[2, 20], trials=5)["failures"].tolist()
    [0, 5]
    """
    if "k" not in settings:
        raise InputError("a sweep needs k, the number of wrong entries, as a number or a list")
    if memory is not None:
        if not isinstance(memory, Memory) or {"n", "m", "model"} & set(settings):
            raise InputError("memory must be a constraint Memory, and then fixes n, m and model")
        memory = Memory(memory.graph)
        settings |= {"n": memory.size, "m": memory.graph.m, "model": "given"}
        settings["memory"] = f"graph-{_digest(memory.graph)}"
    axes = {name: _listed(name, value) for name, value in (DEFAULTS | settings).items()}
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    for point in points:
        point["m"] = whole("n", point["n"], 2) // 2 if point["m"] is None else point["m"]
        point["protocol"] = point["protocol"] or "default"
        one_of("model", point["model"], MODELS if memory is None else ("given",))
        check_settings(point)
    journal = _Journal(None if out is None else writable(out), sorted(axes))
    jobs = _jobs(points)
    waiting = [job for job in jobs if journal.key(job.row) not in journal.results]
    rehearse((job.ready for job in waiting), memory)
    done = itertools.count(len(jobs) - len(waiting) + 1)
    with closing(journal), progress_bar("sweeping", len(jobs), progress) as show:

        def finish(job: _Job, results: Row) -> None:
            journal.add(job.row, results)
            show(next(done))

        if scheduler is None:
            threads = thread_count(None)
            in_parallel(lambda job: finish(job, run_point(job.ready, memory)), waiting, threads)
        else:
            parcels = [(job.point, job.source, job.mark) for job in waiting]
            for at, results in on_dask(scheduler, _on_worker, parcels, memory):
                finish(waiting[at], results)
    rows = [
        job.point | {"protocol": job.name} | journal.results[journal.key(job.row)] for job in jobs
    ]
    return Sweep(rows, tuple(name for name in axes if len(axes[name]) > 1) or ("k",))


class _Job(NamedTuple):
    point: Row  # as the user gave it
    name: str  # of the protocol
    source: bytes | None  # the protocol's file
    mark: str  # its fingerprint
    ready: Row  # with the protocol made, so that a later edit of its file changes nothing

    @property
    def row(self) -> Row:
        """The settings as the CSV file has them."""
        return self.point | {"protocol": f"{self.name} @{self.mark}".removesuffix(" @")}


def _jobs(points: list[Row]) -> list[_Job]:
    made: dict[tuple[int, str], tuple[Protocol | None, bytes | None, str]] = {}
    jobs = []
    for point in points:
        kind = id(point["protocol"]), repr(protocol_constants(point))
        if kind not in made:
            protocol = protocol_at(point, source := source_of(point["protocol"]))
            made[kind] = protocol, source, fingerprint(protocol)
        protocol, source, mark = made[kind]
        name = _text(point["protocol"])
        jobs.append(_Job(point, name, source, mark, with_protocol(point, protocol)))
    return jobs


def _digest(graph: Graph) -> str:
    """Of its edges or, if they are too many to list, of what it makes of one vector."""
    if graph.is_sparse or graph.m * graph.n <= 3e7:
        parts: Any = graph.edges
    else:
        parts = np.sign(graph.operator.forward(own_generator().standard_normal((1, graph.n))))
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]


def _listed(name: str, value: Any) -> list[Any]:
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values:
        raise InputError(f"{name} must have at least one value, got {value!r}")
    values = [item.item() if isinstance(item, np.generic) else item for item in values]
    if name not in ("dead_constraints", "dead_messages"):
        return values
    is_one_list = all(type(item) is int for item in values) and any(values)  # they are no shares
    return [share_or_nodes(name, item) for item in ([values] if is_one_list else values)]


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value)
    if isinstance(value, Protocol) and text == object.__repr__(value):  # it is no dataclass
        text = f"{type(value).__name__}({', '.join(f'{k}={v}' for k, v in vars(value).items())})"
    return text if isinstance(value, str) else re.sub(r" at 0x\w+", "", text)


class _Journal:
    """The finished points, kept in a CSV file that is whole at every moment."""

    def __init__(self, path: Path | None, settings: list[str]) -> None:
        self.path, self.settings, self.lock = path, settings, threading.Lock()
        self.is_saved = True
        self.results: dict[tuple[str, ...], Row] = {}
        if path is None or not path.is_file() or not path.stat().st_size:
            return
        with parsing(path, "a sweep"), path.open(newline="", encoding="utf-8-sig") as file:
            rows = csv.DictReader(file)
            if rows.fieldnames != [*settings, *RESULTS]:
                raise InputError("it holds another sweep or other data; write to another file")
            for row in rows:
                numbers = {
                    name: (int if row[name].isdigit() else float)(row[name]) for name in RESULTS
                }
                self.results[tuple(unguarded(row[name]) for name in settings)] = numbers

    def key(self, point: Row) -> tuple[str, ...]:
        return tuple(_text(point[name]) for name in self.settings)

    def add(self, point: Row, results: Row) -> None:
        with self.lock:
            self.results[self.key(point)] = results
            if self.path is not None:
                self.is_saved = False
                with suppress(PermissionError):  # Windows, while the file is open in a spreadsheet
                    self._save(self.path)

    def close(self) -> None:
        """If the file is still held by another program, save the points beside it."""
        if self.path is None or self.is_saved:
            return
        try:
            self._save(self.path)
        except PermissionError:
            names = (self.path.with_stem(f"{self.path.stem}-{at}") for at in itertools.count(2))
            self._save(spare := next(name for name in names if not name.exists()))
            warnings.warn(
                f"{self.path} is open in another program, so the sweep is in {spare}", stacklevel=4
            )

    def _save(self, path: Path) -> None:
        keys = sorted(self.results, key=lambda key: [(len(cell), cell) for cell in key])
        rows = [[*map(guarded, key), *self.results[key].values()] for key in keys]
        header = [*map(guarded, self.settings), *RESULTS]
        # Excel takes text for UTF-8 only after a byte-order mark.
        encoding = "utf-8" if str([header, keys]).isascii() else "utf-8-sig"
        with replacing(path) as partial, partial.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])
        self.is_saved = True


def _on_worker(job: bytes, memory: Memory | None) -> Row:
    """A protocol's own file comes with the job, but what that file imports is the worker's."""
    point, source, mark = pickle.loads(job)
    protocol = protocol_at(point, source)
    if source and fingerprint(protocol) != mark:
        raise InputError(
            f"{point['protocol']} on a worker is not the protocol that the sweep began with; "
            "give every worker the same modules that it imports, and run the sweep again"
        )
    return run_point(with_protocol(point, protocol), memory)
