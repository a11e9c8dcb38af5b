"""Named points in crash-safe operations, at which tests can simulate a crash."""

from collections.abc import Callable

observer: Callable[[str], None] | None = None
"""Only tests set this."""


def reach(stage: str) -> None:
    if observer is not None:
        observer(stage)
