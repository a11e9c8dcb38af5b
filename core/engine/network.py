"""The proxy and certificate settings of the daemon's clients, for what it sends on their behalf.

The daemon's own environment is that of whichever client started it, so each hook and request
brings its own settings. They stay in memory, because a proxy's URL can hold a password.
"""

Settings = dict[str, str]

CONVERSATIONS_KEPT = 1000


class NetworkSettings:
    def __init__(self) -> None:
        self._of_conversation: dict[str, Settings] = {}
        self._latest: Settings = {}
        """The last that a client gave, of those that set anything."""

    def note(self, settings: Settings, conversation: str | None = None) -> None:
        """Note a request's settings, or a hook's with the agent's id for its conversation."""
        self._latest = settings or self._latest
        if conversation is not None:
            self._of_conversation.pop(conversation, None)
            self._of_conversation[conversation] = settings
            if len(self._of_conversation) > CONVERSATIONS_KEPT:
                del self._of_conversation[next(iter(self._of_conversation))]

    def to_try(self, conversation: str | None) -> list[Settings]:
        """The agent's own settings, and then those that the user has given since.

        A client that sets nothing never overrides one that does, so it cannot bypass a proxy.
        """
        own = self._of_conversation.get(conversation or "", self._latest)
        return [own] if self._latest in ({}, own) else [own, self._latest]
