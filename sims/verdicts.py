"""How often `ok` is false. Graph files named on the command line are tried in place of ours."""

import sys

import pandas as pd

import assocmem as am

from . import _dictionary_verdicts as dictionaries
from ._families import FAMILIES, given
from ._figures import measured
from ._verdicts import count_verdicts

SEED = 8
COLUMNS = ["cues", "right", "ok", "right and ok", "ties", "false ok"]


def measure():
    for name, (sizes, _) in FAMILIES.items():
        for n in sizes:  # a cue past capacity is slow on a large graph
            cues = 300 if n <= 64 else 100 if n <= 100 else 25 if n <= 300 else 10
            yield {"memory": "constraints", "family": name, "n": n} | count_verdicts(
                name, n, cues, SEED
            )
    for name in dictionaries.FAMILIES:
        yield {"memory": "dictionary", "family": name} | dictionaries.count_verdicts(
            name, 2000, SEED
        )


def of_files(paths):
    for path in paths:
        FAMILIES[path] = (), lambda _, rng, path=path: given(am.Graph.read(path), rng)
        yield {"memory": "constraints", "family": path} | count_verdicts(path, 0, 50, SEED)


if __name__ == "__main__":
    table = pd.DataFrame(of_files(sys.argv[1:])) if sys.argv[1:] else measured("verdicts", measure)
    for by in (["memory", "family"], "memory"):
        print(table.groupby(by, sort=False)[COLUMNS].sum().to_string())
