"""Options that several commands share, and their translation for the library."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError

MemoryFile = Annotated[str, typer.Argument(help="A saved memory, or a file with a graph B.")]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether a first row of numbers is a header."),
]
RowNames = Annotated[
    bool | None,
    typer.Option("--row-names/--no-row-names", help="Whether the first column names the rows."),
]
Variable = Annotated[
    str | None,
    typer.Option("--variable", "--sheet", help="Which array or sheet of a file to read."),
]
Transpose = Annotated[
    bool | None, typer.Option("--transpose", help="Each column is one example or cue.")
]
Columns = Annotated[
    str | None, typer.Option(metavar="A,B:C", help="Read only these: names, or places from 1.")
]
SkipColumns = Annotated[str | None, typer.Option(metavar="A,B:C", help="Set these aside.")]
FirstLine = Annotated[int | None, typer.Option(min=1, help="The line on which the data begins.")]
Encoding = Annotated[str | None, typer.Option(help="Of text in another code page: cp1251.")]
Decimal = Annotated[str | None, typer.Option(metavar=". or ,", help="The decimal mark.")]
ProtocolName = Annotated[
    str | None,
    typer.Option(
        "--protocol",
        help="ist, bregman, fista, vamp, mixturevamp, gated, spiking, lif, bp, expander, "
        "vote or FILE.py:CLASS.",
    ),
]
Constants = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A constant of the protocol: step=0.5."),
]
Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--hardware", metavar="NAME=VALUE", help="A fault: drop=0.05, or dead_messages=[3,4]."
    ),
]
Alphabet = Annotated[str | None, typer.Option(metavar="A,B,...", help="The allowed values.")]
Rank = Annotated[int | None, typer.Option(help="The messages' dimension; chosen if not given.")]
Seed = Annotated[int, typer.Option(help="Fixes everything random.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(text: object) -> None:
    """Remarks go to standard error, so that results can be piped."""
    print(text, file=sys.stderr)


def value_of(text: str) -> Any:
    try:
        return json.loads(text.strip().removeprefix("+").lower().replace("none", "null"))
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return text.strip()


def values_of(text: str | None) -> list[Any] | None:
    """Comma-separated values. start:stop:step is a range with its end, and [a,b] is one list."""
    if text is None:
        return None
    values: list[Any] = []
    for part in re.split(r",(?![^\[]*\])", text):
        ends = [value_of(end) for end in part.split(":")]
        if inner := re.fullmatch(r"\s*\[(.+)\]\s*", part):
            values.append(values_of(inner[1]))
        elif len(ends) in (2, 3) and all(isinstance(end, int | float) for end in ends):
            start, stop, step = [*ends, 1][:3]
            if step <= 0 or not 0 <= (stop - start) / step < 1e5:
                raise InputError(f"a range must rise, in at most 100,000 steps, got {part}")
            values += [
                round(start + i * step, 12) for i in range(int((stop - start) / step + 1e-9) + 1)
            ]
        else:
            values.append(value_of(part))
    return values


def _setting(text: str) -> Any:
    """One value, or a list if there are several."""
    values = values_of(text) or []
    return values[0] if len(values) == 1 else values


def pairs(settings: list[str] | None) -> dict[str, str]:
    for setting in settings or []:
        if "=" not in setting:
            raise InputError(f"a setting must look like NAME=VALUE, got {setting!r}")
    split = (setting.partition("=") for setting in settings or [])
    return {name.strip().replace("-", "_"): value for name, _, value in split}


def protocol_from(name: str | None, settings: list[str] | None) -> Any:
    from ..protocols.catalogue import protocol_named

    if name is None and settings:
        raise InputError("--set needs a --protocol to apply to")
    constants = {name: _setting(value) for name, value in pairs(settings).items()}
    return None if name is None else protocol_named(name, constants)


def hardware_from(settings: list[str] | None) -> Any:
    from ..hardware import Hardware
    from ..inputs import one_of

    faults = {name: _setting(value) for name, value in pairs(settings).items()}
    for name in faults:
        one_of("--hardware", name, Hardware.__dataclass_fields__)
    return Hardware(**faults)


def open_memory(path: str, variable: str | None = None) -> Any:
    """Of two variables, as in "B,cues", the first is the graph's."""
    from ..api import load
    from ..graph import Graph
    from ..io.container import is_container
    from ..memory.constraints import Memory

    if not is_container(path):
        return Memory(Graph.read(path, variable and variable.partition(",")[0]))
    if not hasattr(saved := load(path), "recall"):
        raise InputError(f"{path} holds a trace, where a memory is needed")
    return saved


def expected(given: dict[str, Any]) -> Any:
    """The options that describe a table, from among all those of a command."""
    from ..inputs import one_of
    from ..io.table import Expect

    told = {name: value for name, value in given.items() if name in Expect.__dataclass_fields__}
    if told.get("decimal"):
        one_of("--decimal", told["decimal"], (".", ","))
    if told.get("variable"):
        told["variable"] = told["variable"].rpartition(",")[2]
    return Expect(**told)


def open_cues(
    path: str,
    memory: Any,
    header: bool | None,
    row_names: bool | None,
    variable: str | None,
    **more: Any,
) -> tuple[Any, Any, bool]:
    """All the cues as rows, where the memory's entries are among them, and if they were columns."""
    from ..io.table import Table
    from .tables import Cues

    given = {"header": header, "row_names": row_names, "variable": variable, **more}
    cues = Cues(path, memory, expected(given))
    return Table.joined(cues), cues.order, cues.is_transposed


def check_output(out: str | Path, *inputs: str | Path | None) -> None:
    from ..io import table_output

    table_output.check_output(out)
    for source in inputs:
        if source and Path(out).is_file() and Path(source).is_file() and Path(out).samefile(source):
            raise InputError(
                f"the output {out} would overwrite the input {source}; name another file"
            )
