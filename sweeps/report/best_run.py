"""The parts of a report that need the environment itself. It may be gone or broken, and the report goes on."""

import base64
import logging

from reinforce.errors import InputError
from sweeps.report.page import Section, Table
from sweeps.report.tables import MOST_ROWS, column, table_of
from sweeps.results import Results

log = logging.getLogger(__name__)


def best_run_sections(results: Results) -> list[Section]:
    return [] if results.verdict.best_run.diverged else [*_described(results), _filmed(results)]


def _described(results: Results) -> list[Section]:
    """The tables of the environment's `describe(policy)`."""
    try:
        saved = results.policy()
        env = saved.policy.task.env
        tables = env.describe(saved.policy.as_function(saved.state)) if hasattr(env, "describe") else []
        caption = f"Of the best run, seed {saved.seed}."
        return [
            Section(str(table["title"]), caption, table=_table(table["columns"], table["rows"])) for table in tables
        ]
    except Exception as error:
        log.warning("The report goes without the environment's view of the best run: %s", _reason(error))
        return []


def _table(columns: list[str], rows: list[list[str | float]]) -> Table:
    if any(len(row) != len(columns) for row in rows):
        raise ValueError(f"describe() gave a row that does not fit the columns {columns}")
    return table_of([(str(name), column([row[at] for row in rows[:MOST_ROWS]])) for at, name in enumerate(columns)])


def _filmed(results: Results) -> Section:
    """A GIF that was recorded earlier is kept when no new one can be."""
    from reinforce.export.rendering import record_gif

    path, greedy = results.folder / "policy.gif", results.verdict.objective.name == "evaluation"
    try:
        record_gif(results.policy(), path, greedy=greedy)
    except Exception as error:
        apology = f"No GIF was recorded. {_reason(error)}"
        if not isinstance(error, InputError):  # which only says that it cannot be drawn here
            log.warning(apology)
        if not path.is_file():
            return Section("The best run", apology)
    how = "played greedily" if greedy else "with sampled actions"
    caption = f"Seed {results.verdict.best_run.seed} on a fresh episode, {how}. A long episode is cut short."
    return Section("The best run", caption, gif=base64.b64encode(path.read_bytes()).decode())


def _reason(error: Exception) -> str:
    """One line: the last, where the message holds a traceback."""
    return (str(error).strip() or repr(error)).splitlines()[-1]
