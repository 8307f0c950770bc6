"""Prints the tables of docs/performance.md. Name some parts to run only those."""

import importlib
import sys

from threadpoolctl import threadpool_info

from .timing import HEADER

RACES = ("rounds", "edges", "spiking", "recall", "implicit", "real", "dictionary")
OWN_TABLES = ("faults", "pictures", "overheads", "features")

for part in sys.argv[1:] or RACES + OWN_TABLES:
    module = importlib.import_module(f".{part}", __package__)
    if HEADER and part in RACES:
        blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
        print(
            f"BLAS: {blas.get('architecture')} kernels, {blas['num_threads']} threads\n\n{HEADER}"
        )
        HEADER = ""
    module.run()
