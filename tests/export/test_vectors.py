import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import assocmem as am

GRAPH = am.datasets.regular_graph(40, 20, 4, seed=0)
CUE = am.datasets.graph_messages(GRAPH, 1, seed=1)[0] + am.datasets.errors(40, 3, seed=2)
NARROW = am.Hardware(integer=True, weight_bits=11, message_bits=9, state_bits=14)


def formats_in(folder):
    rows = re.findall(
        r"^\| (.+?) \|.* (\d+) \| (-?\d+) \|$", (folder / "formats.md").read_text(), re.M
    )
    return {name: (int(bits), int(exponent)) for name, bits, exponent in rows}


@pytest.mark.parametrize(
    "protocol", [am.IST(), am.Bregman(), am.Expander(), am.LIF(), am.LIF(dale=True)], ids=repr
)
def test_both_kinds_of_file_hold_the_run(protocol, tmp_path):
    trace = am.simulate(GRAPH, CUE, protocol, 60, hardware=NARROW).trace
    am.export(trace, tmp_path / "vectors")
    formats, read = formats_in(tmp_path / "vectors"), {}
    for file in (tmp_path / "vectors").glob("*.csv"):
        levels, (bits, exponent) = np.loadtxt(file, int, delimiter=","), formats[file.stem]
        words = np.array([int(word, 16) for word in file.with_suffix(".hex").read_text().split()])
        assert np.array_equal(words - (words >> (bits - 1) << bits), levels.ravel())
        read[file.stem] = levels * 2.0**exponent
    weights = np.zeros(GRAPH.shape)
    weights[read.pop("edge_constraint").astype(int), read.pop("edge_message").astype(int)] = (
        read.pop("edge_weight")
    )
    assert np.array_equal(weights, trace.built[0].matrix())
    assert np.abs(read.pop("cue") - CUE).max() <= 2.0 ** (formats["cue"][1] - 1)
    assert {"target", "estimate_off_i" if getattr(protocol, "dale", False) else "estimate"} < set(
        read
    )
    for name, values in read.items():
        assert np.array_equal(values, {**trace.constants, **trace.states}[name]), name


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize("hardware", [NARROW, am.Hardware(integer=True, full_scale=2)], ids=repr)
def test_verilog_repeats_ist_from_the_note(hardware, tmp_path):
    run = am.simulate(GRAPH, np.append(np.nan, CUE[1:]), am.IST(), 50, hardware=hardware)
    am.export(run, tmp_path)
    sizes = {"M": 20, "N": 40, "ROUNDS": 50, "EDGES": run.trace.built[0].edge_count}
    for name, (bits, exponent) in formats_in(tmp_path).items():
        word = "_".join(re.findall(r"\w+", name))
        sizes |= {f"B_{word}": bits, f"E_{word}": exponent}
    lines = [f"localparam {name} = {value};" for name, value in sizes.items()]
    (tmp_path / "parameters.vh").write_text("\n".join(lines))

    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    output("iverilog", "-o", "ist", Path(__file__).with_name("ist.v"))
    assert output("vvp", "ist") == "5000 compared, 0 wrong\n"
    *words, last = (tmp_path / "estimate.hex").read_text().split()
    (tmp_path / "estimate.hex").write_text("\n".join([*words, f"{int(last, 16) ^ 1:x}"]))
    assert output("vvp", "ist") == "5000 compared, 1 wrong\n"


def test_what_cannot_be_written_is_refused(tmp_path):
    for options, cause in [
        ({}, r"Hardware\(integer=True\)"),
        ({"hardware": am.Hardware(integer=True, delay=1)}, "delay"),
        ({"hardware": NARROW, "record": am.Record(stride=2)}, "every round"),
    ]:
        with pytest.raises(am.InputError, match=cause):
            am.export(am.simulate(GRAPH, CUE, rounds=4, **options), tmp_path / "new")
    assert not any(tmp_path.iterdir())
    run = am.simulate(GRAPH, CUE, rounds=4, hardware=NARROW)
    am.export(run, tmp_path / "again")
    am.export(run, tmp_path / "again")
    (tmp_path / "cue.csv").write_text("mine")
    with pytest.raises(am.InputError, match="other files"):
        am.export(run, tmp_path)
    assert (tmp_path / "cue.csv").read_text() == "mine"
