"""Writing a run's network for other tools. `assocmem` imports this at once, so it stays light."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

from ..errors import InputError

# By the suffix of the path: the module whose `write(trace, path)` makes it, and what that is.
_FORMATS = {
    ".py": ("brian", "a Brian 2 script"),
    ".nir": ("nir_graph", "a NIR graph"),
    "": ("vectors", "a folder of test vectors"),
}


def export(run: Any, path: str | Path) -> None:
    """Write the network of a run, with its weights, constants and cue, for another simulator.

    Parameters
    ----------
    run : Run, Simulator or Trace
        A recorded run of one cue. It does not matter which rounds and nodes were recorded.
    path : str or Path
        A ".py" file gets a Brian 2 script, for LIF or IST. A ".nir" file gets a NIR graph, for LIF.
        A folder gets the test vectors of a run on integer hardware, which needs a full trace.

    Examples
    --------
    >>> import tempfile
    >>> import assocmem as am
    >>> run = am.simulate([[1, 2, 0], [0, 1, -1]], [0, 1, 0], am.LIF(), rounds=100)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     am.export(run, f"{folder}/network.py")
    """
    from .network import single_trace

    path = Path(path)
    suffix = "" if path.is_dir() and path.suffix.lower() not in _FORMATS else path.suffix.lower()
    if suffix not in _FORMATS:
        choices = ", or ".join(
            f"{end or 'no suffix'} for {what}" for end, (_, what) in _FORMATS.items()
        )
        raise InputError(f"cannot export to {path}: end the name in {choices}")
    module, _ = _FORMATS[suffix]
    import_module(f".{module}", __name__).write(single_trace(run), path)
