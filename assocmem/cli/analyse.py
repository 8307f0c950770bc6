"""Commands that answer questions about a memory or a protocol."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from . import options as o


def info(
    file: Annotated[str, typer.Argument(help="Examples, a saved memory or trace, or a graph.")],
    rank: o.Rank = None,
    noise: Annotated[float, typer.Option(help="Its size, for a dictionary's condition.")] = 0.1,
    header: o.Header = None,
    row_names: o.RowNames = None,
    variable: o.Variable = None,
    transpose: o.Transpose = None,
    columns: o.Columns = None,
    skip_columns: o.SkipColumns = None,
    first_line: o.FirstLine = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
) -> None:
    """Does my data suit this? Spectrum, rank, noise, weak entries and errors corrected."""
    import assocmem as am

    from ..io.container import is_container
    from ..io.graphs import format_of
    from .tables import read_examples

    if is_container(file) or format_of(file):
        source, labels = am.load(file) if is_container(file) else o.open_memory(file), None
        if not isinstance(source, am.Memory):
            print(source)
            if (
                isinstance(source, am.DictionaryMemory)
                and source.alphabet is not None
                and source.sparsity
            ):
                print(f"At noise {noise:g}:", source.condition(noise))
            return
    else:
        table = read_examples(file, o.expected(locals()))
        source, labels = table.values, table.header
    print(report := am.info(source, rank, labels=labels))
    raise typer.Exit(int(not report.suitable))


def audit(
    memory: o.MemoryFile,
    protocol: o.ProtocolName = "ist",
    constants: o.Constants = None,
    variable: o.Variable = None,
    as_json: o.Json = False,
) -> None:
    """Measure whether a protocol is local, and list all that it needs globally."""
    import assocmem as am

    report = am.audit(o.protocol_from(protocol, constants), o.open_memory(memory, variable))
    print(report.to_json() if as_json else report)


def certify(
    memory: o.MemoryFile,
    seconds: Annotated[float, typer.Option(help="The time budget.")] = 10,
    witness: Annotated[Path | None, typer.Option(help="Write the defeating error here.")] = None,
    variable: o.Variable = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Prove how many errors a memory corrects, whatever an adversary does."""
    import assocmem as am

    from ..io.table import Table
    from ..io.table_output import write_table

    if witness:
        o.check_output(witness, memory)
    stored = o.open_memory(memory, variable)
    certificate = am.certify(stored, seconds, seed=seed)
    if witness and certificate.witness is not None:
        error = certificate.witness * (1.0 if stored.scale is None else stored.scale)
        write_table(witness, Table(error[None], stored.labels and list(map(str, stored.labels))))
    print(certificate.to_json() if as_json else certificate)


def _values(text: str) -> Any:
    return typer.Option(metavar="LIST", help=text)


def sweep(
    k: Annotated[str, _values("Wrong entries: 100,200 or 100:300:20.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV to write, or to resume.")],
    n: Annotated[str | None, _values("Message nodes.  [default: 1000]")] = None,
    m: Annotated[str | None, _values("Constraint nodes.  [default: n/2]")] = None,
    protocol: Annotated[str, _values("default, ist, bregman, ...")] = "default",
    model: Annotated[str | None, _values("gaussian, bernoulli, hadamard, dct or sparse.")] = None,
    errors: Annotated[str, _values("discrete, gaussian or mixed.")] = "discrete",
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIST", help="Any other setting, fault or constant: drop=0,0.2."),
    ] = None,
    memory: Annotated[str | None, typer.Option(help="Use this memory's graph.")] = None,
    variable: o.Variable = None,
    trials: int = 50,
    plot: Annotated[Path | None, typer.Option(help="The picture.  [default: OUT as .png]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on Dask.")] = None,
    seed: o.Seed = 0,
) -> None:
    """Measure failure rates over a grid of settings."""
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure

    import assocmem as am

    from ..inputs import one_of
    from ..io.files import replacing

    plot = plot or out.with_suffix(".png")
    one_of("the plot's suffix", plot.suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes())
    for path in (out, plot):
        o.check_output(path, memory)
    given = {"k": k, "n": n, "m": m, "protocol": protocol, "model": model, "errors": errors}
    lists = {name: o.values_of(text) for name, text in (given | o.pairs(vary)).items() if text}
    settings: dict[str, Any] = {"trials": trials, "seed": seed} | lists
    result = am.sweep(
        o.open_memory(memory, variable) if memory else None,
        out=out,
        scheduler=scheduler,
        **settings,
    )
    figure = Figure((7, 4.2), dpi=130, layout="constrained")
    am.plot.sweep(result, ax=figure.subplots())
    with replacing(plot) as partial:
        figure.savefig(partial)
    print(result)
    o.say(f"wrote {out} and {plot}")
