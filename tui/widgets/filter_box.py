"""A dialog whose text filters a list as it is typed."""

from collections.abc import Callable

from .dialogs import Ask


class FilterBox(Ask):
    """Enter keeps the filter, and Escape clears it."""

    def __init__(
        self,
        heading: str,
        typed: Callable[[str], object],
        kept: Callable[[str], object],
        value: str,
        hint: str,
    ) -> None:
        super().__init__(heading, kept, value, hint)
        self._typed = typed

    def on_input_changed(self) -> None:
        if self.is_active:
            self._typed(self._input.value.strip())

    def action_choose(self) -> None:
        super().action_close()
        self._then(self._input.value.strip())

    def action_close(self) -> None:
        super().action_close()
        self._typed("")
