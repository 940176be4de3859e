"""The HTML view of a result in a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from wavemedoids.utils.formatting import format_number

MAX_ROWS = 30


def render_html_view(
    result: object, columns: Mapping[str, Any], paragraphs: Sequence[str] = ()
) -> str:
    """Return the `repr` of `result` as a heading, the first rows of `columns`, and `paragraphs`."""
    n_rows = len(next(iter(columns.values())))
    rows = zip(*(column[:MAX_ROWS] for column in columns.values()), strict=True)
    lines = [f"<div><p><b>{escape(repr(result)[1:-1])}</b></p><table>", _render_row("th", columns)]
    lines += [_render_row("td", row) for row in rows]
    if n_rows > MAX_ROWS:
        paragraphs = [f"and {n_rows - MAX_ROWS:,} more rows", *paragraphs]
    return "\n".join([*lines, "</table>", *(f"<p>{escape(p)}</p>" for p in paragraphs), "</div>"])


def _render_row(tag: str, values: Any) -> str:
    cells = (
        format_number(float(v)) if isinstance(v, float | np.floating) else str(v) for v in values
    )
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
