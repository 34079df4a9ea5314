"""What a page is made of, and how it becomes one file. Every string here is text: the template escapes it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from plotly.offline import get_plotlyjs

from reinforce.files import write_text

Figure = dict[str, Any]  # plotly's `data` and `layout`


class Cell(NamedTuple):
    text: str
    value: float | None = None  # what a number sorts by


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Cell]]
    marks_first_row: bool = False

    @property
    def numeric(self) -> list[bool]:
        return [any(row[column].value is not None for row in self.rows) for column in range(len(self.columns))]


class Fact(NamedTuple):
    heading: str
    text: str = ""
    code: str = ""


class Tile(NamedTuple):
    heading: str
    figure: str
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    caption: str = ""
    figures: list[Figure] = field(default_factory=list)
    table: Table | None = None
    gif: str = ""  # in base64
    facts: list[Fact] = field(default_factory=list)

    def file_name(self, figure: int) -> str:
        """Of one of its charts, without a suffix."""
        name = re.sub(r"[^a-z0-9]+", "-", self.title.lower())[:60].strip("-")
        return f"{name}-{figure + 1}" if len(self.figures) > 1 else name


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    tiles: list[Tile]
    verdict: list[Fact]
    sections: list[Section]

    def write(self, path: Path) -> Path:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        write_text(path, templates.get_template("page.html").render(page=self, plotly=get_plotlyjs()))
        return path
