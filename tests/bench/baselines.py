"""What the app is measured against: `empty`, or a plain `list` on the Line API."""

import sys

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

ROWS = 10_000


class Empty(App):
    def compose(self):
        yield Static("painted")


class Rows(ScrollView, can_focus=True):
    BINDINGS = [("k", "step(-1)"), ("j", "step(1)")]
    cursor = ROWS

    def on_mount(self):
        self.virtual_size = Size(0, ROWS)
        self.scroll_end(animate=False)

    def action_step(self, step):
        self.refresh_line(self.cursor - 1)
        self.cursor += step
        self.refresh_line(self.cursor - 1)
        if self.cursor - 1 < self.scroll_offset.y:
            self.scroll_to(y=self.cursor - 1, animate=False, immediate=True)

    def render_line(self, y):
        row = y + self.scroll_offset.y + 1
        style = self.rich_style + Style(reverse=row == self.cursor)
        return Strip([Segment(f"Edit row-{row}.py".ljust(self.size.width), style)])


class Plain(App):
    def compose(self):
        yield Rows()


if __name__ == "__main__":
    {"empty": Empty, "list": Plain}[sys.argv[1]]().run()
