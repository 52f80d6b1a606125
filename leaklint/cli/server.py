"""`leaklint server`."""

from __future__ import annotations

from importlib.util import find_spec

import click

from leaklint.cli import Failure


@click.command(short_help="Serve findings to an editor.")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # VS Code's client library adds it
def server() -> None:
    """Run a language server on standard input and output."""
    if find_spec("pygls") is None:
        raise Failure("the server needs pygls: install leaklint with its `server` extra, or run `pip install pygls`")
    from leaklint.run import tune_collector
    from leaklint.server.protocol import create_server

    tune_collector()
    create_server().start_io()
