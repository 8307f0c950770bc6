"""Neural associative memories that recall by sparse recovery, simulated node by node."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Were the package `export` first imported later, it would take the place of this function.
from .export import export as export

if TYPE_CHECKING:
    from . import datasets as datasets
    from .analysis.audit import audit as audit
    from .analysis.check import check as check
    from .analysis.guarantees import certify as certify
    from .analysis.suitability import info as info
    from .analysis.sweep import sweep as sweep
    from .api import Run as Run
    from .api import Simulator as Simulator
    from .api import load as load
    from .api import simulate as simulate
    from .engine.costs import Prices as Prices
    from .engine.recorder import Record as Record
    from .errors import DivergenceWarning as DivergenceWarning
    from .errors import InputError as InputError
    from .graph import Graph as Graph
    from .hardware import Hardware as Hardware
    from .jit import helper as helper
    from .learning.constraints import learn as learn
    from .learning.dictionary import learn_dictionary as learn_dictionary
    from .memory.constraints import Memory as Memory
    from .memory.dictionary import DictionaryMemory as DictionaryMemory
    from .protocols.base import EdgeProtocol as EdgeProtocol
    from .protocols.base import Problem as Problem
    from .protocols.base import Protocol as Protocol
    from .protocols.base import Setup as Setup
    from .protocols.bp import BP as BP
    from .protocols.bregman import Bregman as Bregman
    from .protocols.chance import normal as normal
    from .protocols.chance import uniform as uniform
    from .protocols.expander import Expander as Expander
    from .protocols.fista import FISTA as FISTA
    from .protocols.gated import Gated as Gated
    from .protocols.hebbian import Hebbian as Hebbian
    from .protocols.ist import IST as IST
    from .protocols.lif import LIF as LIF
    from .protocols.mixture import MixtureVAMP as MixtureVAMP
    from .protocols.scalar import soft as soft
    from .protocols.spiking import Spiking as Spiking
    from .protocols.vamp import VAMP as VAMP
    from .protocols.vote import Vote as Vote
    from .recall.result import Result as Result
    from .trace import Trace as Trace
    from .viz import plot as plot
    from .viz.animation import animate as animate

__version__ = "0.2.0"

# Names load on first use, so that `assocmem --help` imports neither numba nor matplotlib.
_SUBMODULES = {"datasets": "datasets", "plot": "viz.plot"}
_HOMES = {
    "analysis.audit": "audit",
    "analysis.check": "check",
    "analysis.guarantees": "certify",
    "analysis.suitability": "info",
    "analysis.sweep": "sweep",
    "api": "Run Simulator load simulate",
    "hardware": "Hardware",
    "engine.costs": "Prices",
    "engine.recorder": "Record",
    "errors": "DivergenceWarning InputError",
    "graph": "Graph",
    "jit": "helper",
    "memory.constraints": "Memory",
    "memory.dictionary": "DictionaryMemory",
    "learning.dictionary": "learn_dictionary",
    "learning.constraints": "learn",
    "recall.result": "Result",
    "protocols.base": "EdgeProtocol Problem Protocol Setup",
    "protocols.bp": "BP",
    "protocols.chance": "normal uniform",
    "protocols.expander": "Expander",
    "protocols.vote": "Vote",
    "protocols.bregman": "Bregman",
    "protocols.fista": "FISTA",
    "protocols.gated": "Gated",
    "protocols.hebbian": "Hebbian",
    "protocols.ist": "IST",
    "protocols.lif": "LIF",
    "protocols.mixture": "MixtureVAMP",
    "protocols.scalar": "soft",
    "protocols.spiking": "Spiking",
    "protocols.vamp": "VAMP",
    "trace": "Trace",
    "viz.animation": "animate",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(["export", *_HOME_OF, *_SUBMODULES])

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            value = import_module(f".{_SUBMODULES[name]}", __name__)
        elif name in _HOME_OF:
            value = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return __all__
