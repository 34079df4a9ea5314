"""Keeps secrets, the text of `${oc.env:NAME}` among the arguments of the user's code, out of messages."""

import functools
import json
import re
from urllib.parse import quote, quote_plus

_SHORTEST_UNMISTAKABLE = 8  # a shorter secret may be part of an innocent word
_KEY_LIKE = re.compile(rf"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{{{_SHORTEST_UNMISTAKABLE},}}", re.IGNORECASE)
_secrets: dict[str, str] = {}  # the text that this process has read or received, and the variable that held it


def remember(secrets: dict[str, str]) -> None:
    _secrets.update(secrets)


def knows_secrets() -> bool:
    return bool(_secrets)


def redact(text: str) -> str:
    """`text` with a reference in place of each secret of the settings that this process has built or unpickled."""
    if not _secrets:
        return text
    pattern, references = _finder(tuple(_secrets.items()))
    return pattern.sub(lambda found: references[found[0]], text) if references else text


def as_whole_word(text: str) -> str:
    """A pattern that finds the text where no letter or digit touches it."""
    return rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"


@functools.lru_cache(1)  # each line of a command's output is redacted
def _finder(secrets: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    references = {form: f"${{oc.env:{name}}}" for secret, name in secrets for form in _forms(secret)}
    patterns = [
        re.escape(form) if len(form) >= _SHORTEST_UNMISTAKABLE else as_whole_word(form)
        for form in sorted(references, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns)), references


def _forms(secret: str) -> set[str]:
    """Code may strip a secret, take it apart as it would a URL with a password, and escape it."""
    forms = set()
    for part in (secret, secret.strip(), *_KEY_LIKE.findall(secret)):
        data = part.encode(errors="surrogateescape")
        forms |= {part, repr(part)[1:-1], repr(data)[2:-1], json.dumps(part)[1:-1]}
        forms |= {quote(data), quote(data, safe=""), quote_plus(data)}
    return {form for form in forms if form.strip()}
