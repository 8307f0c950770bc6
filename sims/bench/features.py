"""Every other feature, small and large, through the library and the commands. No peer runs here.

A case prepares its inputs in the current folder, and returns the work as a function and as a
command line. The large sizes have about ten times the usual edges, examples or cues.
"""

import contextlib
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse

import assocmem as am
from assocmem import datasets
from assocmem.io.table import Table
from assocmem.io.table_files import read_table
from assocmem.io.table_output import write_table

from .overheads import command
from .timing import duration, timed


def saved(memory, cues):
    memory.save("m.npz")
    write_table("y.csv", Table(np.atleast_2d(cues)))
    return memory, cues


def problem(n, m=None, k=None, count=1):
    memory = am.Memory(datasets.subspace(n, m or n // 2, seed=0).constraints)
    errors = datasets.errors(n, k or n // 10, count=count, seed=2)
    return saved(memory, (datasets.graph_messages(memory.graph, count, 1) + errors).squeeze())


def recall(n, m, k, cues=1):
    memory, cues = problem(n, m, k, cues)
    return lambda: memory.recall(cues), "recall m.npz y.csv -o o.csv"


def irregular(n):
    rng = np.random.default_rng(0)
    columns = np.repeat(np.arange(n), rng.integers(4, 16, n))
    edges = rng.standard_normal(len(columns)), (rng.integers(n // 2, size=len(columns)), columns)
    graph = scipy.sparse.coo_array(edges)
    memory, cue = saved(am.Memory(graph), datasets.errors(n, n // 25, seed=0))
    return lambda: memory.recall(cue), "recall m.npz y.csv -o o.csv"


def simulate(n, **faults):
    memory, cue = problem(n)
    options = "".join(f" --hardware {name}={value}" for name, value in faults.items())
    return (
        lambda: am.simulate(memory, cue, rounds=100, hardware=am.Hardware(**faults)),
        "simulate m.npz y.csv -o t.npz --rounds 100" + options,
    )


def learn(n, examples, noise=0.0):
    messages = datasets.subspace(n, n - n // 5, seed=0).messages(examples, 1)
    rows = np.random.default_rng(0).normal(messages, noise)
    write_table("x.csv", Table(rows))
    return lambda: am.learn(rows), "learn x.csv -o l.npz"


def atoms_and_codes(n, count):
    atoms = np.random.default_rng(1).standard_normal((2 * n, n))
    return atoms, datasets.sparse_codes(2 * n, 4, count, seed=0) @ atoms


def learn_dictionary(n, examples):
    rows = atoms_and_codes(n, examples)[1]
    write_table("x.csv", Table(rows))
    line = f"learn x.csv -o l.npz --atoms {2 * n} --sparsity 4"
    return lambda: am.learn_dictionary(rows, 2 * n, 4), line


def dictionary_recall(n, cues):
    atoms, rows = atoms_and_codes(n, cues)
    memory, cues = saved(am.DictionaryMemory(atoms.T), np.random.default_rng(2).normal(rows, 0.3))
    return lambda: memory.recall(cues), "recall m.npz y.csv -o o.csv"


def on_memory(work, line, n):
    return partial(work, problem(n)[0]), line


def on_trace(work, line, n):
    trace = am.simulate(*problem(n), rounds=100).trace
    trace.save("t.npz")
    return partial(work, trace), line


def sweep(n):
    counts = [n // 10, n // 5, n // 4]
    line = f"sweep --n {n} --k {','.join(map(str, counts))} -o s.csv"
    return lambda: am.sweep(n=n, k=counts), line


def networkx(n):
    graph = datasets.regular_graph(n, n // 2, seed=0)
    return lambda: am.Graph.from_networkx(graph.to_networkx()), None


def save_and_load(n):
    memory = problem(n)[0]
    return lambda: (memory.save("m.npz"), am.load("m.npz")), None


def text_table(work, rows):
    table = Table(np.random.default_rng(0).standard_normal((rows, 100)))
    write_table("t.csv", table)
    return partial(work, table), None


def learn_sparse(n):
    graph = datasets.regular_graph(n, n // 2, 6, "signs", seed=0)
    rows = datasets.graph_messages(graph, 300, seed=1)
    write_table("x.csv", Table(rows))
    return lambda: am.learn(rows, fan_in=20), "learn x.csv -o l.npz --fan-in 20"


def on_sparse_graph(protocol, rounds, n, **faults):
    graph = datasets.regular_graph(n, n // 2, 6, "signs", seed=0)
    memory, cue = saved(am.Memory(graph), datasets.errors(n, n // 10, seed=2))
    options = "".join(f" --hardware {name}={value}" for name, value in faults.items())
    return (
        lambda: am.simulate(memory, cue, protocol, rounds, hardware=am.Hardware(**faults)),
        f"simulate m.npz y.csv -o t.npz --rounds {rounds} --protocol {protocol.name}{options}",
    )


def export(name, protocol, n, **faults):
    run = on_sparse_graph(protocol, 20, n, **faults)[0]()
    run.trace.save("t.npz")
    return lambda: am.export(run, name), f"export t.npz -o {name}"


def stream(protocol, count, rounds, n):
    memory, cues = problem(n, count=count)
    return lambda: am.Simulator(memory, cues[0], protocol, record=False).stream(cues, rounds), None


def prune(n):
    memory, cue = problem(n)
    hardware = am.Hardware(prune=0.4)
    return (
        lambda: am.simulate(memory.graph.matrix(), cue, rounds=1, hardware=hardware),
        "simulate m.npz y.csv -o t.npz --rounds 1 --hardware prune=0.4",
    )


def animation(name):
    return partial(on_trace, partial(am.animate, path=name), f"animate t.npz -o {name}")


SIZES = (331,), (3001,)
CASES = {
    "Recall, m = 0.1 n (n, m, k)": (recall, (997, 100, 10), (3001, 300, 30)),
    "Recall, m = 0.95 n (n, m, k)": (recall, (997, 947, 250), (3001, 2851, 750)),
    "Recall, few or many errors (n, m, k)": (recall, (1000, 500, 10), (1000, 500, 250)),
    "Recall past capacity (n, m, k)": (recall, (101, 50, 45), (1000, 500, 400)),
    "Recall of a few cues (n, m, k, cues)": (recall, (1000, 500, 100, 2), (1000, 500, 100, 10)),
    "Recall of a batch (n, m, k, cues)": (recall, (331, 165, 33, 100), (997, 498, 99, 10_000)),
    "Recall, sparse, degrees 4 to 15 (n)": (irregular, (20_011,), (200_003,)),
    "100 rounds, recorded (n)": (simulate, *SIZES),
    "The same with three faults (n)": (partial(simulate, drop=0.1, weight_bits=8, delay=1), *SIZES),
    "100 rounds of BP, recorded (n)": (partial(on_sparse_graph, am.BP(), 100), (997,), (9973,)),
    "500 steps of LIF, recorded (n)": (partial(on_sparse_graph, am.LIF(), 500), (997,), (9973,)),
    "100 integer rounds, recorded (n)": (
        partial(on_sparse_graph, am.Bregman(), 100, integer=True),
        (997,),
        (9973,),
    ),
    "Export to Brian 2 (n)": (partial(export, "net.py", am.LIF()), (997,), (9973,)),
    "Test vectors of 20 rounds (n)": (
        partial(export, "vectors", am.IST(), integer=True),
        (997,),
        (9973,),
    ),
    "A stream of 100 cues, 50 rounds each (n)": (
        partial(stream, am.Bregman(), 100, 50),
        (101,),
        (331,),
    ),
    "`Hebbian` on 2,000 examples (n)": (partial(stream, am.Hebbian(), 2000, 2), (101,), (331,)),
    "Pruning and its refit (n)": (prune, (331,), (997,)),
    "`check` of 100 rounds (n)": (partial(on_trace, am.check, "check t.npz"), *SIZES),
    "GIF of 100 rounds (n)": (animation("a.gif"), *SIZES),
    "HTML of 100 rounds (n)": (animation("a.html"), *SIZES),
    "`learn`, exact (n, examples)": (learn, (101, 300), (3001, 3500)),
    "`learn`, noisy (n, examples, noise)": (learn, (101, 10_000, 0.3), (1009, 10_000, 0.3)),
    "`learn`, sparse, from 300 examples (n)": (learn_sparse, (400,), (4000,)),
    "A dictionary of 2n atoms (n, examples)": (learn_dictionary, (61, 8000), (251, 30_000)),
    "Dictionary recall (n, cues)": (dictionary_recall, (61, 1), (251, 1000)),
    "`audit` (n)": (partial(on_memory, partial(am.audit, am.IST()), "audit m.npz"), *SIZES),
    "`certify`, 3 s budget (n)": (
        partial(on_memory, partial(am.certify, seconds=3), "certify m.npz --seconds 3"),
        *SIZES,
    ),
    "`info` (n)": (partial(on_memory, am.info, "info m.npz"), *SIZES),
    "`sweep`, 3 points of 50 trials (n)": (sweep, *SIZES),
    "Saving and loading a memory (n)": (save_and_load, *SIZES),
    "networkx and back, degree 6 (n)": (networkx, (10_007,), (100_003,)),
    "Reading CSV, 100 columns (rows)": (
        partial(text_table, lambda _: read_table("t.csv")),
        (3000,),
        (30_000,),
    ),
    "Writing CSV, 100 columns (rows)": (
        partial(text_table, partial(write_table, "t.csv")),
        (3000,),
        (30_000,),
    ),
}


def best(work):
    time.sleep(0.25)  # lets the threads of the preparation stop spinning
    first = timed(work)[0]
    return min(first, *(timed(work)[0] for _ in range(1 if first > 0.3 else 9)))


def run_command(line):
    Path("s.csv").unlink(missing_ok=True)  # or a sweep would only resume
    command("-m", "assocmem", *line.split())


def run() -> None:
    print(
        "\n| Feature | Small | Library | Command | Large | Library | Command |\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for title, (prepare, *sizes) in CASES.items():
            cells = []
            for size in sizes:
                work, line = prepare(*size)
                cells += [", ".join(map(str, size)), duration(best(work))]
                cells.append(duration(best(partial(run_command, line))) if line else "")
            print(f"| {title} | {' | '.join(cells)} |", flush=True)
