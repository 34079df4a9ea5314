"""Names the classes and functions that the Python API is given."""

import pkgutil
import re
from contextlib import suppress
from typing import Any

from reinforce.config.imports import IN_PROCESS, in_process_objects, short_digest
from reinforce.sources.definitions import Definition


def name_of(code: Any) -> str:
    """A name under which `import_named` finds this class or function."""
    with suppress(ImportError, AttributeError, ValueError):
        name = f"{code.__module__}:{code.__qualname__}"
        if code.__module__ != "__main__" and pkgutil.resolve_name(name) is code:
            return name
    # The same definition gets the same name in the next process, so that a script can be run again to resume.
    label = re.sub(r"\W", "", getattr(code, "__name__", type(code).__name__), flags=re.ASCII)
    name = f"{label}_{short_digest(Definition(code).digest)}"
    while in_process_objects.setdefault(name, code) != code:  # results that used the earlier one must still find it
        name = f"{label}_{short_digest(name)}"
    return f"{IN_PROCESS}:{name}"
