"""What only the environment itself can show of the best run: `tables.json` and `policy.gif`.

They are stored, so that a report needs none of the user's code.
"""

import html
import logging
import re
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import msgspec

from reinforce.config.redaction import redact
from reinforce.errors import InputError, ReinforceError
from reinforce.files import read_json, write_json
from sweeps.store.folder import Store

if TYPE_CHECKING:
    from reinforce.export.saved import SavedPolicy

log = logging.getLogger(__name__)

_REPORTED_TABLE = re.compile(r"<h2>([^<]*)</h2>\s*<p>Of the best run, seed \d+\.</p>(.*?)</section>", re.DOTALL)
_REPORTED_CELL = re.compile(r'<td(?: data-value="(-?\d+\.?\d*(?:e[-+]\d+)?)")?>([^<]*)</td>')


@dataclass(frozen=True)
class DescribedTable:
    title: str
    columns: list[str]
    rows: list[list[bool | int | float | str | None]]


@dataclass(frozen=True)
class Playback:
    tables: list[DescribedTable]  # of the environment's `describe(policy)`
    why_no_gif: str | None


def read_playback(store: Store) -> Playback | None:
    try:
        return msgspec.convert(read_json(store.tables), Playback)
    except (ReinforceError, msgspec.ValidationError):
        return None


def keep_reported_tables(store: Store) -> None:
    """Format 1 has the tables only in its report, so they are stored before that is overwritten."""
    report = store.folder / "report.html"
    if store.tables.exists() or not report.is_file():
        return
    sections = _REPORTED_TABLE.findall(report.read_text(encoding="utf-8", errors="replace"))
    if tables := [_reported_table(*section) for section in sections]:
        write_json(store.tables, asdict(Playback(tables, None)))


def _reported_table(title: str, markup: str) -> DescribedTable:
    columns = [html.unescape(name) for name in re.findall(r"<button[^>]*>([^<]*)</button>", markup)]
    rows = [_REPORTED_CELL.findall(row) for row in markup.partition("<tbody>")[2].split("<tr")[1:]]
    return DescribedTable(
        html.unescape(title),
        columns,
        [[float(number) if number else html.unescape(text) for number, text in row] for row in rows],
    )


def record_playback(store: Store, saved: "SavedPolicy", *, greedy: bool) -> Playback:
    """Runs the environment. It may be gone or broken, and then what was recorded earlier is kept."""
    from reinforce.export.rendering import record_gif

    try:
        tables = msgspec.convert(saved.tables(), list[DescribedTable])
    except Exception as error:
        log.warning("The report goes without a new view of the best run by its environment: %s", _reason(error))
        earlier = read_playback(store)
        tables = earlier.tables if earlier else []
    why_no_gif = None
    try:
        record_gif(saved, store.gif, greedy=greedy)
    except Exception as error:
        why_no_gif = _reason(error)
        if not isinstance(error, InputError):  # which only says that it cannot be drawn here
            log.warning("No GIF was recorded. %s", why_no_gif)
    playback = Playback(tables, why_no_gif)
    write_json(store.tables, asdict(playback))
    return playback


def _reason(error: Exception) -> str:
    """One line: the last, where the message holds a traceback."""
    return redact(str(error).strip() or repr(error)).splitlines()[-1]
