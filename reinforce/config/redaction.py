"""Keeps secrets, the text of `${oc.env:NAME}` among the arguments of the user's code, out of messages."""

import json
import re
from urllib.parse import quote, quote_plus

_SHORTEST_UNMISTAKABLE = 8  # a shorter secret may be part of an innocent word
_KEY_LIKE = re.compile(rf"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{{{_SHORTEST_UNMISTAKABLE},}}", re.IGNORECASE)
_secrets: dict[str, str] = {}  # the text that this process has read or received, and the variable that held it


def remember(secrets: dict[str, str]) -> None:
    _secrets.update(secrets)


def redact(text: str) -> str:
    """`text` with a reference in place of each secret of the settings that this process has built or unpickled."""
    references = {form: f"${{oc.env:{name}}}" for secret, name in _secrets.items() for form in _forms(secret)}
    patterns = [
        re.escape(form) if len(form) >= _SHORTEST_UNMISTAKABLE else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        for form in sorted(references, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), lambda found: references[found[0]], text) if patterns else text


def _forms(secret: str) -> set[str]:
    """Code may strip a secret, take it apart as it would a URL with a password, and escape it."""
    forms = set()
    for part in (secret, secret.strip(), *_KEY_LIKE.findall(secret)):
        data = part.encode(errors="surrogateescape")
        forms |= {part, repr(part)[1:-1], repr(data)[2:-1], json.dumps(part)[1:-1]}
        forms |= {quote(data), quote(data, safe=""), quote_plus(data)}
    return {form for form in forms if form.strip()}
