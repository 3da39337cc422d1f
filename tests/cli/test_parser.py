import sys

import pytest
from helpers import cli, run

from mmdet_aco.cli.parser import COMMANDS, build_parser


def test_no_commands_help_imports_torch():
    script = """
import contextlib, sys
from mmdet_aco.cli.main import main
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
    assert "torch" not in sys.modules, command
"""
    done = run(sys.executable, "-c", script, *COMMANDS)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("usage: ") == len(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_argument_has_help(command):
    (commands,) = build_parser()._subparsers._group_actions
    assert [action.dest for action in commands.choices[command]._actions if not action.help] == []


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("frames", "at most one frame in this time (default: 0.5)"),
        ("evaluate", "(default: 300)"),
        ("synthesize", "look real (default: photometric)"),
        ("cutout", "(default: facebook/sam2.1-hiera-tiny) --coarse"),
        ("render", "random choice (default: 0)"),
    ],
)
def test_help_shows_the_python_calls_default(command, text, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert text in " ".join(capsys.readouterr().out.split())
