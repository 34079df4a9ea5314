"""Our text in the descriptions of experiments and runs, in Markdown."""

import re

from sweeps.store.verdict import Verdict

_RUNS_LOADED = 100  # by the UI, at first
_LONGEST_TEXT = 3900  # two of these fit in a run's tag


def sweep_banner(verdict: Verdict | None, targets: dict[str, str]) -> str:
    """Only the first line shows until the banner is unfolded."""
    if verdict is None:
        return f"**No verdict yet.** Trials appear as they finish. {_anchors(targets)}"
    trials = sum(arm.trials for arm in verdict.arms)
    lead, separator, rest = verdict.headline.partition("; ")
    headline = f"**{_escape(lead)}**{separator}{_escape(rest)}."
    if trials > _RUNS_LOADED:
        headline += f" Charts show the top {_RUNS_LOADED} of {trials:,} trials."
    order = "The table is sorted by the search's score, which is noisy. The winner is red."
    first = {name: link for name, link in targets.items() if name != "Gamma"}  # a longer line would wrap, and hide
    profile = f" The gamma profile has [a chart]({targets['Gamma']})." if "Gamma" in targets else ""
    return f"{headline} {_anchors(first)}\n\n{_lines(verdict)}\n\n{order}{profile}"[:_LONGEST_TEXT]


def trainings_banner(env: str, targets: dict[str, str]) -> str:
    return f"Each run is one `reinforce train` on **{_escape(env)}**. {_anchors(targets)}"


def verdict_note(verdict: Verdict) -> str:
    return f"{_lines(verdict)[:_LONGEST_TEXT]}\n\n{command_note(verdict.best.command)}"


def _lines(verdict: Verdict) -> str:
    return "\n".join(f"- **{_escape(heading)}**: {_escape(text)}" for heading, text in verdict.lines)


def command_note(command: str) -> str:
    """A code block, whose fence is longer than any run of backticks in the command."""
    longest = max(map(len, re.findall("`+", command)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{command[:_LONGEST_TEXT]}\n{fence}"


def _anchors(targets: dict[str, str]) -> str:
    return " · ".join(f"[{name}]({link})" for name, link in targets.items())


def _escape(text: str) -> str:
    """As character references, which stay text both in Markdown and in the HTML that it allows."""
    return re.sub(r"[\\`*_\[\]<>&#~|!:@$\r\n]", lambda found: f"&#{ord(found[0])};", text)
