"""The base of the widgets that draw their own lines."""

from textual.scroll_view import ScrollView


class LineView(ScrollView):
    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        # Textual skips a hidden scrollbar, which would then appear at the top.
        self.vertical_scrollbar.position = new_value
