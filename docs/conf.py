"""Sphinx's settings for `make docs`."""

import sys

import assocmem

sys.modules["assocmem.plot"] = assocmem.plot  # so that the reference names it as users do

project, release = "assocmem", assocmem.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "home"  # the README and the sidebar; index.md is the list of pages that GitHub shows
templates_path = exclude_patterns = ["templates"]
html_theme, html_title, html_show_copyright = "furo", f"{project} {release}", False

myst_heading_anchors = 3  # as GitHub makes them
smartquotes_action = "D"  # dashes alone, or the prime of B' would become a quote
default_role = "code"
autodoc_member_order, autodoc_typehints = "bysource", "none"
autodoc_inherit_docstrings = False  # or each protocol would repeat its base class
napoleon_custom_sections = [("Attributes", "params_style")]  # allows several names on a line


def setup(app):
    def is_internal(app, what, name, member, skip, options):
        return skip or (member.__doc__ or "").startswith("Internal:")

    app.connect("autodoc-skip-member", is_internal)
