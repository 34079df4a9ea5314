"""Changes our text in a description, and keeps the notes that a person typed around it or into it.

A second tag records what we last wrote. Version 0.1.0 kept no such record, so its text is known by its form.
"""

import difflib
import re
from collections.abc import Mapping

DESCRIPTION = "mlflow.note.content"
_OUR_TEXT = "reinforce.description"

# What version 0.1.0 wrote. These must not follow changes to our wording.
_OLD_LINKS = r"\[Charts\]\(\S+\) · \[Table\]\(\S+\)( · \[Report\]\(\S+\))?"
_OLD_BANNER_LINE = re.compile(
    rf"\*\*No verdict yet\.\*\* Trials appear as they finish\. {_OLD_LINKS}"
    rf"|Each run is one `reinforce train` on \*\*[^*]+\*\*\. {_OLD_LINKS}"
    rf"|\*\*Best [^*]+\*\*(; [^*]+)?\.( Charts show the top 100 of [\d,]+ trials\.)? {_OLD_LINKS}"
    r"|The table is sorted by the search's score, which is noisy\. The winner is red\."
)
_OLD_RUN_TEXT = re.compile(r"(?P<verdict>(- \*\*[^*]+\*\*: .*\n)+\n)?(?P<fence>`{3,})\nreinforce train.*\n(?P=fence)")


def changed_tags(tags: Mapping[str, str], text: str, unrecorded: str, limit: int) -> dict[str, str]:
    """The tags to set, in this order, so that the description holds `text` in place of our earlier text.

    `unrecorded` is that earlier text if no tag records it. MLflow cuts a description at `limit` characters.
    """
    current = tags.get(DESCRIPTION, "")
    merged = _merge(current, tags.get(_OUR_TEXT, unrecorded), text)
    if len(merged) > limit:  # outdated text of ours does less harm than a note cut short
        return {}
    wanted = {DESCRIPTION: merged, _OUR_TEXT: text}
    return {key: value for key, value in wanted.items() if tags.get(key) != value}


def has_note(run_tags: Mapping[str, str]) -> bool:
    description = run_tags.get(DESCRIPTION, "").strip()
    if _OUR_TEXT in run_tags:
        return bool(_typed(description, run_tags[_OUR_TEXT]))
    return bool(description) and not _OLD_RUN_TEXT.fullmatch(description)


def unrecorded_banner(experiment_tags: Mapping[str, str], report_description: str) -> str:
    """The lines that version 0.1.0 wrote in an experiment's description. Its verdict is also on the report's run."""
    report = _OLD_RUN_TEXT.search(report_description)
    verdict_lines = (report["verdict"] or "").splitlines() if report else []
    lines = experiment_tags.get(DESCRIPTION, "").splitlines()
    ours = [line for line in lines if not line or line in verdict_lines or _OLD_BANNER_LINE.fullmatch(line)]
    return "\n".join(ours).strip()


def _merge(current: str, earlier: str, text: str) -> str:
    if not current.strip():
        return text
    if text == earlier:
        return current
    if text in current and text not in earlier:  # we were stopped before we could record it
        return current
    if earlier and earlier in current:
        return current.replace(earlier, text, 1)
    return f"{text}\n\n{_typed(current, earlier)}".strip()


def _typed(description: str, ours: str) -> str:
    """The lines that a person added to our text, or changed in it."""
    lines = description.splitlines()
    matcher = difflib.SequenceMatcher(a=ours.splitlines(), b=lines, autojunk=False)
    typed = list(lines)
    for _, start, size in matcher.get_matching_blocks():
        if "".join(lines[start : start + size]).strip("` "):  # a code fence by itself may be anyone's
            typed[start : start + size] = [""] * size
    return re.sub(r"\n{3,}", "\n\n", "\n".join(typed)).strip("\n")
