"""A turn of an agent whose headless mode takes a prompt, streams events, and asks nothing.

What would need the user's permission is refused by the agent itself.
"""

from abc import abstractmethod
from typing import Any

from ..model.reports import Output
from .command_line import Launch
from .driving import Dialogue, Outcome
from .records import DAMAGE, OBJECT, decode


class HeadlessDialogue(Dialogue):
    def __init__(self, launch: Launch, prompt: str) -> None:
        self.launch = launch
        self.native_id: str | None = None
        self.text = ""
        self.error: str | None = None
        self.ending: dict[str, Any] | None = None
        """The event that ended the turn."""
        self._prompt = prompt

    def opening(self) -> bytes:
        return self._prompt.encode(errors="replace")

    def feed(self, line: bytes) -> list[Output]:
        try:
            event = decode(OBJECT, line)
        except DAMAGE:
            return []
        output = self.read(event)
        return [output] if isinstance(output, Output) else output or []

    @abstractmethod
    def read(self, event: dict[str, Any]) -> Output | list[Output] | None: ...

    def outcome(self) -> Outcome | None:
        if self.ending is None:
            return None
        return Outcome(text=self.text, error=self.error, native_id=self.native_id, raw=self.ending)
