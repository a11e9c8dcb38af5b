"""The app's base class: themes, symbols, keys and a way to report errors."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, NamedTuple, ParamSpec, cast

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.screen import Screen

from turntree.core.model import config
from turntree.core.model.errors import ConfigError, TurntreeError, describe
from turntree.core.text import legible
from turntree.styles import STYLESHEETS
from turntree.styles.themes import THEMES, Ink

from .actions import Group, Keymap, Offer, scopes_of
from .glyphs import ASCII, UNICODE, AsciiLines, Glyphs

Arguments = ParamSpec("Arguments")


class Caller(NamedTuple):
    """The agent that opened the app, in its own terminal or in a popup over it."""

    agent: str
    session: str | None


class BaseApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    # The review's are here too, since a stylesheet that is loaded later restyles the whole app.
    CSS_PATH = [STYLESHEETS / f"{name}.tcss" for name in ("main", "dialogs", "full", "review")]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (38, "-tall")]
    SCOPES = ("app",)
    REACTION_SECONDS = 0.5
    """How long it takes to notice that the screen has changed, and hold back a key."""

    def __init__(
        self, groups: Sequence[Group], settings: config.App, caller: Caller | None = None
    ) -> None:
        # Otherwise NO_COLOR would turn the terminal's default colours into black on black.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.settings, self.caller = settings, caller
        self.keymap = Keymap(groups, settings.keys)
        self.glyphs = ASCII if settings.ascii else UNICODE
        self.animation_level = "none"
        self.last_seen = 0.0
        """The `time.monotonic` of the screen that the latest key or click was meant for."""
        for theme, _ in THEMES.values():
            self.register_theme(theme)
        self.theme = self._first_theme(settings.theme)

    def _first_theme(self, chosen: str | None) -> str:
        if chosen is not None and chosen not in THEMES:
            raise ConfigError(f"There is no theme '{chosen}'.", f"Use {', '.join(THEMES)}.")
        few_colours = "256" not in os.environ.get("TERM", "256") and "COLORTERM" not in os.environ
        return chosen or ("ansi" if self.no_color or few_colours else "dark")

    def size_classes(self) -> Iterator[str]:
        breakpoints = (self.HORIZONTAL_BREAKPOINTS, self.VERTICAL_BREAKPOINTS)
        for length, choices in zip(self.size, breakpoints, strict=True):
            yield max(choice for choice in choices or () if choice[0] <= length)[1]

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = super().get_line_filters()
        return [*filters, AsciiLines()] if self.glyphs is ASCII else filters

    def offers(self, screen: Screen[Any] | None = None) -> Iterator[Offer]:
        """The actions available from the focused widget up to the app, in that order."""
        screen = screen or self.screen
        owners = *getattr(screen, "overriding", ()), *(screen.focused or screen).ancestors_with_self
        return self.keymap.offers(scopes_of(*owners))

    async def perform(self, offer: Offer) -> None:
        """Carry out an action, or say why not."""
        with self.reporting():
            if reason := offer.why_not:
                self.tell(reason, warning=True)
            else:
                await self._attempt(offer.perform)

    def call_after_action(self, then: Callable[[], object]) -> None:
        """Call `then` when the current action is over, such as after its dialog has closed."""
        self.call_next(self._attempt, then)

    async def _attempt(self, work: Callable[[], object]) -> None:
        with self.reporting():
            if inspect.isawaitable(result := work()):
                await result

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show a failure as a message, and carry on."""
        try:
            yield
        except TurntreeError as error:
            self.report(error)
        except Exception as error:  # noqa: BLE001 - a fault in one action need not end the app
            self.report(TurntreeError(describe(error)))

    def spawn(self, owner: DOMNode, job: Callable[[], Awaitable[object]], group: str = "") -> None:
        """Run a job until its owner is removed. It cancels an earlier job in the same `group`."""

        async def run() -> None:
            with self.reporting():
                await job()

        owner.run_worker(run, group=group or "default", exclusive=bool(group))  # type: ignore[arg-type]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown) and not event.is_forwarded:
            self.last_seen = event.time - self.REACTION_SECONDS
        # Keys are taken here, before they are queued on a widget, so that keys typed ahead over
        # a slow link reach the screen that the previous key opened.
        fresh_key = isinstance(event, events.Key) and not event.is_forwarded
        if not (fresh_key and await self._take_key(cast(events.Key, event))):
            await super().on_event(event)

    async def _take_key(self, event: events.Key) -> bool:
        focused = self.focused
        if take_key := getattr(focused, "take_key", None):
            if await take_key(event):
                return True
        elif focused and focused.check_consume_key("a", "a"):  # a text box keeps its editing keys
            editing = event.key in focused._bindings.key_to_bindings and event.key != "ctrl+c"
            if event.is_printable or editing:
                return False
        typed = event.is_printable and event.key != "space" and "+" not in event.key
        key = event.character if typed else event.key
        offer = next((offer for offer in self.offers() if key in offer.keys), None)
        if offer:
            await self.perform(offer)
        return offer is not None

    def tell(self, message: str, *, warning: bool = False) -> None:
        """Show a toast. The text is never read as markup."""
        severity = "warning" if warning else "information"
        self.notify(legible(message), severity=severity, markup=False)  # type: ignore[arg-type]

    def copy(self, text: str, what: str) -> None:
        """Copy to the clipboard with OSC 52, which also works over SSH."""
        self.copy_to_clipboard(text.encode(errors="replace").decode())
        self.tell(f"Copied {what}.")

    def write(self, sequence: str) -> None:
        """Send an escape sequence to the terminal, between two frames."""
        if self._driver is not None:
            self._driver.write(sequence)

    def report(self, error: TurntreeError) -> None:
        message = "\n".join(filter(None, (error.message, error.hint)))
        self.notify(
            legible(message), severity="error", timeout=2 * self.NOTIFICATION_TIMEOUT, markup=False
        )

    def action_next_pane(self) -> None:
        self.screen.focus_next()

    def action_previous_pane(self) -> None:
        self.screen.focus_previous()

    def action_next_theme(self) -> None:
        names = list(THEMES)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]

    def footer_leave(self) -> str:
        return "return to agent" if self.caller else "quit"

    async def leave(self) -> None:
        """Quit, once any screen that has something to store has done so."""
        for screen in self.screen_stack:
            if before_leaving := getattr(screen, "before_leaving", None):
                await before_leaving()
        self.exit()

    action_leave = leave


def app_of(node: DOMNode) -> BaseApp:
    return cast(BaseApp, node.app)


def background(
    group: str = "",
) -> Callable[[Callable[Arguments, Awaitable[object]]], Callable[Arguments, None]]:
    """Calling the method spawns it as a job of its widget, or of its object's `job_owner`."""

    def decorate(method: Callable[Arguments, Awaitable[object]]) -> Callable[Arguments, None]:
        @wraps(method)
        def start(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
            owner = cast(DOMNode, getattr(args[0], "job_owner", args[0]))
            app_of(owner).spawn(owner, partial(method, *args, **kwargs), group)

        return start

    return decorate


def ink(node: DOMNode) -> Ink:
    """The theme's colours. To redraw when they change, subscribe to `app.theme_changed_signal`."""
    return THEMES[node.app.theme][1]


def glyphs(node: DOMNode) -> Glyphs:
    return app_of(node).glyphs
