"""One description of an object, for the console and for notebooks."""

from __future__ import annotations

import html


class Summarised:
    def summary(self) -> dict[str, str]:
        """Internal: the main facts by name, as `print` shows them."""
        return {}

    def __repr__(self) -> str:
        rows = self.summary()
        width = max(map(len, rows), default=0)
        lines = (f"  {name:<{width}}  {text}" for name, text in rows.items())
        return "\n".join([type(self).__name__, *lines])

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = "".join(
            f"<tr>{cell('th', html.escape(name))}{cell('td', html.escape(text))}</tr>"
            for name, text in self.summary().items()
        )
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"
