"""A result in a notebook: its verdict, and the first chart of its report."""

from html import escape

import plotly.io

from sweeps.report.sections import main_section
from sweeps.results import Results


def show(results: Results) -> None:
    from IPython.display import display  # only IPython calls this

    rows = "".join(_row(heading, text) for heading, text in results.verdict.lines)
    page = f"<table><caption><b>{escape(results.name)}</b></caption>{rows}</table>"
    section = main_section(results)
    page += f"<p><b>{escape(section.title)}.</b> {escape(section.caption)}</p>" if section else ""
    # The class keeps MathJax from reading users' dollar signs as formulas.
    page = f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'
    display({"text/html": page, "text/plain": repr(results)}, raw=True)
    if section:
        plotly.io.show(section.figures[0])


def _row(heading: str, text: str) -> str:
    style = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'
    return f"<tr><th {style}>{escape(heading)}</th><td {style}>{escape(text)}</td></tr>"
