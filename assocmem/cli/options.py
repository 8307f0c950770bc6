"""Options that several commands share, and their translation for the library."""

from __future__ import annotations

import json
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
Variable = Annotated[str | None, typer.Option(help="Which array of a .mat or .npz file to read.")]
ProtocolName = Annotated[
    str | None,
    typer.Option(
        "--protocol",
        help="ist, bregman, fista, vamp, mixturevamp, gated, spiking, bp, expander, vote "
        "or FILE.py:CLASS.",
    ),
]
Constants = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A constant of the protocol: step=0.5."),
]
Faults = Annotated[
    list[str] | None,
    typer.Option("--hardware", metavar="NAME=VALUE", help="A hardware fault: drop=0.05."),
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
    """Comma-separated values, among which start:stop:step is a range that includes its end."""
    if text is None:
        return None
    values: list[Any] = []
    for part in text.split(","):
        ends = [value_of(end) for end in part.split(":")]
        if len(ends) in (2, 3) and all(isinstance(end, int | float) for end in ends):
            start, stop, step = [*ends, 1][:3]
            if step <= 0 or not 0 <= (stop - start) / step < 1e5:
                raise InputError(f"a range must rise, in at most 100,000 steps, got {part}")
            values += [
                round(start + i * step, 12) for i in range(int((stop - start) / step + 1e-9) + 1)
            ]
        else:
            values.append(value_of(part))
    return values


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
    constants = {k: values_of(v) if "," in v else value_of(v) for k, v in pairs(settings).items()}
    return None if name is None else protocol_named(name, constants)


def hardware_from(settings: list[str] | None) -> Any:
    from ..hardware import Hardware
    from ..inputs import one_of

    faults = {name: value_of(value) for name, value in pairs(settings).items()}
    for name in faults:
        one_of("--hardware", name, Hardware.__dataclass_fields__)
    return Hardware(**faults)


def open_memory(path: str) -> Any:
    from ..api import load
    from ..graph import Graph
    from ..io.container import is_container
    from ..memory.constraints import Memory

    if not is_container(path):
        return Memory(Graph.read(path))
    if not hasattr(saved := load(path), "recall"):
        raise InputError(f"{path} holds a trace, where a memory is needed")
    return saved


def open_cues(
    path: str, memory: Any, header: bool | None, row_names: bool | None, variable: str | None
) -> tuple[Any, Any, bool]:
    """The cues as rows, where the memory's entries are among them, and if they were a column."""
    from ..cues import column_order
    from ..io.table import Expect
    from ..io.table_files import read_table

    table = read_table(path, Expect(header, row_names, memory.size, memory.labels), variable)
    upright = table.values.shape == (memory.size, 1)
    table = table.transposed() if upright else table
    count, width = table.values.shape
    if width != memory.size:
        fix = (
            "transpose it" if count == memory.size else "check the memory, --header and --row-names"
        )
        raise InputError(
            f"{path} must have cues of {memory.size} entries, got {count} x {width}; {fix}"
        )
    return table, column_order(table.header, memory.labels) or slice(None), upright


def check_output(out: str | Path, *inputs: str | Path | None) -> None:
    from ..io import table_files

    table_files.check_output(out)
    for source in inputs:
        if source and Path(out).is_file() and Path(source).is_file() and Path(out).samefile(source):
            raise InputError(
                f"the output {out} would overwrite the input {source}; name another file"
            )
