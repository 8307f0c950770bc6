"""Commands that make and read traces."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from . import options as o

TraceFile = Annotated[Path, typer.Argument(help="A trace from `assocmem simulate`.")]


def simulate(
    memory: o.MemoryFile,
    cue: Annotated[str, typer.Argument(help="A cue, as a row or a column; - for stdin.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The trace to write, as .npz.")],
    protocol: o.ProtocolName = "ist",
    constants: o.Constants = None,
    hardware: o.Faults = None,
    rounds: Annotated[int | None, typer.Option(help="Default: until it settles.")] = None,
    average: Annotated[int, typer.Option(help="Give the mean of so many last rounds.")] = 0,
    stride: Annotated[int, typer.Option(help="Record every so many rounds.")] = 1,
    header: o.Header = None,
    row_names: o.RowNames = None,
    variable: o.Variable = None,
    transpose: o.Transpose = None,
    columns: o.Columns = None,
    skip_columns: o.SkipColumns = None,
    first_line: o.FirstLine = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    seed: o.Seed = 0,
) -> None:
    """Run a protocol node by node, and record every state."""
    import assocmem as am

    o.check_output(out, memory, cue)
    stored = o.open_memory(memory, variable)
    chosen: dict[str, Any] = {
        "transpose": transpose,
        "columns": columns,
        "skip_columns": skip_columns,
    }
    text: dict[str, Any] = {"first_line": first_line, "decimal": decimal, "encoding": encoding}
    table, order, _ = o.open_cues(cue, stored, header, row_names, variable, **chosen, **text)
    cues = table.values[:, order]
    run = am.simulate(
        stored,
        cues[0] if len(cues) == 1 else cues,
        o.protocol_from(protocol, constants),
        rounds,
        average=average,
        hardware=o.hardware_from(hardware),
        seed=seed,
        record=am.Record(stride),
    )
    assert run.trace
    run.trace.save(out)
    print(run)
    raise typer.Exit(int(bool(run.note)))


def _open_trace(path: Path) -> Any:
    import assocmem as am

    if not isinstance(trace := am.load(path), am.Trace):
        raise InputError(f"{path} holds a memory; make a trace with `assocmem simulate`")
    return trace


def check(
    trace: TraceFile,
    tolerance: Annotated[
        float | None, typer.Option(help="The largest relative deviation.  [default: 1e-10]")
    ] = None,
) -> None:
    """Compare a trace with the matrix form."""
    import assocmem as am

    result = am.check(_open_trace(trace), tolerance)
    print(result)
    raise typer.Exit(int(not result.ok))


def animate(
    trace: TraceFile,
    out: Annotated[Path, typer.Option("--out", "-o", help="A .gif, .mp4 or .html file.")],
    truth: Annotated[str | None, typer.Option(help="A file with the stored message.")] = None,
    shape: Annotated[str | None, typer.Option(help="Show messages as images: 28x28.")] = None,
    cue: Annotated[int, typer.Option(help="Which cue of a batch, from 1.")] = 1,
    frames: Annotated[int, typer.Option(help="The most frames in a GIF or MP4.")] = 120,
    fps: Annotated[float, typer.Option(help="Frames a second.")] = 10,
    size: Annotated[str, typer.Option(help="Of a GIF or MP4, up to 1920x1080.")] = "1120x700",
    panels: Annotated[
        str | None,
        typer.Option(help="Of a GIF or MP4: message,curves,graph,potentials, or a state's name."),
    ] = None,
    megabytes: Annotated[float, typer.Option(help="The size that a page aims to stay under.")] = 10,
) -> None:
    """Draw a trace as an animation or an interactive page."""
    from types import SimpleNamespace

    import assocmem as am

    from ..inputs import whole

    o.check_output(out, trace, truth)
    recorded = _open_trace(trace)
    count = len(recorded.cue) if recorded.is_batch else 1
    recorded = recorded.of_cue(whole("--cue", cue, 1, count) - 1)
    message = None
    if truth:
        graph = recorded.graph
        labels = graph.constraint_labels if recorded.kind == "dictionary" else graph.message_labels
        entries = SimpleNamespace(size=len(recorded.cue), labels=labels)
        table, order, _ = o.open_cues(truth, entries, None, None, None)
        rows = table.values[:, order]
        is_stream = recorded.presented is not None and count == 1
        message = rows if is_stream else rows[min(cue, len(rows)) - 1]
    animation = am.animate(
        recorded,
        out,
        truth=message,
        shape=_pair("--shape", shape, "28x28") if shape else None,
        frames=frames,
        fps=fps,
        size=_pair("--size", size, "1280x720"),
        panels=None if panels is None else [name.strip() for name in panels.split(",")],
        megabytes=megabytes,
    )
    print(animation.ending)
    print(f"wrote {out}")


def _pair(option: str, text: str, example: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)[x,](\d+)", text)):
        raise InputError(f"{option} must look like {example}, got {text!r}")
    return int(found[1]), int(found[2])
