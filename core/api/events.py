"""Following the daemon's events."""

from collections.abc import Iterator
from typing import Self

import msgspec

from ..model.errors import RefusedError
from ..model.events import EVENT_TYPES, AnyEvent, Event
from ..protocol.client import Client
from ..protocol.requests import Status, Subscribe


class Subscription:
    """Events as they happen. Iterating blocks; `close` ends it, from any thread."""

    def __init__(self, client: Client, types: tuple[str, ...]) -> None:
        for each in types:
            if each not in EVENT_TYPES:  # it would wait for ever
                known = f"The types are: {', '.join(EVENT_TYPES)}."
                raise RefusedError(f"There is no event of the type {each!r}.", known)
        client.call(Status())
        self._types = types
        self._exchange = client.open(Subscribe())
        self._updates = iter(self._exchange)
        next(self._updates, None)  # the daemon confirms that no later event will be missed

    def __iter__(self) -> Iterator[Event]:
        events = (msgspec.convert(update, AnyEvent) for update in self._updates)
        return (event for event in events if not self._types or event.type in self._types)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exchange.close()
