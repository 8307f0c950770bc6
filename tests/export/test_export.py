import graphlib
import sys
from types import ModuleType

import nir
import numpy as np
import pytest

import assocmem as am


def run_nir(graph):
    """Euler steps of NIR's own equations. Yields each node's output, step by step."""
    dt, nodes = graph.metadata["dt"], graph.nodes
    sources = {name: [a for a, b in graph.edges if b == name] for name in nodes}
    delays = [name for name in nodes if isinstance(nodes[name], nir.Delay)]
    assert all(np.all(nodes[name].delay == dt) for name in delays)
    order = [*graphlib.TopologicalSorter(sources | dict.fromkeys(delays, ())).static_order()]
    before = {name: np.zeros(node.output_type["output"]) for name, node in nodes.items()}
    for _ in range(graph.metadata["steps"]):
        now = {}
        for name in order:
            node, v = nodes[name], before[name]
            x = sum((before if name in delays else now)[source] for source in sources[name])
            match node:
                case nir.Input():
                    x = graph.metadata["input"]
                case nir.Linear():
                    x = node.weight @ x
                case nir.Scale():
                    x = node.scale * x
                case nir.Threshold():
                    x = 1.0 * (x > node.threshold)
                case nir.I():
                    x = v + dt * node.r * x
                case nir.LI():
                    x = v + dt / node.tau * (node.v_leak - v + node.r * x)
                case _:
                    assert isinstance(node, nir.Delay | nir.Output)
            now[name] = x
        yield (before := now)


@pytest.mark.parametrize(("dale", "noise"), [(False, 0.0), (False, 0.02), (True, 0.0)])
def test_the_nir_graph_fires_our_spikes(tmp_path, skewed, dale, noise):
    memory = am.Memory(skewed.B * np.geomspace(0.1, 10, 53)[:, None], noise=noise)
    run = am.simulate(memory, skewed.cue, am.LIF(dale=dale), 1200)
    am.export(run, tmp_path / "network.nir")
    graph = nir.read(tmp_path / "network.nir")
    assert isinstance(graph.nodes["dual"], nir.LI if noise else nir.I)
    steps = list(run_nir(graph))
    for layer, sent in zip(("constraint", "message"), run.trace.sends, strict=True):
        on, off = np.split(np.array([step[f"{layer}_spikes"] for step in steps]), 2, axis=1)
        ours = run.trace[sent][1:]
        assert np.array_equal(on - off, np.tile(ours, 1 + dale)) and np.abs(ours).sum() > 500
    assert np.abs(steps[-1]["output"] - run.estimate).max() < 1e-10
    for name in ("forward_weights", "backward_weights"):
        weights = graph.nodes[name].weight
        assert np.any((weights.min(axis=0) < 0) & (weights.max(axis=0) > 0)) != dale


@pytest.mark.parametrize("protocol", [am.IST(), am.LIF(leak=False), am.LIF(dale=True)])
def test_the_script_holds_the_run_to_the_last_bit(tmp_path, monkeypatch, sparse, protocol):
    """What it does with these numbers is tested in real Brian, by in_brian.py."""
    run = am.simulate(sparse.memory, sparse.cue, protocol, 7, record=am.Record(7, [0], [0]))
    am.export(run, tmp_path / "network.py")
    brian, script = ModuleType("brian2"), {"__name__": "network"}
    brian.second, brian.ms = 1, 1e-3
    monkeypatch.setitem(sys.modules, "brian2", brian)
    exec((tmp_path / "network.py").read_text(), script)
    (i, j, forward, backward), B = script["edges"](), np.zeros_like(sparse.B)
    B[i, j] = forward
    assert np.array_equal(B, sparse.B) and np.array_equal(forward, backward)
    assert np.array_equal(script["columns"](script["CONSTRAINTS"])[0], run.trace.target)
    assert script["STEPS"] == 7


def test_what_a_format_cannot_reproduce_is_refused(tmp_path, dense):
    def run(protocol, cue=dense.cue, **options):
        return am.simulate(dense.memory, cue, protocol, 3, **options)

    class IST(am.IST):
        pass

    changed = am.Simulator(dense.memory, dense.cue, am.LIF()).run(2)
    changed.present(dense.cues[1])
    for given, name, words in [
        (run(am.IST()), "a.txt", r"\.py for a Brian 2 script"),
        (dense.memory, "a.py", "needs a run or its trace"),
        (run(am.IST(), record=False), "a.py", "needs a recorded run"),
        (run(am.IST(), dense.cues), "a.py", r"of_cue\(i\)"),
        (run(am.Bregman()), "a.py", "LIF and IST, got a run of Bregman"),
        (run(IST()), "a.py", "your own IST"),
        (run(am.IST()), "a.nir", "made for LIF"),
        (run(am.LIF(refractory=0.002)), "a.nir", "no refractory time"),
        (run(am.IST(), hardware=am.Hardware(node_noise=0.1)), "a.py", "node_noise"),
        (changed, "a.py", "present or kill"),
        (run(am.IST()), "nowhere/a.py", "does not exist"),
    ]:
        with pytest.raises(am.InputError, match=words):
            am.export(given, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_importing_the_package_leaves_the_function_in_place(python):
    code = "import assocmem.export.brian, assocmem as am; print(am.export.__code__.co_name)"
    assert python("-c", code) == "export\n"
