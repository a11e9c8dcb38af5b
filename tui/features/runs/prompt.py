"""The dialogs for writing a prompt, or other text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual import events
from textual.widgets import TextArea

from turntree.core.model.records import Method
from turntree.core.text import legible, one_line

from ...base.app import app_of, ink
from ...widgets.bars import Caption
from ...widgets.dialogs import Dialog
from ...widgets.lines import BOLD, Line


class Recipient(NamedTuple):
    title: str
    session: str | None = None
    agent: str | None = None


class PromptInput(TextArea):
    """A text area that handles each key at once, so that a quick Enter submits the whole text."""

    def __init__(self, text: str) -> None:
        super().__init__(legible(text), compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self.move_cursor(self.document.end)

    async def take_key(self, event: events.Key) -> bool:
        if event.is_printable and event.character:
            self.type(event.character)
            return True
        bindings = self._bindings.key_to_bindings.get(event.key)
        if not bindings or event.key == "ctrl+c":
            return False
        await self.run_action(bindings[0].action)
        return True

    def type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)


class TextBox(Dialog):
    """A dialog for a few lines of text. A subclass names the scope of its keys."""

    NOUN: str

    def __init__(self, heading: str, text: str, then: Callable[[str], object]) -> None:
        self._input = PromptInput(text)
        super().__init__(heading, self._input)
        self._then = then

    def why_not_save(self) -> str | None:
        return None if self._input.text.strip() else f"The {self.NOUN} is empty."

    def action_save(self) -> None:
        self.action_close()
        app_of(self).call_after_action(partial(self._then, self._input.text.strip()))

    def action_new_line(self) -> None:
        self._input.type("\n")


class PromptBox(Dialog):
    SCOPES = ("prompt", "dialog")

    def __init__(
        self,
        heading: str,
        text: str,
        recipients: Sequence[Recipient],
        then: Callable[[str, Recipient, Method], object],
        keep: Callable[[str], object] = len,
    ) -> None:
        """`keep` is called with the text whenever the box closes, sent or not."""
        self._caption = Caption(self._addressed)
        self._input = PromptInput(text)
        super().__init__(heading, self._caption, self._input)
        self._recipients = list(recipients)
        self._method = Method.CLI
        self._then, self._keep = then, keep

    def _addressed(self) -> Sequence[Line]:
        style = ink(self)
        to = [(" To ", style.muted), (one_line(self._recipients[0].title), BOLD)]
        return [(to, [(" by its SDK " * (self._method is Method.API), style.info)])]

    def why_not_submit(self) -> str | None:
        return None if self._input.text.strip() else "The prompt is empty."

    def action_submit(self) -> None:
        self.action_close()
        self._then(self._input.text.strip(), self._recipients[0], self._method)

    def action_new_line(self) -> None:
        self._input.type("\n")

    def action_close(self) -> None:
        self._keep(self._input.text)
        super().action_close()


class SendBox(PromptBox):
    """A prompt box that also chooses where the prompt goes."""

    def action_recipient(self) -> None:
        self._recipients.append(self._recipients.pop(0))
        self._caption.redraw()

    def action_method(self) -> None:
        self._method = Method.API if self._method is Method.CLI else Method.CLI
        self._caption.redraw()
