"""Which panes are in sight, and which has the focus. The stylesheet does the arranging."""

from typing import TYPE_CHECKING

from textual.content import Content

from turntree.core.text import byte_size

from ..look import glyphs
from .base import Controller

if TYPE_CHECKING:
    from ..screens.main import MainScreen

PANES = ("sessions", "timeline", "diff", "conversation")


class Panes(Controller):
    SCOPES = ("panes",)

    def __init__(self, screen: "MainScreen") -> None:
        super().__init__(screen)
        self.talking = False
        """Whether the conversation, rather than the diff, has the detail pane's place."""
        self._enlarged = False
        self._titles: dict[str, tuple[str, str]] = {}

    def start(self) -> None:
        self.screen.watch(self.screen, "focused", self._arrange)

    @property
    def _focused(self) -> str | None:
        nodes = self.screen.focused.ancestors if self.screen.focused else []
        return next((name for name in PANES for node in nodes if node.id == f"{name}-pane"), None)

    def _arrange(self) -> None:
        focused = self._focused
        if focused is None:
            return
        if focused in ("diff", "conversation"):
            self.talking = focused == "conversation"
        classes = {f"-in-{name}": name == focused for name in PANES}
        self.screen.update_classes(
            classes | {"-talking": self.talking, "-enlarged": self._enlarged}
        )
        self.screen.key_bar.redraw()

    def retitle(self) -> None:
        """Title each pane, and name the key for any that is out of sight."""
        screen, key = self.screen, self.app.keymap.key
        listing = screen.timeline.listing
        screen.set_class(not (listing or listing.head), "-empty")
        notes = {"sessions": screen.sessions.notes(), "timeline": screen.navigation.notes()}
        hints = {}
        if screen.has_class("-narrow"):
            hints["timeline"] = f"{key('panes.sessions')} for sessions"
        if not screen.has_class("-wide", "-tall"):
            hints["diff"] = f"{key('panes.show_conversation')} conversation"
            hints["conversation"] = f"{key('panes.show_diff')} diff"
        for name in PANES:
            words = [f"{key(f'panes.{name}')} {name.title()}", *notes.get(name, [])]
            titles = f" {glyphs(screen).separator} ".join(words), hints.get(name, "")
            if self._titles.get(name) != titles:
                self._titles[name] = titles
                pane = screen.query_one(f"#{name}-pane")
                pane.border_title, pane.border_subtitle = map(Content, titles)

    def _focus(self, name: str) -> None:
        inside = self.screen.query(f"#{name}-pane *")
        if widget := next((w for w in inside if w.can_focus and w.display), None):
            self.screen.set_focus(widget)

    def focus_detail(self) -> None:
        self._focus("conversation" if self.talking else "diff")

    def action_sessions(self) -> None:
        self._focus("sessions")

    def action_timeline(self) -> None:
        self._focus("timeline")

    def action_diff(self) -> None:
        self._focus("diff")

    def action_conversation(self) -> None:
        self._focus("conversation")

    def cycle(self, step: int) -> None:
        """Tab reaches the panes that a small terminal hides, too."""
        self._focus(PANES[(PANES.index(self._focused or "timeline") + step) % len(PANES)])

    def action_show_diff(self) -> None:
        self.show_detail(talking=False)

    def action_show_conversation(self) -> None:
        self.show_detail(talking=not self.talking)

    def show_detail(self, *, talking: bool) -> None:
        self.talking = talking
        if self._focused in ("diff", "conversation"):
            self.focus_detail()
        self._arrange()

    def action_enlarge(self) -> None:
        self._enlarged = not self._enlarged
        self._arrange()

    def action_back(self) -> None:
        self._enlarged = False
        self._focus("timeline")
        self._arrange()

    async def action_health(self) -> None:
        from ..screens.dialogs import Notice

        health = self.screen.top_bar.health
        if health is None:
            words = ["Still connecting to turntree's daemon."]
        elif health.problems:
            words = [*health.problems, "", "`turntree doctor` checks everything, and can repair."]
        elif health.agents_open:
            words = ["An agent is open in this folder, and each of its steps is being recorded."]
        else:
            words = ["All is well. No agent is open here: `turntree claude` starts one, recorded."]
        if health and health.budget_bytes:
            used, budget = byte_size(health.store_bytes), byte_size(health.budget_bytes)
            words += ["", f"This project's history takes {used} of its {budget} budget."]
        await self.app.push_screen(Notice("Recording", "\n".join(words)))


class PaneOrder(Controller):
    """Takes over the app's own Tab."""

    SCOPES = ("app",)

    def action_next_pane(self) -> None:
        self.screen.panes.cycle(1)

    def action_previous_pane(self) -> None:
        self.screen.panes.cycle(-1)
