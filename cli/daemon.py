"""The `daemon` commands."""

import click

from turntree.core.api.daemon import daemon_pid, stop_daemon
from turntree.core.model.home import Home

from . import output
from .output import JsonCommand


@click.group()
def daemon() -> None:
    """Show whether the daemon is running, or stop it."""


@daemon.command(cls=JsonCommand)
def status() -> None:
    """Show whether the daemon is running. It starts on demand, and exits when idle."""
    pid = daemon_pid(Home.default())
    text = f"The daemon is running, as process {pid}." if pid else "The daemon is not running."
    output.result({"running": pid is not None, "pid": pid}, lambda: [text])


@daemon.command(cls=JsonCommand)
def stop() -> None:
    """Stop the daemon, once it has finished what it is writing."""
    text = "The daemon has stopped." if stop_daemon(Home.default()) else "It was not running."
    output.result({"running": False, "pid": None}, lambda: [text])
