"""Saves a page's charts as files, with the Chrome or Chromium that Kaleido finds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from reinforce.errors import ReinforceError
from reinforce.files import writing
from sweeps.report.page import Figure, Page

FORMATS = ("svg", "png")
_WIDTH, _SCALE = 800, {"svg": 1, "png": 2}


def save_charts(page: Page, folder: Path, formats: Sequence[str]) -> list[Path]:
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    jobs = [
        {
            "fig": figure,
            "path": folder / f"{name}.{kind}",
            "opts": {"format": kind, "width": _WIDTH, "height": figure["layout"]["height"], "scale": _SCALE[kind]},
        }
        for name, figure in _named(page)
        for kind in formats
    ]
    with writing(folder):
        folder.mkdir(exist_ok=True)
    try:
        # Without MathJax the page needs no network, and a user's text with dollar signs stays text.
        kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
    except ChromeNotFoundError:
        raise ReinforceError(
            "Saving charts needs Chrome or Chromium. Install one, or run `kaleido_get_chrome`."
        ) from None
    return [Path(str(job["path"])) for job in jobs]


def _named(page: Page) -> Iterator[tuple[str, Figure]]:
    for section in page.sections:
        for index, figure in enumerate(section.figures):
            yield section.file_name(index), figure
