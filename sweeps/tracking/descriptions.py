"""Our text in the descriptions of experiments and runs, in Markdown."""

import re
import time
from collections.abc import Iterable, Sequence

from sweeps.store.annotations import Annotations
from sweeps.store.progress_log import Moment
from sweeps.store.verdict import Verdict

_RUNS_LOADED = 100  # by the UI, at first
_LONGEST_TEXT = 3900  # two of these fit in a run's tag
_LONGEST_ANNOTATIONS = 900
_MODEL_HEADINGS = ("Best setting", "Score", "Scored by", "Best run", "Exported model")


def running_banner(moment: Moment | None, targets: dict[str, str]) -> str:
    """The banner gives its time, since it stays as it is if the machine goes down."""
    stage = f": {_escape(moment.stage)}; {moment.progress}, as of {_clock(moment)}" if moment else ""
    return f"**Running**{stage}. No verdict yet. {_anchors(targets)}"


def stopped_banner(moment: Moment | None, resume: str, targets: dict[str, str]) -> str:
    stage = f" at {moment.share:.0%}, while {_escape(moment.stage)}" if moment else ""
    return f"**Stopped**{stage}. No verdict yet. {_anchors(targets)}\n\nContinue it with:\n\n{command_note(resume)}"


def with_annotations(text: str, annotations: Annotations) -> str:
    """Appends the folder's note and tags. They may be cut short here, since the runs' tags have them in full."""
    lines = [("Note", annotations.note), ("Tags", ", ".join(map("=".join, annotations.tags.items())))]
    shown = "".join(f"\n\n**{heading}**: {_escape(words)}" for heading, words in lines if words)
    return text + shown[:_LONGEST_ANNOTATIONS]


def sweep_banner(verdict: Verdict, targets: dict[str, str]) -> str:
    """Only the first line shows until the banner is unfolded."""
    trials = sum(arm.trials for arm in verdict.arms)
    lead, separator, rest = verdict.headline.partition("; ")
    headline = f"**{_escape(lead)}**{separator}{_escape(rest)}."
    if trials > _RUNS_LOADED:
        headline += f" Charts show the top {_RUNS_LOADED} of {trials:,} trials."
    order = "The winner is red, and first. The others are sorted by the search's score, which is noisy."
    first = {name: link for name, link in targets.items() if name != "Gamma"}  # a longer line would wrap, and hide
    profile = f" The gamma profile has [a chart]({targets['Gamma']})." if "Gamma" in targets else ""
    return f"{headline} {_anchors(first)}\n\n{_bullets(verdict.lines)}\n\n{order}{profile}"[:_LONGEST_TEXT]


def trainings_banner(env: str, targets: dict[str, str]) -> str:
    return f"Each run is one `reinforce train` on **{_escape(env)}**. {_anchors(targets)}"


def verdict_note(verdict: Verdict) -> str:
    return f"{_bullets(verdict.lines)[:_LONGEST_TEXT]}\n\n{command_note(verdict.best.command)}"


def model_note(verdict: Verdict, snippet: str) -> str:
    """The text on the model's own page."""
    facts = _bullets(line for line in verdict.lines if line[0] in _MODEL_HEADINGS)
    origin = f"The policy of seed {verdict.best_run.seed}, the best run of:"
    return f"{origin}\n\n{command_note(verdict.best.command)}\n\n{facts}\n\n{command_note(snippet)}"[:_LONGEST_TEXT]


def command_note(command: str) -> str:
    """A code block, whose fence is longer than any run of backticks in the command."""
    longest = max(map(len, re.findall("`+", command)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{command[:_LONGEST_TEXT]}\n{fence}"


def _bullets(lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"- **{_escape(heading)}**: {_escape(text)}" for heading, text in lines)


def _clock(moment: Moment) -> str:
    return time.strftime("%d %b %H:%M:%S UTC", time.gmtime(moment.time))


def _anchors(targets: dict[str, str]) -> str:
    return " · ".join(f"[{name}]({link})" for name, link in targets.items())


def _escape(text: str) -> str:
    """As character references, which stay text both in Markdown and in the HTML that it allows."""
    return re.sub(r"[\\`*_\[\]<>&#~|!:@$\r\n]", lambda found: f"&#{ord(found[0])};", text)
