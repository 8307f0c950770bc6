"""What only shows in another process: caching, threads, forks, signals, memory."""

import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pytest

import assocmem as am

SETUP = """
import assocmem as am, numpy as np
memory = am.Memory(am.datasets.subspace(700, 350, seed=0).constraints)
cues = am.datasets.errors(700, 40, count=40, seed=1)
def works(count):
    result = memory.recall(cues[:count])
    return bool(result.ok.all() and np.abs(result.message).max() < 1e-7)
"""
COUNT_COMPILATIONS = """
import assocmem as am
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    print(am.simulate([[1.0]], [3.0], am.IST(1, 1), 1).estimate[0], len(passes.buffer) > 0)
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def copy_of_package(folder):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(am.__file__).parent, folder / "assocmem", ignore=ignored)


@pytest.mark.slow
def test_cold_processes_share_a_cache_that_heals_and_follows_edits(python, tmp_path):
    package = copy_of_package(tmp_path)

    def run(_=None):
        return python("-c", COUNT_COMPILATIONS, cwd=tmp_path).split()

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, range(2))) == [["2.0", "True"]] * 2
    assert run() == ["2.0", "False"]
    for at, file in enumerate(sorted(package.rglob("*.nb[ic]"))):  # as after a power cut
        file.write_bytes([b"", file.read_bytes()[:-9], bytes(99)][at % 3])
    assert [run(), run()] == [["2.0", "True"], ["2.0", "False"]]
    helper = package / "protocols" / "scalar.py"
    helper.write_text(helper.read_text().replace("return value - min", "return value + min"))
    assert run() == ["4.0", "True"]


def test_a_disabled_compiler_is_refused_by_name(python):
    with pytest.raises(AssertionError, match=r"InputError: .* unset NUMBA_DISABLE_JIT"):
        python("-c", COUNT_COMPILATIONS, NUMBA_DISABLE_JIT="1")


@pytest.mark.slow
def test_an_install_with_nowhere_to_write(python, tmp_path):
    package = copy_of_package(tmp_path)
    # A file in each cache folder's place stops even root from writing there.
    for blocked in (
        *(path.parent / "__pycache__" for path in package.rglob("__init__.py")),
        tmp_path / "home",
    ):
        blocked.touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    assert python("-c", COUNT_COMPILATIONS, cwd=tmp_path, **nowhere).split() == ["2.0", "True"]
    assert not list(tmp_path.rglob("*.nbi"))


@posix
def test_python_threads_and_then_a_fork(python):
    script = """
from concurrent.futures import ThreadPoolExecutor
import multiprocessing
with ThreadPoolExecutor(6) as pool:
    assert all(pool.map(works, [1, 3, 40] * 8))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(works, [1, 40]))
"""
    assert python("-c", SETUP + script, NUMBA_THREADING_LAYER="workqueue") == "[True, True]\n"


def test_python_exits_while_a_daemon_thread_keeps_recalling(python):
    script = """
import threading
busy = threading.Event()
def forever():
    while works(1):
        busy.set()
threading.Thread(target=forever, daemon=True).start()
print(busy.wait(100))
"""
    assert python("-c", SETUP + script) == "True\n"


def test_joblib_workers_with_read_only_memory_maps(paper):
    recall = joblib.delayed(paper.memory.recall)
    results = joblib.Parallel(2, max_nbytes=100)(recall(paper.cues) for _ in range(2))
    assert all(paper.miss(result.message) < 1e-8 for result in results)


@posix
@pytest.mark.parametrize("count", [1, 40])
def test_ctrl_c_ends_a_run_that_would_never_end(count):
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
am.simulate(memory, cues[:{count}], rounds=1)
print(flush=True)
am.simulate(memory, cues[:{count}], rounds=10**12, record=False)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SETUP + script], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for peak memory")
def test_learning_from_many_examples_stays_under_a_gigabyte(python):
    script = """
import assocmem as am, numpy as np
rows = am.datasets.subspace(100, 80, seed=0).messages(100_000, seed=1)
rows += 0.01 * np.random.default_rng(0).standard_normal(rows.shape)
assert am.learn(rows).rank == 20
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(python("-c", script)) < 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for peak memory")
def test_recall_of_a_longer_file_takes_no_more_memory(python, tmp_path, dense):
    script = """
import contextlib, sys
from assocmem.cli.main import app
from assocmem.io import table
table.BLOCK_CELLS = 20_000
for name in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        app(["recall", "m.npz", name, "-o", "out.csv", "--report", "report.csv"])
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    dense.memory.save(tmp_path / "m.npz")
    for name, count in (("short.csv", 1000), ("long.csv", 10_000)):
        (tmp_path / name).write_text((",".join(map(str, dense.message)) + "\n") * count)
    short, long = map(int, python("-c", script, "short.csv", "long.csv", cwd=tmp_path).split())
    assert len((tmp_path / "report.csv").read_text().splitlines()) == 10_001
    assert long - short < 5000  # kB, of which the numbers alone would take 8,400


@pytest.mark.slow
def test_the_engine_with_bounds_checks_on(python):
    engine = Path(__file__).parent / "engine"
    assert " passed" in python(
        "-m", "pytest", engine, "-p", "no:cacheprovider", timeout=900, NUMBA_BOUNDSCHECK="1"
    )


def test_help_imports_nothing_heavy(python):
    script = "import sys, assocmem.cli.main; print({'numpy', 'numba'} & set(sys.modules))"
    assert python("-c", script) == "set()\n"
