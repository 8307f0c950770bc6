"""The graph, and the operators that hold its weights."""

from .graph import Edges as Edges
from .graph import Graph as Graph
