"""The context server and its tokens. Importing this needs the `server` extra."""

from collections.abc import Callable

from ..server.database import Database
from ..server.tokens import Token, create_token, list_tokens, revoke_token

__all__ = ["Database", "Token", "create_token", "list_tokens", "revoke_token"]


def serve(
    database: Database,
    host: str,
    port: int,
    allow_anonymous: bool,
    largest_body: int,
    listening: Callable[[str], None],
) -> None:
    """Serve until a signal comes. `listening` is given the URL once the port is open."""
    from ..server import app, serving  # FastAPI is slow to import

    served = app.create_app(database, allow_anonymous=allow_anonymous, largest_body=largest_body)
    serving.run(served, host, port, listening)
