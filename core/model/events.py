"""Events."""

from msgspec import Struct


class Event(Struct, frozen=True, kw_only=True):
    """News from the daemon, such as `checkpoint`, `session`, `conversation` or `restored`."""

    type: str
    project: str | None = None
    session: str | None = None
    id: str | None = None
    text: str | None = None
