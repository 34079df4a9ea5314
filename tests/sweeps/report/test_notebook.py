"""The API in a real Jupyter kernel."""

import html

import nbformat
from mlflow_support import TINY_SWEEP
from nbclient import NotebookClient
from running import sweep, train

import sweeps

CHART = "application/vnd.plotly.v1+json"


def test_dir_shows_the_api():
    assert {"train", "sweep", "resume", "load", "list_results", "tag", "Results"} == set(dir(sweeps))


def test_a_result_shows_its_verdict_and_its_main_chart():
    results = [train("episodes=20", "name=a&b"), sweep(*TINY_SWEEP[:-1], "sweep.explain_runs=20", "name=s")]
    cells = [nbformat.v4.new_code_cell(f"import sweeps\nsweeps.load({each.name!r})") for each in results]
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=cells), kernel_name="python3").execute()
    for each, cell, title in zip(results, notebook.cells, ("Learning curve", "amma"), strict=True):
        shown = [output["data"] for output in cell.outputs if output.output_type == "display_data"]
        assert all(html.escape(text) in shown[0]["text/html"] for _, text in each.verdict.lines)
        assert html.escape(each.name) in shown[0]["text/html"] and title in shown[0]["text/html"].rpartition("<b>")[2]
        assert shown[-1][CHART]["data"]
