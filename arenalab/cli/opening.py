"""The command of someone with a file and one question."""

from argparse import Namespace

import arenalab
from arenalab.cli import flags
from arenalab.cli.given import model_of


def add_command(command: flags.AddCommand) -> None:
    add = command(open).add_argument
    add("model", nargs="?", help=flags.MODEL)
    add("--port", type=int, default=0, help="on 127.0.0.1 (default: a free one)")
    add("--no-browser", action="store_true", help="only print the address")


def open(arguments: Namespace) -> bool:
    """Open a page in the browser on which to size, step and edit a model, and download its firmware."""
    from arenalab.home.server import open_page

    open_page(arenalab.example, arguments.model and model_of(arguments), arguments.port, not arguments.no_browser)
    return False
