"""The parts of a report that only the environment can give. They are stored when training ends."""

import base64
import logging

from reinforce.errors import ReinforceError
from sweeps.report.page import Section
from sweeps.report.tables import MOST_ROWS, column, table_of
from sweeps.results import Results
from sweeps.store.playback import DescribedTable, Playback, read_playback, record_playback

log = logging.getLogger(__name__)


def best_run_sections(results: Results) -> tuple[list[Section], Section | None]:
    """The environment's own tables of the best policy, and the section with its GIF."""
    run, manifest = results.verdict.best_run, results.manifest
    is_missing = results.store.trial_path(run.key) in results.missing
    if run.diverged or is_missing or manifest.own_trainer or manifest.environments:
        return [], None
    playback, caption = _playback(results), f"Of the best run, seed {run.seed}."
    return [_described(table, caption) for table in playback.tables], _filmed(results, playback)


def _playback(results: Results) -> Playback:
    """It plays the user's code only with `trust`, and Gymnasium's or ours where something is missing."""
    stored = read_playback(results.store)
    if stored and results.store.gif.is_file() and not results.trust:
        return stored
    from reinforce.sources.trust import foreign_names

    try:
        best_run = results.verdict.best_run
        foreign = foreign_names(results.store.policy(best_run.key, best_run.seed).settings)
        if results.trust or not foreign:
            return record_playback(results.store, results.policy(), greedy=results.verdict.objective.plays_greedily)
        if stored and stored.why_no_gif:
            return stored
        names = ", ".join(name for _, name in foreign)
        reason = f"That would run {names}. To allow it: {results.store.command('report')} trust=true"
    except ReinforceError as error:
        reason = str(error)
    log.warning("The best run is not played for the report. %s", reason)
    return Playback(stored.tables if stored else [], reason)


def _described(table: DescribedTable, caption: str) -> Section:
    rows = [row for row in table.rows[:MOST_ROWS] if len(row) == len(table.columns)]
    columns = [(name, column([row[at] for row in rows])) for at, name in enumerate(table.columns)]
    return Section(table.title, caption, table=table_of(columns))


def _filmed(results: Results, playback: Playback) -> Section:
    if not results.store.gif.is_file():
        return Section("The best run", f"No GIF was recorded. {playback.why_no_gif}")
    how = "played greedily" if results.verdict.objective.plays_greedily else "with sampled actions"
    caption = f"Seed {results.verdict.best_run.seed} on a fresh episode, {how}. A long episode is cut short."
    return Section("The best run", caption, gif=base64.b64encode(results.store.gif.read_bytes()).decode())
