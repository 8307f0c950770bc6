import os
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

import assocmem as am

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


class Example:
    """A memory, stored messages and cues."""

    def __init__(self, B, k, count=4, model="discrete"):
        self.memory = am.Memory(B)
        self.B = self.memory.graph.matrix()
        self.messages = am.datasets.graph_messages(self.memory.graph, count, seed=1)
        self.errors = am.datasets.errors(self.memory.size, k, model, count=count, seed=2)
        self.cues = self.messages + self.errors
        self.message, self.error, self.cue = self.messages[0], self.errors[0], self.cues[0]

    def miss(self, recalled):
        """The largest relative error of a message, or of a batch."""
        stored = self.messages if np.ndim(recalled) == 2 else self.message
        return np.max(np.linalg.norm(recalled - stored, axis=-1) / np.linalg.norm(stored, axis=-1))


@pytest.fixture(scope="session")
def example():
    return Example


@pytest.fixture(scope="session")
def dense():
    return Example(am.datasets.subspace(120, 60, seed=0).constraints, 8)


@pytest.fixture(scope="session")
def skewed():
    """Dense, and far from orthonormal."""
    return Example(np.random.default_rng(0).standard_normal((53, 101)), 6)


@pytest.fixture(scope="session")
def sparse():
    return Example(am.datasets.regular_graph(300, 150, 5, seed=0), 8)


@pytest.fixture(scope="session")
def paper():
    return Example(am.datasets.subspace(1000, 500, seed=0).constraints, 150, count=30)


@pytest.fixture(scope="session")
def python():
    """Runs a new interpreter, and returns what it printed."""

    def run(*arguments, cwd=None, timeout=200, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | environment,
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
