"""The graph, and the operators that hold its weights."""

from .graph import Graph as Graph
from .operator import Operator as Operator
