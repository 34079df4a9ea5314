"""Reads a report back, as a parser that runs no script sees it."""

import json
from html.parser import HTMLParser
from pathlib import Path

DOORS = ("env=report_envs:Doors-v0", "policy=linear", "episodes=20")


class Report(HTMLParser):
    """`sections` maps each title to its `text`, `figures` and table `rows`."""

    def __init__(self, path):
        super().__init__()
        self.sections, self.tags, self._open = {}, [], None
        self._section = self.sections["verdict"] = {"text": "", "figures": [], "rows": []}
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self._open = tag, dict(attributes)
        self.tags.append(self._open)
        if tag == "tr":
            self._section["rows"].append([])
        elif tag in ("td", "th"):
            self._section["rows"][-1].append("")

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        tag, attributes = self._open or (None, {})
        if tag == "h2":
            self._section = self.sections[data] = {"text": "", "figures": [], "rows": []}
        elif attributes.get("type") == "application/json":
            self._section["figures"].append(json.loads(data))
        elif tag == "td" or (tag == "button" and "value" not in attributes):
            self._section["rows"][-1][-1] = data
        elif tag not in ("script", "style"):
            self._section["text"] += data

    def trace(self, title, name):
        """The last of that name: a line comes after its band."""
        return [trace for trace in self.sections[title]["figures"][0]["data"] if trace.get("name") == name][-1]
