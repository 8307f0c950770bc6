"""The tables that commands read: the options that describe one, and what is said about it."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..cues import column_order, name_key
from ..errors import InputError
from ..io.table import Expect, Table
from ..io.table_files import read_blocks, read_table
from . import options as o


def read_examples(path: str, expect: Expect) -> Table:
    """Rows and named columns with no value at all are set aside."""
    table = read_table(path, expect)
    if (missing := np.isnan(table.values)).all():
        raise InputError(f"{path} has no values")
    names, empty = np.array(table.header or [], object), missing.all(axis=0)
    if table.header and empty.any():
        table = replace(table, values=table.values[:, ~empty], header=list(names[~empty]))
        o.say(f"columns set aside as empty: {_some(names[empty])}")
    if len(rows := np.flatnonzero(missing.all(axis=1))):
        table = replace(table, values=np.delete(table.values, rows, axis=0))
        o.say(f"rows set aside as empty: {_some(rows + 1)}")
    say_what_was_read(table, len(table.values), int(np.isnan(table.values).sum()))
    return table


def say_what_was_read(table: Table, count: int, missing: int) -> None:
    facts = [
        f"read {count:,} rows of {table.values.shape[1]:,} entries, with "
        f"{'a' if table.header else 'no'} header and {'' if table.row_names else 'no '}row names"
    ]
    if missing:
        facts.append(f"{missing:,} {'cell is' if missing == 1 else 'cells are'} missing")
    if table.notes:
        facts.append(f"columns set aside: {_some([n.name or n.place + 1 for n in table.notes])}")
    if table.left_out:
        facts.append(f"lines left out: {_some(sorted(table.left_out))}")
    o.say("; ".join(facts))


def _some(items: Sequence[Any] | Any) -> str:
    shown = [*items[:3], "...", *items[-2:]] if len(items) > 6 else items
    return ", ".join(map(str, shown))


class Cues:
    """A file of cues for one memory. Iterating gives blocks of them, as rows."""

    def __init__(self, path: str, memory: Any, expect: Expect) -> None:
        size, expect = memory.size, replace(expect, size=memory.size, labels=memory.labels)
        self._rest, self.is_transposed = read_blocks(path, expect), bool(expect.transpose)
        first = next(self._rest)
        if first.values.shape == (size, 1) and not expect.transpose:  # one cue, as a column
            first, self.is_transposed = first.transposed(), True
        width, names = first.values.shape[1], set(map(name_key, first.row_names or ()))
        labels = set(map(name_key, memory.labels or ()))
        is_sideways = len(labels) > 2 and names == labels != set(map(name_key, first.header or ()))
        if width != size or (is_sideways and not self.is_transposed):
            count = len(first.values) + sum(len(block.values) for block in self._rest)
            fix = "check the memory, --header, --row-names and --columns"
            if count == size:
                fix = f"{'leave out' if expect.transpose else 'add'} --transpose"
            raise InputError(
                f"{path} must have cues of {size} entries, got {count} x {width}; {fix}"
            )
        self._first = first
        # Where each of the memory's entries is among the columns.
        self.order: Any = column_order(first.header, memory.labels) or slice(None)

    def __iter__(self) -> Iterator[Table]:
        return chain([self._first], self._rest)

    def copies_together(self) -> Iterator[Table]:
        """One block if any cue is repeated: copies get different faults only within a batch."""
        with tempfile.TemporaryFile() as file:
            hashes = []
            for block in self:
                pickle.dump(block, file)
                hashes.append(
                    np.array([hash(row.tobytes()) for row in np.nan_to_num(block.values)])
                )
            file.seek(0)
            blocks = (pickle.load(file) for _ in hashes)
            has_copies = not np.diff(np.sort(np.concatenate(hashes))).all()
            yield from [Table.joined(blocks)] if has_copies else blocks
