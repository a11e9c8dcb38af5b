"""What any screen needs of the app: themes, symbols, keys and a way to report errors."""

import inspect
import os
from collections.abc import Iterator

from textual import events
from textual.app import App

from turntree.core import config
from turntree.core.errors import ConfigError, TurntreeError
from turntree.core.text import legible
from turntree.styles.themes import THEMES

from . import glyphs
from .actions.registry import Keymap, Offer


class BaseApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    SCOPES = ("app",)

    def __init__(self, settings: config.App | None = None) -> None:
        super().__init__()
        settings = settings or config.App()
        self.keymap = Keymap(settings.keys)
        self.glyphs = glyphs.ASCII if settings.ascii else glyphs.UNICODE
        self.animation_level = "none"
        for theme, _ in THEMES.values():
            self.register_theme(theme)
        self.theme = self._first_theme(settings.theme)

    def _first_theme(self, chosen: str | None) -> str:
        if chosen is not None and chosen not in THEMES:
            raise ConfigError(f"There is no theme '{chosen}'.", f"Use {', '.join(THEMES)}.")
        few_colours = "256" not in os.environ.get("TERM", "256") and "COLORTERM" not in os.environ
        return chosen or ("ansi" if self.no_color or few_colours else "dark")

    def offers(self) -> Iterator[Offer]:
        """The actions within reach of the focus, the nearest first."""
        return self.keymap.offers(self._owners())

    def _owners(self) -> Iterator[object]:
        for node in (self.focused or self.screen).ancestors_with_self:
            yield node
            if delegates := getattr(node, "delegates", None):
                yield from delegates()

    async def perform(self, offer: Offer) -> None:
        """Carry out an action, or say why not."""
        try:
            if reason := offer.why_not:
                self.tell(reason, warning=True)
            elif inspect.isawaitable(result := offer.perform()):
                await result
        except TurntreeError as error:
            self.report(error)

    async def on_event(self, event: events.Event) -> None:
        # Keys are taken here, before they are queued on a widget, so that keys typed ahead over
        # a slow link reach the screen that the previous key opened.
        if (
            isinstance(event, events.Key)
            and not event.is_forwarded
            and (offer := self._offer_for(event))
        ):
            await self.perform(offer)
        else:
            await super().on_event(event)

    def _offer_for(self, event: events.Key) -> Offer | None:
        focused = self.focused
        if focused and focused.check_consume_key("a", "a"):  # a text box keeps its editing keys
            editing = event.key in focused._bindings.key_to_bindings and event.key != "ctrl+c"
            if event.is_printable or editing:
                return None
        typed = event.is_printable and event.key != "space" and "+" not in event.key
        key = event.character if typed else event.key
        return next((offer for offer in self.offers() if key in offer.keys), None)

    def tell(self, message: str, *, warning: bool = False) -> None:
        """Show a passing message. It may hold anyone's text."""
        severity = "warning" if warning else "information"
        self.notify(legible(message), severity=severity, markup=False)  # type: ignore[arg-type]

    def report(self, error: TurntreeError) -> None:
        message = "\n".join(filter(None, (error.message, error.hint)))
        self.notify(legible(message), severity="error", timeout=10, markup=False)

    def action_next_pane(self) -> None:
        self.screen.focus_next()

    def action_previous_pane(self) -> None:
        self.screen.focus_previous()

    def action_next_theme(self) -> None:
        names = list(THEMES)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]

    def action_leave(self) -> None:
        self.exit()
