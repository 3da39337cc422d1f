"""The parser of all commands. A command's module has:

- ``SUMMARY``, its line in the help.
- ``API``, the Python call behind it. An option that is not given is not passed on, so defaults live in that call's
  signature alone, and the help reads them from there. It is None if the call has none to show.
- ``add_arguments(parser)``.
- ``run(**arguments)``, which prints, and returns an exit code if that is not 0. It imports what it needs itself.
"""

import argparse
import inspect
import pkgutil
from importlib import import_module
from typing import Any

from .. import __version__
from .options import add_device

COMMANDS = (
    "demo",
    "fit",
    "fit-shelves",
    "enroll",
    "checkout",
    "identify",
    "serve",
    "snapshot",
    "audit",
    "detect",
    "evaluate",
    "export",
    "doctor",
    "cutout",
    "synthesize",
    "render",
    "frames",
)
_WITHOUT_NETWORKS = ("evaluate", "export", "doctor")


class _CommandParser(argparse.ArgumentParser):
    def __init__(self, api: str | None, **settings: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, **settings)
        self.api = api

    def format_help(self) -> str:
        """Add the API's default to each option that takes a value, unless its help describes one already."""
        parameters = inspect.signature(pkgutil.resolve_name(self.api)).parameters if self.api else {}
        for action in self._actions:
            if action.dest not in parameters or action.nargs == 0 or "default" in str(action.help):
                continue
            default = parameters[action.dest].default
            if default not in (inspect.Parameter.empty, None, ()):
                words = default if isinstance(default, tuple) else [default]
                action.help = f"{action.help} (default: {' '.join(map(str, words))})"
        return super().format_help()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mmdet-aco", description="Checkout and shelf vision from unlabelled photos")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=_CommandParser)
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __package__)
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY, api=module.API)
        module.add_arguments(command)
        if name not in _WITHOUT_NETWORKS:
            add_device(command)
        command.set_defaults(run=module.run)
    return parser
