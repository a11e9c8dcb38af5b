"""Named points in work that must survive a crash, so that a test can stop it at each."""

from collections.abc import Callable

observer: Callable[[str], None] | None = None
"""Only tests set this."""


def reach(stage: str) -> None:
    if observer is not None:
        observer(stage)
