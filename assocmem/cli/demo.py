"""The whole job once, on data made for it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

_ENTRIES, _CONSTRAINTS, _WRONG = 32, 20, 3


def demo(out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("demo")) -> None:
    """Learn, recall node by node, check and animate, on a small example."""
    import numpy as np

    import assocmem as am

    from ..io.table import Table
    from ..io.table_output import write_table

    out.mkdir(parents=True, exist_ok=True)
    messages = am.datasets.subspace(_ENTRIES, _CONSTRAINTS, seed=1).messages(101, seed=2)
    examples, message = messages[:-1], messages[-1]
    memory = am.learn(examples)
    print(f"1. Learned from {len(examples)} examples: rank {memory.rank}, {memory.graph}")

    cue = message + am.datasets.errors(_ENTRIES, _WRONG, seed=4)
    print(f"2. Corrupted a new message at entries {np.flatnonzero(cue != message).tolist()}")

    print("3. Recalling it node by node (the first run compiles the kernels)", flush=True)
    result = memory.recall(cue, protocol=am.Bregman(), record=True)
    assert result.trace
    print(f"   Bregman: {result.status} in {result.rounds} rounds")
    for entry in np.flatnonzero(result.error):
        values = cue[entry], result.message[entry], message[entry]
        print("   entry {:2}: cue {:7.3f}, recalled {:7.3f}, stored {:7.3f}".format(entry, *values))

    checked = am.check(result.trace)
    print(f"4. Checked every round against the matrix form: within {checked.max_deviation:.0e}")

    for name in ("recall.gif", "recall.html"):
        animation = am.animate(result, out / name, truth=message, frames=70)
    print(f"5. Wrote {out / 'recall.gif'} and the interactive {out / 'recall.html'}")
    print(animation.ending)

    write_table(out / "examples.csv", Table(examples))
    write_table(out / "cue.csv", Table(cue[None]))
    memory.save(out / "memory.npz")
    result.trace.save(out / "trace.npz")
    print(f"Next, try: assocmem recall {out / 'memory.npz'} {out / 'cue.csv'}")
    raise typer.Exit(int(not (checked.ok and result.ok)))
