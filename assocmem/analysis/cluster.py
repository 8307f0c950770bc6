"""Running a sweep's points on a Dask cluster."""

from __future__ import annotations

import operator
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any

from ..errors import InputError

PATIENCE = 30.0  # seconds without any worker


def on_dask(
    scheduler: Any, work: Callable[[bytes, Any], Any], jobs: Sequence[Any], shared: Any
) -> Iterator[tuple[int, Any]]:
    """Yield the place of each job with `work(pickled job, shared)`, as they finish."""
    try:
        from cloudpickle import dumps
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        client = Client(scheduler, timeout=10) if isinstance(scheduler, str) else scheduler
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answered at {scheduler}: {error}") from None
    try:
        _check_versions(client)
        checked, last_seen = set(client.nthreads()), time.monotonic()
        # All that is ours travels as bytes, which the scheduler need not be able to open. And as
        # tasks, not as scattered data, so that it survives the death of a worker.
        work, shared = (client.submit(pickle.loads, dumps(x), pure=False) for x in (work, shared))
        futures = {
            client.submit(operator.call, work, dumps(job), shared, pure=False): at
            for at, job in enumerate(jobs)
        }
        # Not as_completed: it can wait on another event loop, and then a lost result raises.
        while futures:
            time.sleep(0.05)
            done, workers = [future for future in futures if future.done()], set(client.nthreads())
            if workers - checked:
                _check_versions(client)
                checked |= workers
            if workers:
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > PATIENCE:
                raise InputError(
                    f"the Dask scheduler has had no workers for {PATIENCE:g} s; start one with "
                    f"`dask worker {client.scheduler.address}`, and run the sweep again"
                )
            for future in done:
                yield futures.pop(future), future.result()
    finally:
        if client is not scheduler:
            client.close()


def _check_versions(client: Any) -> None:
    """Another release would give other numbers, or fail with an error that names no cause."""
    for package in ("distributed", "assocmem"):
        ours = resolve_name(name := f"{package}:__version__")
        workers = client.run(resolve_name, name, on_error="return")
        found = {f"the worker {address}": version for address, version in workers.items()}
        if package == "distributed":
            found["the scheduler"] = client.run_on_scheduler(resolve_name, name)
        for machine, theirs in found.items():
            if theirs != ours and not isinstance(theirs, OSError):  # it has died meanwhile
                has = f"{package} {theirs}" if isinstance(theirs, str) else f"no working {package}"
                raise InputError(f"{machine} has {has}; install version {ours} there, as here")
