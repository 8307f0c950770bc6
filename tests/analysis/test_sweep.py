import importlib
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.stats import binomtest

import assocmem as am
from assocmem.analysis import cluster as clusters
from assocmem.analysis.fingerprint import fingerprint
from assocmem.analysis.trials import wilson_interval

SETTINGS = {"n": 64, "k": [2, 10, 14, 30], "protocol": ["default", "bregman"], "trials": 12}


def test_rates_rise_with_k_and_the_default_leads():
    result = am.sweep(**SETTINGS)
    default, bregman = result["failure_rate"].reshape(2, 4)
    assert default[0] == 0 and default[-1] == 1 and np.all(default <= bregman)
    assert not result["false_ok"].any()
    assert len(am.plot.sweep(result).lines) == 2


def test_faults_and_constants_can_be_swept(dense):
    result = am.sweep(
        dense.memory,
        k=5,
        protocol="fista",
        decay=[0.9, 1],
        weight_bits=[None, 4],
        trials=4,
        rounds=500,
    )
    assert result["failures"].tolist() == [0, 4, 4, 4]
    with pytest.raises(am.InputError, match="got stp"):
        am.sweep(k=1, stp=1)


def test_the_interval_is_wilsons():
    assert np.allclose(
        wilson_interval(3, 50), binomtest(3, 50).proportion_ci(method="wilson"), atol=1e-4
    )


def test_it_resumes_and_never_overwrites_other_data(tmp_path, monkeypatch):
    module, ran = importlib.import_module("assocmem.analysis.sweep"), []
    expected, run_point = am.sweep(**SETTINGS).rows, module.run_point

    def interrupted(point, memory):
        if point["k"] == 30 and not resumed:
            raise KeyboardInterrupt
        ran.append(point)
        return run_point(point, memory)

    monkeypatch.setattr(module, "run_point", interrupted)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        am.sweep(out=tmp_path / "s.csv", **SETTINGS)
    resumed = True
    assert am.sweep(out=tmp_path / "s.csv", **SETTINGS).rows == expected
    assert 8 <= len(ran) <= 9
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    with pytest.raises(am.InputError, match="another sweep or other data"):
        am.sweep(out=tmp_path / "mine.csv", **SETTINGS)


def test_dask_gives_the_same_numbers_though_a_worker_is_killed(tmp_path):
    settings = SETTINGS | {"k": range(20, 32), "trials": 30}
    expected, out, done_at_kill = am.sweep(**settings).rows, tmp_path / "s.csv", []
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:

        def kill_one():
            while not out.exists():
                time.sleep(0.005)
            next(iter(cluster.workers.values())).process.process._process.kill()
            done_at_kill.append(len(out.read_text().splitlines()) - 1)

        threading.Thread(target=kill_one, daemon=True).start()
        assert am.sweep(out=out, scheduler=client.scheduler.address, **settings).rows == expected
    assert 1 <= done_at_kill[0] < len(expected)


SOURCE = """
import assocmem as am

LEVELS = {"threshold": 00.4}

@am.helper
def kept(potential, threshold):
    return potential if abs(potential) > 1 * threshold else 0.0

class Mine(am.Protocol):
    message_state = ("potential", "estimate")
    rate = 0.5

    @staticmethod
    def constraint(state, inbox, own, shared, t):
        return (inbox - own.target,), inbox - own.target, ()

    @staticmethod
    def message(state, inbox, own, shared, t):
        potential = state.potential + shared.rate * (state.estimate - state.potential - inbox)
        estimate = kept(potential, shared.threshold)
        return (potential, estimate), estimate, ()

    def setup(self, problem):
        return am.Setup({"rate": self.rate, **LEVELS}, {"target": problem.target})
"""
SMALL = {"n": 40, "m": 30, "k": 2, "trials": 4}


def in_a_cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["Mine"]()


@pytest.fixture
def ran(monkeypatch):
    """The points that were run."""
    module, points = importlib.import_module("assocmem.analysis.sweep"), []
    run_point = module.run_point
    monkeypatch.setattr(module, "run_point", lambda p, m: points.append(p) or run_point(p, m))
    return points


@pytest.mark.parametrize("in_file", [True, False])
def test_an_edited_protocol_runs_again_and_its_old_rows_stay(tmp_path, ran, in_file):
    def failures(source):
        (tmp_path / "p.py").write_text(source)
        protocol = f"{tmp_path / 'p.py'}:Mine" if in_file else in_a_cell(source)
        return am.sweep(out=tmp_path / "s.csv", protocol=protocol, **SMALL)["failures"][0]

    broken = SOURCE.replace("00.4", "50.0")
    assert [failures(source) for source in (broken, SOURCE, broken, SOURCE)] == [4, 0, 4, 0]
    assert len(ran) == 2 and len((tmp_path / "s.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    "edit", [("1 * threshold", "2 * threshold"), ("rate = 0.5", "rate = 0.6"), (" > ", " < ")]
)
def test_the_fingerprint_sees_helpers_and_constants_but_not_comments(edit):
    first = fingerprint(in_a_cell(SOURCE))
    assert fingerprint(in_a_cell("# a remark\n" + SOURCE)) == first
    assert fingerprint(in_a_cell(SOURCE.replace(*edit))) != first


def test_the_fingerprint_sees_attributes_and_other_modules(tmp_path, monkeypatch):
    one, other = in_a_cell(SOURCE), in_a_cell(SOURCE)
    one.gains, other.gains = np.zeros(5000), np.eye(1, 5000, 2500)[0]  # they print alike
    assert fingerprint(one) != fingerprint(other)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_rates.py").write_text("def rate(): return 0.5")
    protocol = in_a_cell("import my_rates\n" + SOURCE.replace("self.rate", "my_rates.rate()"))
    before = fingerprint(protocol)
    sys.modules.pop("my_rates").rate = lambda: 0.6
    assert fingerprint(protocol) != before


def test_the_fingerprint_is_the_same_in_another_process(tmp_path, python):
    source = SOURCE.replace("class Mine", "@dataclasses.dataclass(frozen=True)\nclass Mine")
    (tmp_path / "p.py").write_text(
        "import dataclasses" + source.replace("rate = 0.5", "rate: float = 0.5; tags = {'a', 'b'}")
    )
    script = (
        "from assocmem.analysis.fingerprint import fingerprint as f;"
        "from assocmem.protocols.catalogue import protocol_named as p;"
        f"print(f(p({str(tmp_path / 'p.py:Mine')!r})))"
    )
    assert python("-c", script, PYTHONHASHSEED="1") == python("-c", script, PYTHONHASHSEED="2")


def test_a_file_without_fingerprints_resumes_only_built_in_protocols(tmp_path, ran):
    lines = [
        "errors,k,m,model,n,protocol,seed,tolerance,trials,failures,failure_rate,low,high,"
        "not_ok,false_ok,median_error,mean_rounds",
        "discrete,2,30,gaussian,40,Mine(),0,0.001,4,3,0.75,0.3,0.9,3,0,1.0,77.0",
        "discrete,2,30,gaussian,40,bregman,0,0.001,4,1,0.25,0.1,0.7,1,0,1e-09,55.0",
    ]
    (out := tmp_path / "s.csv").write_text("\n".join(lines) + "\n")
    result = am.sweep(out=out, protocol=["bregman", in_a_cell(SOURCE)], **SMALL)
    assert result["failures"].tolist() == [1, 0] and len(ran) == 1
    assert set(lines) < set(out.read_text().splitlines())


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"model": "hadamard", "n": [32, 40], "m": 16}, "power of two"),
        ({"model": "sparse", "degree": [3, 31]}, "degree"),
        ({"model": "sparse", "weights": ["ones", "twos"]}, "weights"),
        ({"model": ["gaussian", "sparse"], "protocol": "vamp"}, "orthonormal"),
        ({"rounds": [10, 0]}, "rounds"),
        ({"seed": [0, -1]}, "seed"),
        ({"n": [40, "many"], "m": None}, "n must"),
        ({"burst": [False, "perhaps"]}, "burst"),
        ({"amplitude": [1, 1e200]}, "at most"),
        ({"drop": [0, 2]}, "drop"),
    ],
)
def test_an_impossible_point_is_refused_before_any_is_run(tmp_path, ran, settings, complaint):
    with pytest.raises(am.InputError, match=complaint):
        am.sweep(out=tmp_path / "s.csv", **SMALL | settings)
    assert not ran and not (tmp_path / "s.csv").exists()


def test_a_file_that_is_open_elsewhere_loses_no_point(tmp_path, monkeypatch, ran):
    out, replace = tmp_path / "s.csv", Path.replace

    def as_on_windows(draft, target):
        if target == out:
            raise PermissionError(13, "Access is denied", str(draft))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.warns(UserWarning, match="open in another program, so the sweep is in .*s-2.csv"):
        result = am.sweep(out=out, **SMALL | {"k": [1, 2]})
    assert am.sweep(out=tmp_path / "s-2.csv", **SMALL | {"k": [1, 2]}).rows == result.rows
    assert len(ran) == 2 and [path.name for path in tmp_path.iterdir()] == ["s-2.csv"]


def test_text_stays_text_in_a_spreadsheet_and_still_resumes(tmp_path, monkeypatch, ran):
    monkeypatch.chdir(tmp_path)
    Path("=é.py").write_text("from assocmem import Bregman")
    for _ in range(2):
        am.sweep(out="s.csv", protocol="=é.py:Bregman", **SMALL)
    saved = Path("s.csv").read_text("utf-8")
    assert saved.startswith("\ufeff") and ",'=é.py:Bregman," in saved and len(ran) == 1


def test_dask_gets_a_protocols_file_and_names_what_it_lacks(tmp_path, monkeypatch):
    module = importlib.import_module("assocmem.analysis.sweep")
    (file := tmp_path / "p.py").write_text("from assocmem import Bregman")
    settings = SMALL | {"protocol": f"{file}:Bregman"}
    expected = am.sweep(**settings).rows
    monkeypatch.setattr(module, "rehearse", lambda *_: file.unlink(missing_ok=True))
    options = {
        "processes": False,
        "protocol": "tcp",
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        assert am.sweep(scheduler=client, **settings).rows == expected
        with monkeypatch.context() as patch:
            ask = client.run

            def older(function, name, **options):
                return {"w": "0.1.1"} if "assocmem" in name else ask(function, name, **options)

            patch.setattr(client, "run", older)
            with pytest.raises(am.InputError, match=r"worker .* has assocmem 0\.1\.1; install"):
                am.sweep(scheduler=client, **SMALL)
    monkeypatch.setattr(clusters, "PATIENCE", 0.1)
    with (
        LocalCluster(n_workers=0, **options) as cluster,
        Client(cluster) as client,
        pytest.raises(am.InputError, match="no workers"),
    ):
        am.sweep(scheduler=client, **SMALL)
