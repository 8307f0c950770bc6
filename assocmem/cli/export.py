"""The command that writes a run's network for other tools."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from .traces import TraceFile, _open_trace


def export(
    trace: TraceFile,
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", help="A .py file for Brian 2, a .nir file, or a folder for test vectors."
        ),
    ],
    cue: Annotated[int, typer.Option(help="Which cue of a batch, from 1.")] = 1,
) -> None:
    """Write the network of a trace for another simulator."""
    import assocmem as am

    from ..inputs import whole

    recorded = _open_trace(trace)
    whole("--cue", cue, 1, len(recorded.cue) if recorded.is_batch else 1)
    am.export(recorded.of_cue(cue - 1), out)
    print(f"wrote {out}")
