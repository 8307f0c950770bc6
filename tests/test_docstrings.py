"""Every public name is in the reference, with a docstring that fits it and examples that run."""

import dataclasses
import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import matplotlib.pyplot as plt
import pytest

import assocmem as am

REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.rst").read_text()
LISTED = {
    name: resolve_name(f"assocmem.{name}") if "." in name else getattr(am, name)
    for name in re.findall(r"^   ~?([\w.]+)$", REFERENCE, re.M)
}
FOR_KERNELS = {"helper", "uniform", "normal"}  # docs/own-protocol.md shows them in a protocol


def members(cls):
    """Its public methods and properties. An override is described by its base class."""
    declared = {name for base in cls.__mro__[1:] for name in inspect.get_annotations(base)}
    for name, member in vars(cls).items():
        if name[0] == "_" or name in declared or hasattr(super(cls, cls), name):
            continue
        if isinstance(member, property | cached_property):
            yield name, member
        elif inspect.isroutine(member) and inspect.unwrap(getattr(cls, name)).__module__.startswith(
            "assocmem"
        ):
            yield name, getattr(cls, name)


PUBLIC = LISTED | {
    f"{owner}.{name}": member
    for owner, cls in LISTED.items()
    if inspect.isclass(cls)
    for name, member in members(cls)
    if not (member.__doc__ or "").startswith("Internal:")
}


def described(doc, section):
    """The names that a section lists."""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", doc, re.M | re.S)
    heads = re.findall(r"^(\S.*?)(?: : .*)?$", found[1], re.M) if found else []
    return {name.lstrip("*") for head in heads for name in head.split(", ")}


def shortcomings(thing):
    doc = inspect.cleandoc(thing.__doc__ or "")
    if not doc or doc.startswith(f"{getattr(thing, '__name__', None)}("):  # a dataclass's default
        return ["no docstring"]
    is_class = inspect.isclass(thing)
    if not callable(thing) or (is_class and issubclass(thing, Exception)):
        return []
    signature = inspect.signature(thing)
    names = {name for name in signature.parameters if name != "self" and name[0] != "_"}
    listed = described(doc, "Parameters")
    if dataclasses.is_dataclass(thing):
        listed |= described(doc, "Attributes")
    found = [f"{name} is left out" for name in sorted(names - listed)]
    found += [f"there is no {name}" for name in sorted(listed - names)]
    # With no parameters, the first line says what is returned.
    if names and not is_class and signature.return_annotation not in ("None", None):
        found += [] if described(doc, "Returns") else ["no Returns"]
    return found


def test_the_reference_lists_every_public_name_and_every_class_that_is_returned():
    wanted = {name for name in am.__all__ if not inspect.ismodule(getattr(am, name))}
    wanted |= {f"plot.{name}" for name in am.plot.__all__}
    wanted |= {
        f"datasets.{name}"
        for name, thing in vars(am.datasets).items()
        if name[0] != "_" and getattr(thing, "__module__", None) == am.datasets.__name__
    }
    assert wanted - LISTED.keys() == set()
    returned = {getattr(thing, "__annotations__", {}).get("return") for thing in PUBLIC.values()}
    classes = set(re.findall(r"\b[A-Z]\w+", " ".join(map(str, returned))))
    foreign = {"None", "Any", "Axes", "Bools", "Floats", "Ints"}
    assert classes - foreign - {thing.__name__ for thing in LISTED.values()} == set()


def test_every_public_name_has_a_docstring_that_fits_it():
    found = [f"{name}: {each}" for name, thing in PUBLIC.items() for each in shortcomings(thing)]
    assert not found, "\n".join(found)


def test_a_docstring_that_does_not_fit_is_caught():
    def scale(values, factor):
        """Multiply.

        Parameters
        ----------
        values, gain : float
            Some numbers; factor is one too.
        """

    assert shortcomings(scale) == ["factor is left out", "there is no gain", "no Returns"]
    assert shortcomings(dataclasses.make_dataclass("Bare", ["x"])) == ["no docstring"]


def test_the_main_calls_have_examples():
    main = {name for name in am.__all__ if inspect.isfunction(getattr(am, name))} - FOR_KERNELS
    main |= {"Memory", "Memory.recall", "DictionaryMemory", "Graph", "Simulator", "sklearn.Repair"}
    assert {name for name in main if ">>>" not in PUBLIC[name].__doc__} == set()


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
    plt.close("all")
