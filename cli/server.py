"""Commands that run the context server, and manage its tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from turntree.core.model.config import MEGABYTE
from turntree.core.model.errors import RefusedError
from turntree.core.model.home import Home
from turntree.core.model.records import short

from . import output
from .arguments import Number
from .output import JsonCommand, paint

if TYPE_CHECKING:
    from turntree.core.api.server import Database, Token

EXTRA = ("fastapi", "psycopg", "sqlalchemy", "uvicorn")

database_option = click.option(
    "--database",
    metavar="URL",
    envvar="TURNTREE_SERVER_DATABASE",
    show_envvar=True,
    help="A postgresql:// URL or a SQLite file. By default, server.db in turntree's folder.",
)


@contextmanager
def _opened(location: str | None) -> Iterator["Database"]:
    if not all(map(find_spec, EXTRA)):
        raise RefusedError(
            "The context server is not installed.",
            "Install turntree with its extra: pip install 'turntree[server]'.",
        )
    from turntree.core.api.server import Database

    if not location:
        Home.default().create()
    database = Database(location or str(Home.default().path / "server.db"))
    try:
        yield database
    finally:
        database.close()


@click.command(cls=JsonCommand)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8471, show_default=True, help="0 picks one."
)
@database_option
@click.option("--allow-anonymous", is_flag=True, help="Accept posts that have no token.")
@click.option(
    "--max-body-mb",
    type=Number(0.001, 256),
    default=4,
    show_default=True,
    help="The size limit for a post.",
)
def serve(
    host: str, port: int, database: str | None, allow_anonymous: bool, max_body_mb: float
) -> None:
    """Run the context server, which shares run context with a team.

    `turntree token create ACCOUNT` makes the tokens that its clients need.
    """
    with _opened(database) as opened:
        from turntree.core.api.server import serve

        def listening(url: str) -> None:
            if not (host == "localhost" or host == "::1" or host.startswith("127.")):
                output.warn("This is plain HTTP. Put a TLS proxy in front, as tokens cross it.")
            lines = [f"Serving {url}, with its API described at {url}/docs", f"Data: {opened.name}"]
            output.result({"url": url, "database": opened.name}, lambda: lines)

        serve(opened, host, port, allow_anonymous, int(max_body_mb * MEGABYTE), listening)


@click.group()
def token() -> None:
    """Create, list and revoke the context server's tokens."""


@token.command(cls=JsonCommand)
@click.argument("account")
@click.option("--label", default="", metavar="TEXT", help="A note on who uses the token.")
@database_option
def create(account: str, label: str, database: str | None) -> None:
    """Print a new token. Tokens of one ACCOUNT see the same sessions."""
    with _opened(database) as opened:
        from turntree.core.api.server import create_token

        record, secret = create_token(opened, account, label)
    output.result(output.fields(record, token=secret), lambda: [secret])
    output.say("It is not shown again. Set it as `token` under [server] in a client's config.toml.")


@token.command("list", cls=JsonCommand)
@database_option
def list_(database: str | None) -> None:
    """List the tokens, without their secrets."""
    with _opened(database) as opened:
        from turntree.core.api.server import list_tokens

        found = list_tokens(opened)
    header = ("ID", "ACCOUNT", "CREATED", "STATE", "LABEL")
    rows = [_row(each) for each in found]
    output.result(found, lambda: output.table(rows, header) if rows else ["There are no tokens."])


@token.command(cls=JsonCommand)
@click.argument("id")
@database_option
def revoke(id: str, database: str | None) -> None:
    """Revoke a token at once. ID is its id, or the token itself."""
    with _opened(database) as opened:
        from turntree.core.api.server import revoke_token

        revoked = revoke_token(opened, id)
    output.result(revoked, lambda: [f"Revoked {short(revoked.id)}, of {revoked.account}."])


def _row(each: "Token") -> tuple[str, ...]:
    return (
        paint(short(each.id), "yellow"),
        each.account,
        output.local_time(each.created_at),
        "revoked" if each.revoked_at else "active",
        output.clip(each.label, 60),
    )
