"""A study's table for a paper, in Markdown and in LaTeX. Users' names stay text in both."""

import re
from pathlib import Path

from reinforce.files import write_text
from sweeps.analysis.study_wording import table
from sweeps.store.study import Study

_LATEX_WORDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum"}
_LATEX_WORDS |= {"<": "textless", ">": "textgreater", "|": "textbar"}


def write_tables(stem: Path, study: Study) -> list[Path]:
    paths = [stem.with_name(stem.name + suffix) for suffix in (".md", ".tex")]
    for path, text in zip(paths, (markdown(study), latex(study)), strict=True):
        write_text(path, text)
    return paths


def markdown(study: Study) -> str:
    headings, rows, caption = table(study)
    lines = [list(map(_as_markdown, row)) for row in (headings, *rows)]
    lines.insert(1, ["---", *["---:"] * (len(headings) - 1)])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + f"\n{caption}\n"


def latex(study: Study) -> str:
    """It needs the package booktabs."""
    headings, rows, caption = table(study)
    head = " & ".join(map(_as_latex, headings))
    body = [" & ".join([_as_latex(name), *map(_as_math, figures)]) for name, *figures in rows]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_as_latex(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}",
        r"\toprule",
        rf"{head} \\",
        r"\midrule",
        *(rf"{row} \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~$]", r"\\\g<0>", " ".join(text.split()))


def _as_latex(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        if found[0] in "[]*":  # after a row's end, these would be read as its options
            return f"{{{found[0]}}}"
        return f"\\{_LATEX_WORDS[found[0]]}{{}}" if found[0] in _LATEX_WORDS else f"\\{found[0]}"

    return re.sub(r"[\\~^<>|#$%&_{}\[\]*]", escaped, " ".join(text.split()))


def _as_math(figures: str) -> str:
    """So that a minus is one."""
    return re.sub(r"-?\d[\d,.]*(e[-+]\d+)?", lambda found: f"${found[0].replace(',', '{,}')}$", figures)
