"""Commands that learn and recall."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from . import options as o


class Contents(StrEnum):
    examples = "examples"
    graph = "graph"
    dictionary = "dictionary"


def learn(
    examples: Annotated[str, typer.Argument(help="A table with one example a row; - for stdin.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The memory to write, as .npz.")],
    rank: o.Rank = None,
    header: o.Header = None,
    row_names: o.RowNames = None,
    variable: o.Variable = None,
    transpose: o.Transpose = None,
    columns: o.Columns = None,
    skip_columns: o.SkipColumns = None,
    first_line: o.FirstLine = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    fan_in: Annotated[
        int | None, typer.Option(help="Learn a sparse graph: the most edges of a constraint.")
    ] = None,
    local: Annotated[bool, typer.Option("--local", help="Learn by the Hebbian rule.")] = False,
    low_coherence: Annotated[
        bool, typer.Option("--low-coherence", help="Use Algorithm 1.")
    ] = False,
    atoms: Annotated[int | None, typer.Option(help="Learn a dictionary of this size.")] = None,
    sparsity: Annotated[int | None, typer.Option(help="Atoms in each example.")] = None,
    alphabet: o.Alphabet = None,
    holds: Annotated[
        Contents, typer.Option(help="Save a ready B, or a dictionary with one atom a column.")
    ] = Contents.examples,
    seed: o.Seed = 0,
) -> None:
    """Learn a memory from examples."""
    import assocmem as am

    from ..io.graphs import format_of, read_graph
    from ..io.table_files import read_complete
    from .tables import read_examples, say_what_was_read

    o.check_output(out, examples)
    expect, values = o.expected(locals()), o.values_of(alphabet)
    sparse_coding = atoms is not None or holds == Contents.dictionary
    ready = holds != Contents.examples or format_of(examples)
    if (rank is not None or fan_in is not None or local or low_coherence) and (
        sparse_coding or ready
    ):
        raise InputError(
            "--rank, --fan-in, --local and --low-coherence are for learning constraints"
        )
    if (sparsity is not None or values) and not sparse_coding:
        raise InputError("--sparsity and --alphabet are for a dictionary; add --atoms")
    memory: Any
    if ready:
        weights, messages, constraints = read_graph(examples, variable, expect)
        graph = am.Graph(weights, message_labels=messages, constraint_labels=constraints)
        memory = am.DictionaryMemory(graph, values, sparsity) if sparse_coding else am.Memory(graph)
    else:
        table = (read_examples if atoms is None else read_complete)(examples, expect)
        if atoms is not None:
            say_what_was_read(table, len(table.values), 0)
        common: dict[str, Any] = {"labels": table.header, "seed": seed}
        if atoms is None:
            method: Any = "local" if local else "svd"
            memory = am.learn(
                table.values,
                rank,
                fan_in=fan_in,
                method=method,
                low_coherence=low_coherence,
                **common,
            )
        else:
            memory = am.learn_dictionary(table.values, atoms, sparsity, alphabet=values, **common)
    memory.save(out)
    print(memory)


def recall(
    memory: o.MemoryFile,
    cues: Annotated[
        str, typer.Argument(help="One cue a row; an empty cell is missing; - for stdin.")
    ],
    out: Annotated[str, typer.Option("--out", "-o", help="The messages; - for stdout.")] = "-",
    report: Annotated[
        Path | None, typer.Option(help="Also write each cue's status and changes here.")
    ] = None,
    header: o.Header = None,
    row_names: o.RowNames = None,
    variable: o.Variable = None,
    transpose: o.Transpose = None,
    columns: o.Columns = None,
    skip_columns: o.SkipColumns = None,
    first_line: o.FirstLine = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    protocol: o.ProtocolName = None,
    constants: o.Constants = None,
    hardware: o.Faults = None,
    alphabet: o.Alphabet = None,
    noise: Annotated[float | None, typer.Option(help="Its size, for a dictionary.")] = None,
    rounds: Annotated[int | None, typer.Option(help="The most rounds for one cue.")] = None,
    fill_only: Annotated[bool, typer.Option("--fill-only", help="Change no known entry.")] = False,
    seed: o.Seed = 0,
) -> None:
    """Recall the stored messages from corrupted cues."""
    import numpy as np

    from ..io.arrays import SUFFIXES
    from ..io.table_output import table_writer
    from ..progress import progress_bar
    from .report import Tally, cue_names, report_on
    from .tables import Cues, say_what_was_read

    o.check_output(out, memory, cues)
    if report:
        o.check_output(report, memory, cues)
        if report.resolve() == Path(out).resolve():
            raise InputError(f"--report and --out must be different files, got {out} for both")
        if report.suffix.lower() in SUFFIXES:
            raise InputError(f"a report holds text, so it cannot be {report.suffix}; use .csv")
    expect = o.expected(locals())
    stored = o.open_memory(memory, variable)
    own, foreign = ("noise", alphabet) if hasattr(stored, "dictionary") else ("alphabet", noise)
    if foreign is not None:
        raise InputError(f"this kind of memory takes --{own}, and not the other")
    if fill_only and own == "noise":
        raise InputError("--fill-only is for constraint memories; a dictionary changes every entry")
    settings = {
        "protocol": o.protocol_from(protocol, constants),
        "hardware": o.hardware_from(hardware),
        "rounds": rounds,
        "seed": seed,
        own: noise if own == "noise" else o.values_of(alphabet),
    } | ({"fill_only": True} if fill_only else {})
    source, tally = Cues(cues, stored, expect), Tally()
    with (
        table_writer(str(report)) if report else nullcontext() as write_report,
        table_writer(out) as write,
        progress_bar("recalling"),
    ):
        draws_by_cue = hardware or ".py:" in (protocol or "")
        for block in source.copies_together() if draws_by_cue else source:
            result = stored.recall(block.values[:, source.order], **settings)
            recalled = replace(block, values=np.empty(block.values.shape))
            recalled.values[:, source.order] = result.message
            write(recalled.transposed() if source.is_transposed else recalled)
            names = cue_names(block, tally.count, source.is_transposed)
            if write_report:
                entries = np.array(block.header or [str(j + 1) for j in range(stored.size)])
                write_report(report_on(result, names, entries[source.order].tolist()))
            tally.add(block, names, result)
    say_what_was_read(block, tally.count, tally.missing)
    tally.say()
    raise typer.Exit(int(tally.failed > 0))
