import re

from helpers import cli


def test_the_shortest_demo_runs_and_is_shown_again_without_training(tmp_path, capsys):
    """Seconds of training teach a model nothing, so this tests the command and not its accuracy."""
    command = ("demo", "--out", tmp_path / "demo", "--minutes", 0.1)
    assert cli(*command) == 0
    printed = capsys.readouterr().out
    assert printed.count("TOTAL") == 4
    assert re.search(r"cAcc after the rounds: +[\d.]+%\n$", printed)
    assert sorted(path.name for path in (tmp_path / "demo/receipts").iterdir()) == [f"000{n}.jpg" for n in (1, 2, 3, 4)]
    assert (tmp_path / "demo/run/report.html").stat().st_size

    card = tmp_path / "demo/run/model/model.json"
    written_at = card.stat().st_mtime_ns
    assert cli(*command) == 0
    assert capsys.readouterr().out == printed
    assert card.stat().st_mtime_ns == written_at
