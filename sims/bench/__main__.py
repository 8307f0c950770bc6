"""Prints the tables of docs/performance.md. Name some parts to run only those."""

import importlib
import sys

from threadpoolctl import threadpool_info

from .timing import HEADER

for part in sys.argv[1:] or (
    "rounds",
    "edges",
    "recall",
    "implicit",
    "real",
    "dictionary",
    "overheads",
    "features",
):
    module = importlib.import_module(f".{part}", __package__)
    if HEADER and part not in ("overheads", "features"):  # those print tables of their own
        blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
        print(
            f"BLAS: {blas.get('architecture')} kernels, {blas['num_threads']} threads\n\n{HEADER}"
        )
        HEADER = ""
    module.run()
