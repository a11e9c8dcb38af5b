"""Which of the main screen's panes are shown, and which has the focus.

It only sets classes on the screen. The stylesheet does the arranging.
"""

from collections.abc import Mapping, Sequence
from functools import partialmethod

from textual.content import Content
from textual.screen import Screen

from ..base.app import app_of, glyphs
from ..widgets.keybar import KeyBar

PANES = ("sessions", "timeline", "diff", "conversation")


class PaneScreen(Screen[None], inherit_bindings=False):
    def __init__(self) -> None:
        super().__init__()
        # Textual would add these only after a first layout, and then lay out and paint again.
        self.add_class(*app_of(self).size_classes(), "-in-timeline", update=False)
        self.conversation_shown = False
        """Whether the detail pane shows the conversation instead of the diff."""
        self._enlarged = False
        self._titles: dict[str, tuple[str, str]] = {}

    def on_mount(self) -> None:
        self.watch(self, "focused", self._update_panes)

    @property
    def focused_pane(self) -> str | None:
        nodes = self.focused.ancestors if self.focused else []
        return next((name for name in PANES for node in nodes if node.id == f"{name}-pane"), None)

    def _update_panes(self) -> None:
        focused = self.focused_pane
        if focused is None:
            return
        if focused in ("diff", "conversation"):
            self.conversation_shown = focused == "conversation"
        classes = {f"-in-{name}": name == focused for name in PANES}
        classes |= {"-conversation": self.conversation_shown, "-enlarged": self._enlarged}
        self.update_classes(classes)
        self.query_one(KeyBar).redraw()

    def set_titles(self, filters: Mapping[str, Sequence[str]]) -> None:
        """Title each pane, and name the key for any that is out of sight."""
        key, hints = app_of(self).keymap.key, {}
        if self.has_class("-narrow"):
            hints["timeline"] = f"{key('panes.sessions')} for sessions"
        if not self.has_class("-wide", "-tall"):
            hints["diff"] = f"{key('panes.show_conversation')} conversation"
            hints["conversation"] = f"{key('panes.show_diff')} diff"
        for name in PANES:
            words = [f"{key(f'panes.{name}')} {name.title()}", *filters.get(name, [])]
            titles = f" {glyphs(self).separator} ".join(words), hints.get(name, "")
            if titles[1] and self.has_class("-narrow", "-short"):  # it has no bottom border
                titles = f"{titles[0]} ({titles[1]})", ""
            if self._titles.get(name) != titles:
                self._titles[name] = titles
                pane = self.query_one(f"#{name}-pane")
                pane.border_title, pane.border_subtitle = map(Content, titles)

    def before_focus(self) -> None:
        """Called before a pane is given the focus."""

    def focus_pane(self, name: str) -> None:
        self.before_focus()
        if name == "detail":
            name = "conversation" if self.conversation_shown else "diff"
        inside = self.query(f"#{name}-pane *")
        if widget := next((w for w in inside if w.can_focus and w.display), None):
            self.set_focus(widget)

    action_sessions = partialmethod(focus_pane, "sessions")
    action_timeline = partialmethod(focus_pane, "timeline")
    action_diff = partialmethod(focus_pane, "diff")
    action_conversation = partialmethod(focus_pane, "conversation")

    def cycle(self, step: int) -> None:
        """Focus the next or previous pane, including panes that a small terminal hides."""
        self.focus_pane(PANES[(PANES.index(self.focused_pane or "timeline") + step) % len(PANES)])

    action_next_pane = partialmethod(cycle, 1)
    action_previous_pane = partialmethod(cycle, -1)

    def show_conversation(self, shown: bool) -> None:
        self.conversation_shown = shown
        if self.focused_pane in ("diff", "conversation"):
            self.focus_pane("detail")
        self._update_panes()

    def action_show_diff(self) -> None:
        self.show_conversation(False)

    def action_show_conversation(self) -> None:
        self.show_conversation(not self.conversation_shown)

    def action_enlarge(self) -> None:
        self._enlarged = not self._enlarged
        self._update_panes()

    def action_back(self) -> None:
        self._enlarged = False
        self.focus_pane("timeline")
        self._update_panes()
