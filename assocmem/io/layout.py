"""Tells from a table's first rows where its numbers are, among titles, headers and names."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..cues import name_key
from ..errors import InputError
from .cells import Row, is_word, number, numbers
from .margins import has_row_names, is_header, is_index
from .table import Expect, unguarded


class Layout(NamedTuple):
    first_line: int
    header: Row | None
    columns: range  # without the empty ones at either end
    entries: list[int]  # those that hold the numbers
    has_words: bool  # in its first column


def is_comment(cells: list[str]) -> bool:
    """Not so a row that starts with a name such as #1, or with #N/A."""
    is_marked = cells[0][:1] == "#" and is_word(cells[0])
    return is_marked and (not cells[0][1:2].strip() or len(cells) == 1 or is_word(cells[-1]))


def find_layout(head: list[Row], marks: str, expect: Expect) -> Layout:
    rows = [row for row in head if row[0] >= (expect.first_line or 0) and not is_comment(row[1])]
    lengths = np.array([len(cells) for _, cells in rows], int)
    values = np.full((len(rows), lengths.max(initial=0)), np.nan)
    word, figure, filled = np.zeros((3, *values.shape), bool)
    for at, (_, cells) in enumerate(rows):
        values[at, : len(cells)] = found = numbers(cells, marks)
        figure[at] = filled[at] = ~np.isnan(values[at])
        for j in np.flatnonzero(~figure[at, : len(cells)]).tolist():
            filled[at, j] = cells[j].strip() != ""
            if found[j] is None:  # a misspelt number is to be refused, and never set aside
                (word if is_word(cells[j]) else figure)[at, j] = True
                values[at, j] = number(cells[j].replace(",", "."))  # a header may have either mark
    count = figure.sum(axis=1)
    if not count.any():
        raise InputError("it has no rows of numbers" if head else "it is empty")
    # Long rows of numbers outvote any number of settings such as "Gain,4".
    width = int(np.bincount(lengths, count**2).argmax())
    full = count * (lengths >= width) * ~filled[:, width:].any(axis=1)
    start = int(np.argmax(1.5 * full > (full**2).sum() / full.sum()))
    body = (full >= min(2, full[start])) & (np.arange(len(rows)) >= start)
    named = word[body].sum(axis=0) > figure[body].sum(axis=0)
    words = word[:, ~named].sum(axis=1)
    while start and (expect.first_line or _is_data(rows[start - 1][1], start - 1, count, words)):
        start -= 1

    used = np.flatnonzero(filled[start:, :width].any(axis=0)).tolist()
    left, right = used[0], used[-1] + 1
    above = [row for row in head if row[0] < rows[start][0]]
    header = _text_header(above, right, width, right > 2 or named[0] or bool(expect.size))
    if header and expect.header is False:
        if not (expect.first_line or is_comment(dict(above)[header[0]])):
            raise InputError(f"--no-header was given, but line {header[0]} holds text")
        header = None
    while not expect.first_line:
        (line, cells), block = rows[start], values[start:, :width].copy()
        if not header and len(cells) == right - 1 and not word[start, 0]:  # R leaves the corner out
            cells, block[0] = ["", *cells], np.roll(block[0], 1)
        corner = np.isnan(block[0, left]) and not np.isnan(block[1:2, left]).all()
        corner &= width != expect.size and (word[start, left] or not cells[left].strip())
        compared = [j for j in used if j > left and not (word[start, j] or named[j])]
        if not is_header(line, block[:, compared], corner, bool(header), expect):
            break
        header, start = header or (line, [*map(unguarded, cells), *[""] * width]), start + 1
        if start == len(rows):
            raise InputError("it has a header but no rows of numbers")
    body[:start], body[start] = False, True
    texts, figures = word[body].sum(axis=0), figure[body].sum(axis=0)
    named = (texts > figures) & ((figures == 0) | (np.arange(len(texts)) == left))
    names = header and header[1][:width]
    used = sorted({*used, *(j for j, name in enumerate(names or ()) if name)})
    # With no header, empty columns at either end count if the cue needs them.
    lack = 0 if names else max((expect.size or 0) + named.sum() - (right - left), 0)
    columns = range(max(used[0] - lack, 0), min(used[-1] + 1 + max(lack - left, 0), width))
    kept = expect.chosen(used if names else list(columns), names)
    entries = _entries(kept, columns[0], names, named, values[body], expect)
    return Layout(rows[start][0], header, columns, entries, named[columns[0]])


def _is_data(cells: list[str], at: int, count: Any, words: Any) -> bool:
    """For a row just above the data. `count` and `words` are of each row, in numeric columns."""
    has_header, is_short = 2 * words[:at].max(initial=0) > count.max(), len(cells) <= 3
    if is_word(cells[0]) and is_short and len(cells) < count.max():
        return False
    if words[at] or count[at]:
        return bool(count[at] > words[at] * (not has_header))
    # With no value, it is a cue that is all missing, or else a title, or units that are all "-".
    filled = [cell for cell in cells if cell.strip(" -")]
    return not all(map(is_word, filled)) or bool(filled) == has_header


def _text_header(above: list[Row], used: int, width: int, may_lack_corner: bool) -> Row | None:
    """The row that names the columns best. The others are titles, settings or units."""
    candidates = []
    for line, raw in above[-1:] if used <= 2 else above:
        cells = [unguarded(cell) for cell in raw]
        if cells[0].startswith("#") and (len(cells) > used or cells[0] != "#"):
            name = cells[0].lstrip("# ")  # as numpy writes a header
            cells = [name, *cells[1:]] if name else cells[1:]
        if len(cells) == used - 1 and may_lack_corner:
            cells = ["", *cells]
        is_full = 2 * sum(map(bool, cells)) > used or (len(cells) == 2 and cells[1])
        if len(cells) >= used and is_full and not any(cells[width:]):
            candidates.append((line, cells + [""] * width))
    return max(candidates, key=lambda row: len(set(row[1]) - {""}), default=None)


def _entries(
    kept: list[int], first: int, names: Any, named: Any, values: Any, expect: Expect
) -> list[int]:
    kept = [j for j in kept if j != first or not expect.row_names]
    labels = Counter(map(name_key, expect.labels or ())) if names else None
    if labels and Counter(key for j in kept if (key := name_key(names[j])) in labels) == labels:
        return [j for j in kept if name_key(names[j]) in labels]
    if expect.columns or len(kept) == expect.size:
        return kept
    ids = [j for j in kept if names and j != first and is_index(names[j], values[:, j], False)]
    words = [j for j in kept if named[j] and (j != first or expect.row_names is None)]
    kept = sorted(set(kept).difference(ids, words))
    if expect.row_names is None and kept[:1] == [first] and kept[1:]:
        kept = kept[has_row_names(names and names[first], values[:, kept], expect) :]
    is_unlabelled = expect.transpose and first in kept and kept[1:] and len(values) > 7
    if is_unlabelled and has_row_names(None, values[:, kept[::-1]], expect):
        raise InputError(
            f"column {kept[-1] + 1} looks like an axis; add --skip-columns or --columns"
        )
    # Some instruments repeat the axis beside each sample.
    is_axis = expect.transpose and first not in kept
    return [j for j in kept if not (is_axis and np.array_equal(values[:, j], values[:, first]))]
