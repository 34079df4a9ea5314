"""Keeps secrets, the text of `${oc.env:NAME}` among the arguments of the user's code, out of messages."""

import re
from urllib.parse import quote

_SHORTEST_UNMISTAKABLE = 8  # a shorter secret may be part of an innocent word
_secrets: dict[str, str] = {}  # the text that this process has read or received, and the variable that held it


def remember(secrets: dict[str, str]) -> None:
    _secrets.update(secrets)


def redact(text: str) -> str:
    """`text` with a reference in place of each secret of the settings that this process has built or unpickled."""
    references = {}
    for secret, name in _secrets.items():
        for form in (secret, repr(secret)[1:-1], quote(secret, safe="")):
            references[form] = f"${{oc.env:{name}}}"
    patterns = [
        re.escape(form) if len(form) >= _SHORTEST_UNMISTAKABLE else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        for form in sorted(references, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), lambda found: references[found[0]], text) if patterns else text
