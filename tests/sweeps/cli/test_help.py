from sweeps.cli import main


def test_help_keeps_the_capitals_of_names(capsys):
    assert main(["ui", "--help"]) == 0
    assert "Start the MLflow UI" in capsys.readouterr().out
