"""LIF against its own exported script, in the Brian 2 that `make bench` installs."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import assocmem as am

from .timing import medians, report

BRIAN = Path(__file__).parents[2] / ".venv" / "brian" / "bin" / "python"
STEPS, TURNS = 10_000, 3
# Brian's time is that of its loop over the steps: no building, code generation or compiling.
DRIVER = """
import sys, brian2, numpy, network
target, times = sys.argv[1], []
brian2.prefs.codegen.target = "cython"
if target == "standalone":
    brian2.set_device("cpp_standalone")
results = network.simulate()
for turn in range(int(sys.argv[2])):
    brian2.device.run() if target == "standalone" else network.simulate()
    times.append(brian2.device._last_run_time)
numpy.savez("results.npz", seconds=numpy.median(times), **results)
"""


def race(name, graph, wrong, target):
    memory, cue = am.Memory(graph), am.datasets.errors(graph.n, wrong, seed=1)
    recorded = am.simulate(memory, cue, am.LIF(), STEPS, record=am.Record(stride=STEPS))

    def verify(name, estimate):
        assert np.abs(estimate - recorded.estimate).max() < 1e-9, name
        assert np.array_equal(estimate.round(), cue), name

    def ours():
        return am.simulate(memory, cue, am.LIF(), STEPS, record=False, threads=1).estimate

    times = medians({"assocmem": ours}, verify, TURNS)
    with tempfile.TemporaryDirectory() as folder:
        am.export(recorded, Path(folder, "network.py"))
        for mode, label, aim in (("cython", "Cython", target), ("standalone", "C++ standalone", 0)):
            subprocess.run([BRIAN, "-c", DRIVER, mode, str(TURNS)], cwd=folder, check=True)
            with np.load(Path(folder, "results.npz")) as theirs:
                verify(mode, theirs["estimate"])
                peer = {f"Brian 2, {label}": float(theirs["seconds"])}
            report(f"LIF step, {name}", times | peer, aim, per=STEPS)


def run() -> None:
    race("dense, n=200", am.Graph(am.datasets.subspace(200, 100, seed=0).constraints), 20, 5)
    race("sparse, n=200", am.datasets.regular_graph(200, 100, 6, "signs", seed=0), 20, 5)
    graph = am.datasets.regular_graph(10_000, 5000, 6, "signs", seed=0)
    race("sparse, n=10,000", graph, 1000, 2)
