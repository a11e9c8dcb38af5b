"""When agents' changes came into the review, so that no key decides on one that was not seen."""

import time
from math import inf

from turntree.core.model.review import Review, ReviewHunk


class Arrivals:
    """Its times are those of `time.monotonic`."""

    def __init__(self) -> None:
        self._steps: dict[str, float] = {}
        self.cursor_displaced = -inf
        """When the hunk under the cursor last went, or changed, without a key."""

    def note(self, review: Review, *, asked_for: bool) -> None:
        """What the user has `asked_for`, as by opening the review, takes nobody by surprise."""
        now = -inf if asked_for else time.monotonic()
        for file in review.files:
            for hunk in file.hunks:
                for step in hunk.checkpoints:
                    self._steps.setdefault(step, now)

    def note_displaced(self) -> None:
        self.cursor_displaced = time.monotonic()

    def came_after(self, hunk: ReviewHunk, moment: float) -> bool:
        return any(self._steps.get(step, -inf) > moment for step in hunk.checkpoints)
