"""The footer: the keys that matter where the focus is. Any screen can end with one."""

from collections.abc import Sequence

from textual import events
from textual.dom import DOMNode

from ..base.actions import Offer
from ..base.app import app_of, ink
from .lines import PLAIN, Bar, Line, Part, width_of

ALWAYS_SHOWN = ("app", "dialog")


def spelled(key: str) -> str:
    return "esc" if key == "escape" else key


def key_hints(node: DOMNode, scope: str, **words: str) -> list[Part]:
    """Key hints for a banner, from action names and labels. An empty label is skipped."""
    style, key, parts = ink(node), app_of(node).keymap.key, list[Part]()
    for name, word in words.items():
        if word:
            parts += (f" {spelled(key(f'{scope}.{name}'))}", style.key), (f" {word} ", style.muted)
    return parts


class KeyBar(Bar):
    DEFAULT_CSS = "KeyBar { dock: bottom; }"

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self.redraw)

    def show_change(self, words: str) -> None:
        """Redraw unless these words are there already, as a cursor key should not pay for it."""
        if not any(text == f"{words} " for left, _ in self._drawn for text, _ in left):
            self.redraw()

    def _entry(self, offer: Offer) -> list[Part]:
        key = spelled(offer.keys[0])
        return [(f" {key} ", ink(self).key), (f"{offer.footer} ", ink(self).muted)]

    def _is_worth_showing(self, offer: Offer) -> bool:
        """False if a nearer action or a focused text box takes the action's usual key."""
        key, focused = app_of(self).keymap.key(offer.id), self.screen.focused
        typed = len(key) == 1 and focused is not None and focused.check_consume_key(key, key)
        return bool(offer.footer) and key in offer.keys and not typed

    def _fitting(self) -> tuple[list[Offer], list[Offer]]:
        """The offers on the left, as many as fit, and those on the right."""
        offers = list(filter(self._is_worth_showing, app_of(self).offers(self.screen)))
        right = [offer for offer in offers if offer.group.scope in ALWAYS_SHOWN]
        room = self.size.width - sum(width_of(self._entry(offer)) for offer in right)
        left = []
        for offer in offers:
            if offer not in right and (room := room - width_of(self._entry(offer))) >= 0:
                left.append(offer)
        return left, right

    def lines(self) -> Sequence[Line]:
        left, right = ([p for o in side for p in self._entry(o)] for side in self._fitting())
        return [(left or [("", PLAIN)], right)]

    def on_click(self, event: events.Click) -> None:
        left, right = self._fitting()
        right_start = self.size.width - sum(width_of(self._entry(offer)) for offer in right)
        for x, side in ((0, left), (right_start, right)):
            for offer in side:
                start, x = x, x + width_of(self._entry(offer))
                if start <= event.x < x:
                    self.app.call_later(app_of(self).perform, offer)
